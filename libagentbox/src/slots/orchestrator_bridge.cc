// Hands agents to the program that started this one, in JSON-RPC lines. docs/slots.md has them.

#include <deque>
#include <mutex>

#include "base/crypto.h"
#include "base/thread.h"
#include "rpc/peer.h"
#include "slots/built_in.h"

namespace agentbox {
namespace {

// For each agent. Past that, the oldest events go.
constexpr size_t kMaxHeldBytes = size_t{16} << 20;

class Bridge : public OrchestratorAdapter {
 public:
  Bridge(int input, int output) : host_(input, output, /*max_mebibytes=*/1) {}

  absl::StatusOr<SpawnedAgent> Spawn(const SpawnRequest& request) override {
    ABX_LET(const std::string random, RandomHex(6));
    ABX_LET(const Json params, Json::Parse(request.ToJson()));
    const std::string id = "urn:agentbox:agent:stdio-" + random;
    const std::lock_guard lock(mutex_);
    ABX_TRY(Send("agent.spawn", id, params));
    return SpawnedAgent{.id = id, .status = agents_[id].status};
  }

  absl::StatusOr<std::vector<SpawnedAgent>> List() override {
    const std::lock_guard lock(mutex_);
    Listen();
    std::vector<SpawnedAgent> agents;
    for (const auto& [id, agent] : agents_) agents.push_back({.id = id, .status = agent.status});
    return agents;
  }

  absl::StatusOr<std::vector<AgentEvent>> Poll(std::string_view id, uint64_t from) override {
    const std::lock_guard lock(mutex_);
    Listen();
    const auto agent = agents_.find(Cat(id));
    if (agent == agents_.end()) return NotFound("there is no agent ", id);
    if (host_.ended())
      agent->second.Add("error", Json::Object({{"message", "the bridge has closed"}}));
    std::vector<AgentEvent> events;
    for (const AgentEvent& event : agent->second.events) {
      if (event.position >= from) events.push_back(event);
    }
    return events;
  }

  absl::Status Terminate(std::string_view id) override {
    const std::lock_guard lock(mutex_);
    const auto agent = agents_.find(Cat(id));
    if (agent == agents_.end()) return NotFound("there is no agent ", id);
    ABX_TRY(Send("agent.terminate", Cat(id, "#terminate"), Json::Object({{"agentId", id}})));
    // The other side need not answer.
    if (!agent->second.ended) agent->second.status = "terminated";
    return absl::OkStatus();
  }

 private:
  struct Agent {
    void Add(std::string_view kind, const Json& payload) {
      if (ended) return;
      events.push_back(
          {events.empty() ? 0 : events.back().position + 1, Cat(kind), payload.Canonical()});
      for (bytes += events.back().payload.size(); bytes > kMaxHeldBytes; events.pop_front())
        bytes -= events.front().payload.size();
      ended = kind == "exit" || kind == "error";
      if (ended) status = kind == "exit" ? "terminated" : "error";
    }

    std::string status = "running";
    bool ended = false;
    std::deque<AgentEvent> events;
    size_t bytes = 0;
  };

  absl::Status Send(std::string_view method, const std::string& id, const Json& params) const {
    absl::Status written;
    // On a thread of ours, a reader that has left is an error and no SIGPIPE.
    const auto write = [&] { written = host_.Send(RpcRequest(id, method, params), {}); };
    ABX_TRY(StartThread(write).status());
    return written;
  }

  // Takes in what has arrived, without waiting.
  void Listen() {
    const auto take = [this](const absl::StatusOr<Json>& message) {
      if (message.ok()) Take(*message);
      return absl::OkStatus();
    };
    for (int reads = 0; reads < 64 && !host_.ended(); ++reads) {
      if (!host_.Receive(Deadline::After(absl::ZeroDuration()), take).ok()) return;
    }
  }

  void Take(const Json& message) {
    const Json& params = message["params"];
    const bool event = message["method"].str() == "agent.event";
    const auto agent = agents_.find((event ? params["agentId"] : message["id"]).bytes());
    if (agent == agents_.end()) return;
    if (event) agent->second.Add(params["kind"].str(), params["payload"]);
    if (message["error"].is_object())
      agent->second.Add("error", Json::Object({{"message", message["error"]["message"]}}));
  }

  JsonRpcPeer host_;
  std::mutex mutex_;
  std::map<std::string, Agent> agents_;
};

}  // namespace

Made<OrchestratorAdapter> StdioBridge(int input, int output) {
  return std::make_shared<Bridge>(input, output);
}

}  // namespace agentbox
