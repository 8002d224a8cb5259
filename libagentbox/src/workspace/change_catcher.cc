#include "workspace/change_catcher.h"

#include "base/trees.h"

namespace agentbox {
namespace {

// Of one step. Past that, the largest files are left out.
constexpr uint64_t kMaxCaughtBytes = uint64_t{32} << 20;
// Ignored files are copied only while a step has no more than this of them, and the run has not
// copied more than the third in all.
constexpr size_t kMaxIgnoredFiles = 200;
constexpr uint64_t kMaxIgnoredBytes = uint64_t{4} << 20;
constexpr uint64_t kMaxBytesWithIgnored = uint64_t{256} << 20;

}  // namespace

std::set<std::string> ChangeCatcher::RulesAbove(const Sizes& written) const {
  std::set<std::string> rules;
  std::set<std::string_view> seen;
  for (const auto& entry : written) {
    for (std::string_view above = entry.first;
         !above.empty() && seen.insert(FolderOf(above)).second;) {
      above = FolderOf(above);
      if (std::string rule = Cat(above, above.empty() ? "" : "/", ".gitignore"); watch_.Knows(rule))
        rules.insert(std::move(rule));
    }
  }
  return rules;
}

absl::StatusOr<std::set<std::string>> ChangeCatcher::Ignored(int root, const Sizes& written) const {
  ABX_LET(const ScratchDirectory scratch, ScratchDirectory::In(spool_));
  const fs::path rules = scratch.path() / "rules";
  ABX_TRY(MakePrivateDirectories(rules));
  for (const std::string& name : RulesAbove(written)) {
    if (OpenAbove(rules, name, /*make=*/true).ok())
      CopyFileBeneath(root, name, rules / name).IgnoreError();
  }
  std::set<std::string> ignored;
  std::string others;
  for (const auto& entry : written) {
    if (outset_.IsApart(entry.first)) {
      ignored.insert(entry.first);
    } else if (!outset_.stamps.contains(entry.first)) {
      Append(others, "./", entry.first, '\0');
    }
  }
  ABX_LET(const Git::Answer answer,
          modules_.Own(0, rules, scratch.path() / "index")
              .Ask({"check-ignore", "--no-index", "-z", "--stdin"}, others));
  for (const std::string_view name : Fields(answer.output, '\0')) ignored.emplace(name.substr(2));
  return ignored;
}

// Git is asked only when there is too much to copy it all.
absl::Status ChangeCatcher::LeaveOutBulk(int root, Sizes& written, CaughtChanges& caught) {
  const auto fits = [&](const auto& chosen) {
    uint64_t files = 0;
    uint64_t bytes = 0;
    for (const auto& [name, size] : written) {
      files += chosen(name) ? 1U : 0U;
      bytes += chosen(name) ? size : 0;
    }
    return files == 0 || (files <= kMaxIgnoredFiles && bytes <= kMaxIgnoredBytes &&
                          bytes_ <= kMaxBytesWithIgnored);
  };
  if (fits([](const std::string& /*name*/) { return true; })) return absl::OkStatus();
  ABX_LET(std::set<std::string> ignored, Ignored(root, written));
  if (fits([&ignored](const std::string& name) { return ignored.contains(name); }))
    return absl::OkStatus();
  for (const std::string& name : ignored) {
    if (fs::path(name).filename() == ".gitignore") continue;
    written.erase(name);
    // Each by the outermost directory that is new, or that the set-up made.
    std::string_view place = name;
    for (std::string_view above = FolderOf(name); !above.empty(); above = FolderOf(above)) {
      if (!outset_.stamps.contains(Cat(above)) || outset_.IsApart(above)) place = above;
    }
    caught.left_out.insert(Cat(place, place == name ? "" : "/"));
  }
  return absl::OkStatus();
}

absl::StatusOr<CaughtChanges> ChangeCatcher::Catch(int root) {
  watch_.Look(root);
  ChangeWatch::Changes changes = watch_.Take();
  CaughtChanges caught{.gone = std::move(changes.gone)};
  for (const std::string& name : caught.gone) copied_rules_.erase(name);
  ABX_TRY(LeaveOutBulk(root, changes.written, caught));
  const auto copy = [&](const std::string& name, std::map<std::string, fs::path>& copies) {
    const fs::path to = spool_ / Cat(copies_++);
    absl::Status copied = CopyFileBeneath(root, name, to);
    if (copied.ok() && Exists(to) && !StampOfFile(to).directory) copies[name] = to;
    // One that has gone meanwhile is the next step's matter.
    if (!copied.ok() && !absl::IsNotFound(copied)) caught.left_out.insert(name);
    return absl::IsResourceExhausted(copied) ? copied : absl::OkStatus();
  };
  for (const std::string& rule : RulesAbove(changes.written)) {
    if (copied_rules_.insert(rule).second && !changes.written.contains(rule))
      ABX_TRY(copy(rule, caught.rules));
  }
  std::multimap<uint64_t, std::string> by_size;
  for (const auto& [name, size] : changes.written) by_size.emplace(size, name);
  // A workspace that starts from nothing has all of its files in its first step.
  const bool is_start = !std::exchange(has_caught_, true) && outset_.stamps.empty();
  for (uint64_t taken = 0; const auto& [size, name] : by_size) {
    taken = (is_start ? 0 : taken) + size;
    if (taken > kMaxCaughtBytes) {
      caught.left_out.insert(name);
      continue;
    }
    bytes_ += size;
    ABX_TRY(copy(name, caught.written));
  }
  return caught;
}

}  // namespace agentbox
