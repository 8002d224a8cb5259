#include "agentbox/credential.h"

#include <absl/time/clock.h>

#include "base/encoding.h"
#include "credential/data_integrity.h"
#include "credential/mandate.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

std::string Vector(std::string_view name) {
  return Cat(Trim(VectorText(Cat("bip340-jcs-2025/", name))));
}

TEST_CASE("the bip340-jcs-2025 vectors") {
  if (!HaveVectors()) return;
  const Json document = VectorJson("bip340-jcs-2025/unsigned.json");
  const Json proof = VectorJson("bip340-jcs-2025/proofConfigJCS.json");
  const Hash message = ProofMessage(document, proof);
  CHECK(ToHex(AsBytes(message)) == Vector("finalHashJCS.txt"));

  const Json keys = VectorJson("bip340-jcs-2025/keyPair.json");
  const std::string secret =
      FromBase58(keys["privateKeyMultibase"].str().substr(1)).value_or("..").substr(2);
  const Identity identity = Ok(Identity::FromSecret(ToHex(secret)));
  const std::string signature = Ok(identity.Sign(
      AsBytes(message), ToHash(Unhex(Vector("randomAuxHexJCS.txt"))).value_or(Hash{})));
  CHECK('z' + ToBase58(signature) == Vector("sigBTC58JCS.txt"));

  const Credential credential = Ok(Credential::Parse(Vector("signedJCS.json")));
  CHECK(credential.signer() == identity.public_key());
  // Its issuer is a URL, which nothing here ties to that key.
  Fails(credential.CheckAt(absl::Now()), "not its issuer");
}

TEST_CASE("a credential holds for its term, and only as it was signed") {
  const Identity issuer = Ok(Identity::Generate());
  const Credential credential =
      Ok(Credential::Issue(issuer, {.claims = R"({"a":1})", .valid_for = absl::Hours(1)}));
  Ok(credential.CheckAt(absl::Now()));
  Fails(credential.CheckAt(absl::Now() + absl::Hours(1)), "expired");
  Fails(credential.CheckAt(absl::Now() - absl::Hours(1)), "not valid before");

  const Json document = Ok(Json::Parse(credential.json()));
  for (const auto& member : document.members()) {
    CAPTURE(member.first);
    CHECK_FALSE(Credential::Parse(document.Without(member.first).Canonical()).ok());
  }
  const Json resigned = Ok(WithProof(Ok(Identity::Generate()), document, absl::Now()));
  Fails(Ok(Credential::Parse(resigned.Canonical())).CheckAt(absl::Now()), "not its issuer");
}

TEST_CASE("a mandate covers what it names and no more") {
  const Identity key = Ok(Identity::Generate());
  const Mandate mandate(Ok(Credential::Issue(
      key, MandateRequest{.holder = key.did(),
                          .actions = {"beads:read", "memory:write:a", "pods:write:/a/"}})));
  CHECK(mandate.Permits("beads:read", ""));
  CHECK(mandate.Permits("memory:write", "a"));
  CHECK(mandate.Permits("pods:write", "/a/b/c"));
  CHECK_FALSE(mandate.Permits("beads:write", ""));
  CHECK_FALSE(mandate.Permits("memory:write", "ab"));
  CHECK_FALSE(mandate.Permits("memory:read", "a"));
  CHECK_FALSE(mandate.Permits("pods:write", "/ab/c"));
}

}  // namespace
}  // namespace agentbox
