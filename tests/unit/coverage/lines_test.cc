#include <random>

#include "base/subprocess.h"
#include "base/trees.h"
#include "coverage/claims.h"
#include "coverage/expected_file.h"
#include "support/catch.h"

namespace agentbox {
namespace {

using Kind = LineFinding::Kind;

// A line for each letter.
LineDigests Letters(std::string_view letters) {
  LineDigests lines;
  for (const char letter : letters) lines.push_back(DigestOfLine({&letter, 1}));
  return lines;
}

Weave WeaveOf(const std::vector<LineDigests>& versions) {
  Weave weave;
  for (const LineDigests& lines : versions)
    weave.Add({"f", {"100644", "id"}, static_cast<Author>(weave.versions.size())}, lines);
  return weave;
}

size_t CountForeign(const LineDigests& base, const LineDigests& run, const LineDigests& parent,
                    const LineDigests& commit) {
  ExpectedFile file(parent);
  file.Apply(WeaveOf({base, run}), 0, 1, 0, /*partly_there=*/false);
  return static_cast<size_t>(
      std::ranges::count_if(file.Compare(commit), [](const LineFinding& each) {
        return each.source.use == kNoLine || each.kind == Kind::kOmitted ||
               each.kind == Kind::kKept;
      }));
}

// Source code, in which a few lines come again and again.
class SourceMaker {
 public:
  explicit SourceMaker(unsigned seed) : random_(seed) {}

  size_t Below(size_t limit) { return random_() % limit; }
  Strings Block(size_t size) {
    constexpr std::array kCommon = {"}\n", "\n", "  return;\n"};
    Strings lines;
    while (lines.size() < size)
      lines.push_back(Below(5) < 2 ? kCommon.at(Below(3)) : Cat("line ", ++made_, '\n'));
    return lines;
  }
  Strings Edited(Strings lines) {
    for (size_t edits = 1 + Below(3); edits > 0; --edits) {
      const size_t place = Below(lines.size() + 1);
      const auto start = lines.begin() + static_cast<ptrdiff_t>(place);
      const auto at = lines.erase(
          start, start + static_cast<ptrdiff_t>(std::min(Below(3), lines.size() - place)));
      const Strings more = Block(Below(4));
      lines.insert(at, more.begin(), more.end());
    }
    return lines;
  }

 private:
  std::mt19937 random_;
  size_t made_ = 0;
};

LineDigests DigestsOf(const Strings& lines) { return DigestsOfLines(Join(lines, "")); }

TEST_CASE("paired lines are equal and in order") {
  SourceMaker maker(1);
  for (int round = 0; round < 2000; ++round) {
    std::array<std::string, 2> texts;
    for (std::string& text : texts) {
      for (size_t size = maker.Below(12); size > 0; --size)
        text += static_cast<char>('a' + maker.Below(3));
    }
    const auto& [one, other] = texts;
    CAPTURE(one, other);
    std::vector<size_t> places = MatchLines(Letters(one), Letters(other));
    for (size_t i = 0; i < places.size(); ++i)
      REQUIRE((places[i] == kNoLine || one[i] == other.at(places[i])));
    std::erase(places, kNoLine);
    REQUIRE(std::ranges::adjacent_find(places, std::greater_equal()) == places.end());
  }
  const std::vector<size_t> places = MatchLines(Letters("abbabba"), Letters("babaabab"));
  CHECK(std::ranges::count(places, kNoLine) == 2);
}

TEST_CASE("a weave gives back each version, through JSON too") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    SourceMaker maker(seed);
    Strings lines = maker.Block(maker.Below(20));
    std::vector<LineDigests> versions;
    for (int i = 0; i < 5; ++i, lines = maker.Edited(lines)) versions.push_back(DigestsOf(lines));
    const absl::StatusOr<Weave> weave = Weave::FromJson(WeaveOf(versions).ToJson(), 4);
    REQUIRE(weave.ok());
    for (size_t i = 0; i < versions.size(); ++i) REQUIRE(weave->LinesIn(i) == versions[i]);
    CHECK_FALSE(Weave::FromJson(WeaveOf(versions).ToJson(), 3).ok());
  }
}

