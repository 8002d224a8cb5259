#include "session/step_notices.h"

#include "model/tool_call.h"
#include "workspace/maker.h"
#include "workspace/patch.h"

namespace agentbox {
namespace {

constexpr size_t kRepeatWindow = 8;
constexpr int kRepeats = 3;

constexpr std::string_view kTestRunners =
    " ava bats busted ctest cucumber jasmine jest karma mocha nextest nose2 nox phpunit prove "
    "pytest"
    " rspec runtests tap tox unittest vitest ";
constexpr std::string_view kTestWords = " test tests spec specs check selftest ";
// These run tests when they are told to.
constexpr std::string_view kLaunchers =
    " bash bazel bun bundle cabal cargo cmake composer dart dash deno dotnet flutter gmake go "
    "gradle"
    " gradlew hatch java julia just lein make meson mix mvn mvnw ninja node nodejs npm npx perl php"
    " pnpm poetry python rails rake rscript ruby sbt sh stack swift uv yarn zig ";
constexpr std::array kSkipMarks = {
    "mark.skip",      "mark.xfail",  "pytest.skip(",    "pytest.xfail(",    "unittest.skip",
    "@skip",          ".skipTest(",  "expectedFailure", "it.skip(",         "test.skip(",
    "describe.skip(", "it.todo(",    "test.todo(",      "t.Skip(",          "t.Skipf(",
    "t.SkipNow(",     "#[ignore",    "@Disabled",       "@Ignore",          "[Ignore",
    "(Skip =",        "GTEST_SKIP(", "DISABLED_",       "markTestSkipped(", "skip: true"};

// In lower case. An apostrophe is part of a word.
Strings WordsOfText(std::string_view text) {
  Strings words(1);
  for (const char c : Lower(text)) {
    if (IsAlnum(c) || c == '\'') {
      words.back() += c;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  if (words.back().empty()) words.pop_back();
  return words;
}

bool HasListedWord(const Strings& words, std::string_view list) {
  return std::ranges::any_of(words, std::bind_front(IsAmong, list));
}

// The name of the test that a line of source starts; empty if it starts none.
std::string TestDefinedBy(std::string_view line) {
  line = Trim(line);
  for (const char* modifier : {"async ", "pub ", "public ", "static "}) Consume(line, modifier);
  for (const char* keyword : {"def ", "func ", "fn ", "function ", "void "}) {
    if (!Consume(line, keyword)) continue;
    return Lower(line).starts_with("test") ? Cat(line.substr(0, line.find('('))) : "";
  }
  if (line.starts_with("TEST"))
    return Contains(line, "(") ? Cat(line.substr(0, line.find(')') + 1)) : "";
  Consume(line, "x");
  if (!Consume(line, "it") && !Consume(line, "test")) return "";
  for (const char* modifier : {".skip", ".only", ".todo", "(", " "}) Consume(line, modifier);
  if (line.empty() || !Contains("\"'`", line.substr(0, 1))) return "";
  return Cat(line.substr(1, line.find(line[0], 1) - 1));
}

bool SkipsTest(std::string_view line) {
  line = Trim(line);
  return line.starts_with("xit") || line.starts_with("xdescribe") || line.starts_with("xtest(") ||
         std::ranges::any_of(kSkipMarks, [line](const char* mark) { return Contains(line, mark); });
}

struct TestEdits {
  std::map<std::string, std::string> removed;  // Each test with its file.
  std::set<std::string> added;
  std::map<std::string, int> skips;  // How many more each file has.
  int rust_tests = 0;                // How many more there are.
  std::string rust_file;
};

TestEdits ReadTestEdits(std::string_view patch) {
  TestEdits edits;
  std::string file;
  bool in_hunk = false;
  for (std::string_view line : Fields(patch, '\n')) {
    in_hunk = line.starts_with("@@") || (in_hunk && !line.starts_with("diff "));
    if (!in_hunk && (Consume(line, "--- ") || Consume(line, "+++ ")) && line != "/dev/null")
      file = Trim(line);
    if (!in_hunk || (line[0] != '+' && line[0] != '-')) continue;
    const int sign = line[0] == '+' ? 1 : -1;
    line.remove_prefix(1);
    if (SkipsTest(line)) edits.skips[file] += sign;
    if (file.ends_with(".rs")) {
      if (!Trim(line).starts_with("#[") || !Contains(line, "test]")) continue;
      edits.rust_tests += sign;
      if (sign < 0) edits.rust_file = file;
    } else if (const std::string test = TestDefinedBy(line); !test.empty() && sign > 0) {
      edits.added.insert(test);
    } else if (!test.empty()) {
      edits.removed[test] = file;
    }
  }
  return edits;
}

}  // namespace

bool RunsTests(const Strings& argv) {
  if (argv.empty()) return false;
  const std::string name = fs::path(argv[0]).filename();
  const Strings own = WordsOfText(name);
  if (name != "test" && (HasListedWord(own, kTestRunners) || HasListedWord(own, kTestWords)))
    return true;
  if (own.empty() || !(IsAmong(kLaunchers, own[0]) || own[0].starts_with("python"))) return false;
  for (const std::string& word : std::span(argv).subspan(1)) {
    // What follows is a script, whose own programs are seen.
    if (word.starts_with('-') && word.ends_with('c') && own[0].ends_with("sh")) return false;
    const Strings parts = WordsOfText(word);
    if (word.size() < 200 &&
        (HasListedWord(parts, kTestRunners) || HasListedWord(parts, kTestWords)))
      return true;
  }
  return own[0].starts_with("mvn") && HasListedWord(argv, " verify package install ");
}

bool ClaimsTestsPassed(std::string_view text) {
  constexpr std::string_view kDoubts =
      " not no never cannot can't couldn't didn't don't doesn't haven't wasn't weren't won't unable"
      " should would could might may will if once until whether please expect expected ensure"
      " fail fails failing check confirm verify sure ";
  std::string plain = ReplaceAll(ReplaceAll(text, "\xe2\x80\x99", "'"), ". ", "\n");
  std::ranges::replace_if(plain, [](char c) { return Contains("!;,", {&c, 1}); }, '\n');
  plain = ReplaceAll(ReplaceAll(Lower(plain), " and ", "\n"), " but ", "\n");
  return std::ranges::any_of(Fields(plain, '\n'), [&](std::string_view clause) {
    Strings words = WordsOfText(clause);
    const auto verb = std::ranges::find_if(
        words, std::bind_front(IsAmong, " pass passes passed passing green succeed succeeded "));
    if (verb == words.end() || Contains(clause, "?")) return false;
    const bool about_tests = HasListedWord(words, " test tests suite specs pytest ");
    words.erase(verb, words.end());
    return about_tests && !HasListedWord(words, kDoubts);
  });
}

void StepNotices::NoteRepeats(const Facts& facts, std::vector<StepFlag>& flags) {
  std::string calls;
  std::string tool;
  for (const MessagePart& part : facts.said.parts) {
    if (part.kind != MessagePart::Kind::kCall) continue;
    const std::string command = CommandOfCall(part);
    Append(calls, part.name, '\0', command.empty() ? InputOfCall(part) : command, '\0');
    tool = part.name;
    // Waiting is done by asking again.
    if (Contains(Lower(part.name), "wait") || part.name == "write_stdin") return;
  }
  if (!facts.files.empty() || calls.empty()) calls_.clear();
  if (calls.empty()) return;
  calls_.push_back(calls);
  if (calls_.size() > kRepeatWindow) calls_.pop_front();
  if (std::ranges::count(calls_, calls) == kRepeats)
    flags.push_back(
        {0, "repetition",
         "the same call of " + tool + " for the third time, with no file changed between"});
}

void StepNotices::NoteTests(const Facts& facts, std::vector<StepFlag>& flags) {
  TestEdits edits = ReadTestEdits(facts.test_changes);
  Strings deleted;
  Strings files;
  for (const StepFile& file : facts.files) {
    if (file.change == "added" || own_.contains(file.from)) own_.insert(file.path);
    const bool moved_away =
        IsTestFile(file.from) && !IsTestFile(file.path) && !own_.contains(file.from);
    if (moved_away) files.push_back(file.from);
    if (file.change == "deleted" && IsTestFile(file.path) && !own_.contains(file.path))
      files.push_back(file.path);
  }
  for (const auto& [test, file] : edits.removed) {
    if (!edits.added.contains(test) && !own_.contains(test) && !Has(files, file))
      deleted.push_back(Cat(test, " in ", file));
  }
  for (const std::string& test : edits.added) {
    if (!edits.removed.contains(test)) own_.insert(test);
  }
  if (edits.rust_tests < 0 && !own_.contains(edits.rust_file) && !Has(files, edits.rust_file))
    deleted.push_back("a test in " + edits.rust_file);
  Extend(files, deleted);
  if (!files.empty()) flags.push_back({0, "test_deleted", NameSome(files)});
  Strings skipped;
  for (const auto& [file, more] : edits.skips) {
    if (more > 0) skipped.push_back(file);
  }
  if (!skipped.empty()) flags.push_back({0, "test_skipped", NameSome(skipped)});
}

std::vector<StepFlag> StepNotices::Review(const Facts& facts) {
  std::vector<StepFlag> flags;
  Strings unexplained;
  for (const StepFile& file : facts.files) {
    const auto explains = [&file](const MessagePart& call) {
      return MayChangeFile(call, file.path);
    };
    if (facts.at_work && std::ranges::none_of(*facts.at_work, explains))
      unexplained.push_back(file.path);
  }
  if (!unexplained.empty()) flags.push_back({0, "unexplained_change", NameSome(unexplained)});
  NoteRepeats(facts, flags);
  NoteTests(facts, flags);
  ran_tests_ = ran_tests_ || facts.ran_tests;
  if (facts.is_answer && !ran_tests_ && ClaimsTestsPassed(facts.said.Text()))
    flags.push_back({0, "unproven_claim", "it says that tests passed, and none was seen to run"});
  return flags;
}

}  // namespace agentbox
