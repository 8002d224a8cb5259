#pragma once

// Telling whether a commit that names no run has one's work.

#include "coverage/commit_judge.h"

namespace agentbox {

// Those of `guesses` that are worth judging, by the lines that the commit gains and loses wherever
// they are. EntriesToJudge must have been loaded for each.
std::vector<const Attachment*> PlausibleGuesses(const LoggedCommit& commit,
                                                std::vector<const Attachment*> guesses,
                                                const LineReader& reader);

// How much of an attachment's work a commit has, from 0 to 1: of the lines that it adds, or of all
// its changes, whichever is less.
double ShareFound(const Attachment& attachment, size_t use, const Judgement& judgement);

}  // namespace agentbox
