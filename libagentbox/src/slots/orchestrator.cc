#include "agentbox/orchestrator.h"

#include "slots/authorizer.h"
#include "slots/built_in.h"

namespace agentbox {
namespace {

constexpr size_t kMaxRequestBytes = size_t{1} << 20;

using OpenedOrchestrator = OpenSlot<OrchestratorAdapter>;

absl::StatusOr<OpenedOrchestrator> OpenOrchestrator(absl::StatusOr<SlotCall> call,
                                                    std::optional<std::string_view> id = {}) {
  ABX_TRY(call.status());
  if (id) ABX_TRY(call->Name("id", *id));
  ABX_LET(auto adapter, call->backends().orchestrator());
  return OpenedOrchestrator{*std::move(call), std::move(adapter)};
}

absl::Status CheckSeen(const SlotAuthorizer& authorizer, std::string_view id) {
  std::string_view run = id;
  return !Consume(run, kAgentPrefix) || authorizer.Sees(run) ? absl::OkStatus()
                                                             : NotFound("there is no agent ", id);
}

absl::StatusOr<SpawnRequest> Admit(SlotCall& call, SpawnRequest request) {
  if (Trim(request.task).empty() && Trim(request.command).empty())
    return Invalid("there is nothing to spawn; give a task or a command");
  if (request.ToJson().size() > kMaxRequestBytes)
    return TooLarge("the request is over the limit of 1 MiB");
  ABX_TRY(call.Name("agent", request.agent));
  if (!request.model.empty()) ABX_TRY(call.Name("model", request.model));
  ABX_LET(request.task, call.Text(request.task));
  ABX_LET(request.command, call.Text(request.command));
  // A flag such as --password is context for the word after it.
  std::string flag;
  for (std::string& word : request.args) {
    ABX_LET(const Json value, call.Value(word, flag));
    word = value.bytes();
    flag = word.starts_with("--") ? word.substr(2) : "";
  }
  for (auto& [name, text] : request.env) {
    ABX_TRY(call.Name("name of a variable", name));
    ABX_LET(const Json value, call.Value(text, name));
    text = value.bytes();
  }
  return request;
}

}  // namespace

std::string SpawnRequest::ToJson() const {
  Json variables = Json::Object();
  for (const auto& [name, value] : env) variables.Set(name, value);
  return Json::Object({{"agent", agent},
                       {"task", task},
                       {"model", model},
                       {"command", command},
                       {"args", args},
                       {"env", variables}})
      .Canonical();
}

absl::StatusOr<SpawnRequest> SpawnRequest::FromJson(std::string_view json) {
  ABX_LET(const Json object, Json::Parse(json));
  SpawnRequest request{.task = object["task"].bytes(),
                       .model = object["model"].bytes(),
                       .command = object["command"].bytes(),
                       .args = object["args"].strings()};
  if (object["agent"].is_string()) request.agent = object["agent"].bytes();
  for (const auto& [name, value] : object["env"].members()) request.env[name] = value.bytes();
  return request;
}

absl::StatusOr<SpawnedAgent> Orchestrator::Spawn(const SpawnRequest& request) const {
  ABX_LET(OpenedOrchestrator slot, OpenOrchestrator(authorizer_->ToWrite(Slot::kOrchestrator)));
  ABX_LET(const SpawnRequest admitted, Admit(slot.call, request));
  // Only the agent's name: under "off" the rest may hold anything.
  const Change change{.operation = "spawn", .used = {{.agent = admitted.agent}}};
  return slot.call.Write(change, [&](Stored& stored) {
    absl::StatusOr<SpawnedAgent> agent = slot.adapter->Spawn(admitted);
    if (agent.ok()) stored.urn = agent->id;
    return agent;
  });
}

absl::StatusOr<std::vector<SpawnedAgent>> Orchestrator::List() const {
  ABX_LET(const OpenedOrchestrator slot,
          OpenOrchestrator(authorizer_->ToRead(Slot::kOrchestrator)));
  ABX_LET(std::vector<SpawnedAgent> agents,
          slot.call.Call("list", [&] { return slot.adapter->List(); }));
  std::erase_if(agents,
                [this](const SpawnedAgent& agent) { return !authorizer_->Sees(agent.run); });
  return agents;
}

absl::StatusOr<std::vector<AgentEvent>> Orchestrator::Poll(std::string_view id,
                                                           uint64_t from) const {
  ABX_LET(const OpenedOrchestrator slot,
          OpenOrchestrator(authorizer_->ToRead(Slot::kOrchestrator), id));
  ABX_TRY(CheckSeen(*authorizer_, id));
  return slot.call.Call("poll", [&] { return slot.adapter->Poll(id, from); });
}

absl::Status Orchestrator::Stream(std::string_view id,
                                  const std::function<bool(const AgentEvent&)>& visit) const {
  bool more = true;
  const std::function<void(const AgentEvent&)> call = [&](const AgentEvent& event) {
    more = visit(event) && event.kind != "exit" && event.kind != "error";
  };
  for (uint64_t from = 0; more;) {
    ABX_LET(const std::vector<AgentEvent> events, Poll(id, from));
    // An adapter can only be polled.
    if (events.empty()) Deadline().Pause(absl::Milliseconds(20));
    for (size_t i = 0; i < events.size() && more; ++i) {
      from = events[i].position + 1;
      ABX_TRY(CallHost(call, events[i]));
    }
  }
  return absl::OkStatus();
}

absl::Status Orchestrator::Terminate(std::string_view id) const {
  ABX_LET(OpenedOrchestrator slot, OpenOrchestrator(authorizer_->ToWrite(Slot::kOrchestrator), id));
  ABX_TRY(CheckSeen(*authorizer_, id));
  return slot.call.Write({.operation = "terminate", .used = {Entity{Cat(id)}}},
                         [&](Stored& /*stored*/) { return slot.adapter->Terminate(id); });
}

}  // namespace agentbox
