#include "agent/luggage.h"

#include <sys/stat.h>

#include "base/crypto.h"
#include "base/unicode.h"
#include "box/workspace_scan.h"
#include "privacy/secrets_in.h"

namespace agentbox {
namespace {

constexpr size_t kMaxPackedBytes = size_t{256} << 20;
constexpr size_t kMaxPackedEntries = 50000;
constexpr size_t kMaxListedLeftOut = 50;

bool IsLoginFile(const fs::path& path) {
  const std::string name = Lower(path.filename().native());
  const std::string extension = fs::path(name).extension();
  if (IsEnvFile(name) || Has(std::array{".key", ".p12", ".pfx"}, extension) ||
      name == "auth.json" || name == ".npmrc" || name == ".netrc" || name == ".claude.json")
    return true;
  // Code and instructions may be about such things.
  const bool is_data = extension.empty() || extension == ".json" || extension == ".txt";
  return is_data && !Has(path, "node_modules") &&
         std::ranges::any_of(
             std::array{"credential", "creds", "oauth", "secret", "token", "api_key", "apikey",
                        "api-key"},
             [&name](const char* word) {
               const size_t at = name.find(word);
               const size_t end = at + std::string_view(word).size();
               return at != std::string::npos &&
                      (end == name.size() || name[end] == 's' || !IsAlnum(name[end]));
             });
}

bool IsPlainText(std::string_view bytes) { return IsUtf8(bytes) && !Contains(bytes, {"\0", 1}); }

bool IsCode(const fs::path& name) {
  return IsScript(name) || Has(name, "node_modules") ||
         Has(std::array{".node", ".so", ".wasm"}, name.extension()) ||
         Has(std::array{"package.json", "pyproject.toml", "tsconfig.json", "uv.lock"},
             name.filename());
}

}  // namespace

bool IsScript(const fs::path& path) {
  return Has(std::array{".bash", ".cjs", ".jar", ".js", ".mjs", ".mts", ".pl", ".py", ".rb", ".sh",
                        ".ts", ".zsh"},
             path.extension());
}

std::string ShownPath(const fs::path& path) {
  return IsWithin(path, HomeDirectory()) ? Cat("~/", path.lexically_relative(HomeDirectory()))
                                         : Cat(path);
}

void Luggage::Leave(std::string what, std::string why) {
  const auto same = [&what](const LeftOut& other) { return other.what == what; };
  if (left_out_.size() > kMaxListedLeftOut || std::ranges::none_of(left_out_, same))
    left_out_.push_back({std::move(what), std::move(why)});
}

bool Luggage::MayFollow(const fs::path& path, const fs::path& real) {
  std::error_code ignored;
  if (!IsDirectory(real) && (IsLoginFile(path) || IsLoginFile(real))) {
    Leave(ShownPath(path), "it may hold a login");
    return false;
  }
  if (!fs::is_symlink(path, ignored) && !path.filename().native().starts_with('.')) return true;
  // Dotfiles are often linked from such places as ~/.config, which is no danger in itself.
  const absl::Status safe = guard_.CheckInstallTree(real);
  if (!safe.ok()) Leave(ShownPath(path), Cat(safe.message()));
  return safe.ok();
}

void Luggage::Pack(const fs::path& path, const fs::path& name, bool only_code) {
  const absl::StatusOr<fs::path> real = RealPath(path);
  struct stat status{};
  if (!real.ok() || stat(real->c_str(), &status) != 0 || files_.contains(name) ||
      !MayFollow(path, *real))
    return;
  if (++entries_ > kMaxPackedEntries || bytes_ > kMaxPackedBytes) {
    Leave("the rest of your settings", "they are past the limit of 50,000 files or 256 MiB");
  } else if (S_ISREG(status.st_mode)) {
    if (!only_code || IsCode(name)) PackFile(path, name, (status.st_mode & S_IXUSR) != 0);
  } else if (S_ISDIR(status.st_mode) && open_folders_.insert(*real).second) {
    for (const std::string& inner : NamesIn(path)) {
      // The agent makes .system itself, and a virtual environment works only where it was made.
      if (!Has(std::array{".git", ".system", ".venv", "__pycache__"}, inner))
        Pack(path / inner, name / inner, only_code);
    }
    open_folders_.erase(*real);
  }
}

std::optional<std::string> Luggage::Read(const fs::path& path) {
  if (!Exists(path)) return std::nullopt;
  const absl::StatusOr<std::string> bytes = ReadRegularFile(ResolveExisting(path), kMaxFileBytes);
  if (bytes.ok()) return DecodeText(*bytes);
  Leave(ShownPath(path), Cat(bytes.status().message()));
  return std::nullopt;
}

void Luggage::PackFile(const fs::path& path, const fs::path& name, bool executable) {
  absl::StatusOr<std::string> bytes = ReadRegularFile(ResolveExisting(path), kMaxFileBytes);
  if (!bytes.ok()) {
    Leave(ShownPath(path), absl::IsOutOfRange(bytes.status()) ? "it is over the limit of 16 MiB"
                                                              : Cat(bytes.status().message()));
    return;
  }
  if (name.extension() == ".md") *bytes = DecodeText(*bytes);
  bytes_ += bytes->size();
  // Published packages hold none of the user's secrets, and a false alarm would break them.
  std::string clean = Has(name, "node_modules") ? *bytes : WithoutSecrets(*bytes, redactor_);
  const bool is_text = IsPlainText(*bytes);
  if (!is_text && (clean != *bytes ||
                   (!Has(name, "node_modules") && HoldsSecret(DecodeText(*bytes), redactor_)))) {
    Leave(ShownPath(path), "it holds a secret");
    return;
  }
  if (clean != *bytes) Leave(Cat("a value in ", ShownPath(path)), "it looks like a secret");
  files_[name] = {std::move(clean), executable};
}

std::string Luggage::WithBoxPaths(std::string text) const {
  // The longest first.
  for (const auto& [from, to] : moves_) {
    std::string moved;
    size_t taken = 0;
    for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += from.size()) {
      const size_t end = at + from.size();
      if ((end < text.size() && IsWord(text.substr(end, 1), "._-")) ||
          (at > 0 && IsWord(text.substr(at - 1, 1), "._-~})@*")))
        continue;
      Append(moved, std::string_view(text).substr(taken, at - taken), to);
      taken = end;
    }
    if (taken > 0) text = moved.append(text, taken);
  }
  return text;
}

PackedFiles Luggage::Close(BroughtSettings& summary) {
  Sha256 digest;
  for (auto& [name, file] : files_) {
    if (!Has(fs::path(name), "node_modules") && IsPlainText(file.contents))
      file.contents = WithBoxPaths(std::move(file.contents));
    digest.Update(Cat(Sha256Hex(file.contents), file.executable ? " 700 " : " 600 ", name, '\0'));
  }
  summary.sha256 = digest.FinishHex();
  summary.file_count = files_.size();
  if (const size_t count = left_out_.size(); count > kMaxListedLeftOut) {
    left_out_.resize(kMaxListedLeftOut);
    left_out_.push_back({Cat(count - kMaxListedLeftOut, " more"), "this list is full"});
  }
  summary.left_out = std::move(left_out_);
  return std::move(files_);
}

}  // namespace agentbox
