#include "tools/kernel.h"

#include "base/thread.h"
#include "manifest/recipes.h"
#include "privacy/masking_stream.h"
#include "rpc/peer.h"
#include "tools/tools.h"

namespace agentbox {
namespace {

constexpr std::string_view kScriptPath = "/run/agentbox/harness.py";
// The script keeps its own time, so this is only for one that has stopped doing so.
constexpr absl::Duration kSlack = absl::Seconds(15);

absl::Status Ending(const absl::StatusOr<CommandResult>& done) {
  ABX_TRY(done.status());
  if (done->outcome.exit_status() == 127) return Unready("the harness needs python3; install it");
  return absl::AbortedError(Cat("the tool's box ended: ", done->outcome.Describe()));
}

absl::Status Collect(std::string& answer, std::string_view bytes) {
  answer += bytes;
  return answer.size() > kMaxMcpBytes ? TooLarge("the answer is over the limit of 4 MiB")
                                      : absl::OkStatus();
}

absl::StatusOr<Json> AnswerIn(std::string_view line, const Redactor& redactor) {
  ABX_LET(const Json given, Json::Parse(line, kMaxToolDepth));
  bool masked = false;
  Json answer = MaskGranted(redactor, given, masked);
  if (masked) answer.Set("masked", true);
  if (answer["failure"].is_string()) return Invalid(answer["failure"].str());
  return answer;
}

}  // namespace

BoxRequest ScriptBox(const RecordedSession& session, std::string_view script) {
  BoxRequest boxed{.role = Role::kTool, .spec = session.NewBox(), .show_stdout = false};
  boxed.spec.argv = {"python3", "-I", Cat(kScriptPath)};
  boxed.spec.egress.publish.clear();
  boxed.files[Cat(kScriptPath)] = script;
  return boxed;
}

absl::StatusOr<Json> RunScript(RecordedSession& session, BoxRequest boxed, const Json& request,
                               absl::Duration patience, const StopToken& stop) {
  std::string answer;
  boxed.input = request.Canonical();
  boxed.spec.input.kind = Input::Kind::kWritten;
  boxed.spec.limits.timeout = patience + kSlack;
  boxed.stop = stop;
  boxed.tap = std::bind_front(Collect, std::ref(answer));
  const absl::StatusOr<CommandResult> done = session.executor().Run(std::move(boxed));
  if (!done.ok() || !done->outcome.ok()) return Ending(done);
  return AnswerIn(answer, session.recorder().redactor());
}

absl::StatusOr<std::shared_ptr<Kernel>> Kernel::Start(Tools& tools, bool in_workspace) {
  ABX_LET(RecordedSession* const session, tools.session());
  ABX_LET(Pipe requests, Pipe::Create());
  SetNonBlocking(requests.write.get());
  auto kernel = std::make_shared<Kernel>(std::move(requests), session->recorder().redactor());
  BoxRequest boxed = ScriptBox(*session, KernelScript());
  BoxSpec& box = boxed.spec;
  box.input = {.kind = Input::Kind::kDescriptor, .fd = kernel->requests_.read.get()};
  box.limits.timeout = absl::InfiniteDuration();
  if (!in_workspace) box.workspace = box.directory = box.home = "";
  if (const std::string& wheels = tools.manifest().tools.wheels; !wheels.empty()) {
    box.read_only.push_back(ExpandHome(wheels));
    box.argv.push_back(ExpandHome(wheels));
  }
  Kernel* self = kernel.get();
  boxed.tap = [self](std::string_view bytes) {
    const std::lock_guard lock(self->mutex_);
    self->changed_.notify_all();
    return Collect(self->heard_, bytes);
  };
  boxed.stop = self->stopping_.token();
  ABX_LET(kernel->thread_, StartThread([self, session, boxed = std::move(boxed)] {
            const absl::Status ended = Ending(session->executor().Run(boxed));
            const std::lock_guard lock(self->mutex_);
            self->ended_ = ended;
            self->stopping_.Stop();
            self->changed_.notify_all();
          }));
  return kernel;
}

// We hold the pipe's other end, so a box that does not read shows only as a pipe that stays full.
absl::Status Kernel::Send(const Json& message) {
  const std::lock_guard lock(send_mutex_);
  const JsonRpcPeer box(-1, requests_.write.get(), 0);
  return box.Send(message, Deadline::After(kSlack, stopping_.token())).ok()
             ? absl::OkStatus()
             : absl::AbortedError("the kernel does not listen");
}

absl::StatusOr<Json> Kernel::Request(Json request, absl::Duration patience, const StopToken& stop) {
  std::unique_lock lock(mutex_);
  if (!Deadline{stop}.Await(changed_, lock, [this] { return !taken_; }).ok())
    return absl::CancelledError("the call was cancelled");
  taken_ = true;
  lock.unlock();
  const absl::Status sent = Send(request.Set("timeout", absl::ToDoubleSeconds(patience)));
  const auto answered = [this] { return Contains(heard_, "\n") || ended_; };
  lock.lock();
  busy_ = true;
  absl::Status waited =
      sent.ok() ? Deadline::After(patience + kSlack, stop).Await(changed_, lock, answered) : sent;
  if (absl::IsCancelled(waited)) {
    lock.unlock();
    Interrupt();
    lock.lock();
    waited = Deadline::After(absl::Seconds(3)).Await(changed_, lock, answered);
  }
  if (!waited.ok()) stopping_.Stop();
  changed_.wait(lock, answered);
  busy_ = taken_ = false;
  changed_.notify_all();
  if (ended_ && !Contains(heard_, "\n")) return Explain("the kernel's state is lost", *ended_);
  return AnswerIn(std::exchange(heard_, {}), redactor_);
}

absl::StatusOr<Json> Kernel::Exec(const std::string& code, absl::Duration patience,
                                  const StopToken& stop) {
  return Request(Json::Object({{"op", "exec"}, {"code", code}}), patience, stop);
}

bool Kernel::Interrupt() {
  if (const std::lock_guard lock(mutex_); !busy_) return false;
  return Send(Json::Object({{"op", "interrupt"}})).ok();
}

void Kernel::Stop() {
  stopping_.Stop();
  std::unique_lock lock(mutex_);
  if (thread_.joinable()) changed_.wait(lock, [this] { return ended_.has_value(); });
}

}  // namespace agentbox
