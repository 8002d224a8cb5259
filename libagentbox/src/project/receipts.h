#pragma once

// Receipts for runs.

#include "agentbox/runs.h"
#include "project/project_store.h"
#include "signing/signing_key.h"

namespace agentbox {

// As Runs::ExportTo, Runs::ExportFile and Runs::Signer.
absl::Status ExportRun(const ProjectStore& store, std::string_view run,
                       const ExportOptions& options, const Writer& out);
absl::Status ExportRunToFile(const ProjectStore& store, std::string_view run,
                             const ExportOptions& options, const fs::path& file);
absl::StatusOr<std::string> SignerOf(const ProjectStore& store, std::string_view run);

// A receipt without events, which only the run's own key signs.
absl::Status ExportSummary(const ProjectStore& store, std::string_view run, const Writer& out);

// The key of that checkpoint, if it is an earlier one of ours, and otherwise our present one.
Identity KeyThatSigned(const ProjectStore& store, const std::string& checkpoint);
// The keys in those files, and the manifest's.
absl::StatusOr<std::vector<SigningKey>> LoadCosigners(const ProjectStore& store, Strings files);

// One for each receipt that can be made of a run without its key: with all events or none, and with
// the patch or without.
absl::StatusOr<Json> SignEnvelopes(const ProjectStore& store, std::string_view run,
                                   const Credential& mandate);
// None if they cannot be read.
Json::Array ReadEnvelopes(const RunDirectory& directory);

}  // namespace agentbox
