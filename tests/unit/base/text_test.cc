#include "agentbox/text.h"

#include <bit>

#include "base/encoding.h"
#include "base/spelling.h"
#include "base/unicode.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

using namespace std::string_literals;

TEST_CASE("canonical JSON matches the RFC 8785 vectors") {
  if (!HaveVectors()) return;
  for (const char* name : {"arrays", "french", "structures", "unicode", "values", "weird"}) {
    CHECK(Ok(CanonicalJson(VectorText(Cat("jcs/input/", name, ".json")))) ==
          VectorText(Cat("jcs/output/", name, ".json")));
  }
  const std::string numbers = VectorText("jcs/es6-numbers-10k.txt");
  REQUIRE(Fields(numbers, '\n').size() == 10000);
  for (const std::string_view line : Fields(numbers, '\n')) {
    const std::vector<std::string_view> parts = Split(Trim(line), ',');
    const auto value =
        std::bit_cast<double>(uint64_t{std::stoull(std::string(parts[0]), nullptr, 16)});
    REQUIRE(Json(value).Canonical() == parts[1]);
    REQUIRE(Ok(CanonicalJson(parts[1])) == parts[1]);
  }
}

TEST_CASE("canonical JSON sorts by UTF-16 and spells numbers as ECMAScript does") {
  CHECK(Ok(CanonicalJson(
            R"({"\ufb33":1, "\ud83d\ude00":2, "a":[1e21,1e20,-0,0.000001,1e-7,1.50]})")) ==
        "{\"a\":[1e+21,100000000000000000000,0,0.000001,1e-7,1.5],\"\U0001f600\":2,\"\ufb33\":1}");
}

TEST_CASE("anything but I-JSON is refused with a reason") {
  Fails(CanonicalJson(R"({"a":1,"a":2})"), "repeats a key");
  Fails(CanonicalJson(R"("\udc00")"), "not UTF-8");
  Fails(CanonicalJson("\"\xff\""), "not UTF-8");
  Fails(CanonicalJson("1\0x"s), "NUL");
  for (const char* text : {"", "1e400", R"("\ud800")", "[1,]", "{} x", "NaN", "01"})
    Fails(CanonicalJson(text), "not valid JSON");
  CHECK(CanonicalJson(std::string(128, '[') + std::string(128, ']')).ok());
  Fails(CanonicalJson(std::string(1000000, '[')), "deeper than 128");
}

TEST_CASE("bytes that are not UTF-8 survive JSON in a marked form") {
  CHECK(QuoteJson("a\xff") == R"({"$bytes":"Yf8="})");
  CHECK(Ok(Json::Parse(QuoteJson("a\xff"))).bytes() == "a\xff");
  CHECK(QuoteJson("a\0\n\"é"s) == R"("a\u0000\n\"é")");
}

TEST_CASE("a streamed object holds only what is not diverted") {
  const auto parse = [](const std::string& key) {
    int left = 50000;
    std::string piece;
    const ByteSource source = [&]() -> absl::StatusOr<std::string_view> {
      piece = left == 50000 ? Cat("{\"", key, "\":[0") : Cat(",\"", std::string(100, 'x'), '"');
      if (left <= 0) piece = left == 0 ? "]}" : "";
      --left;
      return piece;
    };
    return ParseJsonStream(source, size_t{1} << 20, 8,
                           [](std::string_view name, const Json&) { return name == "big"; });
  };
  CHECK(Ok(parse("big")).Canonical() == R"({"big":[]})");
  Fails(parse("other"), "limit of 1 MiB");
}

TEST_CASE("bech32 matches the BIP-173 vectors") {
  if (!HaveVectors()) return;
  const Json vectors = VectorJson("bech32/bip173-bip350.json");
  for (const Json& valid : Cases(vectors["bech32_valid"])) {
    CHECK(Bech32::Parse(valid.str()).value_or(Bech32{}).ToString() == Lower(valid.str()));
  }
  for (const Json& invalid : Cases(vectors["bech32_invalid"])) {
    const std::string text = invalid["bytes_hex"].is_string() ? Unhex(invalid["bytes_hex"].str())
                                                              : invalid["string"].bytes();
    CAPTURE(invalid["reason"].str());
    // NIP-19 lifts the limit on length.
    if (text.size() <= 90) CHECK_FALSE(Bech32::Parse(text).has_value());
  }
  for (const Json& other : Cases(vectors["bech32m_valid"]))
    CHECK_FALSE(Bech32::Parse(other.str()).has_value());
}

