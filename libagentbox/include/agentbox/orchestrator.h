#pragma once

// Starts, watches and stops agents, here or wherever the adapter runs them.

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

#include "agentbox/export.h"

namespace agentbox {

// As in RunOptions. It needs a task, a command, or both.
struct AGENTBOX_EXPORT SpawnRequest {
  static absl::StatusOr<SpawnRequest> FromJson(std::string_view json);
  std::string ToJson() const;

  std::string agent = "custom";
  std::string task = {};
  std::string model = {};
  std::string command = {};
  std::vector<std::string> args = {};
  std::map<std::string, std::string> env = {};
};

struct SpawnedAgent {
  std::string id;        // A URN.
  std::string status;    // "running", "terminated" or "error".
  std::string run = {};  // Its run's id, if that is recorded here.
};

struct AgentEvent {
  uint64_t position = 0;  // It grows, but not by one.
  // "stdout" and "stderr" have {"data"}. The last is "exit", with {"code"}, or "error", with
  // {"message"}.
  std::string kind;
  std::string payload;  // JSON.
};

// Where agents run, as for MemoryAdapter. NotFound for an id that it does not know.
class AGENTBOX_EXPORT OrchestratorAdapter {
 public:
  virtual ~OrchestratorAdapter() = default;

  virtual absl::StatusOr<SpawnedAgent> Spawn(const SpawnRequest& request) = 0;
  virtual absl::StatusOr<std::vector<SpawnedAgent>> List() = 0;
  // Some of the events so far, starting with the first at `from` or later. It does not wait.
  virtual absl::StatusOr<std::vector<AgentEvent>> Poll(std::string_view id, uint64_t from) = 0;
  // Asks the agent to end. It is no error if it has.
  virtual absl::Status Terminate(std::string_view id) = 0;
};

class AGENTBOX_HIDDEN SlotAuthorizer;

// A handle: cheap to copy and safe on any thread. It behaves as OrchestratorAdapter says, and
// slots.h lists the errors that all slots share. Local agents are cancelled when the last handle
// from their Runtime goes.
class AGENTBOX_EXPORT Orchestrator {
 public:
  absl::StatusOr<SpawnedAgent> Spawn(const SpawnRequest& request) const;
  absl::StatusOr<std::vector<SpawnedAgent>> List() const;
  absl::StatusOr<std::vector<AgentEvent>> Poll(std::string_view id, uint64_t from = 0) const;
  // Visits every event from the first to the last, unless `visit` returns false.
  absl::Status Stream(std::string_view id,
                      const std::function<bool(const AgentEvent&)>& visit) const;
  absl::Status Terminate(std::string_view id) const;

 private:
  friend class Slots;
  explicit Orchestrator(std::shared_ptr<const SlotAuthorizer> authorizer)
      : authorizer_(std::move(authorizer)) {}

  std::shared_ptr<const SlotAuthorizer> authorizer_;
};

}  // namespace agentbox
