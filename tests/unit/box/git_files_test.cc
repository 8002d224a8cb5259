#include <random>

#include "base/git_index.h"
#include "base/shell_words.h"
#include "base/strings.h"
#include "box/command_words.h"
#include "box/git_config.h"
#include "box/workspace_scan.h"
#include "support/catch.h"

namespace agentbox {
namespace {

constexpr std::string_view kOddGitConfig =
    "[Core] HooksPath = \" a\"\\\n b # c\r\n[x.Y]\nflag\n[url \"q\\\"r\"]\nk = \\t;\n";

TEST_CASE("git's settings are read as git reads them") {
  const GitConfig config = GitConfig::Parse(kOddGitConfig);
  const std::vector<GitSetting> expected = {
      {"core", {}, "hookspath", " a b"}, {"x", "y", "flag", "true"}, {"url", "q\"r", "k", "\t"}};
  CHECK(config.whole);
  CHECK((config.settings == expected));
  CHECK_FALSE(GitConfig::Parse("[core]\na = \"open\n").whole);
}

TEST_CASE("rewritten git settings mean the same, whatever they were") {
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::string text(kOddGitConfig);
    for (int edit = 0; edit < 3; ++edit)
      text[random() % text.size()] = text[random() % text.size()];
    CAPTURE(text);
    const GitConfig config = GitConfig::Parse(text);
    const GitConfig again = GitConfig::Parse(config.ToString());
    // A setting before any section is a mistake to git, and stays one.
    REQUIRE((!again.whole || again.settings == config.settings));
  }
}

TEST_CASE("a URL loses its credentials and nothing else") {
  CHECK(WithoutUrlCredentials("a https://me:p/w@h/x b") == "a https://h/x b");
  CHECK(WithoutUrlCredentials("https://t@h/x?private_token=t") == "https://h/x");
  for (const char* kept : {"ssh://git@h:22/x", "https://h:8/@scope/x?page=2", "git@h:x"})
    CHECK(WithoutUrlCredentials(kept) == kept);
}

TEST_CASE("a script's programs are told from their arguments") {
  std::vector<std::string> programs;
  for (const CommandWord& word :
       CommandWords("A=1 ./a src > out # ./no\nsh -e \"$(pwd)/b c\" && python3 -u d.py e.py")) {
    if (word.runs) programs.push_back(word.text);
  }
  for (const char* name : {"./a", "b c", "d.py"}) CHECK(Has(programs, name));
  for (const char* name : {"src", "out", "./no", "e.py"}) CHECK_FALSE(Has(programs, name));
}

TEST_CASE("a program is found in a substitution, a nested shell and after a redirection") {
  for (const char* script :
       {"x=$(./a)", "x=`./a`", "echo \"`./a`\"", "echo \"$(b $(./a))\"", "> $(./a)", "b `c $(./a)`",
        "sh -c 'b; ./a'", "> 'o ut' ./a", "b 2>&1|./a", "b >&3;./a", "\"./\\\na\"", "`pwd`/./a"}) {
    CAPTURE(script);
    CHECK(std::ranges::any_of(CommandWords(script), [](const CommandWord& word) {
      return word.runs && word.text == "./a";
    }));
  }
  CHECK(CommandWords("./a2>&1").at(0).text == "./a2");
}

TEST_CASE("shell text is split into commands, which say whether their output is used") {
  std::string seen;
  for (const SimpleCommand& command :
       CommandsIn("a 'b c' >\"o ut\" d\ne >/dev/null 2>&1 && f $(cd g)/h | tee i; j | k `l` # m")) {
    Append(seen, Join(command.words, ","), command.captured ? "> " : " ");
  }
  CHECK(seen == "a,b c,d> e f,$/h tee,i j> l> k,$ ");
}

TEST_CASE("an index that is cut short yields only whole entries") {
  std::string index("DIRC\0\0\0\2\0\0\0\1", 12);
  Append(index, std::string(62, '\0'), ".env", std::string(26, '\0'));
  for (size_t size = 0; size <= index.size(); ++size) {
    std::string part = index.substr(0, size);
    CHECK(AssumeUnchanged(part, 20, {".env"}, true).size() == (size >= 99 ? 1 : 0));
  }
}

TEST_CASE("env files are told from templates and source") {
  for (const char* name : {".env", ".env.local", "prod.env", ".envrc", ".env~", "prod.env.bak"})
    CHECK(IsEnvFile(name));
  for (const char* name : {"env", ".env.example", "sample.env", "vite.env.ts", ".envoy", "~"})
    CHECK_FALSE(IsEnvFile(name));
}

}  // namespace
}  // namespace agentbox
