// The parent of one command in a sandbox that lasts. It adopts whatever the command leaves behind,
// so that all of that can be ended, and it keeps the time, so that a slow reader cannot put that
// off.

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <map>
#include <optional>
#include <set>

#include "box/helper/helper.h"

namespace agentbox::helper {
namespace {

using protocol::kControlFd;
using protocol::Kind;
using protocol::Record;

constexpr int64_t kGraceMilliseconds = 2000;
constexpr int64_t kRoundMilliseconds = 20;

int64_t Now() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (now.tv_sec * 1000) + (now.tv_nsec / 1000000);
}

// Of every process in the box.
std::map<pid_t, pid_t> Parents() {
  std::map<pid_t, pid_t> parents;
  DIR* proc = opendir("/proc");
  if (proc == nullptr) return parents;
  while (const dirent* entry = readdir(proc)) {
    const auto pid = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
    if (pid <= 1) continue;
    const int file = openat(dirfd(proc), (std::to_string(pid) + "/stat").c_str(), O_RDONLY);
    // "PID (NAME) STATE PARENT ...", in which the name may hold anything.
    std::array<char, 128> text{};
    const char* end =
        read(file, text.data(), text.size() - 1) > 0 ? std::strrchr(text.data(), ')') : nullptr;
    if (end != nullptr) parents[pid] = static_cast<pid_t>(std::strtol(end + 3, nullptr, 10));
    close(file);
  }
  closedir(proc);
  return parents;
}

// Each miss of execvp's own search would cost a round trip to the library.
std::string FindProgram(Launch& command) {
  const std::string name = command.One(Record::kArgument);
  std::string_view search;
  for (const std::string_view variable : command.All(Record::kVariable)) {
    if (variable.starts_with("PATH=") && name.find('/') == std::string::npos)
      search = variable.substr(5);
  }
  while (!search.empty()) {
    const std::string_view directory = search.substr(0, search.find(':'));
    search.remove_prefix(std::min(directory.size() + 1, search.size()));
    std::string path = std::string(directory.empty() ? "." : directory) + '/' + name;
    struct stat status{};
    if (stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
        access(path.c_str(), X_OK) == 0)
      return path;
  }
  return name;
}

class Flock {
 public:
  Flock(pid_t command, int signals, int go) : command_(command), signals_(signals), go_(go) {}

  [[noreturn]] void Tend() {
    while (true) {
      std::array<pollfd, 2> polls = {{{signals_, POLLIN, 0}, {control_, POLLIN, 0}}};
      const int64_t left = alarm_ ? std::max<int64_t>(*alarm_ - Now(), 0) : -1;
      poll(polls.data(), polls.size(),
           static_cast<int>(stage_ == Stage::kRunning ? left : kRoundMilliseconds));
      if (polls[0].revents != 0) Reap();
      if (polls[1].revents != 0) Obey();
      if (alarm_ && Now() >= *alarm_ && stage_ == Stage::kRunning) {
        protocol::Send(kControlFd, {.kind = Kind::kTimedOut});
        Enter(spared_ ? Stage::kInterrupting : Stage::kTerminating);
      }
      Press();
    }
  }

 private:
  // Each leads to a later one if the grace runs out.
  enum class Stage : uint8_t { kRunning, kInterrupting, kTerminating, kKilling };

  void Enter(Stage stage) {
    if (stage <= stage_) return;
    stage_ = stage;
    since_ = Now();
    alarm_.reset();
    asked_.clear();
  }

  void SetAlarm(int milliseconds) {
    if (milliseconds > 0) alarm_ = Now() + milliseconds;
  }

  void Obey() {
    protocol::Message message;
    std::vector<int> none;
    if (!protocol::Receive(kControlFd, message, none)) {
      control_ = -1;
      return Enter(Stage::kKilling);
    }
    if (message.kind == Kind::kGo) {
      SetAlarm(message.value);
      Require(write(go_, "", 1) == 1 || errno == EPIPE, "start the command");
    } else if (message.kind == Kind::kSignal && !status_) {
      // The command may not have made its process group yet.
      if (kill(-command_, message.value) != 0) kill(command_, message.value);
    } else if (message.kind == Kind::kTerminate) {
      Enter(Stage::kTerminating);
    } else if (message.kind == Kind::kMark) {
      spared_ = Descendants(/*all=*/true);
      SetAlarm(message.value);
      protocol::Send(kControlFd, {.kind = Kind::kMarked});
    } else if (message.kind == Kind::kInterrupt && spared_) {
      Enter(Stage::kInterrupting);
    } else if (message.kind == Kind::kUnmark) {
      Unmark();
    }
  }

