// Runs and their receipts, and the same in the ecosystem's shape as tasks.

#include <unistd.h>

#include "agentbox/compare.h"
#include "api/app.h"
#include "base/trees.h"
#include "base/unicode.h"
#include "project/state_journal.h"
#include "record/events.h"
#include "record/stream.h"

namespace agentbox {
namespace {

constexpr size_t kLogPieceBytes = size_t{64} << 10;
constexpr size_t kPageBytes = size_t{1} << 20;

const Runs& RunsOf(const Call& call) { return call.app.runtime.runs(); }

std::string_view TaskStatus(RunStatus status) {
  if (status == RunStatus::kRunning) return "running";
  if (status == RunStatus::kCancelled) return "stopped";
  return status == RunStatus::kPassed || status == RunStatus::kUnchecked ? "completed" : "failed";
}

Json TaskOf(const RunResult& run) {
  const bool running = run.status == RunStatus::kRunning;
  return Json::Object(
      {{"taskId", run.id},
       {"agent", run.agent},
       {"task", run.task},
       {"status", TaskStatus(run.status)},
       {"startTime", absl::ToUnixMillis(run.started)},
       {"exitTime", running ? Json() : Json(absl::ToUnixMillis(run.started + run.elapsed))},
       {"exitCode", run.exit_status},
       {"duration", absl::ToInt64Milliseconds(running ? absl::Now() - run.started : run.elapsed)}});
}

Strings LinesOf(const Event& event) {
  const std::string text = As<CommandOutput>(event).value_or(CommandOutput()).text.text;
  const std::vector<std::string_view> lines = Fields(text, '\n');
  return {lines.begin(), lines.end()};
}

absl::StatusOr<Reply> StartTask(Call& call) {
  RunOptions options{.agent = call.Text("agent"),
                     .task = call.Text("task"),
                     .model = call.Text("model"),
                     .command = call.Text("command"),
                     .max_tokens = call["max_tokens"].count(),
                     .inbound = true};
  if (call["verify"].is_array()) options.checks = call["verify"].strings();
  // That is the ecosystem's word for none in particular.
  if (call.Text("provider") != "claude-flow") options.provider = call.Text("provider");
  ABX_LET(const std::string id, call.app.tasks.Start(RunsOf(call), options));
  if (id.empty()) return TooManyTasks();
  return ObjectReply({{"taskId", id}, {"status", "accepted"}, {"message", "the run has started"}});
}

absl::StatusOr<Reply> ListTasks(Call& call) {
  ABX_LET(const FoundRuns found, RunsOf(call).Search({.status = "running"}));
  const std::vector<RunResult>& runs = found.runs;
  ABX_LET(const Page page, Page::Of(call, runs.size()));
  Json::Array tasks;
  for (size_t i = page.first; i < page.end; ++i) tasks.push_back(TaskOf(runs[i]));
  return ObjectReply({{"activeTasks", tasks}, {"count", tasks.size()}, {"next", page.next}});
}

absl::StatusOr<Reply> GetTask(Call& call) {
  ABX_LET(const RunResult run, RunsOf(call).Get(call.Text("id")));
  ABX_LET(const StreamInfo stream, call.app.runtime.journal().Stream(run.id));
  std::deque<std::string> tail;
  ABX_TRY(RunsOf(call).Events(run.id, stream.size - std::min<uint64_t>(stream.size, 500),
                              [&tail](const Event& event) {
                                for (const std::string& line : LinesOf(event))
                                  tail.emplace_back(TruncateUtf8(line, 4096));
                                while (tail.size() > 50) tail.pop_front();
                                return true;
                              }));
  return JsonReply(TaskOf(run).Set("logTail", Join(tail, "\n")));
}

absl::StatusOr<Reply> StopTask(Call& call) {
  ABX_LET(const RunResult run, RunsOf(call).Get(call.Text("id")));
  ABX_LET(const bool asked, RunsOf(call).Cancel(call.Text("id")));
  if (!asked)
    return absl::AbortedError(Cat("the task has ended already, as ", TaskStatus(run.status)));
  return ObjectReply(
      {{"taskId", run.id}, {"status", "stopped"}, {"message", "the run is being cancelled"}});
}

// A run's output as server-sent events.
class LogFeed : public Feed {
 public:
  LogFeed(RunStore runs, std::string id, uint64_t next)
      : runs_(std::move(runs)), id_(std::move(id)), next_(next) {}

