#pragma once

#include <condition_variable>
#include <mutex>

#include "agentbox/box.h"
#include "base/fd.h"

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

  // Carries input and output until the output ends, `on_output` fails or, after Finish, nothing
  // more is there to read.
  absl::Status Pump(const OnOutput& on_output);
  void Finish();

  // Safe on any thread.
  absl::Status Write(std::string_view bytes);
  void CloseInput();
  void Resize(TerminalSize size) const;

 private:
  struct Wants {
    bool source = false;
    bool box_input = false;
    bool to_wait = false;
  };

  explicit Streams(Flag wake) : wake_(std::move(wake)) {}

  absl::Status PumpUntilEnd(const OnOutput& on_output);
  Wants CurrentWants();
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
