#include <fcntl.h>
#include <poll.h>

#include "agentbox/text.h"
#include "base/strings.h"
#include "base/subprocess.h"
#include "inbox/asker.h"

namespace agentbox {

void NotifyDesktop(const Card& card) {
  const std::optional<fs::path> program = FindInPath("notify-send");
  if (!program) return;
  const absl::StatusOr<UniqueFd> null = OpenFile("/dev/null", O_RDWR);
  absl::StatusOr<Pipe> ended = Pipe::Create();
  if (!null.ok() || !ended.ok()) return;
  // A notification's body is markup, so the agent's words go in its summary, which is not.
  SpawnSpec spec{.argv = {*program, "--app-name=agentbox", "--", EscapeForTerminal(card.title),
                          Cat("See it with: abx inbox show ", card.id)},
                 .fds = {null->get(), ended->write.get(), null->get()}};
  for (const char* name :
       {"DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "HOME", "LANG", "PATH", "XDG_RUNTIME_DIR"}) {
    if (const std::string value = GetEnv(name); !value.empty())
      spec.env.push_back(Cat(name, '=', value));
  }
  const absl::StatusOr<Subprocess> child = Subprocess::Spawn(spec);
  ended->write.Reset();
  pollfd closed{ended->read.get(), 0, 0};
  if (child.ok()) poll(&closed, 1, 2000);
}

}  // namespace agentbox