  bool Pull(std::string& out) override {
    // Asked first, so that no output can come after the end.
    const absl::StatusOr<RunResult> run = runs_.Get(id_);
    const uint64_t first = next_;
    const absl::Status read = runs_.Events(id_, next_, [&](const Event& event) {
      next_ = event.seq + 1;
      const size_t before = out.size();
      for (const std::string& line : LinesOf(event)) {
        Append(out, out.size() == before ? "" : "\n", "data: ",
               Json::Object({{"line", line}, {"timestamp", absl::ToUnixMillis(event.time)}})
                   .Canonical(),
               '\n');
      }
      if (out.size() > before) Append(out, "id: ", event.seq, "\n\n");
      return out.size() < kLogPieceBytes && next_ - first < 10000;
    });
    if (!run.ok() || !read.ok()) return false;
    const absl::Time now = absl::Now();
    if (out.empty() && (next_ > first || now - spoken_ > absl::Seconds(30))) out = ":\n\n";
    if (!out.empty()) spoken_ = now;
    if (next_ > first || run->status == RunStatus::kRunning) return true;
    const Json end = Json::Object({{"status", TaskStatus(run->status)},
                                   {"exitCode", run->exit_status},
                                   {"timestamp", absl::ToUnixMillis(now)}});
    Append(out, "event: task-complete\ndata: ", end.Canonical(), "\n\n");
    return false;
  }

 private:
  RunStore runs_;
  std::string id_;
  uint64_t next_;
  absl::Time spoken_ = absl::Now();
};

absl::StatusOr<Reply> StreamLog(Call& call) {
  ABX_LET(const RunResult run, RunsOf(call).Get(call.Text("id")));
  const std::optional<uint64_t> seen = ParseUint(call.head.Get("Last-Event-ID"));
  Reply reply = TextReply("", "text/event-stream");
  reply.feed = std::make_shared<LogFeed>(call.app.store().runs, run.id, seen ? *seen + 1 : 0);
  return reply;
}

absl::StatusOr<Reply> ListRuns(Call& call) {
  ABX_LET(const Page asked, Page::Of(call, SIZE_MAX / 2));
  ABX_LET(const FoundRuns found,
          RunsOf(call).Search({call.Text("q"), call.Text("status"), call.Text("project"),
                               asked.first, asked.end - asked.first}));
  Json::Array listed;
  for (const RunResult& run : found.runs) listed.push_back(Parsed(run.ToJson()));
  return ObjectReply({{"runs", listed},
                      {"total", found.total},
                      {"next", asked.end < found.total ? asked.next : Json()}});
}

absl::StatusOr<Reply> GetRun(Call& call) {
  ABX_LET(const RunResult run, RunsOf(call).Get(call.Text("id")));
  return TextReply(run.ToJson());
}

absl::StatusOr<Reply> ListEvents(Call& call) {
  ABX_LET(const std::string id, call.app.store().runs.Resolve(call.Text("id")));
  ABX_LET(const StreamInfo stream, call.app.runtime.journal().Stream(id));
  ABX_LET(const Page page, Page::Of(call, stream.size));
  std::string events;
  uint64_t next = page.first;
  ABX_TRY(RunsOf(call).Events(id, next, [&](const Event& event) {
    Append(events, events.empty() ? "" : ",", event.json);
    next = event.seq + 1;
    return next < page.end && events.size() < kPageBytes;
  }));
  return TextReply(Cat(R"({"events":[)", events, R"(],"next":)",
                       next < stream.size ? Cat(next) : "null", R"(,"total":)", stream.size, '}'));
}

class FileFeed : public Feed {
 public:
  explicit FileFeed(UniqueFd file) : file_(std::move(file)) { lseek(file_.get(), 0, SEEK_SET); }

  bool Pull(std::string& out) override {
    std::vector<char> buffer(kLogPieceBytes);
    out += ReadSome(file_.get(), buffer, "").value_or("");
    return !out.empty();
  }

