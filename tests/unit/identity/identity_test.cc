#include "agentbox/identity.h"

#include <sys/stat.h>

#include <thread>

#include "base/crypto.h"
#include "base/encoding.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

TEST_CASE("signatures match the BIP-340 vectors") {
  if (!HaveVectors()) return;
  const std::string table = VectorText("bip340/test-vectors.csv");
  const std::vector<std::string_view> rows = Fields(table, '\n');
  REQUIRE(rows.size() > 15);
  for (size_t i = 1; i < rows.size(); ++i) {
    const std::vector<std::string_view> row = Split(rows[i], ',');
    CAPTURE(row[0]);
    const absl::StatusOr<PublicKey> key = PublicKey::Parse(row[2]);
    CHECK((key.ok() && key->Verify(Unhex(row[4]), Unhex(row[5])).ok()) == (row[6] == "TRUE"));
    if (row[1].empty()) continue;
    const Identity identity = Ok(Identity::FromSecret(row[1]));
    CHECK(identity.public_key().hex() == Lower(row[2]));
    CHECK(Ok(identity.Sign(Unhex(row[4]), ToHash(Unhex(row[3])).value_or(Hash{}))) ==
          Unhex(row[5]));
  }
}

TEST_CASE("npub and nsec match the NIP-19 examples") {
  if (!HaveVectors()) return;
  const Json vectors = VectorJson("nip19/examples.json");
  for (const Json& example : Cases(vectors["bare"])) {
    const std::string_view text = example["bech32"].str();
    if (example["type"].str() == "nsec") {
      CHECK(Ok(Identity::FromSecret(example["hex"].str())).RevealSecret() == text);
      CHECK(Ok(Identity::FromSecret(text)).RevealSecret() == text);
      Fails(PublicKey::Parse(text), "not a public key");
    } else {
      CHECK(Ok(PublicKey::Parse(text)).hex() == example["hex"].str());
      CHECK(Ok(PublicKey::Parse(example["hex"].str())).npub() == text);
      Fails(Identity::FromSecret(text), "not a secret key");
    }
  }
  for (const Json& example : Cases(vectors["tlv"])) {
    const std::string bytes =
        Bech32::Parse(example["bech32"].str()).value_or(Bech32{}).Bytes().value_or("");
    CHECK(Contains(bytes, Unhex(example["pubkey"].str())));
  }
}

TEST_CASE("keys and documents match the did:nostr vectors") {
  if (!HaveVectors()) return;
  const Json vectors = VectorJson("did-nostr/test-vectors-generated.json")["vectors"];
  for (const Json& example : Cases(vectors["key_transformation"])) {
    CAPTURE(example["name"].str());
    const absl::StatusOr<PublicKey> key = PublicKey::Parse(example["input"].str());
    // These two are not on the curve, and are valid only where keys are opaque.
    if (Contains(example["name"].str(), "all_zeros") ||
        Contains(example["name"].str(), "all_ones")) {
      Fails(key, "no point");
    } else {
      CHECK(Ok(key).multikey() == example["output"].str());
    }
  }
  for (const Json& example : Cases(vectors["key_decoding"])) {
    CHECK(Ok(PublicKey::Parse(example["input"].str())).hex() == example["output"].str());
  }
  for (const Json& example : Cases(vectors["error_cases"])) {
    CAPTURE(example["name"].str());
    // The vectors allow either reading of odd parity. This decoder is the one that accepts it,
    // above.
    if (example["error"].str() == "OddParityNotCanonical") continue;
    Fails(PublicKey::Parse(example["input"].str()), "not a public key");
  }
  const Json& minimal = vectors["did_document_generation"].items().at(0);
  CHECK(Ok(PublicKey::Parse(minimal["input"].str())).DidDocument() ==
        minimal["output"].Canonical());
}

TEST_CASE("a signature holds only for its key and message") {
  const Identity identity = Ok(Identity::Generate());
  const std::string signature = Ok(identity.Sign("message"));
  const PublicKey key = Ok(PublicKey::Parse(Cat(' ', identity.did(), "\r\n")));
  Ok(key.Verify("message", signature));
  Fails(key.Verify("massage", signature), "does not match");
  Fails(key.Verify("message", signature.substr(1)), "does not match");
  Fails(Ok(Identity::Generate()).public_key().Verify("message", signature), "does not match");
}

TEST_CASE("racing to make a key gives everyone the same one") {
  const TempDir dir;
  std::vector<absl::StatusOr<Identity>> results(8);
  {
    std::vector<std::jthread> threads;
    for (auto& result : results)
      threads.emplace_back([&] { result = Identity::LoadOrCreate(dir / "key"); });
  }
  for (const auto& result : results)
    CHECK(Ok(result).did() == Ok(Identity::Load(dir / "key")).did());
  CHECK(fs::status(dir / "key").permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  REQUIRE(chmod((dir / "key").c_str(), 0644) == 0);
  Fails(Identity::LoadOrCreate(dir / "key"), "chmod 600");
}

TEST_CASE("a key file may come from any editor, and a bad one is neither quoted nor replaced") {
  const TempDir dir;
  const Identity identity = Ok(Identity::Generate());
  CHECK(Ok(Identity::Load(dir.Write("bom", Cat("\xef\xbb\xbf", identity.RevealSecret(), "\r\n"))))
            .did() == identity.did());
  const std::string typo = identity.RevealSecret().substr(0, 60);
  const absl::Status status = Identity::LoadOrCreate(dir.Write("typo", typo, 0600)).status();
  Fails(status, "not a secret key");
  CHECK_FALSE(Contains(status.ToString(), typo.substr(5, 10)));
  CHECK(Ok(ReadFile(dir / "typo", 100)) == typo);
}

}  // namespace
}  // namespace agentbox
