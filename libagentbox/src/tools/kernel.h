#pragma once

// The harness's boxes. Each runs a Python script of ours, which takes and gives JSON lines. An
// answer is exact, except that granted secrets are masked in it, and it then has `masked`.

#include <condition_variable>
#include <mutex>
#include <thread>

#include "session/executor.h"
#include "tools/tool.h"

namespace agentbox {

std::string_view KernelScript();
std::string_view RepositoryScript();
std::string_view ConsultScript();

// A box under the session's policy that runs `script`.
BoxRequest ScriptBox(const RecordedSession& session, std::string_view script);
// Runs it for one request. An answer with a `failure` is an error.
absl::StatusOr<Json> RunScript(RecordedSession& session, BoxRequest boxed, const Json& request,
                               absl::Duration patience, const StopToken& stop);

// A Python interpreter that keeps its state, in a box of its own. Safe on any thread.
class Kernel {
 public:
  // Without `in_workspace` it has an empty one, and a new HOME.
  static absl::StatusOr<std::shared_ptr<Kernel>> Start(Tools& tools, bool in_workspace);
  Kernel(Pipe requests, Redactor redactor)
      : requests_(std::move(requests)), redactor_(std::move(redactor)) {}
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  ~Kernel() { Stop(); }

  // One at a time. A request that is cancelled is interrupted.
  absl::StatusOr<Json> Request(Json request, absl::Duration patience, const StopToken& stop);
  absl::StatusOr<Json> Exec(const std::string& code, absl::Duration patience,
                            const StopToken& stop);
  // Whether a request was under way.
  bool Interrupt();
  void Stop();
  bool alive() const { return !stopping_.stopped(); }

 private:
  absl::Status Send(const Json& message);

  Pipe requests_;
  Redactor redactor_;

  std::mutex send_mutex_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::string heard_;
  bool busy_ = false;
  std::optional<absl::Status> ended_;
  bool taken_ = false;  // A request has its turn.
  StopSource stopping_;
  std::jthread thread_;
};

}  // namespace agentbox
