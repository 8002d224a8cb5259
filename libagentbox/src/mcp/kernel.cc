#include "mcp/kernel.h"

#include <poll.h>
#include <unistd.h>

#include "base/error.h"
#include "base/thread.h"
#include "manifest/recipes.h"
#include "mcp/protocol.h"
#include "mcp/tools.h"
#include "privacy/masking_stream.h"

namespace agentbox {
namespace {

constexpr std::string_view kScriptPath = "/run/agentbox/harness.py";
// The script keeps its own time, so this is only for one that has stopped doing so.
constexpr absl::Duration kSlack = absl::Seconds(15);

absl::Status Ending(const absl::StatusOr<CommandResult>& done) {
  ABX_RETURN_IF_ERROR(done.status());
  if (done->outcome.exit_status() == 127) return Unready("the harness needs python3; install it");
  return absl::AbortedError(Cat("the tool's box ended: ", done->outcome.Describe()));
}

absl::StatusOr<Json> AnswerIn(std::string_view line, const Redactor& redactor) {
  ABX_ASSIGN_OR_RETURN(const Json given, Json::Parse(line, kMaxToolDepth));
  bool masked = false;
  Json answer = MaskGranted(redactor, given, masked);
  if (masked) answer.Set("masked", true);
  if (answer["failure"].is_string()) return Invalid(answer["failure"].str());
  return answer;
}

}  // namespace

Step ScriptStep(const Session::Impl& session, std::string_view script) {
  Step step{.role = "tool", .spec = session.NewBox(), .show_stdout = false};
  step.spec.argv = {"python3", "-I", Cat(kScriptPath)};
  step.spec.egress.publish.clear();
  step.files[Cat(kScriptPath)] = script;
  return step;
}

absl::StatusOr<Json> RunScript(Session::Impl& session, Step step, const Json& request,
                               absl::Duration patience, const Cancelled& cancelled) {
  std::string answer;
  step.input = request.Canonical();
  step.spec.input.kind = Input::Kind::kWritten;
  step.spec.limits.timeout = patience + kSlack;
  step.stop = cancelled;
  step.tap = [&answer](std::string_view bytes) {
    answer += bytes;
    return answer.size() > kMaxMcpBytes ? TooLarge("the answer is over the limit of 4 MiB")
                                        : absl::OkStatus();
  };
  const absl::StatusOr<CommandResult> done = session.executor().Run(std::move(step));
  if (!done.ok() || !done->outcome.ok()) return Ending(done);
  return AnswerIn(answer, session.recorder().redactor());
}

absl::StatusOr<std::shared_ptr<Kernel>> Kernel::Start(Tools& tools, bool in_workspace) {
  ABX_ASSIGN_OR_RETURN(Session::Impl* const session, tools.session());
  ABX_ASSIGN_OR_RETURN(Pipe requests, Pipe::Create());
  SetNonBlocking(requests.write.get());
  auto kernel = std::make_shared<Kernel>(std::move(requests), session->recorder().redactor());
  Step step = ScriptStep(*session, KernelScript());
  BoxSpec& box = step.spec;
  box.input = {.kind = Input::Kind::kDescriptor, .fd = kernel->requests_.read.get()};
  box.limits.timeout = absl::InfiniteDuration();
  if (!in_workspace) box.workspace = box.directory = box.home = "";
  if (const std::string& wheels = tools.manifest().tools.wheels; !wheels.empty()) {
    box.read_only.push_back(ExpandHome(wheels));
    box.argv.push_back(ExpandHome(wheels));
  }
  Kernel* self = kernel.get();
  step.tap = std::bind_front(&Kernel::Hear, self);
  step.stop = [self] { return self->stopping_.load(); };
  ABX_ASSIGN_OR_RETURN(kernel->thread_, StartThread([self, session, step = std::move(step)] {
                         const absl::Status ended = Ending(session->executor().Run(step));
                         const std::lock_guard lock(self->mutex_);
                         self->ended_ = ended;
                         self->changed_.notify_all();
                       }));
  return kernel;
}

absl::Status Kernel::Hear(std::string_view bytes) {
  const std::lock_guard lock(mutex_);
  heard_ += bytes;
  changed_.notify_all();
  return heard_.size() > kMaxMcpBytes ? TooLarge("the answer is over the limit of 4 MiB")
                                      : absl::OkStatus();
}

// We hold the pipe's other end, so a box that does not read shows only as a pipe that stays full.
absl::Status Kernel::Send(const Json& message) {
  const std::lock_guard lock(send_mutex_);
  const std::string line = message.Canonical() + '\n';
  const absl::Time deadline = absl::Now() + kSlack;
  for (std::string_view rest = line; !rest.empty();) {
    if (!alive() || absl::Now() > deadline) return absl::AbortedError("the kernel does not listen");
    pollfd room{requests_.write.get(), POLLOUT, 0};
    poll(&room, 1, 50);
    const ssize_t sent = write(requests_.write.get(), rest.data(), rest.size());
    rest.remove_prefix(static_cast<size_t>(std::max<ssize_t>(sent, 0)));
  }
  return absl::OkStatus();
}

absl::StatusOr<Json> Kernel::Request(Json request, absl::Duration patience,
                                     const Cancelled& cancelled) {
  std::unique_lock turn(turn_, std::defer_lock);
  while (!turn.try_lock()) {
    if (cancelled()) return absl::CancelledError("the call was cancelled");
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  const absl::Status sent = Send(request.Set("timeout", absl::ToDoubleSeconds(patience)));
  absl::Time deadline = absl::Now() + (sent.ok() ? patience + kSlack : absl::ZeroDuration());
  std::unique_lock lock(mutex_);
  busy_ = true;
  for (bool interrupted = false; !Contains(heard_, "\n") && !ended_;) {
    if (absl::Now() > deadline) stopping_ = true;
    changed_.wait_for(lock, std::chrono::milliseconds(25));
    if (!cancelled() || std::exchange(interrupted, true)) continue;
    deadline = absl::Now() + absl::Seconds(3);
    lock.unlock();
    Interrupt();
    lock.lock();
  }
  busy_ = false;
  if (ended_ && !Contains(heard_, "\n")) return Explain("the kernel's state is lost", *ended_);
  return AnswerIn(std::exchange(heard_, {}), redactor_);
}

absl::StatusOr<Json> Kernel::Exec(const std::string& code, absl::Duration patience,
                                  const Cancelled& cancelled) {
  return Request(Json::Object({{"op", "exec"}, {"code", code}}), patience, cancelled);
}

bool Kernel::Interrupt() {
  if (const std::lock_guard lock(mutex_); !busy_) return false;
  return Send(Json::Object({{"op", "interrupt"}})).ok();
}

void Kernel::Stop() {
  stopping_ = true;
  std::unique_lock lock(mutex_);
  if (thread_.joinable()) changed_.wait(lock, [this] { return ended_.has_value(); });
}

bool Kernel::alive() {
  const std::lock_guard lock(mutex_);
  return !ended_ && !stopping_;
}

}  // namespace agentbox
