#include "box/toolchain.h"

#include <fcntl.h>

#include "base/subprocess.h"

namespace agentbox {
namespace {

constexpr int kMaxDepth = 16;

// What shows that the directory above bin/ is one program's own, not a catch-all such as ~/.local.
bool IsInstallPrefix(const fs::path& prefix) {
  if (prefix.filename() == ".local") return false;
  for (const char* mark : {"pyvenv.cfg", "conda-meta", "include/node", "lib/node_modules",
                           "lib/rustlib", "lib/modules", "lib/ruby", "pkg/tool", "libexec"}) {
    if (Exists(prefix / mark)) return true;
  }
  const auto libraries = NamesIn(prefix / "lib");
  return std::ranges::any_of(libraries,
                             [](const std::string& name) { return name.starts_with("python"); });
}

}  // namespace

bool IsSystemPath(const fs::path& path) {
  constexpr std::array kTrees = {
      "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc/alternatives"};
  return std::ranges::any_of(kTrees, [&path](const char* tree) { return IsWithin(path, tree); });
}

// Empty if the file has to stand alone.
fs::path Toolchain::InstallTree(const fs::path& file) const {
  const fs::path directory = file.parent_path();
  fs::path tree;
  // A version manager's shim needs the manager and the versions beside it.
  if (directory.filename() == "shims" ||
      (directory.filename() == "bin" && IsInstallPrefix(directory.parent_path()))) {
    tree = directory.parent_path();
  }
  // An npm package's dependencies lie beside it, in the outermost node_modules.
  for (fs::path above = directory; above.has_relative_path(); above = above.parent_path()) {
    if (above.filename() == "node_modules") tree = above;
  }
  return !tree.empty() && guard_.CheckInstallTree(tree).ok() ? tree : fs::path();
}

absl::Status Toolchain::Add(const std::string& program, int depth) {
  fs::path found = program;
  if (!Contains(program, "/")) found = FindInPath(program).value_or("");
  if (!found.is_absolute() || !IsExecutableFile(found)) return absl::OkStatus();
  const fs::path directory = ResolveExisting(found.parent_path());
  if (!IsSystemPath(directory) && !Contains(program, "/") && !Has(path_, directory.native()))
    path_.push_back(directory);
  return AddFile(found, depth);
}

absl::Status Toolchain::AddFile(const fs::path& file, int depth) {
  if (depth > kMaxDepth) return Invalid("the links or interpreters of ", file, " form a loop");
  const fs::path here = ResolveExisting(file.parent_path()) / file.filename();
  // A box can write its workspace, so nothing there may decide what else is mounted, except that a
  // virtual environment's link may lead to its Python.
  const bool in_workspace = !workspace_.empty() && IsWithin(here, workspace_);
  if (in_workspace && here.filename().native().starts_with("python")) {
    const fs::path real = ResolveExisting(here);
    if (!real.filename().native().starts_with("python") || InstallTree(real).empty())
      return absl::OkStatus();
  } else if (in_workspace) {
    return Exists(here.parent_path() / "python") ? AddFile(here.parent_path() / "python", depth + 1)
                                                 : absl::OkStatus();
  }
  const bool visible = IsSystemPath(here) || in_workspace;
  if (const fs::path spelled = file.lexically_normal();
      spelled != here && !IsSystemPath(spelled) && !in_workspace) {
    links_[spelled] = here;
  }
  const fs::path tree = visible ? fs::path() : InstallTree(here);
  if (!tree.empty()) mounts_.insert(tree);

  std::error_code not_a_link;
  const fs::path target = fs::read_symlink(here, not_a_link);
  if (!not_a_link) {
    if (!visible && tree.empty()) links_[here] = target;
    return AddFile(here.parent_path() / target, depth + 1);
  }
  if (!visible && tree.empty()) {
    ABX_TRY(guard_.CheckInstallTree(here));
    mounts_.insert(here);
  }
  return in_workspace ? absl::OkStatus() : AddInterpreter(here, depth);
}

absl::Status Toolchain::AddInterpreter(const fs::path& script, int depth) {
  const absl::StatusOr<UniqueFd> fd = OpenFile(script, O_RDONLY);
  std::array<char, 256> buffer{};
  std::string_view line = fd.ok() ? ReadSome(fd->get(), buffer, "").value_or("") : "";
  if (!Consume(line, "#!")) return absl::OkStatus();
  for (const std::string_view word : Fields(Trim(line.substr(0, line.find('\n'))), ' ')) {
    const bool for_env = word.ends_with("/env") || word.starts_with('-') || Contains(word, "=");
    if (!for_env) return Add(std::string(word), depth + 1);
  }
  return absl::OkStatus();
}

}  // namespace agentbox
