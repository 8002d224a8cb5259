#pragma once

#include <mutex>

#include "base/stop.h"
#include "privacy/masking_stream.h"
#include "session/recorder.h"

namespace agentbox {

// The form in which the observer gets a command's output.
enum class Shown : uint8_t {
  kRedacted,  // As the journal has it.
  kMasked,    // Exact, but for granted secrets.
  kRaw,
};

// Takes one command's raw output to the journal, the observer and the result, each in its own form.
// Safe on any thread.
class OutputLog {
 public:
  struct Options {
    uint64_t command = 0;
    size_t capture = 0;
    Shown shown = Shown::kRedacted;
    bool show_stdout = true;  // Off where standard output is a machine's format.
    bool keep_tail = false;   // Half of `capture` goes to the end of each stream.
    // Gets the masked output too.
    std::function<absl::Status(Channel, std::string_view)> tee = {};
    std::function<void(Channel, std::string_view)> audience = {};  // In place of the observer.
  };

  OutputLog(Recorder& recorder, const Options& options);

  absl::Status Feed(Channel channel, std::string_view bytes);
  // Lets a prompt through once the output has paused. Returns when to call it again: after such a
  // pause if text is held back, and otherwise when more has come. `stop` ends that wait too.
  absl::StatusOr<Deadline> Tick(const StopToken& stop);
  absl::Status Finish(CommandResult& result);

 private:
  // The start of a stream, and perhaps its end.
  struct Capture {
    void Add(std::string_view more, const Options& options);
    // Sets `truncated`.
    std::string Take(const Options& options);

    std::string head;
    std::string tail;
    uint64_t beyond = 0;  // How much came after the head.
    bool truncated = false;
  };

  struct Lane {
    Lane(Channel of, const Redactor& redactor)
        : channel(of), redacting(redactor), masking(redactor) {}

    Channel channel;
    RedactingStream redacting;
    MaskingStream masking;
    Capture redacted;
    Capture masked;
  };

  absl::Status TakeRedacted(Lane& lane, std::string_view text);
  absl::Status TakeMasked(Lane& lane, std::string_view bytes);
  absl::Status Show(const Lane& lane, Shown form, std::string_view bytes);

  Recorder& recorder_;
  Options options_;
  std::mutex mutex_;
  std::array<Lane, 2> lanes_;
  std::optional<absl::Time> drain_at_;  // Unset while nothing is held back.
  StopSource fed_;
};

}  // namespace agentbox
