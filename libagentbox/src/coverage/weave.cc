#include "coverage/weave.h"

#include <cstring>
#include <set>

#include "base/crypto.h"
#include "base/encoding.h"

namespace agentbox {
namespace {

std::vector<const WovenLine*> WovenIn(const Weave* weave, bool last) {
  std::vector<const WovenLine*> lines;
  if (weave == nullptr) return lines;
  for (const WovenLine& line : weave->lines) {
    if (line.IsIn(last ? weave->last() : 0)) lines.push_back(&line);
  }
  return lines;
}

// Whether that version has another name or mode than the one before.
bool MovesAt(const Weave& weave, size_t version) {
  const FileVersion& before = weave.versions[version - 1];
  return weave.versions[version].path != before.path ||
         weave.versions[version].entry.mode != before.entry.mode;
}

void TakeAuthorsOf(const Weave* same_start, const Weave* same_end, Weave& weave) {
  const std::vector<const WovenLine*> first = WovenIn(same_start, /*last=*/false);
  const std::vector<const WovenLine*> last = WovenIn(same_end, /*last=*/true);
  // What neither end has is known by its text alone.
  std::map<LineDigest, const WovenLine*> passing;
  for (const Weave* truth : {same_start, same_end}) {
    for (size_t i = 0; truth != nullptr && i < truth->lines.size(); ++i) {
      const WovenLine& line = truth->lines[i];
      if (line.born > 0 && line.died > 0) passing[line.digest] = &line;
    }
  }
  size_t at_first = 0;
  size_t at_last = 0;
  for (WovenLine& line : weave.lines) {
    const WovenLine* known = nullptr;
    if (line.born == 0 && at_first < first.size()) known = first[at_first++];
    if (line.died == 0 && at_last < last.size()) known = last[at_last++];
    if (line.born > 0 && line.died > 0 && passing.contains(line.digest))
      known = passing[line.digest];
    if (known != nullptr && line.born > 0 && known->born > 0) line.writer = known->writer;
    if (known != nullptr && line.died > 0 && known->died > 0) line.remover = known->remover;
  }
  const Weave* truth = same_end == nullptr ? same_start : same_end;
  for (size_t i = 1; truth != nullptr && i < truth->versions.size(); ++i) {
    for (size_t j = 1; MovesAt(*truth, i) && j < weave.versions.size(); ++j) {
      const FileVersion& theirs = truth->versions[i];
      FileVersion& ours = weave.versions[j];
      if (MovesAt(weave, j) && ours.path == theirs.path && ours.entry.mode == theirs.entry.mode)
        ours.author = theirs.author;
    }
  }
}

// A submodule's commit is a run's only if runs made all the changes to its files.
void TakeAuthorOfSubmodule(const std::vector<Weave>& truth, Weave& weave) {
  std::set<Author> authors;
  for (const Weave& file : truth) {
    for (const FileVersion& version : std::span(file.versions).subspan(1)) {
      if (version.path.starts_with(weave.versions.back().path + '/'))
        authors.insert(version.author);
    }
  }
  if (authors.empty()) return;
  const Author author = authors.contains(kNoRun) ? kNoRun : *authors.rbegin();
  for (WovenLine& line : weave.lines) line.writer = line.remover = author;
}

}  // namespace

void Weave::Add(FileVersion version, const LineDigests& contents) {
  const auto number = static_cast<uint32_t>(versions.size());
  const std::vector<size_t> places =
      MatchLines(number == 0 ? LineDigests() : LinesIn(last()), contents);
  std::vector<WovenLine> woven;
  size_t next = 0;
  const auto add_up_to = [&](size_t end) {
    for (; next < end; ++next) woven.push_back({contents[next], number, 0, version.author});
  };
  auto place = places.begin();
  for (WovenLine line : lines) {
    if (line.died == 0 && *place == kNoLine) {
      line.died = number;
      line.remover = version.author;
      ++place;
    } else if (line.died == 0) {
      add_up_to(*place++);
      ++next;
    }
    woven.push_back(line);
  }
  add_up_to(contents.size());
  lines = std::move(woven);
  versions.push_back(std::move(version));
}

LineDigests Weave::LinesIn(size_t version) const {
  LineDigests contents;
  contents.reserve(lines.size());
  for (const WovenLine& line : lines) {
    if (line.IsIn(version)) contents.push_back(line.digest);
  }
  return contents;
}

Author Weave::MoverBetween(size_t from, size_t to) const {
  while (to > from + 1 && !MovesAt(*this, to)) --to;
  return versions[to].author;
}

Json Weave::ToJson() const {
  Json::Array listed;
  for (const auto& [path, entry, author] : versions) {
    listed.push_back(Json::Object({{"path", path},
                                   {"mode", entry.mode},
                                   {"id", entry.exists() ? entry.id : ""},
                                   {"by", author}}));
  }
  std::string digests;
  std::vector<std::vector<uint32_t>> spans;
  for (const WovenLine& line : lines) {
    digests += AsBytes(line.digest);
    const std::array facts = {line.born, line.died, line.writer, line.remover};
    if (spans.empty() || !std::equal(facts.begin(), facts.end(), spans.back().begin() + 1))
      spans.push_back({0, line.born, line.died, line.writer, line.remover});
    ++spans.back()[0];
  }
  return Json::Object({{"versions", listed}, {"digests", ToBase64(digests)}, {"spans", spans}});
}

absl::StatusOr<Weave> Weave::FromJson(const Json& json, size_t authors) {
  bool sound = true;
  const auto number = [&sound](const Json& value, size_t most) {
    sound = sound && value.count().value_or(most + 1) <= most;
    return static_cast<uint32_t>(sound ? value.count().value_or(0) : 0);
  };
  Weave weave;
  for (const Json& version : json["versions"].items()) {
    weave.versions.push_back({version["path"].bytes(),
                              {version["mode"].bytes(), version["id"].bytes()},
                              number(version["by"], authors)});
    sound = sound && !weave.versions.back().path.empty();
  }
  const std::string digests = FromBase64(json["digests"].str()).value_or("");
  std::string_view rest = digests;
  sound = sound && weave.versions.size() > 1;
  for (const Json& span : json["spans"].items()) {
    const Json::Array& facts = span.items();
    sound = sound && facts.size() == 5;
    if (!sound) break;
    WovenLine line{{},
                   number(facts[1], weave.last()),
                   number(facts[2], weave.last()),
                   number(facts[3], authors),
                   number(facts[4], authors)};
    for (uint32_t left = number(facts[0], rest.size() / sizeof(LineDigest)); left > 0; --left) {
      std::memcpy(line.digest.data(), AsUnsigned(rest), sizeof(LineDigest));
      rest.remove_prefix(sizeof(LineDigest));
      weave.lines.push_back(line);
    }
  }
  if (!sound || !rest.empty()) return Damaged("its list of lines is malformed");
  return weave;
}

absl::StatusOr<std::vector<Weave>> WeaveTrees(const Git& git,
                                              const std::vector<AuthoredTree>& trees,
                                              LineReader& reader) {
  std::vector<std::pair<TreeChange, Author>> changes;
  std::vector<TreeEntry> entries;
  for (size_t i = 1; i < trees.size(); ++i) {
    if (trees[i - 1].id == trees[i].id) continue;
    ABX_LET(std::vector<TreeChange> step,
            CompareTrees(git, trees[i - 1].id, trees[i].id, /*find_renames=*/true));
    for (TreeChange& change : step) {
      Extend(entries, {change.before, change.after});
      changes.emplace_back(std::move(change), trees[i].author);
    }
  }
  ABX_TRY(reader.Load(entries));
  std::vector<Weave> weaves;
  std::map<std::string, size_t> by_path;
  for (const auto& [change, author] : changes) {
    const std::string& was = change.from.empty() ? change.path : change.from;
    const auto [found, is_new] = by_path.try_emplace(was, weaves.size());
    const size_t place = found->second;
    if (is_new) weaves.emplace_back().Add({was, change.before}, reader.Of(change.before).lines);
    weaves[place].Add({change.path, change.after, author}, reader.Of(change.after).lines);
    by_path.erase(found);
    by_path[change.path] = place;
  }
  return weaves;
}

void TakeAuthors(const std::vector<Weave>& truth, std::vector<Weave>& weaves) {
  using Ends = std::map<std::pair<std::string, std::string>, const Weave*>;
  const auto key = [](const FileVersion& version) {
    return std::pair(version.path, version.entry.exists() ? version.entry.id : "");
  };
  Ends starts;
  Ends ends;
  for (const Weave& weave : truth) {
    starts[key(weave.versions.front())] = &weave;
    ends[key(weave.versions.back())] = &weave;
  }
  for (Weave& weave : weaves) {
    if (weave.versions.back().entry.is_submodule()) {
      TakeAuthorOfSubmodule(truth, weave);
    } else {
      TakeAuthorsOf(starts[key(weave.versions.front())], ends[key(weave.versions.back())], weave);
    }
  }
}

}  // namespace agentbox
