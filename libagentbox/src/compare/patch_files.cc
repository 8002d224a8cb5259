#include "compare/patch_files.h"

#include "base/encoding.h"
#include "workspace/git.h"

namespace agentbox {
namespace {

// The redactor sees this much beyond a cut, so that the cut cannot leave part of a secret.
constexpr size_t kBeyondCutBytes = size_t{64} << 10;

std::string Unquoted(std::string_view name) {
  return name.starts_with('"') ? UnquoteFromGit(name) : Cat(name);
}

// From "a/PATH b/PATH". A file that is renamed has its names on later lines.
std::string PathInHeader(std::string_view names) {
  const std::string first = Unquoted(names.substr(0, names.size() / 2));
  return first.substr(std::min<size_t>(first.size(), 2));
}

bool NamesTwoTrees(std::string_view line) {
  const size_t half = line.size() / 2;
  return half >= 40 && line[half] == ' ' && IsLowerHex(line.substr(0, half), half);
}

}  // namespace

size_t PatchFiles::Room() const {
  const size_t room = std::min(options_.file_bytes, options_.total_bytes - spent_);
  return options_.redactor && room > 0 ? room + kBeyondCutBytes : room;
}

void PatchFiles::Feed(std::string_view piece) {
  const size_t longest = options_.file_bytes + (2 * kBeyondCutBytes);
  while (!piece.empty()) {
    const size_t end = std::min(piece.find('\n'), piece.size());
    line_ += piece.substr(0, std::min(end, longest - line_.size()));
    if (end == piece.size()) return;
    piece.remove_prefix(end + 1);
    EndLine();
    line_.clear();
  }
}

void PatchFiles::AddToHunks(File& file) const {
  file.in_hunks = true;
  file.added += line_.starts_with('+') ? 1 : 0;
  file.removed += line_.starts_with('-') ? 1 : 0;
  if (file.cut > 0 || file.hunks.size() + line_.size() >= Room()) {
    ++file.cut;
  } else {
    Append(file.hunks, line_, '\n');
  }
}

void PatchFiles::EndLine() {
  std::string_view rest = line_;
  if (NamesTwoTrees(rest)) {
    EndFile();
    patches_.emplace_back();
  } else if (Consume(rest, "diff --git ")) {
    EndFile();
    file_ = File{.path = PathInHeader(rest)};
  } else if (!file_ || file_->binary) {
    return;
  } else if (file_->in_hunks || rest.starts_with("@@ ")) {
    AddToHunks(*file_);
  } else if (Consume(rest, "new file mode ")) {
    file_->change = "added";
    if (rest != "100644") file_->mode = rest;
  } else if (Consume(rest, "new mode ")) {
    file_->mode = rest;
  } else if (rest.starts_with("deleted file mode ")) {
    file_->change = "deleted";
  } else if (Consume(rest, "rename from ")) {
    file_->change = "renamed";
    file_->from = Unquoted(rest);
  } else if (Consume(rest, "rename to ")) {
    file_->path = Unquoted(rest);
  } else if (Consume(rest, "index ")) {
    file_->id = rest;
  } else if (rest == "GIT binary patch" || rest.starts_with("Binary files ")) {
    file_->binary = true;
  }
}

void PatchFiles::EndFile() {
  std::optional<File> file = std::exchange(file_, std::nullopt);
  if (!file || options_.only.value_or(file->path) != file->path) return;
  bool redacted = false;
  if (options_.redactor) {
    std::string hunks = options_.redactor->Redact(file->hunks);
    redacted = hunks != file->hunks;
    if (file->cut > 0) {
      const size_t sure = hunks.size() - std::min(hunks.size(), kBeyondCutBytes);
      // With no newline before it, this is 0.
      const size_t end = hunks.rfind('\n', sure) + 1;
      file->cut += static_cast<uint64_t>(std::ranges::count(hunks.substr(end), '\n'));
      hunks.resize(end);
    }
    file->hunks = std::move(hunks);
    for (std::string* name : {&file->path, &file->from}) *name = options_.redactor->Redact(*name);
    // From a file's id, a short secret in it could be guessed.
    if (redacted) file->id.clear();
  }
  spent_ = std::min(spent_ + file->hunks.size(), options_.total_bytes);
  if (patches_.empty()) patches_.emplace_back();
  patches_.back().push_back(Json::Object({{"path", file->path},
                                          {"from", OrNull(file->from)},
                                          {"change", file->change},
                                          {"mode", OrNull(file->mode)},
                                          {"id", file->id},
                                          {"binary", file->binary},
                                          {"added", file->added},
                                          {"removed", file->removed},
                                          {"hunks", std::move(file->hunks)},
                                          {"cut", file->cut},
                                          {"redacted", redacted}}));
}

std::vector<Json::Array> PatchFiles::Finish() && {
  EndFile();
  return std::move(patches_);
}

}  // namespace agentbox
