#include "journal/merkle.h"

#include "base/encoding.h"
#include "journal/checkpoint.h"
#include "journal/envelope.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

// Clears `valid` if the text is not a hash.
Hash HashOf(const Json& base64, bool& valid) {
  const std::optional<Hash> hash = ToHash(FromBase64(base64.str()).value_or(""));
  valid = valid && hash.has_value();
  return hash.value_or(Hash{});
}

std::vector<Hash> ProofOf(const Json& example, bool& valid) {
  std::vector<Hash> proof;
  for (const Json& hash : example["proof"].items()) proof.push_back(HashOf(hash, valid));
  return proof;
}

uint64_t Number(const Json& value) { return value.count().value_or(UINT64_MAX); }

TEST_CASE("Merkle roots and proofs match the RFC 6962 vectors") {
  if (!HaveVectors()) return;
  const Json tree = VectorJson("merkle/tree.json");
  Frontier frontier;
  for (const Json& leaf : Cases(tree["leaf_inputs"])) {
    CHECK(ToHex(AsBytes(frontier.Root())) == tree["root_by_size"].items().at(frontier.size).str());
    frontier.Add(LeafHash(Unhex(leaf.str())));
  }
  CHECK(ToHex(AsBytes(frontier.Root())) == tree["root_by_size"].items().at(8).str());

  const Json inclusion = VectorJson("merkle/inclusion.json");
  const Json consistency = VectorJson("merkle/consistency.json");
  REQUIRE(inclusion.items().size() + consistency.items().size() > 100);
  for (const Json& example : Cases(inclusion)) {
    CAPTURE(example["desc"].str());
    bool valid = true;
    const bool holds = VerifyInclusion(Number(example["leafIdx"]), Number(example["treeSize"]),
                                       HashOf(example["leafHash"], valid), ProofOf(example, valid),
                                       HashOf(example["root"], valid));
    CHECK((valid && holds) != example["wantErr"].is_true());
  }
  for (const Json& example : Cases(consistency)) {
    CAPTURE(example["desc"].str());
    bool valid = true;
    const bool holds = VerifyConsistency(Number(example["size1"]), Number(example["size2"]),
                                         HashOf(example["root1"], valid),
                                         HashOf(example["root2"], valid), ProofOf(example, valid));
    // A root of the wrong length cannot be expressed here, though one vector accepts it.
    if (valid) CHECK(holds != example["wantErr"].is_true());
  }
}

TEST_CASE("every proof in every small tree holds, and only in its place") {
  const auto leaf = [](uint64_t index) { return LeafHash(Cat(index)); };
  const NodeSource nodes = [&leaf](unsigned level, uint64_t index) {
    Frontier subtree;
    for (uint64_t i = index << level; i < (index + 1) << level; ++i) subtree.Add(leaf(i));
    return subtree.Root();
  };
  Frontier tree;
  std::vector<Hash> roots = {tree.Root()};
  for (uint64_t size = 1; size <= 34; ++size) {
    tree.Add(leaf(size - 1));
    roots.push_back(tree.Root());
    for (uint64_t i = 0; i < size; ++i) {
      const std::vector<Hash> inclusion = InclusionProof(i, size, nodes);
      REQUIRE(VerifyInclusion(i, size, leaf(i), inclusion, roots[size]));
      REQUIRE_FALSE(VerifyInclusion(i + 1, size, leaf(i), inclusion, roots[size]));
      const std::vector<Hash> consistency = ConsistencyProof(i + 1, size, nodes);
      REQUIRE(VerifyConsistency(i + 1, size, roots[i + 1], roots[size], consistency));
      REQUIRE_FALSE(VerifyConsistency(i + 1, size, roots[i], roots[size], consistency));
    }
  }
}

TEST_CASE("no byte of a checkpoint can change, but a witness may add a line") {
  const Identity identity = Ok(Identity::Generate());
  const std::string note = Ok(Checkpoint::Sign(identity, "main", 7, LeafHash("x")));
  const Checkpoint opened = Ok(Checkpoint::Open(note + "— witness.example AAAAAAAA\n"));
  CHECK((opened.signer == identity.public_key() && opened.stream == "main" && opened.size == 7 &&
         opened.root == LeafHash("x")));
  for (size_t at = 0; at < note.size(); ++at) {
    std::string changed = note;
    changed[at] ^= 1;
    CAPTURE(at);
    CHECK_FALSE(Checkpoint::Open(changed).ok());
  }
}

TEST_CASE("the envelope's encoding matches the DSSE vector") {
  if (!HaveVectors()) return;
  const Json vector = VectorJson("dsse-intoto/dsse-hello-world.json");
  const Json& envelope = vector["envelope"];
  CHECK(PreAuthEncoding(envelope["payloadType"].str(),
                        FromBase64(envelope["payload"].str()).value_or("")) == vector["pae"].str());
  Fails(OpenEnvelope(envelope), "not a receipt");
}

}  // namespace
}  // namespace agentbox
