#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <thread>

#include "agentbox/payments.h"
#include "agentbox/toolbox.h"
#include "inbox/asker.h"
#include "mcp/tool.h"
#include "run/session_impl.h"
#include "slots/authorizer.h"

namespace agentbox {

class Kernel;

// One party's tools: a session's agent's, or the owner's. Safe on any thread.
class Toolbox::Impl {
 public:
  struct Setting {
    std::shared_ptr<const Runs::Context> context;
    std::function<Slots(Party)> slots_for;
    ToolboxOptions options;
    Party party;
    Redactor redactor;
    // It calls Close before it goes. Without one, a session is opened in place if a box is needed.
    Session::Impl* session = nullptr;
  };

  explicit Impl(Setting setting);
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;
  ~Impl();
  static Toolbox Handle(std::shared_ptr<Impl> impl) { return Toolbox(std::move(impl)); }
  static Impl& Of(const Toolbox& toolbox) { return *toolbox.impl_; }

  const std::vector<const Tool*>& all() const { return tools_; }
  const Tool* Find(std::string_view name) const;
  Json Describe() const;
  // Checks the arguments, journals the call and makes it.
  absl::StatusOr<Json> Call(const Tool& tool, const Json& given, const Cancelled& cancelled);
  // Runs `work` on a thread that Close waits for. ResourceExhausted if too many are at work.
  absl::Status Spawn(std::function<void()> work);
  void Close();
  bool closed() const { return closed_; }

  // What follows is for the tools themselves.

  const Runs::Context& context() const { return *setting_.context; }
  const Manifest& manifest() const { return context().project.manifest; }
  const ToolboxOptions& options() const { return setting_.options; }
  const Redactor& redactor() const { return setting_.redactor; }
  const std::string& did() const;
  bool serves_a_box() const { return setting_.session != nullptr; }
  Slots slots();
  // These two are the owner's.
  Slots owners_slots() const { return setting_.slots_for({}); }
  Payments payments() const;
  std::string run() const { return serves_a_box() ? stream_ : ""; }
  Asker& asker() { return asker_; }
  // From now on it is redacted from the record and the slots.
  void Hide(const std::string& secret);
  absl::StatusOr<Session::Impl*> session();
  // The kernel that keeps its state. With `start`, there is a new one if none is alive.
  absl::StatusOr<std::shared_ptr<Kernel>> kernel(bool start);
  void DropKernel();
  // A URN of the owner's for something that has happened.
  std::string Name(std::string_view kind, const Json& facts) const;
  absl::Status Record(std::string_view kind, const Json& data, bool durable = true) const;

  std::mutex one_box;  // Held by a tool that starts a box for one job.
  std::atomic<bool> submitted = false;

 private:
  struct Worker {
    std::atomic<bool> done = false;
    std::jthread thread;
  };

  Asker::Origin OriginOfCards();
  absl::Status RecordCall(const Tool& tool, const Json& given) const;

  Setting setting_;
  std::string stream_;
  std::vector<const Tool*> tools_;
  Asker asker_;
  std::atomic<bool> closed_ = false;

  std::mutex mutex_;
  std::condition_variable idle_;
  size_t calls_ = 0;
  std::list<Worker> workers_;
  std::optional<Slots> slots_;

  std::mutex close_mutex_;
  std::mutex session_mutex_;
  std::unique_ptr<Session::Impl> own_session_;
  std::mutex kernel_mutex_;
  std::shared_ptr<Kernel> kernel_;
};

}  // namespace agentbox
