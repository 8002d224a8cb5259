#include "coverage/object_reader.h"

namespace agentbox {
namespace {

constexpr uint64_t kMaxTextBytes = uint64_t{4} << 20;

}  // namespace

absl::Status ReadObjects(const Git& git, const Strings& names, uint64_t max_bytes,
                         const std::function<absl::Status(size_t, const ObjectFacts&,
                                                          std::optional<std::string>)>& visit) {
  if (names.empty()) return absl::OkStatus();
  size_t place = 0;
  std::string held;  // Of a header, or of the contents.
  ObjectFacts facts;
  uint64_t left = 0;  // Of the contents, with the newline after them.
  const auto take = [&](std::string_view piece) -> absl::Status {
    while (!piece.empty()) {
      const size_t wanted = left > 0 ? left : std::min(piece.find('\n'), piece.size() - 1) + 1;
      const std::string_view part = piece.substr(0, wanted);
      piece.remove_prefix(part.size());
      if (left == 0 || facts.size <= max_bytes) held += part;
      if (left > 0) {
        left -= part.size();
        if (left > 0) continue;
        std::optional<std::string> contents;
        if (facts.size <= max_bytes) contents.emplace(std::exchange(held, {})).pop_back();
        ABX_TRY(visit(place++, facts, std::move(contents)));
      } else if (part.ends_with('\n')) {
        const std::string header = std::exchange(held, {});
        const std::vector<std::string_view> words = Split(Trim(header), ' ');
        if (const std::optional<uint64_t> size = ParseUint(words.back());
            size && words.size() == 3) {
          facts = {Cat(words[0]), Cat(words[1]), *size};
          left = *size + 1;
        } else {
          ABX_TRY(visit(place++, {}, std::nullopt));
        }
      }
    }
    return absl::OkStatus();
  };
  return git.Stream({"cat-file", "--batch", "--buffer"}, Join(names, "\n") + '\n', take);
}

absl::Status LineReader::Load(const std::vector<TreeEntry>& entries) {
  Strings ids;
  for (const TreeEntry& entry : entries) {
    if (!entry.exists()) continue;
    const FileLines whole{{DigestOfLine(Cat('\0', entry.id))}, /*opaque=*/true};
    if (files_.try_emplace(entry.id, whole).second && !entry.is_submodule())
      ids.push_back(entry.id);
  }
  const auto read = [&](size_t place, const ObjectFacts& facts, std::optional<std::string> text) {
    if (facts.type.empty())
      return NotFound("the object ", ids[place],
                      " is missing; fetch it with `git fetch --refetch --no-filter`");
    if (!text || Contains(*text, {"\0", 1})) return absl::OkStatus();
    const FileLines& file = files_[ids[place]] = {DigestsOfLines(*text)};
    lines_ += file.lines.size();
    if (lines_ <= kMaxLines) return absl::OkStatus();
    return TooLarge("the changed files have more than the limit of ", kMaxLines, " lines");
  };
  return ReadObjects(git_, ids, kMaxTextBytes, read);
}

const FileLines& LineReader::Of(const TreeEntry& entry) const {
  static const FileLines kNone;
  const auto found = files_.find(entry.id);
  return entry.exists() && found != files_.end() ? found->second : kNone;
}

}  // namespace agentbox
