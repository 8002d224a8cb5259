#include "journal/chain_check.h"

#include "base/encoding.h"
#include "journal/event.h"

namespace agentbox {

Verification Altered(std::string reason, std::optional<uint64_t> first_bad_event) {
  return {.reason = std::move(reason), .first_bad_event = first_bad_event};
}

Verification Unaltered(const Checkpoint& checkpoint, bool sealed, uint64_t disclosed,
                       Verdict by_signer) {
  Verification verification{.verdict = by_signer,
                            .stream = checkpoint.stream,
                            .signer = checkpoint.signer.did(),
                            .events = checkpoint.size,
                            .disclosed = disclosed};
  if (by_signer == Verdict::kWrongSigner) {
    verification.reason = Cat("signed by ", verification.signer, ", not by the expected key");
  } else if (!sealed) {
    verification.verdict = Verdict::kUnsealed;
    verification.reason = "the record was never sealed, so later events may be missing";
  } else if (by_signer == Verdict::kIntact) {
    verification.reason = "no signer was expected, so anyone could have made it";
  }
  return verification;
}

void ChainCheck::Fail(uint64_t event, std::string_view what) {
  if (!fault_) fault_ = Altered(Cat("event ", event, ' ', what), event);
}

// A broken link blames one of the two events that it joins. If the later one is confirmed by what
// follows it, the earlier one was changed.
void ChainCheck::SettleBrokenLink(bool later_event_confirmed) {
  if (!broken_link_) return;
  Fail(*broken_link_ - (later_event_confirmed && *broken_link_ > 0 ? 1 : 0), "was changed");
}

void ChainCheck::Add(std::string_view json) {
  if (fault_) return;
  const uint64_t seq = tree_.size;
  const std::optional<EventFields> fields = SplitEvent(json);
  const bool linked = fields && fields->prev == ToHex(AsBytes(head_));
  SettleBrokenLink(linked);
  if (!fields) {
    Fail(seq, "is malformed");
    return;
  }
  if (seq == 0) stream_ = fields->stream;
  if (fields->seq != seq)
    Fail(seq, Cat("is missing or out of place: event ", fields->seq, " is there"));
  if (sealed_ && linked) Fail(seq, "follows the seal");
  if (linked && fields->stream != stream_) Fail(seq, "belongs to another stream");
  if (!linked) broken_link_ = seq;
  sealed_ = fields->kind == kSealKind;
  head_ = LeafHash(json);
  tree_.Add(head_);
}

std::optional<Verification> ChainCheck::Finish(const Checkpoint& checkpoint, const Hash& head) {
  SettleBrokenLink(head_ == head);
  if (tree_.size < checkpoint.size) Fail(tree_.size, "is missing");
  if (tree_.size > checkpoint.size) Fail(checkpoint.size, "was added");
  if (head_ != head) Fail(tree_.size - 1, "was changed, or the chain up to it was rebuilt");
  if (!fault_ && (tree_.Root() != checkpoint.root || stream_ != checkpoint.stream)) {
    fault_ = Altered("the events are not the ones that the checkpoint signs");
  }
  return fault_;
}

}  // namespace agentbox
