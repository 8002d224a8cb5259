#include "agentbox/redactor.h"

#include <fcntl.h>

#include "manifest/toml.h"
#include "privacy/checks.h"
#include "privacy/triggers.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

struct Example {
  std::string rule;
  std::string text;
  std::string expected;
};

// A rule's examples. What is to be hidden lies between « and », or else is the whole text.
void AddExamples(const TomlNode& rule, std::mt19937& random, std::vector<Example>& examples) {
  const TomlNode* label = rule.Find("label");
  const std::string placeholder = Cat('[', label == nullptr ? "SECRET" : label->value.str(), ']');
  REQUIRE(rule.Find("hide") != nullptr);
  for (const TomlNode& item : rule.Find("hide")->children) {
    std::string marked = FillRandom(item.value.str(), random);
    if (!Contains(marked, "«")) marked = Cat("see «", marked, "» here");
    Example& example =
        examples.emplace_back(rule.key, ReplaceAll(ReplaceAll(marked, "«", ""), "»", ""), marked);
    for (size_t at = 0; (at = example.expected.find("«")) != std::string::npos;) {
      example.expected.replace(at, example.expected.find("»") + 2 - at, placeholder);
    }
  }
  for (const TomlNode& item :
       rule.Find("keep") == nullptr ? std::vector<TomlNode>() : rule.Find("keep")->children) {
    const std::string text = FillRandom(item.value.str(), random);
    examples.push_back({rule.key, text, text});
  }
}

std::vector<Example> RuleExamples(unsigned seed) {
  std::mt19937 random(seed);
  std::vector<Example> examples;
  const fs::path directory = SourceDirectory() / "libagentbox/data/redaction";
  for (const std::string& name : Ok(ListDirectory(AT_FDCWD, directory))) {
    const TomlDocument document = ParseToml(Ok(ReadFile(directory / name, 1 << 20)));
    for (const TomlNode& rule : document.root.children) AddExamples(rule, random, examples);
  }
  return examples;
}

std::string InPieces(const Redactor& redactor, std::string_view text,
                     const std::function<size_t()>& next_size) {
  RedactingStream stream(redactor);
  std::string out;
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, next_size());
    out += stream.Feed(piece);
    text.remove_prefix(piece.size());
  }
  return out + stream.Finish();
}

TEST_CASE("each rule hides and keeps what its examples say, once and for all") {
  const Redactor redactor;
  for (unsigned seed = 0; seed < 10; ++seed) {
    for (const Example& example : RuleExamples(seed)) {
      CAPTURE(example.rule);
      CHECK(redactor.Redact(example.text) == example.expected);
      CHECK(redactor.Redact(example.expected) == example.expected);
    }
  }
  for (const RuleText& rule : BuiltInRules())
    CHECK((rule.check.empty() || FindCheck(rule.check) != nullptr));
}

TEST_CASE("RE2 alone finds the candidates that Vectorscan does") {
  std::string text;
  for (const Example& example : RuleExamples(1)) Append(text, example.text, '\n');
  const auto hits = [&text](auto find) {
    std::vector<Hit> found;
    find(text, found);
    std::vector<std::string> lines;
    for (const Hit& hit : found) lines.push_back(Cat(BuiltInRules()[hit.rule].id, ' ', hit.line));
    return lines;
  };
  CHECK(hits(FindHits).size() >= BuiltInRules().size());
  CHECK(hits(FindHits) == hits(FindHitsPortably));
}

TEST_CASE("a secret is hidden wherever the stream splits") {
  const Redactor redactor = Ok(Redactor::Create({.secrets = {"hunter2hunter2"}}));
  std::string text = "a hunter2hunter2;\r\n";
  for (const Example& example : RuleExamples(2)) Append(text, example.text, "\r\n");
  const std::string whole = redactor.Redact(text);
  CHECK(whole.starts_with("a [SECRET];\r\n"));
  for (const size_t size : {1U, 2U, 3U, 7U, 64U, 1000U})
    CHECK(InPieces(redactor, text, [size] { return size; }) == whole);
}

