#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

#include "agentbox/export.h"

namespace agentbox {

struct UrnKind {
  enum class Scope { kRequired, kOptional, kNever };

  std::string_view name;
  Scope scope = Scope::kNever;
  bool content_addressed = false;
};

struct UrnRequest {
  std::string kind;
  // The owner: lower-case hex, did:nostr or npub. Ignored by kinds that have no scope.
  std::string owner;
  // For content-addressed kinds: the JSON to name.
  std::optional<std::string> payload;
  // For the other kinds. Characters outside A-Z a-z 0-9 . _ - become "_", and 96 are kept.
  std::string name;
};

// A name of the form urn:agentbox:KIND[:OWNER]:LOCAL. An immutable value, safe on any thread.
// Errors are NotFound for an unknown kind and InvalidArgument for anything else.
class AGENTBOX_EXPORT Urn {
 public:
  static absl::StatusOr<Urn> Mint(const UrnRequest& request);
  // Accepts only what Mint could have made.
  static absl::StatusOr<Urn> Parse(std::string_view text);
  static std::vector<UrnKind> Kinds();

  const std::string& kind() const { return kind_; }
  // 64 hex digits, or empty.
  const std::string& owner() const { return owner_; }
  const std::string& local() const { return local_; }

  std::string ToString() const;
  std::string ToJson() const;

  bool operator==(const Urn& other) const = default;

 private:
  Urn(std::string_view kind, std::string_view owner, std::string_view local)
      : kind_(kind), owner_(owner), local_(local) {}

  std::string kind_;
  std::string owner_;
  std::string local_;
};

}  // namespace agentbox
