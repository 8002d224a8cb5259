#pragma once

// The events of a live session, and of what is done to any run from outside.

#include "record/fields.h"

namespace agentbox {

// The host read or changed a file of a live session.
struct FileUsed {
  static constexpr std::string_view kKind = "file";
  Fixed action;                // `read`, `write`, `append`, `remove`, `rename`, `mkdir` or `link`.
  std::string path;            // In the sandbox.
  Omitted<std::string> to;     // The new path, or what the link holds.
  Omitted<uint64_t> bytes;     // How many were read or written.
  Omitted<std::string> error;  // Why it failed, perhaps half way.
  ABX_FIELDS(action, path, to, bytes, error)
};

// The host sent a signal to a command of a live session.
struct SignalSent {
  static constexpr std::string_view kKind = "signal";
  uint64_t command = 0;  // Its number.
  int signal = 0;        // The signal's.
  ABX_FIELDS(command, signal)
};

// A port of the sandbox can now be reached from the host.
struct PortPublished {
  static constexpr std::string_view kKind = "port";
  uint16_t port = 0;       // In the sandbox.
  uint16_t host_port = 0;  // On the host's loopback.
  ABX_FIELDS(port, host_port)
};

// The workspace's files were saved.
struct SavepointTaken {
  static constexpr std::string_view kKind = "savepoint";
  Fixed savepoint;              // Its id, a digest of all that it holds.
  uint64_t files = 0;           // How many files and links that is.
  uint64_t bytes = 0;           // Their size.
  Strings left_out;             // The first 50 paths that it lacks.
  uint64_t left_out_count = 0;  // How many of those there are.
  ABX_FIELDS(savepoint, files, bytes, left_out, left_out_count)
};

// The workspace's files are about to be put back, or in a fork to be filled in.
struct SavepointRestored {
  static constexpr std::string_view kKind = "restore";
  Fixed savepoint;        // The one that they become.
  Omitted<Fixed> before;  // A savepoint of what they were.
  ABX_FIELDS(savepoint, before)
};

// Another session was forked from this one.
struct SessionForked {
  static constexpr std::string_view kKind = "fork";
  Fixed run;        // Its id.
  Fixed savepoint;  // The files that it started with.
  ABX_FIELDS(run, savepoint)
};

// The host changed what a live run or session is granted. It is on disk before that takes effect.
struct GrantsChanged {
  static constexpr std::string_view kKind = "grants";
  bool widened = false;  // Whether these were given, or taken back.
  Strings allow;         // Hosts.
  Strings read_only;     // Paths.
  Strings variables;     // Their names.
  Strings secrets;       // Their names.
  ABX_FIELDS(widened, allow, read_only, variables, secrets)
};

// The host left a run or a live session running.
struct SessionDetached {
  static constexpr std::string_view kKind = "detach";
  std::optional<absl::Duration> idle_ms;  // How long it waits for another.
  ABX_FIELDS(idle_ms)
};

// A host took it over.
struct SessionAttached {
  static constexpr std::string_view kKind = "attach";
  uint64_t pid = 0;  // The host's process.
  ABX_FIELDS(pid)
};

}  // namespace agentbox
