#pragma once

#include "agentbox/identity.h"
#include "base/crypto.h"

namespace agentbox {

// A C2SP checkpoint: a stream's size and Merkle root, in a note signed with BIP-340.
struct Checkpoint {
  static absl::StatusOr<std::string> Sign(const Identity& identity, std::string_view stream,
                                          uint64_t size, const Hash& root);
  // Checks the signature of the key that the note itself names. DataLoss otherwise. Signatures of
  // other keys, such as witnesses, are ignored.
  static absl::StatusOr<Checkpoint> Open(std::string_view note);

  PublicKey signer;
  std::string stream;
  uint64_t size = 0;
  Hash root{};
};

// Whether `name` can name a stream or a kind of event.
bool IsJournalName(std::string_view name);

}  // namespace agentbox
