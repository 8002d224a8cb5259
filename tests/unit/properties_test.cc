#include "base/encoding.h"
#include "fuzz/targets.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

void Mutate(std::string& text, std::mt19937& random) {
  const size_t at = random() % (text.size() + 1);
  const size_t size = 1 + (random() % 8);
  switch (random() % 4) {
    case 0:
      text.erase(at, size);
      break;
    case 1:
      text.insert(at, text.substr(random() % (text.size() + 1), size));
      break;
    case 2:
      text.replace(at, 1, 1, static_cast<char>(random()));
      break;
    default:
      text.resize(at);
  }
}

TEST_CASE("each parser keeps its promises on seeded mutations of its samples") {
  for (const FuzzTarget& target : FuzzTargets()) {
    std::mt19937 random(1);
    for (size_t round = 0; round < 3000; ++round) {
      std::string input = target.samples[round % target.samples.size()];
      for (size_t edits = round < target.samples.size() ? 0 : 1 + (random() % 3); edits > 0;
           --edits)
        Mutate(input, random);
      if (!target.holds(input)) FAIL(Cat(target.name, " fails on ", ToHex(input)));
    }
    SUCCEED();
  }
}

}  // namespace
}  // namespace agentbox
