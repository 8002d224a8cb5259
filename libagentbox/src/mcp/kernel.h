#pragma once

// The harness's boxes. Each runs a Python script of ours, which takes and gives JSON lines. An
// answer is exact, except that granted secrets are masked in it, and it then has `masked`.

#include <condition_variable>
#include <mutex>
#include <thread>

#include "mcp/tool.h"
#include "run/executor.h"

namespace agentbox {

std::string_view KernelScript();
std::string_view RepositoryScript();
std::string_view ConsultScript();

// A box under the session's policy that runs `script`.
Step ScriptStep(const Session::Impl& session, std::string_view script);
// Runs it for one request. An answer with a `failure` is an error.
absl::StatusOr<Json> RunScript(Session::Impl& session, Step step, const Json& request,
                               absl::Duration patience, const Cancelled& cancelled);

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
  absl::StatusOr<Json> Request(Json request, absl::Duration patience, const Cancelled& cancelled);
  absl::StatusOr<Json> Exec(const std::string& code, absl::Duration patience,
                            const Cancelled& cancelled);
  // Whether a request was under way.
  bool Interrupt();
  void Stop();
  bool alive();

 private:
  absl::Status Hear(std::string_view bytes);
  absl::Status Send(const Json& message);

  Pipe requests_;
  Redactor redactor_;
  std::mutex turn_;
  std::mutex send_mutex_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::string heard_;
  bool busy_ = false;
  std::optional<absl::Status> ended_;
  std::atomic<bool> stopping_ = false;
  std::jthread thread_;
};

}  // namespace agentbox