TEST_CASE("a line of any length is redacted in bounded memory, the same however it arrives") {
  const Redactor redactor;
  std::mt19937 random(3);
  std::string text;
  std::string expected;
  while (text.size() < 400000) {
    const std::string filler(1 + (random() % 300), ' ');
    Append(text, filler, FakeToken());
    Append(expected, filler, "[SECRET]");
  }
  Append(text, ' ', FillRandom("sk-proj-{alnum:70000}", random), " end");
  expected += " [SECRET] end";
  CHECK((redactor.Redact(text) == expected));
  CHECK((InPieces(redactor, text, [&random] { return 1 + (random() % 30000); }) == expected));
  CHECK(RedactingStream(redactor).Feed(std::string(100000, 'x')).size() >= 100000 - (24 << 10));
}

TEST_CASE("a piece that is spread over cores gives the same, even if a key lies across the cut") {
  std::mt19937 random(4);
  const std::string side =
      FillRandom(Join(std::vector<std::string>(3000, "{lower:60} ghp_{alnum:36}"), "\n"), random);
  const std::string key = FillRandom(Join(std::vector<std::string>(50, "M{b64:63}"), "\n"), random);
  for (const std::string& middle :
       {std::string("\n"), Cat("\n-----BEGIN PRIVATE KEY-----\n", key, "\n.\n")}) {
    const std::string text = Cat(side, middle, side);
    CHECK((Redactor().Redact(text) == InPieces(Redactor(), text, [] { return 4096; })));
  }
}

TEST_CASE("findings give the rule and the place, in order") {
  const std::vector<Finding> findings = Ok(Redactor::Create({.secrets = {"opensesame"}}))
                                            .Find(Cat("a\nb ", FakeToken(), "\nopensesame"));
  REQUIRE(findings.size() == 2);
  CHECK(Cat(findings[0].rule, ' ', findings[0].offset, ' ', findings[0].size, ' ',
            findings[0].line) == "github 4 40 2");
  CHECK(Cat(findings[1].rule, ' ', findings[1].offset, ' ', findings[1].size, ' ',
            findings[1].line) == "granted 45 10 3");
}

TEST_CASE("short granted values and short lines of long ones do not mask ordinary text") {
  const Redactor redactor =
      Ok(Redactor::Create({.secrets = {"test", "{\n  \"key\": \"correct horse battery\"\n}\n"}}));
  CHECK(redactor.Redact("test {\n  \"key\": \"correct horse battery\"\n}") ==
        "test {\n  [SECRET]\n}");
}

TEST_CASE("a pause gives up a prompt but nothing that may still become a secret") {
  const Redactor redactor = Ok(Redactor::Create({.secrets = {"open sesame"}}));
  const std::string text = Cat("Go on? ", FakeToken(),
                               " open sesame; password = \"two w0rds\" 4111 1111 1111 1111 end\n");
  for (size_t cut = 0; cut < text.size(); ++cut) {
    RedactingStream stream(redactor);
    std::string out = stream.Feed(text.substr(0, cut));
    out += stream.Drain();
    CHECK((cut < 7 || out.starts_with("Go on? ")));
    CHECK(out + stream.Feed(text.substr(cut)) ==
          "Go on? [SECRET] [SECRET]; password = \"[SECRET]\" [ACCOUNT_NUMBER] end\n");
  }
}

TEST_CASE("keys are context for headers, named values and bare numbers") {
  const std::string json =
      R"({"Authorization":"Basic dXNlcjpwYXNz","card":4111111111111111,"env":{"name":"DB_PASSWORD","value":"hunter22"},"max_tokens":4096,"phone":"4155550132"})";
  CHECK(
      Ok(Redactor().RedactJson(json)).json() ==
      R"({"Authorization":"Basic [SECRET]","card":"[ACCOUNT_NUMBER]","env":{"name":"DB_PASSWORD","value":"[SECRET]"},"max_tokens":4096,"phone":"[PRIVATE_PHONE]"})");
}

TEST_CASE("JSON is redacted leaf by leaf, with keys as context, and stays JSON") {
  const std::string json = Cat(R"({"password":"two words","n":1,"list":["x )", FakeToken(),
                               R"("],")", FakeToken(), R"(":null})");
  CHECK(Ok(Redactor().RedactJson(json)).json() ==
        R"({"[SECRET]#1":null,"list":["x [SECRET]"],"n":1,"password":"[SECRET]"})");
  Fails(Redactor().RedactJson("{"), "not valid JSON");
}

}  // namespace
}  // namespace agentbox
