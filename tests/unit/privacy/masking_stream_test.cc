#include "privacy/masking_stream.h"

#include "base/encoding.h"
#include "privacy/json_redactor.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

std::string Wide(std::string_view text) {
  std::string wide;
  for (const char c : text) Append(wide, c, '\0');
  return wide;
}

TEST_CASE("only a granted value is masked, wherever the stream splits") {
  std::mt19937 random(1);
  const std::string key = FillRandom("{alnum:40}", random);
  const std::string url = "postgres://me:pass word@db/a";
  const Redactor redactor = Ok(Redactor::Create({.secrets = {key, url}}));
  const std::string other = Cat(FakeToken(), " jo@mail.example.org naïve\r\n\x1b[31m\xff\xc3");
  for (const auto& [text, expected] : std::vector<std::pair<std::string, std::string>>{
           {other, other},
           {Wide(other), Wide(other)},
           {Cat("a=", key, ";", url, "\n", other), Cat("a=[SECRET];[SECRET]\n", other)},
           {Cat('<', key.substr(7, 25), '>'), "<[SECRET]>"},
           {Cat('<', key.substr(0, 12), '>'), Cat('<', key.substr(0, 12), '>')},
           {Cat('<', ToHex(key), '>'), "<[SECRET]>"},
           {Cat('<', key.substr(0, 9), "\x1b[1;31m", key.substr(9), '>'), "<[SECRET]>"},
           {Wide(Cat('<', key, ">\n")), Wide("<[SECRET]>\n")}}) {
    for (size_t cut = 0; cut <= text.size(); ++cut) {
      CAPTURE(text, cut);
      MaskingStream stream(redactor);
      std::string out = stream.Feed(text.substr(0, cut));
      out += stream.Feed(text.substr(cut));
      CHECK(out + stream.Finish() == expected);
      CHECK(stream.masked() == (text != expected));
    }
  }
}

TEST_CASE("random bytes pass a masking stream unchanged, in any pieces") {
  std::mt19937 random(2);
  MaskingStream stream(Ok(Redactor::Create({.secrets = {FakeToken()}})));
  constexpr std::string_view kAwkward("\0\0\0\x1b[m1\r\n\xe2\x80\xc3 gh", 15);
  std::string in;
  std::string out;
  for (int piece = 0; piece < 2000; ++piece) {
    std::string bytes(random() % 200, '\0');
    for (char& c : bytes)
      c = random() % 2 == 0 ? kAwkward[random() % kAwkward.size()] : static_cast<char>(random());
    in += bytes;
    out += stream.Feed(bytes);
    if (random() % 4 == 0) out += stream.Drain();
  }
  CHECK((out + stream.Finish() == in));
  CHECK_FALSE(stream.masked());
}

TEST_CASE("a pause lets a prompt through a masking stream, but not the start of a secret") {
  const Redactor redactor = Ok(Redactor::Create({}));
  MaskingStream stream(redactor);
  CHECK(stream.Feed("Name: swordf") == "Name: swordf");
  JsonRedactor::HideFromNowOn(redactor, "swordfish9");
  CHECK(stream.Feed("\nName: s") == "\nName: ");
  CHECK(stream.Drain() == "s");
  CHECK(stream.Feed("o swordf") == "o ");
  CHECK(stream.Drain().empty());
  CHECK(stream.Feed("ish9\n") == "[SECRET]\n");
}

}  // namespace
}  // namespace agentbox
