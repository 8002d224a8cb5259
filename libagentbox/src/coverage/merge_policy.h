#pragma once

// The target branch's rules, which docs/merge.md lists.

#include "agentbox/merge.h"
#include "net/host_list.h"
#include "signing/verifying_key.h"

namespace agentbox {

struct ListedSigner {
  std::string name;
  VerifyingKey key;
  absl::Time expires = absl::InfiniteFuture();
  bool revoked = false;
};

// Among the optional lists, one that is not set admits anything.
struct MergePolicy {
  static constexpr const char* kPath = ".agentbox/merge.toml";

  // `name` stands for the file in errors.
  static absl::StatusOr<MergePolicy> Parse(std::string_view name, std::string_view text);

  // The name of one of `keys` that is trusted at that time. PermissionDenied says why there is
  // none.
  absl::StatusOr<std::string> SignerAmong(const Strings& keys, absl::Time at) const;
  // What is wrong with how a run was set up. The refusals name no commit.
  std::vector<RangeRefusal> CheckSetUp(const RunResult& run) const;
  // The same for the checks of a run whose work is final.
  std::vector<RangeRefusal> CheckOutcome(const RunResult& run) const;

  std::vector<ListedSigner> signers;
  Strings checks;
  bool require_passed = false;
  std::optional<Strings> agents;
  std::optional<Strings> models;
  std::optional<HostList> hosts;
  Strings provider_tools;
  std::optional<Strings> machine_policies;
  Strings protect;
  Strings review;
  bool without_receipt = true;
};

}  // namespace agentbox
