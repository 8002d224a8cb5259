#pragma once

#include <array>
#include <optional>
#include <vector>

#include "agentbox/box.h"
#include "base/subprocess.h"
#include "box/cgroup.h"
#include "box/layout.h"
#include "box/protocol.h"

namespace agentbox {

// Checks what the layout and the egress rules do not.
absl::Status ValidateSpec(const BoxSpec& spec);

struct LaunchPlan {
  const BoxSpec& spec;
  const Layout& layout;
  std::vector<uint16_t> ports;
  const std::vector<Cgroup>& cgroups;
  std::array<int, 3> streams;
  bool watch = false;
  bool trace = false;  // Watch the calls that name a file too.
};

// The library's end of a started helper.
class HelperProcess {
 public:
  struct Received {
    protocol::Message message;
    std::vector<UniqueFd> fds;
  };

  static absl::StatusOr<HelperProcess> Launch(const LaunchPlan& plan);
  HelperProcess(HelperProcess&&) = default;
  HelperProcess& operator=(HelperProcess&&) = delete;
  ~HelperProcess();

  int control() const { return control_.get(); }
  void Send(protocol::Kind kind, int value = 0, std::span<const int> fds = {}) const;
  // Nothing once the box has gone.
  std::optional<Received> Receive() const;
  // The descriptors of the next message, which must be of `kind`. Otherwise the reason why the box
  // could not be set up.
  absl::StatusOr<std::vector<UniqueFd>> Expect(protocol::Kind kind, size_t min_fds);
  // One thread at a time.
  absl::StatusOr<UniqueFd> MakeSocketInside() const;

  // Makes init exit, which kills the box. Safe on any thread.
  void Kill() const;
  // Kills the box and returns when every process of it has gone.
  void Reap();

 private:
  HelperProcess(Subprocess process, UniqueFd control, UniqueFd sockets, UniqueFd complaints);

  Subprocess process_;
  UniqueFd control_;
  UniqueFd sockets_;
  UniqueFd complaints_;
};

}  // namespace agentbox
