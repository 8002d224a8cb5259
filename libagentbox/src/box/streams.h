#pragma once

#include "agentbox/box.h"
#include "base/fd.h"
#include "base/stop.h"

namespace agentbox {

// A command's standard streams. The box gets only pipes or a terminal of its own: through /proc it
// could reopen any file that it was handed, with more access than the descriptor has.
class Streams {
 public:
  using OnOutput = std::function<absl::Status(Channel, std::string_view)>;

  static absl::StatusOr<std::unique_ptr<Streams>> Create(const Input& input);

  // The box's three ends. Valid until Connect.
  std::array<int, 3> box_ends() const;
  // Closes the box's ends. If `terminal` is valid, it replaces the pipes.
  absl::Status Connect(UniqueFd terminal);

  // Carries input and output until `on_output` fails or, after Finish, nothing more is there to
  // read.
  absl::Status Pump(const OnOutput& on_output);
  void Finish();

  // In place of Pump, for a thread that has more to wait for. Step waits once, also for the two of
  // `also`, and carries what is ready. Flush carries the output that has been written so far.
  absl::Status Step(const OnOutput& on_output, std::array<pollfd, 2>& also, absl::Time until);
  absl::Status Flush(const OnOutput& on_output);
  // Drops what was not read, and makes Write fail.
  void EndInput();
  bool has_output() const { return from_box_[0] || from_box_[1]; }

  // Safe on any thread.
  absl::Status Write(std::string_view bytes);
  void CloseInput();
  void Resize(TerminalSize size) const;

 private:
  explicit Streams(Flag wake) : wake_(std::move(wake)) {}

  bool IsFinished();
  // Returns how much there was.
  absl::StatusOr<size_t> ReadOutput(size_t stream, const OnOutput& on_output);
  void ReadSource();
  void FeedBox();

  Flag wake_;
  std::array<UniqueFd, 3> box_ends_;
  UniqueFd to_box_;
  std::array<UniqueFd, 2> from_box_;
  UniqueFd terminal_;
  int source_ = -1;

  std::mutex mutex_;
  std::condition_variable drained_;
  std::string pending_;
  bool closed_ = false;
  bool finished_ = false;
};

}  // namespace agentbox