TEST_CASE(
    "what git merges cleanly is the run's, and no line can be added, dropped or changed in it") {
  const absl::StatusOr<ScratchDirectory> scratch = ScratchDirectory::In(TemporaryDirectory());
  REQUIRE(scratch.ok());
  size_t clean = 0;
  for (unsigned seed = 0; seed < 400; ++seed) {
    CAPTURE(seed);
    SourceMaker maker(seed);
    const Strings base = maker.Block(40);
    const std::array sides = {maker.Edited(base), base, maker.Edited(base)};
    Strings command = {"git", "merge-file", "-p"};
    for (const Strings& side : sides) {
      command.push_back(scratch->path() / Cat(command.size()));
      REQUIRE(WriteScratchFile(command.back(), Join(side, "")).ok());
    }
    const absl::StatusOr<std::string> merged = RunTool(command, {});
    if (!merged.ok()) continue;
    ++clean;
    const auto foreign =
        std::bind_front(CountForeign, DigestsOf(base), DigestsOf(sides[2]), DigestsOf(sides[0]));
    const LineDigests honest = DigestsOfLines(*merged);
    CHECK(foreign(honest) == 0);
    LineDigests edited = honest;
    const auto at = static_cast<ptrdiff_t>(maker.Below(honest.size()));
    edited.insert(edited.begin() + at, honest[maker.Below(honest.size())]);
    CHECK(foreign(edited) > 0);
    edited = honest;
    edited.erase(edited.begin() + at);
    CHECK(foreign(edited) > 0);
    edited.insert(edited.begin() + at, DigestOfLine("smuggled"));
    CHECK(foreign(edited) > 0);
  }
  CHECK(clean > 200);
}

TEST_CASE("a run's lines count only where it put them") {
  const auto foreign = [](const char* base, const char* run, const char* parent,
                          const char* commit) {
    return CountForeign(Letters(base), Letters(run), Letters(parent), Letters(commit));
  };
  CHECK(foreign("abcd", "aXYbcd", "abcde", "aXYbcde") == 0);
  CHECK(foreign("abcd", "aXYbcd", "abcde", "abXYcde") > 0);
  CHECK(foreign("abcd", "aXYbcd", "abcde", "aYXbcde") > 0);
  CHECK(foreign("abcd", "aXYbcd", "abcde", "aXYcbde") > 0);
  CHECK(foreign("aaaa", "aXaaa", "aaaa", "aaaXa") > 0);
  // Where both sides added lines, either may come first, but each keeps its order.
  CHECK(foreign("ab", "aXYb", "aPQb", "aXYPQb") == 0);
  CHECK(foreign("ab", "aXYb", "aPQb", "aPQXYb") == 0);
  CHECK(foreign("ab", "aXYb", "aPQb", "aPQYXb") > 0);
  CHECK(foreign("ab", "aXYb", "aPQb", "aQPXYb") > 0);
  CHECK(foreign("ab", "aXYb", "aPQb", "aXYb") > 0);
  CHECK(foreign("abcd", "aXbcYd", "aXbcd", "aXbcYd") == 0);
}

TEST_CASE("a commit claims to be a run's only by trailers that end its message") {
  const std::string trailers = "Agentbox-Run: r\nAgentbox-Receipt: sha256:AB\n";
  const Claims own = Claims::In("Fix\n\n" + trailers + "(cherry picked from commit c)\n\n");
  CHECK(own.exclusive);
  CHECK(own.receipts == std::map<std::string, bool>{{"ab", true}});
  CHECK(Claims::In(ReplaceAll("Fix\n\n" + trailers, "\n", "\r\n")).exclusive);
  CHECK_FALSE(Claims::In("Fix\n\nagentbox-part-of: sha256:ab").receipts.at("ab"));
  CHECK_FALSE(Claims::In("Fix\n\n" + trailers + "\nTypo\n").exclusive);
  CHECK_FALSE(Claims::In("Fix\n\n" + trailers + "Agentbox-Edited-By: me\n").exclusive);
  CHECK_FALSE(Claims::In("Squashed\n\n    Agentbox-Receipt: sha256:ab\n").exclusive);
  CHECK(Claims::In("Mention the Agentbox-Receipt: trailer\n").empty());
}

}  // namespace
}  // namespace agentbox
