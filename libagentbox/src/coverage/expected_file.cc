#include "coverage/expected_file.h"

#include <deque>

namespace agentbox {

ExpectedFile::ExpectedFile(const LineDigests& before) {
  for (const LineDigest& digest : before) lines_.push_back({digest, {}, lines_.size() + 1});
}

LineDigests ExpectedFile::lines() const {
  LineDigests digests;
  digests.reserve(lines_.size());
  for (const Line& line : lines_) digests.push_back(line.digest);
  return digests;
}

void ExpectedFile::Apply(const Weave& weave, size_t from, size_t to, size_t use,
                         bool partly_there) {
  const LineDigests base = weave.LinesIn(from);
  const LineDigests present = lines();
  const std::vector<size_t> places = MatchLines(base, present);
  std::vector<Step> steps;
  steps.reserve(weave.lines.size());
  auto place = places.begin();
  for (const WovenLine& line : weave.lines) {
    const Step step{&line, line.IsIn(from), line.IsIn(to), line.IsIn(from) ? *place++ : kNoLine};
    if (step.before || step.after) steps.push_back(step);
  }
  // A line that the run kept, and that both files have once, is the same line beyond doubt. If the
  // two are equal, there is no doubt to remove.
  const bool moved_on = base != present;
  using Counts = std::array<uint32_t, 2>;
  LineTable<Counts> counts(moved_on ? base.size() + present.size() : 0);
  if (moved_on) {
    for (const LineDigest& line : base) ++counts[line][0];
    for (const LineDigest& line : present) ++counts[line][1];
  }
  std::vector<Line> merged;
  merged.reserve(lines_.size());
  size_t first = 0;
  size_t start = 0;
  for (size_t i = 0; i < steps.size() && moved_on; ++i) {
    const Step& step = steps[i];
    if (!step.after || step.place == kNoLine || counts[step.line->digest] != Counts{1, 1}) continue;
    MergePart(std::span(steps).subspan(first, i - first), start, step.place, use, partly_there,
              merged);
    merged.push_back(lines_[step.place]);
    first = i + 1;
    start = step.place + 1;
  }
  MergePart(std::span(steps).subspan(first), start, lines_.size(), use, partly_there, merged);
  lines_ = std::move(merged);
}

void ExpectedFile::MergePart(std::span<const Step> steps, size_t start, size_t end, size_t use,
                             bool partly_there, std::vector<Line>& merged) {
  LineDigests before;
  LineDigests after;
  LineDigests added;
  LineDigests present;
  std::vector<bool> known(end - start);
  for (const Step& step : steps) {
    (step.before ? before : added).push_back(step.line->digest);
    if (step.after) after.push_back(step.line->digest);
    if (step.place != kNoLine) known[step.place - start] = true;
  }
  LineDigests gained;
  for (size_t i = start; i < end; ++i) {
    present.push_back(lines_[i].digest);
    if (!known[i - start]) gained.push_back(lines_[i].digest);
  }
  size_t next = start;
  const auto copy_up_to = [&](size_t place) {
    for (; next < place; ++next) merged.push_back(lines_[next]);
  };
  if (before == after || present == after) {
    copy_up_to(end);
    return;
  }
  const size_t mark = merged.size();
  const bool adds = !partly_there || !IsSubsequence(added, gained);
  for (const Step& step : steps) {
    if (!step.before && adds) merged.push_back({step.line->digest, {use, step.line->writer}});
    if (step.place == kNoLine) continue;
    copy_up_to(step.after ? step.place + 1 : step.place);
    if (step.after) continue;
    const Line& gone = lines_[next++];
    if (gone.source.use == kNoLine) {
      removed_.push_back({gone.digest, {use, step.line->remover}, gone.number});
    } else {
      superseded_.push_back(gone.source.use);
    }
  }
  copy_up_to(end);
  for (size_t i = mark; present != before && i < merged.size(); ++i) merged[i].loose = true;
}

void ExpectedFile::PairLooseParts(const LineDigests& after, std::vector<size_t>& places) const {
  const auto firm = [&](size_t i) { return !lines_[i].loose && places[i] != kNoLine; };
  for (size_t first = 0, end = 0; first < lines_.size(); first = end + 1) {
    for (end = first; end < lines_.size() && !firm(end);) ++end;
    const size_t start = first == 0 ? 0 : places[first - 1] + 1;
    const size_t stop = end == lines_.size() ? after.size() : places[end];
    const auto part = std::span(lines_).subspan(first, end - first);
    if (part.empty() || part.size() != stop - start || !std::ranges::all_of(part, &Line::loose))
      continue;
    const auto there = std::span(after).subspan(start, stop - start);
    const LineDigests real(there.begin(), there.end());
    LineDigests all;
    std::map<size_t, LineDigests> sides;
    for (const Line& line : part) {
      all.push_back(line.digest);
      sides[line.source.use].push_back(line.digest);
    }
    const auto in_order = [&real](const auto& side) { return IsSubsequence(side.second, real); };
    if (all == real || LinesApart(all, real) != 0 || !std::ranges::all_of(sides, in_order))
      continue;
    std::map<LineDigest, std::deque<size_t>> free;
    for (size_t i = start; i < stop; ++i) free[after[i]].push_back(i);
    for (size_t i = first; i < end; ++i) {
      places[i] = free[lines_[i].digest].front();
      free[lines_[i].digest].pop_front();
    }
  }
}

std::vector<LineFinding> ExpectedFile::Compare(const LineDigests& after) const {
  using enum LineFinding::Kind;
  std::vector<size_t> places = MatchLines(lines(), after);
  PairLooseParts(after, places);
  std::vector<LineFinding> findings;
  std::vector<bool> explained(after.size());
  size_t next = 1;
  for (size_t i = 0; i < lines_.size(); ++i) {
    const Line& line = lines_[i];
    const bool by_run = line.source.use != kNoLine;
    if (places[i] == kNoLine) {
      findings.push_back({by_run ? kOmitted : kRemoved, by_run ? next : line.number, line.source});
      continue;
    }
    explained[places[i]] = true;
    next = places[i] + 2;
    if (by_run) findings.push_back({kAdded, places[i] + 1, line.source});
  }
  std::multimap<LineDigest, const Line*> gone;
  for (const Line& line : removed_) gone.emplace(line.digest, &line);
  for (size_t i = 0; i < after.size(); ++i) {
    if (explained[i]) continue;
    const auto kept = gone.find(after[i]);
    findings.push_back(kept == gone.end() ? LineFinding{kAdded, i + 1, {}}
                                          : LineFinding{kKept, i + 1, kept->second->source});
    if (kept != gone.end()) gone.erase(kept);
  }
  for (const auto& [digest, line] : gone)
    findings.push_back({kRemoved, line->number, line->source});
  std::ranges::stable_sort(
      findings, {}, [](const LineFinding& each) { return std::pair(each.kind, each.number); });
  return findings;
}

}  // namespace agentbox