  void Unmark() {
    alarm_.reset();
    if (stage_ == Stage::kInterrupting) {
      // One may fork while another is killed.
      for (std::set<pid_t> killed, left; (left = Descendants(/*all=*/false)) != killed;) {
        for (const pid_t pid : left) kill(pid, SIGKILL);
        killed = std::move(left);
      }
      stage_ = Stage::kRunning;
    }
    spared_.reset();
  }

  // Without `all`, only those that the shell's present command has started.
  std::set<pid_t> Descendants(bool all) const {
    const std::map<pid_t, pid_t> parents = Parents();
    const pid_t self = getpid();
    std::set<pid_t> found;
    for (const auto& [pid, parent] : parents) {
      auto above = parents.find(pid);
      // The list is not of one moment, so it could have a cycle.
      for (size_t steps = parents.size(); above != parents.end() && steps > 0; --steps) {
        const bool is_old = !all && spared_ && spared_->contains(above->first);
        if (is_old && (above->first != command_ || pid == command_)) break;
        if (above->second == self) found.insert(pid);
        above = parents.find(above->second);
      }
    }
    return found;
  }

  void Press() {
    if (stage_ == Stage::kRunning) return;
    const bool interrupting = stage_ == Stage::kInterrupting;
    // The shell's trap makes it pass over the rest of its command.
    if (interrupting && !status_) kill(command_, SIGURG);
    const int64_t waited = Now() - since_;
    for (const pid_t pid : Descendants(/*all=*/!interrupting)) {
      if (stage_ == Stage::kKilling || waited >= kGraceMilliseconds) {
        kill(pid, SIGKILL);
      } else if (asked_.insert(pid).second) {
        kill(pid, SIGTERM);
        kill(pid, SIGCONT);
      }
    }
    if (waited >= 2 * kGraceMilliseconds) Enter(Stage::kKilling);
  }

  void Reap() {
    signalfd_siginfo ignored{};
    while (read(signals_, &ignored, sizeof(ignored)) > 0) continue;
    int status = 0;
    pid_t child = 0;
    while ((child = waitpid(-1, &status, WNOHANG)) > 0) {
      if (child == command_ && !status_) status_ = status;
    }
    // One that was made to end is reported only once nothing of it is left.
    if (status_ && !reported_ && (child < 0 || stage_ == Stage::kRunning)) {
      reported_ = true;
      alarm_.reset();
      protocol::Send(kControlFd, {.kind = Kind::kEnded, .value = *status_});
    }
    if (child < 0) _exit(0);
    if (status_ && stage_ == Stage::kInterrupting) Enter(Stage::kTerminating);
  }

  pid_t command_;
  int signals_;
  int go_;
  int control_ = kControlFd;
  Stage stage_ = Stage::kRunning;
  int64_t since_ = 0;
  std::optional<int64_t> alarm_;
  std::optional<std::set<pid_t>> spared_;  // While a shell runs a command: what was there before.
  std::set<pid_t> asked_;
  std::optional<int> status_;
  bool reported_ = false;
};

}  // namespace

void Shepherd(Launch& box, const std::vector<int>& cgroups, bool reports) {
  constexpr int kGivenReportFd = protocol::kStdinFd + 3;
  Launch command;
  const char* directory = command.One(Record::kDirectory);
  Require(chdir(directory) == 0, std::string("enter ") + directory);
  const int master = OpenTerminal(command);
  const int signals = ChildSignals();
  std::array<int, 2> go{};
  Require(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && pipe2(go.data(), O_CLOEXEC) == 0,
          "start the command");
  const pid_t child = fork();
  Require(child >= 0, "start the command");
  if (child == 0) {
    close(go[1]);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    TakeLimits(box, cgroups);
    TakeStreams(command);
    const std::string program = FindProgram(command);
    if (char byte = 0; read(go[0], &byte, 1) != 1) _exit(125);
    if (reports) dup2(kGivenReportFd, protocol::kReportFd);
    Execute(command, program.c_str());
  }
  protocol::Send(kControlFd, {.kind = Kind::kReady}, {&master, master < 0 ? 0U : 1U});
  for (const int fd : {master, go[0], reports ? kGivenReportFd : -1}) close(fd);
  close_range(protocol::kLaunchFd, protocol::kStdinFd + 2, 0);
  Flock(child, signals, go[1]).Tend();
}

}  // namespace agentbox::helper
