#include "mesh/taproot.h"

#include "base/encoding.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

TEST_CASE("a trail's addresses match the vectors, after odd points too") {
  if (!HaveVectors()) return;
  const Json vectors = VectorJson("agentbox/blocktrail.json");
  REQUIRE(vectors["trails"].items().size() == 2);
  for (const Json& trail : Cases(vectors["trails"])) {
    std::string point = Unhex(trail["base"].str());
    for (const Json& mark : Cases(trail["marks"])) {
      point = Ok(NextPoint(point, mark["state"].str()));
      CHECK(ToHex(point) == mark["point"].str());
      CHECK(TaprootAddress(point, /*mainnet=*/false) == mark["address_testnet"].str());
    }
  }
}

TEST_CASE("a trail's secrets follow its points") {
  std::string secret = std::string(31, '\0') + '\6';
  std::string point = Ok(PointOf(secret));
  for (int mark = 0; mark < 16; ++mark) {
    secret = Ok(NextSecret(secret, std::to_string(mark)));
    point = Ok(NextPoint(point, std::to_string(mark)));
    CHECK(Ok(PointOf(secret)) == point);
  }
}

}  // namespace
}  // namespace agentbox
