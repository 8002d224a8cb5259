#pragma once

#include "agent/model_access.h"
#include "agent/own_settings.h"
#include "agent/tool_wiring.h"
#include "agent/transcript.h"
#include "agentbox/run_options.h"
#include "model/tapped_call.h"
#include "session/policy.h"

namespace agentbox {

absl::StatusOr<AgentSpec> FindAgent(const Manifest& manifest, const std::string& name);
// FailedPrecondition, with how to install it, if `program` is not in `root`, or else in PATH.
absl::Status CheckInstalled(const std::string& program, const AgentSpec& spec,
                            const std::optional<Root>& root = {});

// What stands in for the model in a playback.
struct PlayedModel {
  std::string api = {};
  std::string model = {};
  decltype(CallTap::answer) answer = {};  // Empty in any other run.
};

// What an agent starts from.
struct Briefing {
  std::string prompt;          // What it is told.
  std::string opening = {};    // The same on a terminal, where it may be told nothing.
  bool resumes = false;        // It goes on with a conversation.
  fs::path conversation = {};  // The saved one, unless its HOME has that already.
  std::string conversation_id = {};
  Strings with = {};                                // The other repositories' places in the box.
  std::map<std::string, std::string> rewound = {};  // Files in place of the conversation's.
  PlayedModel played = {};
};

// How to start an agent, and what it gets that the checks do not.
struct AgentLaunch {
  // Changes `policy` as ModelAccess::Plan does. FailedPrecondition if the program or the key is
  // missing.
  static absl::StatusOr<AgentLaunch> Plan(const Project& project, const State& state,
                                          const RunOptions& options, Briefing briefing,
                                          Policy& policy);

  void AddTo(BoxSpec& box) const;

  std::string name;
  AgentSpec spec;
  ModelAccess access;
  ToolWiring wiring;
  std::string model;
  std::optional<Root> root;
  Strings argv;
  std::string input;
  Strings programs;
  std::map<std::string, std::string> env;
  Strings version_argv;  // Empty if it cannot be asked.
  std::optional<TerminalSize> terminal;
  int input_fd = -1;
  Briefing briefing;
  OwnSettings own;
  // For a person who talks to the agent: each claim, exact but for granted secrets. Output that is
  // plain text reaches the observer in that form too.
  std::function<void(const Claim&)> on_claim;
};

}  // namespace agentbox
