#pragma once

// Finding and reading recorded runs.

#include <string>
#include <vector>

#include "base/json.h"
#include "run/context.h"

namespace agentbox {

// For a run or a job.
absl::StatusOr<std::string> NewId();

// Oldest first.
absl::StatusOr<std::vector<std::string>> RunIds(const Runs::Context& context);

// The id that `run` stands for.
absl::StatusOr<std::string> ResolveRun(const Runs::Context& context, std::string_view run);

// As Runs::Get.
absl::StatusOr<RunResult> LoadRun(const Runs::Context& context, std::string_view run);

// As Runs::Choose.
absl::StatusOr<RunResult> ChooseRun(const Runs::Context& context, std::string_view run);
// The same, after saving the work of one that was killed.
absl::StatusOr<RunResult> ChooseRunWithWork(const Runs::Context& context, std::string_view run);

// FailedPrecondition for a run that only repeated another's checks.
absl::Status RefuseRerun(const RunResult& run);

// The seal's summary, or else the start's, marked as interrupted.
absl::StatusOr<Json> LoadSummary(const Runs::Context& context, const StreamInfo& stream);

// The keys that this state directory has signed with.
std::vector<PublicKey> ExpectedSigners(const Runs::Context& context);

absl::StatusOr<bool> IsRevoked(const Runs::Context& context, const Credential& credential);

// As Runs::ExportTo.
absl::Status ExportRun(const Runs::Context& context, std::string_view run,
                       const ExportOptions& options, const Writer& out);

// One for each receipt that can be made of a run without its key: with all events or none, and with
// the patch or without.
absl::StatusOr<Json> SignEnvelopes(const Runs::Context& context, std::string_view run,
                                   const Credential& mandate);
inline constexpr size_t kMaxEnvelopesBytes = size_t{16} << 20;
// Those in a run's directory; none if they cannot be read.
Json::Array ReadEnvelopes(const fs::path& directory);

// As Runs::VerifyChain.
absl::StatusOr<std::vector<Verification>> VerifyRecord(const Runs::Context& context,
                                                       std::string_view run,
                                                       std::string_view signer);

// The run's patch file, if it is intact and may leave the state directory.
absl::StatusOr<fs::path> PatchToShare(const Runs::Context& context, const RunResult& result,
                                      bool allow_secrets);

}  // namespace agentbox
