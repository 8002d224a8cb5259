#include "run/screen.h"

#include "support/fixtures.h"

namespace agentbox {
namespace {

TEST_CASE("a late terminal gets the modes and the drawing, and is asked nothing") {
  Screen screen;
  CHECK(screen.Feed("old\x1b[?1049h\x1b[?25l\x1b[>1u\x1b[1mnew\x1b[6n\x1b]52;c;eA==\a") ==
        "\x1b[1;1R");
  CHECK(screen.Replay() == "\x1b[?25l\x1b[?1049h\x1b[>1u\x1b[1mnew");
  CHECK(screen.Reset().starts_with("\x1b[0m\x1b[<1u\x1b[?25h\x1b[?1049l"));
  screen.Feed("\x1b[<u\x1b[?1049l\x1b[?25hback");
  CHECK(screen.Replay() == "back");
}

TEST_CASE("a screen does not depend on how its output was cut into pieces") {
  const Strings parts = {"text\r\n", "\x1b[31m", "\x1b[?2004h",        "\x1b[?2004l", "\x1b[c",
                         "\x1b(B",   "\x1b[6n",  "\x1b]0;title\x1b\\", "\x1b[>1u",    "\x1b[<u",
                         "\x1b",     "[",        "\x1b[?1049h",        "\a"};
  std::mt19937 random(7);
  for (int round = 0; round < 300; ++round) {
    std::string text;
    for (int part = 0; part < 30; ++part) text += parts[random() % parts.size()];
    Screen whole;
    Screen cut;
    std::string answers;
    for (size_t at = 0, size = 0; at < text.size(); at += size) {
      size = 1 + (random() % 5);
      answers += cut.Feed(text.substr(at, size));
    }
    CHECK(answers == whole.Feed(text));
    CHECK(cut.Replay() == whole.Replay());
    CHECK(cut.Reset() == whole.Reset());
  }
}

TEST_CASE("only the end of a long drawing is kept") {
  Screen screen;
  for (int line = 0; line < 100'000; ++line) screen.Feed(Cat("line ", line, "\r\n"));
  CHECK(screen.Replay().size() <= size_t{256} << 10);
  CHECK(screen.Replay().ends_with("line 99999\r\n"));
}

}  // namespace
}  // namespace agentbox
