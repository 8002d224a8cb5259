#include "coverage/guesses.h"

namespace agentbox {
namespace {

struct LineTraffic {
  int64_t gain = 0;    // In the commit.
  bool added = false;  // By any guess.
  bool removed = false;
};

void ForEachChangedLine(const Attachment& attachment,
                        const std::function<void(const LineDigest&, bool added)>& visit) {
  for (const Weave& weave : attachment.weaves) {
    for (const WovenLine& line : weave.lines) {
      if (line.IsIn(0) != line.IsIn(weave.last())) visit(line.digest, !line.IsIn(0));
    }
  }
}

}  // namespace

std::vector<const Attachment*> PlausibleGuesses(const LoggedCommit& commit,
                                                std::vector<const Attachment*> guesses,
                                                const LineReader& reader) {
  if (guesses.empty()) return guesses;
  size_t lines = 0;
  std::map<std::string_view, const TreeEntry*> results;
  for (const LoggedChange& change : commit.changes) {
    lines += reader.Of(change.before).lines.size() + reader.Of(change.after).lines.size();
    results[change.path] = &change.after;
  }
  for (const Attachment* guess : guesses)
    ForEachChangedLine(*guess, [&lines](const LineDigest&, bool) { ++lines; });
  LineTable<LineTraffic> traffic(lines);
  for (const LoggedChange& change : commit.changes) {
    for (const LineDigest& line : reader.Of(change.before).lines) --traffic[line].gain;
    for (const LineDigest& line : reader.Of(change.after).lines) ++traffic[line].gain;
  }
  for (const Attachment* guess : guesses) {
    ForEachChangedLine(*guess, [&traffic](const LineDigest& line, bool added) {
      (added ? traffic[line].added : traffic[line].removed) = true;
    });
  }
  std::erase_if(guesses, [&](const Attachment* guess) {
    size_t all = 0;
    size_t seen = 0;
    size_t passing = 0;  // One run added it and another removed it, or one moved it.
    ForEachChangedLine(*guess, [&](const LineDigest& line, bool added) {
      const LineTraffic& each = traffic[line];
      ++all;
      if (added ? each.gain > 0 : each.gain < 0) {
        ++seen;
      } else if (each.added && each.removed) {
        ++passing;
      }
    });
    const auto ends_alike = [&results](const Weave& weave) {
      const auto found = results.find(weave.versions.back().path);
      return found != results.end() && *found->second == weave.versions.back().entry;
    };
    return (seen == 0 || 2 * (seen + passing) <= all) &&
           std::ranges::none_of(guess->weaves, ends_alike);
  });
  return guesses;
}

double ShareFound(const Attachment& attachment, size_t use, const Judgement& judgement) {
  std::array<double, 2> wanted{};  // Added lines, and all else.
  for (const Weave& weave : attachment.weaves) {
    const std::array before = wanted;
    for (const WovenLine& line : weave.lines) {
      if (line.IsIn(0) != line.IsIn(weave.last())) ++wanted[line.IsIn(0) ? 1 : 0];
    }
    if (wanted == before) ++wanted[1];
  }
  std::array<double, 2> found = {static_cast<double>(std::ranges::count(judgement.superseded, use)),
                                 0};
  for (const ChangeFinding& finding : judgement.findings) {
    if (finding.foreign() || finding.source.use != use) continue;
    // A file that is not text is one line on each side.
    found[0] +=
        finding.kind == "removed" ? 0 : static_cast<double>(std::max<uint64_t>(finding.count, 1));
    found[1] +=
        finding.kind == "added" ? 0 : static_cast<double>(std::max<uint64_t>(finding.count, 1));
  }
  const double of_all = (found[0] + found[1]) / std::max(wanted[0] + wanted[1], 1.0);
  return wanted[0] == 0 ? of_all : std::min(of_all, found[0] / wanted[0]);
}

}  // namespace agentbox
