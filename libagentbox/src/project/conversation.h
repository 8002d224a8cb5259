#pragma once

// An agent's conversation: the files of its HOME that let it go on, and what the record has of it.

#include "project/run_store.h"

namespace agentbox {

// Before the agent starts. `patterns` are as AgentSpec::conversation.
absl::Status ExpectConversation(const RunDirectory& directory, const Strings& patterns);
Strings ExpectedConversation(const RunDirectory& directory);

// Copies what was expected from `home`, where no box may be running, to the run's directory, with
// `secrets` masked. If one cannot be masked, nothing is kept. A database is masked in a box, which
// needs python3; unless the agent `had_secrets`, only one in which a secret shows.
absl::Status SaveConversation(const State& state, const RunDirectory& directory,
                              const fs::path& home, const Strings& secrets, bool had_secrets);
// Copies that into a HOME in which no box is running, with `rewound` in place of those files.
absl::Status RestoreConversation(const fs::path& saved, const fs::path& home,
                                 const std::map<std::string, std::string>& rewound);
// The files of JSON lines in a saved conversation that tell of a step, as they were after it; none
// if no file does. `marks` has the ids that stand for that step, and for each later one.
absl::StatusOr<std::map<std::string, std::string>> RewindConversation(
    const fs::path& saved, const std::vector<Strings>& marks);

// The UUID that names the newest file beneath `folder` of a HOME; empty if none does.
std::string LatestConversation(const fs::path& home, const std::string& folder);

// What Claude Code has noted as that conversation's cost, which it counts into the next figure.
double CostOfConversation(const fs::path& home, const Strings& patterns, const std::string& id);

// Whether one of the redactor's granted values is in a file. So it may be in one that cannot be
// read.
bool FileHoldsGranted(const fs::path& file, const Redactor& redactor);

// As Runs::Answer. For an agent that prints only text, that is the end of it.
absl::StatusOr<std::string> FinalAnswer(const RunStore& runs, std::string_view run);

}  // namespace agentbox
