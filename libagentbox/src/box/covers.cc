#include "box/covers.h"

#include <fcntl.h>

#include "base/error.h"
#include "box/helper_program.h"

namespace agentbox {

void CoverList::Add(protocol::Cover cover, const fs::path& path, std::string_view contents) {
  Append(bytes_, static_cast<char>(cover), path, '\0', contents.size(), '\0', contents);
}

absl::StatusOr<Coverer> Coverer::Start() {
  ABX_ASSIGN_OR_RETURN(const UniqueFd null, OpenFile("/dev/null", O_RDWR));
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return Errno("make a socket pair");
  UniqueFd ours(ends[0]);
  const UniqueFd theirs(ends[1]);
  SpawnSpec spawn{.argv = {InstalledHelper(), Cat(protocol::kVersion), "cover"},
                  .env = {},
                  .fds = {null.get(), null.get(), null.get(), theirs.get()}};
  UniqueFd program;
  if (spawn.argv[0].empty()) {
    ABX_ASSIGN_OR_RETURN(program, MemoryFile(EmbeddedHelper()));
    spawn.argv[0] = Cat("/proc/self/fd/", spawn.fds.size());
    spawn.fds.push_back(program.get());
  }
  ABX_ASSIGN_OR_RETURN(Subprocess process, Subprocess::Spawn(spawn));
  return Coverer(std::move(process), std::move(ours));
}

absl::Status Coverer::Ask(int fd) const {
  protocol::Send(socket_.get(), {.kind = protocol::Kind::kGo}, {&fd, 1});
  protocol::Message answer;
  std::vector<int> none;
  if (!protocol::Receive(socket_.get(), answer, none))
    return Unready("the helper that guards the workspace has ended; run `abx doctor`");
  if (answer.kind == protocol::Kind::kReady) return absl::OkStatus();
  return Unready("cannot ", answer.text.data(), ": ", std::generic_category().message(answer.value),
                 "; working in place needs Linux 5.12 or later, and `abx run` works on a copy");
}

absl::Status Coverer::Join(int mount_namespace) const { return Ask(mount_namespace); }

absl::Status Coverer::Apply(const CoverList& list) const {
  if (list.bytes().empty()) return absl::OkStatus();
  ABX_ASSIGN_OR_RETURN(const UniqueFd file, MemoryFile(list.bytes()));
  return Ask(file.get());
}

}  // namespace agentbox