TEST_CASE("base64 takes either alphabet but no second spelling") {
  CHECK(FromBase64("+/8=") == "\xfb\xff");
  CHECK(FromBase64("-_8") == "\xfb\xff");
  for (const char* text : {"+/9=", "+/ 8=", "A", "AA=A", "+/8=="})
    CHECK_FALSE(FromBase64(text).has_value());
}

TEST_CASE("text is decoded the same wherever it is split") {
  for (const std::string& saved : {"a\U0001f600"s,
                                   "\xef\xbb\xbf"
                                   "a\U0001f600"s,
                                   "\xff\xfe"
                                   "a\0\x3d\xd8\0\xde"s,
                                   "\xfe\xff\0a\xd8\x3d\xde\0"s}) {
    for (size_t cut = 0; cut <= saved.size(); ++cut) {
      TextDecoder decoder;
      std::string text = decoder.Feed(saved.substr(0, cut));
      text += decoder.Feed(saved.substr(cut));
      CHECK(text + decoder.Finish() == "a\U0001f600");
    }
  }
}

TEST_CASE("broken text is replaced in UTF-16, and noticed in UTF-8") {
  CHECK(DecodeText(Unhex("fffe3dd8610000de6200")) == "\ufffda\ufffdb");
  CHECK(DecodeText(Unhex("feff0061d83d")) == "a\ufffd");
  CHECK(DecodeText("\xff") == "\xff");
  for (const char* hex : {"80", "c080", "e08080", "eda080", "f4908080", "e282", "f09f98"})
    CHECK_FALSE(IsUtf8(Unhex(hex)));
  CHECK(IsUtf8(Unhex("00c2a0efbfbff48fbfbf")));
}

TEST_CASE("text stays text in terminals and shells") {
  CHECK(EscapeForTerminal("é\t\x1b]0;x\a\r\xc2\x9b\xff\n") ==
        "é\t\\x1b]0;x\\x07\\x0d\\xc2\\x9b\\xff\n");
  CHECK(EscapeForTerminal(Unhex("e280ae")) == R"(\xe2\x80\xae)");
  CHECK(QuoteForShell("a/b.c") == "a/b.c");
  CHECK(QuoteForShell("it's $(x)") == R"('it'\''s $(x)')");
  CHECK(QuoteForShell("") == "''");
}

TEST_CASE("a slip of the hand is told from another name") {
  for (const char* slip : {"Open_AI", "opnai", "openaii", "opemai", "opneai"})
    CHECK(IsSlipFor(slip, "openai"));
  for (const char* other : {"openai2", "opn", "ponaei", ""})
    CHECK_FALSE(IsSlipFor(other, "openai"));
  const std::vector<std::string> names = {"id", "list", "memory", "verify-chain", "--task-file"};
  CHECK(LikelyMeant("lsit", names) == "list");
  CHECK(LikelyMeant("memories", names) == "memory");
  CHECK(LikelyMeant("verify", names) == "verify-chain");
  CHECK(LikelyMeant("--task_flie", names) == "--task-file");
  for (const char* far : {"frobnicate", "ls", "--", ""}) CHECK(LikelyMeant(far, names).empty());
  CHECK(Nearest("frobnicate", {"list"}) == "list");
  CHECK(Nearest("list", {}).empty());
}

TEST_CASE("lengths of time are read as people write them") {
  CHECK(Ok(ParseDuration("90")) == absl::Seconds(90));
  CHECK(Ok(ParseDuration(" 1H 30m")) == absl::Minutes(90));
  for (const char* text : {"", "0", "-1s", "inf", "soon"}) Fails(ParseDuration(text), "like 90s");
}

}  // namespace
}  // namespace agentbox
