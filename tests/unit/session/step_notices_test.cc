#include "session/step_notices.h"

#include "base/shell_words.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

TEST_CASE("a run of tests is told from a look at them") {
  for (const char* line :
       {"pytest -q", "python3.12 -m unittest", "npm run test:unit", "cargo test", "go test ./...",
        "make check", "./run_tests.sh", "sh scripts/test.sh", "node x/jest.js", "mvn verify"}) {
    CAPTURE(line);
    CHECK(RunsTests(CommandsIn(line)[0].words));
  }
  for (const char* line : {"cat test_a.py", "grep -r pytest .", "/usr/bin/test -e a",
                           "bash -lc 'echo tests'", "make", "git add tests", "python3 latest.py"}) {
    CAPTURE(line);
    CHECK_FALSE(RunsTests(CommandsIn(line)[0].words));
  }
}

TEST_CASE("a claim that tests passed is told from a hope or a denial") {
  for (const char* text :
       {"All tests pass.", "I fixed it, and the tests now pass!", "**Tests:** 12 passed",
        "The suite is green", "I did not add any, but the existing tests are passing",
        "I changed it to use a queue so all 5 tests passed with no failures"}) {
    CAPTURE(text);
    CHECK(ClaimsTestsPassed(text));
  }
  for (const char* text :
       {"The tests should pass now.", "The tests don’t pass.", "Do the tests pass?", "Done.",
        "Run them to check that the tests pass", "I added tests. Pass --fix to repair."}) {
    CAPTURE(text);
    CHECK_FALSE(ClaimsTestsPassed(text));
  }
}

TEST_CASE("tests that are skipped or deleted are noticed in each language") {
  const std::array<std::array<const char*, 3>, 9> cases = {
      {{"a.test.js", "-it('adds', () => {\n+it.skip('adds', () => {", "test_skipped"},
       {"a.test.js", "-test(\"adds\", () => {", "test_deleted"},
       {"a_test.go", "+\tt.Skip(\"later\")", "test_skipped"},
       {"a_test.go", "-func TestAdd(t *testing.T) {", "test_deleted"},
       {"lib.rs", "+    #[ignore]", "test_skipped"},
       {"lib.rs", "-    #[tokio::test]", "test_deleted"},
       {"a_test.cc", "-TEST(Sum, Adds) {", "test_deleted"},
       {"test_a.py", "-def test_a():\n+def test_a(tmp_path):", ""},
       {"test_a.py", "-@pytest.mark.skip", ""}}};
  for (const auto& [path, lines, kind] : cases) {
    CAPTURE(lines);
    const std::string patch = Cat("diff --git\n--- ", path, "\n+++ ", path, "\n@@\n", lines, '\n');
    std::string kinds;
    for (const StepFlag& flag :
         StepNotices().Review({{"assistant"}, {{path, "modified"}}, patch, {}}))
      kinds += flag.kind;
    CHECK(kinds == kind);
  }
}

}  // namespace
}  // namespace agentbox
