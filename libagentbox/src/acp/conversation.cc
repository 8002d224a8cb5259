#include "acp/conversation.h"

#include "agent/own_servers.h"
#include "base/encoding.h"
#include "base/subprocess.h"
#include "base/thread.h"
#include "base/unicode.h"
#include "box/toolchain.h"
#include "project/secrets.h"
#include "runtime/access.h"

namespace agentbox {
namespace {

constexpr size_t kMaxShownToEditor = size_t{64} << 10;

Json TextBlock(std::string_view text) {
  return Json::Object({{"type", "text"}, {"text", DecodeText(text)}});
}

std::string Fenced(std::string_view whole, std::string_view language = "") {
  const std::string_view text = TruncateUtf8(whole, kMaxShownToEditor);
  const std::string fence = CodeFenceFor(text);
  return Cat(fence, language, '\n', text, text.ends_with('\n') ? "" : "\n",
             text.size() < whole.size() ? "[cut short]\n" : "", fence, "\n\n");
}

std::string DescribeTurn(const RunResult& run) {
  std::string text =
      Cat("Run ", run.id, ' ', RunStatusName(run.status),
          run.exit_status == 0 || run.outcome.empty() ? "" : ": " + run.outcome, '\n');
  const PatchSummary patch = run.patch.value_or(PatchSummary());
  for (const FileChange& file : patch.files) Append(text, file.change, ' ', file.path, '\n');
  for (const CheckResult& check : run.checks) {
    if (!check.setup || !check.passed)
      Append(text, check.command, ": ", check.passed ? "passed" : check.outcome, '\n');
  }
  return Cat("\n\n", Fenced(text),
             patch.file_count > 0 ? "The changes are in the box's copy. `/diff` shows them, and "
                                    "`/apply` merges them into your files.\n"
                                  : "");
}

}  // namespace

AcpConversation::AcpConversation(Runtime runtime, RunOptions options, const Json& servers,
                                 Send send)
    : runtime_(std::move(runtime)), options_(std::move(options)), send_(std::move(send)) {
  const MountGuard guard(HomeDirectory(), PrivatePaths(runtime_.state()));
  for (const Json& given : servers.items()) {
    std::string name = given["name"].bytes();
    std::ranges::replace_if(name, [](char c) { return !IsAlnum(c) && c != '-'; }, '_');
    McpServer server{.command = {given["command"].bytes()}};
    Extend(server.command, given["args"].strings());
    const std::string& program = server.command[0];
    if (name.empty() || program.empty() || (!IsExecutableFile(program) && !FindInPath(program)) ||
        !Toolchain(guard, {}).Add(program).ok()) {
      notes_.push_back(Cat("The editor's MCP server ", name,
                           " was left out: only a program can run in the box."));
      continue;
    }
    if (ArgumentsHoldSecret(server.command, {})) {
      notes_.push_back(
          Cat("The editor's MCP server ", name, " was left out: its arguments hold a secret."));
      continue;
    }
    for (const Json& variable : given["env"].items()) {
      const std::string key = variable["name"].bytes();
      if (IsVariableName(key) && !IsSecretSetting(key, variable["value"].str(), {})) {
        server.env[key] = variable["value"].bytes();
      } else {
        notes_.push_back(
            Cat(key, " of the editor's MCP server ", name, " was left out, as secrets are."));
      }
    }
    options_.servers[name] = std::move(server);
  }
}

void AcpConversation::Say(const char* kind, const std::string& text) const {
  send_(Json::Object({{"sessionUpdate", kind}, {"content", TextBlock(text)}}));
}

void AcpConversation::OfferCommands() const {
  const auto command = [](const char* name, const char* description) {
    return Json::Object({{"name", name}, {"description", description}});
  };
  send_(Json::Object(
      {{"sessionUpdate", "available_commands_update"},
       {"availableCommands", Json::Array{command("diff", "Show the changes in the box"),
                                         command("apply", "Merge the changes into your files")}}}));
}

absl::Status AcpConversation::Recall() const {
  const RunStore& runs = RuntimeAccess::RunnerOf(runtime_).store().runs;
  ABX_LET(const RunResult last, runs.Get(options_.name));
  for (const RunResult& run : runs.LineOf(last)) {
    if (run.kind != "run") continue;
    Say("user_message_chunk", run.task);
    Say("agent_message_chunk", runtime_.runs().Answer(run.id).value_or("") + DescribeTurn(run));
  }
  return absl::OkStatus();
}

// A file of the project is named by its place in the box. No file is read here.
std::string AcpConversation::TextOf(const Json& blocks) const {
  const auto place = [this](const Json& uri) {
    std::string_view rest = uri.str();
    if (!Consume(rest, "file://")) return uri.bytes();
    const fs::path path = ResolveExisting(PercentDecode(rest));
    const fs::path& root = runtime_.project().root;
    return IsWithin(path, root) ? Cat(kWorkspacePath, '/', path.lexically_relative(root))
                                : Cat(path, " (outside the box)");
  };
  std::string text;
  std::string attached;
  for (const Json& block : blocks.items()) {
    text += block["text"].str();
    const Json& resource = block["resource"].is_object() ? block["resource"] : block;
    if (resource["uri"].is_string()) text += place(resource["uri"]);
    if (block["resource"]["text"].is_string())
      Append(attached, "\n\nFrom the editor, ", place(resource["uri"]), ":\n",
             resource["text"].str());
  }
  return text + attached;
}

void AcpConversation::OnClaim(const Claim& claim) {
  using enum Claim::Kind;
  const std::lock_guard lock(calls_mutex_);
  if (claim.kind == kMessage) Say("agent_message_chunk", claim.text + "\n\n");
  if (claim.kind == kCommand || claim.kind == kTool) {
    const std::string id = Cat(absl::ToUnixMillis(absl::Now()), '-', ++calls_);
    if (!claim.done) open_calls_.push_back(id);
    send_(Json::Object({{"sessionUpdate", "tool_call"},
                        {"toolCallId", id},
                        {"title", DecodeText(TruncateUtf8(claim.text, 1000))},
                        {"kind", claim.kind == kCommand ? "execute" : "other"},
                        {"status", claim.done ? "completed" : "in_progress"}}));
  }
  if (claim.kind != kResult || open_calls_.empty()) return;
  send_(Json::Object(
      {{"sessionUpdate", "tool_call_update"},
       {"toolCallId", open_calls_.front()},
       {"status", claim.failed || claim.exit_status > 0 ? "failed" : "completed"},
       {"content", Json::Array{Json::Object(
                       {{"type", "content"}, {"content", TextBlock(Fenced(claim.text))}})}}}));
  open_calls_.erase(open_calls_.begin());
}

absl::Status AcpConversation::Command(std::string_view text) const {
  const Runs& runs = runtime_.runs();
  if (absl::IsNotFound(runs.Get(options_.name).status()))
    return Unready("the agent has not worked yet");
  if (text == "/diff") {
    std::string patch;
    ABX_TRY(runs.Diff(options_.name, [&patch](std::string_view piece) {
      if (patch.size() <= kMaxShownToEditor) patch += piece;
      return absl::OkStatus();
    }));
    Say("agent_message_chunk", patch.empty() ? "Nothing has changed.\n" : Fenced(patch, "diff"));
    return absl::OkStatus();
  }
  ABX_LET(const Landing landed, runs.Land(options_.name));
  Say("agent_message_chunk", Cat("Applied run ", landed.id, ". Nothing is staged or committed.\n"));
  return absl::OkStatus();
}

absl::StatusOr<std::string> AcpConversation::Turn(const std::string& text) {
  if (const std::string_view word = Trim(text); word == "/diff" || word == "/apply") {
    if (const absl::Status done = Command(word); !done.ok())
      Say("agent_message_chunk", Fenced(Cat(done.message())));
    return "end_turn";
  }
  for (const std::string& note : std::exchange(notes_, {}))
    Say("agent_message_chunk", Fenced(note));
  RunOptions options = options_;
  options.task = text;
  if (const auto last = runtime_.runs().Get(options.name);
      last.ok() && (last->patch || last->parent || last->exit_status)) {
    options.resume = last->id;
    options.origin.base.clear();
    options.origin.dirty = options.baseline = false;
  }
  const Runner& runner = RuntimeAccess::RunnerOf(runtime_);
  ABX_LET(RunPlan plan, runner.Plan(options));
  auto& launch = std::get<AgentLaunch>(plan.work);
  launch.on_claim = std::bind_front(&AcpConversation::OnClaim, this);
  const auto talking = std::make_shared<bool>(false);
  const RunObserver observer{
      .on_progress =
          [this, talking, plain = launch.spec.format == "text"](const Progress& progress) {
            using enum Progress::Kind;
            if (progress.kind == kPhase || progress.kind == kAgent)
              *talking = plain && progress.kind == kAgent;
            if (progress.kind == kPhase) Say("agent_thought_chunk", progress.text + "\n\n");
            if (progress.kind == kDenied || progress.kind == kWarning || progress.kind == kCard)
              Say("agent_message_chunk", Fenced(Cat(progress.kind == kDenied ? "denied: "
                                                    : progress.kind == kCard ? "card: "
                                                                             : "warning: ",
                                                    progress.text)));
          },
      .on_output =
          [this, talking](Channel channel, std::string_view bytes) {
            if (*talking && channel == Channel::kStdout) Say("agent_message_chunk", Cat(bytes));
          }};
  ABX_LET(const Run run, runner.Start(std::move(plan), observer));
  std::unique_lock lock(mutex_);
  run_ = &run;
  if (cancelled_) run.Cancel();
  lock.unlock();
  const absl::StatusOr<RunResult> result = run.Wait();
  lock.lock();
  run_ = nullptr;
  const bool cancelled = cancelled_;
  lock.unlock();
  for (const std::string& id : std::exchange(open_calls_, {}))
    send_(Json::Object(
        {{"sessionUpdate", "tool_call_update"}, {"toolCallId", id}, {"status", "failed"}}));
  ABX_TRY(result.status());
  Say("agent_message_chunk", DescribeTurn(*result));
  return cancelled || result->status == RunStatus::kCancelled ? "cancelled" : "end_turn";
}

absl::Status AcpConversation::Prompt(const Json& blocks,
                                     std::function<void(absl::StatusOr<std::string>)> done) {
  if (const std::lock_guard lock(mutex_); std::exchange(busy_, true))
    return Unready("the agent is still on the last prompt; wait for that, or cancel it");
  absl::StatusOr<std::jthread> thread =
      StartThread([this, text = TextOf(blocks), done = std::move(done)] {
        absl::StatusOr<std::string> reason = Turn(text);
        if (const std::lock_guard lock(mutex_); std::exchange(busy_, false)) cancelled_ = false;
        done(std::move(reason));
      });
  if (!thread.ok()) {
    const std::lock_guard lock(mutex_);
    busy_ = false;
  }
  ABX_LET(thread_, std::move(thread));
  return absl::OkStatus();
}

void AcpConversation::Cancel() {
  const std::lock_guard lock(mutex_);
  cancelled_ = busy_;
  if (run_ != nullptr) run_->Cancel();
}

}  // namespace agentbox
