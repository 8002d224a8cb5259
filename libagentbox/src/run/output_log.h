#pragma once

#include <array>
#include <functional>
#include <mutex>

#include "run/recorder.h"

namespace agentbox {

// Takes one command's raw output through the redactor to the journal, the observer and the result.
// Safe on any thread.
class OutputLog {
 public:
  struct Options {
    uint64_t command = 0;
    size_t capture = 0;
    bool raw = false;         // The observer gets the raw bytes at once.
    bool show_stdout = true;  // Off where standard output is a machine's format.
  };

  OutputLog(Recorder& recorder, const Options& options);

  absl::Status Feed(Channel channel, std::string_view bytes);
  // Lets a prompt through if no output has come since the last call.
  absl::Status Tick();
  absl::Status Finish(CommandResult& result);

 private:
  absl::Status Emit(Channel channel, std::string_view text);

  Recorder& recorder_;
  Options options_;
  std::mutex mutex_;
  std::array<RedactingStream, 2> streams_;
  std::array<std::string, 2> captured_;
  bool truncated_ = false;
  bool fed_ = false;
  bool drained_ = true;
};

}  // namespace agentbox
