#pragma once

// NIP-01's events.

#include "agentbox/identity.h"
#include "agentbox/mesh.h"
#include "base/json.h"

namespace agentbox {

inline constexpr uint16_t kDeletionKind = 5;
inline constexpr uint16_t kGiftWrapKind = 1059;
inline constexpr uint16_t kAuthKind = 22242;

inline uint64_t NowSeconds() { return static_cast<uint64_t>(absl::ToUnixSeconds(absl::Now())); }

struct NostrEvent {
  static constexpr size_t kMaxTags = 2000;

  // Without a signature, as a gift wrap holds one.
  static NostrEvent Unsigned(const PublicKey& author, const NostrDraft& draft, uint64_t created_at);
  static absl::StatusOr<NostrEvent> Sign(const Identity& author, const NostrDraft& draft,
                                         uint64_t created_at = NowSeconds());
  // These two check only its shape.
  static absl::StatusOr<NostrEvent> From(const Json& json);
  static absl::StatusOr<NostrEvent> Parse(std::string_view json);

  // InvalidArgument unless the id and the signature are its own.
  absl::Status Verify() const;
  std::string ComputeId() const;
  Json ToJson() const;

  // The first value of each tag of that name, and of the first such tag.
  std::vector<std::string_view> Values(std::string_view name) const;
  std::string Tag(std::string_view name) const;
  // "KIND:PUBKEY:D" if a later event replaces it; else empty.
  std::string Address() const;
  bool IsEphemeral() const { return kind >= 20000 && kind < 30000; }
  bool HasExpired(uint64_t now) const;

  std::string id;  // These three are hex.
  std::string pubkey;
  std::string sig;
  uint64_t created_at = 0;
  uint16_t kind = 0;
  Json tags;
  std::string content;
};

}  // namespace agentbox
