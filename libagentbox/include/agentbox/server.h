#pragma once

// A runtime over HTTP: the management API, the pod server and the web console. docs/daemon.md has
// the routes and who may use them.

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include <absl/status/statusor.h>

#include "agentbox/export.h"
#include "agentbox/runtime.h"

namespace agentbox {

struct DaemonOptions {
  std::filesystem::path socket = {};  // By default abxd.sock in the state directory.
};

struct ConsoleOptions {
  enum class Mode {
    kRead,
    kWrite,
    kSetup,  // Reads, and edits the project's manifest.
  };

  uint16_t port = 7417;  // On 127.0.0.1; 0 takes any that is free.
  Mode mode = Mode::kRead;
};

// Serves on threads of its own. Destroying it lets requests under way end, then cancels and seals
// the runs that it started.
class AGENTBOX_EXPORT Server {
 public:
  // Listens on a unix socket, and on TCP only if the manifest says so. AlreadyExists if the state
  // directory has a daemon; PermissionDenied if the manifest is not trusted.
  static absl::StatusOr<Server> StartDaemon(const Runtime& runtime,
                                            const DaemonOptions& options = {});
  static absl::StatusOr<Server> StartConsole(const Runtime& runtime,
                                             const ConsoleOptions& options = {});
  Server(Server&& other) noexcept;
  Server& operator=(Server&& other) noexcept;
  ~Server();

  // A daemon's socket, or the link that opens a console once.
  const std::string& address() const;

  // The OpenAPI document of the routes.
  static std::string OpenApi();

  class AGENTBOX_HIDDEN Impl;

 private:
  explicit Server(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace agentbox
