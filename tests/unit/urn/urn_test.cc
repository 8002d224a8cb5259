#include "agentbox/urn.h"

#include "support/fixtures.h"

namespace agentbox {
namespace {

TEST_CASE("minting matches the ecosystem's vectors") {
  if (!HaveVectors()) return;
  const Json vectors = VectorJson("agentbox/urn.json");
  REQUIRE(vectors["mint"].items().size() > 70);
  for (const Json& example : Cases(vectors["mint"])) {
    CAPTURE(example["name"].str());
    const Json& input = example["input"];
    UrnRequest request{.kind = input["kind"].bytes(),
                       .owner = input[input["pubkey"].is_null() ? "npub" : "pubkey"].bytes(),
                       .name = input["localId"].bytes()};
    if (input["localId"].number()) request.name = input["localId"].Canonical();
    if (input["payload_json"].is_string()) request.payload = input["payload_json"].bytes();
    const absl::StatusOr<Urn> urn = Urn::Mint(request);
    if (!example["error"].is_null()) {
      CHECK((Contains(example["error"].Canonical(), "UnknownUriKind")
                 ? absl::IsNotFound(urn.status())
                 : absl::IsInvalidArgument(urn.status())));
    } else if (!example["quirk"].is_null() && !urn.ok()) {
      Fails(urn, "not valid JSON");
    } else {
      CHECK(Ok(urn).ToString() == example["urn"].str());
      CHECK(Ok(Urn::Parse(example["urn"].str())) == Ok(urn));
    }
  }
}

TEST_CASE("parsing matches the ecosystem's vectors, without their laxities") {
  if (!HaveVectors()) return;
  const Json vectors = VectorJson("agentbox/urn.json");
  for (const Json& example : Cases(vectors["parse"])) {
    CAPTURE(example["input"].str());
    const absl::StatusOr<Urn> urn = Urn::Parse(example["input"].str());
    const Json& parsed = example["parsed"];
    if (parsed["scheme"].str() != "urn" || !example["quirk"].is_null()) {
      CHECK_FALSE(urn.ok());
      continue;
    }
    CHECK(Ok(urn).kind() == parsed["kind"].str());
    CHECK(Ok(urn).owner() == parsed["pubkey"].str());
    CHECK(Ok(urn).local() == parsed["local"].str());
  }
}

TEST_CASE("every kind of URN mints, parses back and keeps to its scope") {
  REQUIRE(Urn::Kinds().size() == 18);
  for (const UrnKind& kind : Urn::Kinds()) {
    CAPTURE(kind.name);
    UrnRequest request{.kind = std::string(kind.name),
                       .owner = std::string(64, '0'),
                       .payload = "{ }",
                       .name = "a b"};
    const Urn urn = Ok(Urn::Mint(request));
    CHECK(urn.local() == (kind.content_addressed ? "sha256-12-44136fa355b3" : "a_b"));
    CHECK(urn.owner().empty() == (kind.scope == UrnKind::Scope::kNever));
    CHECK(Ok(Urn::Parse(urn.ToString())) == urn);
    CHECK_FALSE(Urn::Parse(urn.ToString() + " ").ok());
    request.owner.clear();
    CHECK(Urn::Mint(request).ok() == (kind.scope != UrnKind::Scope::kRequired));
  }
}

}  // namespace
}  // namespace agentbox
