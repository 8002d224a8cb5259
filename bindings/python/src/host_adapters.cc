// Adapters that are written in Python.

#include "host_adapters.h"

namespace agentbox::python {
namespace {

using View = std::string_view;
using Strings = std::vector<std::string>;
template <typename... Parts>
using Rows = std::vector<std::tuple<Parts...>>;

// Calls the host with a method's name and its arguments. It answers with a status code, a message
// and a result.
class Host {
 public:
  explicit Host(const py::object& callable) : call_(callable) {}

  template <typename Result = bool, typename... Arguments>
  absl::StatusOr<Result> Ask(const char* method, const Arguments&... arguments) const {
    const py::gil_scoped_acquire acquire;
    py::list answer;
    call_([&] { return py::make_tuple(answer, method, ToPython(arguments)...); });
    const auto code = static_cast<absl::StatusCode>(answer[0].cast<int>());
    if (code != absl::StatusCode::kOk) return absl::Status(code, FromStr(answer[1]));
    return answer[1].cast<Result>();
  }

  template <typename Record, typename... Arguments>
  absl::StatusOr<std::vector<Record>> AskRecords(const char* method,
                                                 const Arguments&... arguments) const {
    const absl::StatusOr<Strings> texts = Ask<Strings>(method, arguments...);
    if (!texts.ok()) return texts.status();
    std::vector<Record> records;
    for (const std::string& text : *texts) {
      absl::StatusOr<Record> record = Record::FromJson(text);
      if (!record.ok()) return record.status();
      records.push_back(*std::move(record));
    }
    return records;
  }

 private:
  template <typename T>
  static py::object ToPython(const T& value) {
    if constexpr (std::is_convertible_v<T, View>) {
      return ToStr(value);
    } else {
      return py::cast(value);
    }
  }

  Callback call_;
};

class HostMemory : public MemoryAdapter, Host {
 public:
  using Host::Host;

  absl::Status Store(const std::vector<MemoryRecord>& records) override {
    Strings texts;
    for (const MemoryRecord& record : records) texts.push_back(record.ToJson());
    return Ask("store", texts).status();
  }
  absl::StatusOr<std::optional<MemoryRecord>> Get(View space, View key) override {
    const auto records = AskRecords<MemoryRecord>("get", space, key);
    if (!records.ok()) return records.status();
    return records->empty() ? std::nullopt : std::optional(records->front());
  }
  absl::StatusOr<bool> Delete(View space, View key) override { return Ask("delete", space, key); }
  absl::StatusOr<Strings> List(View space) override { return Ask<Strings>("list", space); }
  absl::StatusOr<std::vector<MemoryRecord>> Search(const MemoryQuery& query) override {
    return query.mode == MemoryQuery::Mode::kText
               ? AskRecords<MemoryRecord>("search_text", query.space, query.text, query.limit)
               : AskRecords<MemoryRecord>("search_vector", query.space, query.vector, query.limit);
  }
};

class HostPods : public PodAdapter, Host {
 public:
  using Host::Host;

  absl::StatusOr<std::string> Write(const PodResource& resource, const PodCondition& condition,
                                    View activity) override {
    return Ask<std::string>("write", resource.path, resource.body, resource.content_type,
                            condition.if_match, condition.if_absent, activity);
  }
  absl::StatusOr<PodResource> Read(View path, View version) override {
    auto parts = Ask<Strings>("read", path, version);
    if (!parts.ok()) return parts.status();
    return PodResource{.content_type = parts->at(1), .body = parts->at(0), .etag = parts->at(2)};
  }
  absl::Status Delete(View path, const PodCondition& condition, View activity) override {
    return Ask("delete", path, condition.if_match, activity).status();
  }
  absl::StatusOr<Strings> List(View container) override { return Ask<Strings>("list", container); }
  absl::StatusOr<std::vector<PodVersion>> History(View path) override {
    const auto rows =
        Ask<Rows<std::string, int64_t, bool, std::string, std::string>>("history", path);
    if (!rows.ok()) return rows.status();
    std::vector<PodVersion> versions;
    for (const auto& [version, millis, deleted, agent, activity] : *rows)
      versions.push_back({version, absl::FromUnixMillis(millis), deleted, agent, activity});
    return versions;
  }
};

class HostBeads : public BeadAdapter, Host {
 public:
  using Host::Host;

  absl::StatusOr<Bead> Create(const Bead& bead) override { return One("create", bead.ToJson()); }
  absl::StatusOr<Bead> Show(View id) override { return One("show", id); }
  absl::StatusOr<Bead> Claim(View id, View actor) override { return One("claim", id, actor); }
  absl::StatusOr<Bead> Close(View id, View outcome) override { return One("close", id, outcome); }
  absl::StatusOr<Bead> Depend(View id, View blocker) override { return One("depend", id, blocker); }
  absl::StatusOr<std::vector<Bead>> List(View parent) override {
    return AskRecords<Bead>("list", parent);
  }
  absl::StatusOr<std::vector<Bead>> Ready(View parent) override {
    return AskRecords<Bead>("ready", parent);
  }

 private:
  template <typename... Arguments>
  absl::StatusOr<Bead> One(const char* method, const Arguments&... arguments) const {
    const absl::StatusOr<std::string> text = Ask<std::string>(method, arguments...);
    return text.ok() ? Bead::FromJson(*text) : text.status();
  }
};

class HostEvents : public EventAdapter, Host {
 public:
  using Host::Host;

  absl::Status Deliver(const EventRecord& record) override {
    return Ask("deliver", record.ToJson()).status();
  }
};

class HostOrchestrator : public OrchestratorAdapter, Host {
 public:
  using Host::Host;

  absl::StatusOr<SpawnedAgent> Spawn(const SpawnRequest& request) override {
    const absl::StatusOr<std::string> id = Ask<std::string>("spawn", request.ToJson());
    if (!id.ok()) return id.status();
    return SpawnedAgent{.id = *id, .status = "running"};
  }
  absl::StatusOr<std::vector<SpawnedAgent>> List() override {
    const auto rows = Ask<Rows<std::string, std::string>>("list");
    if (!rows.ok()) return rows.status();
    std::vector<SpawnedAgent> agents;
    for (const auto& [id, status] : *rows) agents.push_back({id, status});
    return agents;
  }
  absl::StatusOr<std::vector<AgentEvent>> Poll(View id, uint64_t from) override {
    const auto rows = Ask<Rows<uint64_t, std::string, std::string>>("poll", id, from);
    if (!rows.ok()) return rows.status();
    std::vector<AgentEvent> events;
    for (const auto& [position, kind, payload] : *rows) events.push_back({position, kind, payload});
    return events;
  }
  absl::Status Terminate(View id) override { return Ask("terminate", id).status(); }
};

template <typename Adapter>
std::shared_ptr<Adapter> IfGiven(const py::dict& given, const char* slot) {
  return given.contains(slot) ? std::make_shared<Adapter>(py::object(given[slot])) : nullptr;
}

}  // namespace

Adapters AdaptersOf(const py::dict& given) {
  const auto [input, output] = given["bridge"].cast<std::pair<int, int>>();
  return {.memory = IfGiven<HostMemory>(given, "memory"),
          .pods = IfGiven<HostPods>(given, "pods"),
          .beads = IfGiven<HostBeads>(given, "beads"),
          .events = IfGiven<HostEvents>(given, "events"),
          .orchestrator = IfGiven<HostOrchestrator>(given, "orchestrator"),
          .bridge_input = input,
          .bridge_output = output};
}

}  // namespace agentbox::python
