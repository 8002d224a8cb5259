#include "agentbox/proof.h"

#include "base/json.h"
#include "journal/checkpoint.h"
#include "journal/journal_impl.h"

namespace agentbox {
namespace {

absl::StatusOr<Checkpoint> OpenSigned(std::string_view note, std::string_view signer) {
  ABX_LET(const PublicKey expected, PublicKey::Parse(signer));
  ABX_LET(Checkpoint checkpoint, Checkpoint::Open(note));
  if (checkpoint.signer == expected) return checkpoint;
  return absl::UnauthenticatedError("the checkpoint was signed by " + checkpoint.signer.did());
}

using Prover = std::vector<Hash> (*)(uint64_t, uint64_t, const NodeSource&);

// `last_needed` is the last event that the claim is about.
absl::StatusOr<Proof> Prove(Database& database, std::string_view name, Prover prove,
                            uint64_t argument, uint64_t last_needed) {
  return database.Query<Proof>([&](Transaction& txn) -> absl::StatusOr<Proof> {
    ABX_LET(const StreamState stream, LoadStream(txn, name));
    if (stream.pruned) return Unready("the events of stream ", name, " have been pruned");
    if (last_needed >= stream.tree.size)
      return NotFound("stream ", name, " has only ", stream.tree.size, " events");
    return Proof{stream.checkpoint, prove(argument, stream.tree.size, StoredNodes(txn, stream))};
  });
}

}  // namespace

absl::StatusOr<Proof> Journal::ProveInclusion(std::string_view stream, uint64_t seq) const {
  return Prove(impl_->database(), stream, InclusionProof, seq, seq);
}

absl::StatusOr<Proof> Journal::ProveConsistency(std::string_view stream, uint64_t old_size) const {
  if (old_size == 0) return Invalid("an earlier size must be at least 1");
  return Prove(impl_->database(), stream, ConsistencyProof, old_size, old_size - 1);
}

absl::Status CheckInclusion(std::string_view event, const Proof& proof, std::string_view signer) {
  ABX_LET(const Checkpoint checkpoint, OpenSigned(proof.checkpoint, signer));
  ABX_LET(const Json parsed, Json::Parse(event, kMaxJsonDepth + 1));
  const uint64_t seq = parsed["seq"].count().value_or(checkpoint.size);
  if (VerifyInclusion(seq, checkpoint.size, LeafHash(parsed.Canonical()), proof.hashes,
                      checkpoint.root))
    return absl::OkStatus();
  return Damaged("the event is not in stream ", checkpoint.stream);
}

absl::Status CheckConsistency(std::string_view old_checkpoint, const Proof& proof,
                              std::string_view signer) {
  ABX_LET(const Checkpoint before, OpenSigned(old_checkpoint, signer));
  ABX_LET(const Checkpoint after, OpenSigned(proof.checkpoint, signer));
  if (before.stream == after.stream &&
      VerifyConsistency(before.size, after.size, before.root, after.root, proof.hashes)) {
    return absl::OkStatus();
  }
  return Damaged("stream ", after.stream, " does not continue the earlier checkpoint");
}

}  // namespace agentbox