 private:
  UniqueFd file_;
};

// By way of a file, so that a failure is still an error and the size costs no memory.
absl::StatusOr<Reply> Download(const Call& call, std::string_view type,
                               const std::function<absl::Status(const Writer&)>& write) {
  const State& state = call.app.runtime.state();
  ABX_LET(UniqueFd file,
          NamelessFile(IsReadOnly(state) ? TemporaryDirectory() : state.directory()));
  ABX_TRY(
      write([&file](std::string_view piece) { return WriteAll(file.get(), piece, "a download"); }));
  Reply reply = TextReply("", type);
  reply.fields.emplace_back("Content-Length", Cat(lseek(file.get(), 0, SEEK_CUR)));
  reply.feed = std::make_shared<FileFeed>(std::move(file));
  return reply;
}

absl::StatusOr<Reply> GetDiff(Call& call) {
  return Download(call, "text/plain; charset=utf-8",
                  [&call](const Writer& out) { return RunsOf(call).Diff(call.Text("id"), out); });
}

absl::StatusOr<Reply> GetReceipt(Call& call) {
  return Download(call, "application/json", [&call](const Writer& out) {
    return RunsOf(call).ExportTo(call.Text("id"), {}, out);
  });
}

absl::StatusOr<Reply> GetVerdict(Call& call) {
  ABX_LET(const RunResult run, RunsOf(call).Get(call.Text("id")));
  ABX_LET(const std::vector<Verification> verdicts, RunsOf(call).VerifyChain(run.id));
  return TextReply(verdicts[0].ToJson());
}

absl::StatusOr<Reply> Compare(Call& call) {
  ABX_LET(const std::vector<RunResult> runs, RunsOf(call).WithReplays(call.Text("id")));
  return TextReply(CompareRuns(runs, TableFormat::kJson));
}

// clang-format off
constexpr auto kRunRoutes = std::to_array<Route>({
  {"POST", "/v1/tasks", "orchestrator:write", "Starts a boxed run on the daemon's project",
   "agent:s task:s provider?:s model?:s command?:s verify?:a max_tokens?:n", "taskId:s status:s message:s", StartTask, 202},
  {"GET", "/v1/tasks", "orchestrator:read", "The runs that are under way", "limit?:n cursor?:n", "activeTasks:a count:n next?:n", ListTasks},
  {"GET", "/v1/tasks/{id}", "orchestrator:read", "One of them, with its last lines", "",
   "taskId:s agent:s task:* status:s startTime:n exitTime?:n exitCode?:n duration:n logTail:*", GetTask},
  {"DELETE", "/v1/tasks/{id}", "orchestrator:write", "Cancels it", "", "taskId:s status:s message:s", StopTask},
  {"GET", "/v1/tasks/{id}/logs/stream", "orchestrator:read", "Its output, which resumes after Last-Event-ID", "", "=text/event-stream", StreamLog},
  {"GET", "/v1/runs", "owner", "Runs, newest first", "q?:s status?:s project?:s limit?:n cursor?:n", "runs:a total:n next?:n", ListRuns},
  {"GET", "/v1/runs/{id}", "owner", "A run's summary, as `abx show --json` gives it", "", "id:s status:s checks:a usage:o", GetRun},
  {"GET", "/v1/runs/{id}/events", "owner", "Its events", "limit?:n cursor?:n", "events:a total:n next?:n", ListEvents},
  {"GET", "/v1/runs/{id}/diff", "owner", "Its patch, which is not redacted", "", "=text/plain", GetDiff},
  {"GET", "/v1/runs/{id}/receipt", "owner", "Its receipt", "", "payloadType:s payload:s signatures:a events:a", GetReceipt},
  {"GET", "/v1/runs/{id}/verdict", "owner", "Whether its record verifies", "", "verdict:s reason?:s signer?:s events:n", GetVerdict},
  {"GET", "/v1/runs/{id}/comparison", "owner", "It with its replays or the other tries, as `abx compare --json` gives them", "", "[]", Compare},
});
// clang-format on

}  // namespace

std::span<const Route> RunRoutes() { return kRunRoutes; }

}  // namespace agentbox
