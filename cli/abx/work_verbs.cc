#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "agentbox/text.h"
#include "console.h"
#include "open.h"
#include "report.h"
#include "terminal.h"

namespace abx {
namespace {

using agentbox::Channel;
using agentbox::Progress;
using agentbox::RunResult;
using agentbox::RunStatus;
using enum Option::Count;

std::vector<Option> WithGrants(std::vector<Option> options) {
  options.insert(
      options.end(),
      {{"--allow", "HOST", "Let the box reach this host; may be repeated", kMany},
       {"--env", "NAME[=VALUE]", "Set a variable in the box, or pass on your own; may be repeated",
        kMany},
       {"--read-only", "PATH", "Show this file or directory to the box; may be repeated", kMany},
       {"--timeout", "TIME", "Stop after this long, such as 90s or 30m"},
       kTrust});
  return options;
}

absl::StatusOr<agentbox::Grants> ReadGrants(const Arguments& arguments) {
  agentbox::Grants grants{.allow = arguments.All("allow"),
                          .read_only = arguments.All("read-only"),
                          .insecure_git_write = arguments.Has("insecure-git-write")};
  for (const std::string& setting : arguments.All("env")) {
    const size_t equals = setting.find('=');
    const char* value =
        equals == std::string::npos ? std::getenv(setting.c_str()) : &setting[equals + 1];
    if (value == nullptr) {
      return absl::InvalidArgumentError(
          Text("--env ", setting, ": that variable is not set; export it, or write NAME=VALUE"));
    }
    grants.env[setting.substr(0, equals)] = value;
  }
  if (arguments.Has("timeout")) {
    ABX_TRY(grants.timeout, agentbox::ParseDuration(arguments.Get("timeout")));
  }
  return grants;
}

absl::StatusOr<agentbox::Runtime> OpenForWork(const Arguments& arguments) {
  // Each connection through the gate takes descriptors, and the usual soft limit is only 1024.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 8192));
    setrlimit(RLIMIT_NOFILE, &files);
  }
  // Once there are threads, each growth of the descriptor table waits milliseconds for the kernel.
  close(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 255));
  return OpenTrusted(arguments);
}

void ShowProgress(const Progress& progress) {
  const std::string line = OneLine(progress.text, 400);
  switch (progress.kind) {
    case Progress::Kind::kPhase:
      Note(Styled(STDERR_FILENO, Style::kBold, "==> " + line) + '\n');
      break;
    case Progress::Kind::kMessage:
      Note(agentbox::EscapeForTerminal(progress.text) + '\n');
      break;
    case Progress::Kind::kCommand:
      Note(Styled(STDERR_FILENO, Style::kFaint, "$ " + line) + '\n');
      break;
    case Progress::Kind::kDenied:
      Note(Text(Styled(STDERR_FILENO, Style::kWarn, "denied:"), ' ', line, '\n'));
      break;
    case Progress::Kind::kWarning:
      Warn(progress.text);
      break;
  }
}

// Waits for the run, cancelling it at a signal. That signal is left in `cancelled_by`.
absl::StatusOr<RunResult> Await(const agentbox::Run& run, Signals& signals, int& cancelled_by) {
  signals.Start([&](int signal) {
    if (signal != SIGWINCH) {
      cancelled_by = signal;
      run.Cancel();
    } else if (const auto size = OwnTerminal()) {
      run.Resize(*size);
    }
  });
  absl::StatusOr<RunResult> result = run.Wait();
  signals.Stop();
  return result;
}

absl::StatusOr<agentbox::RunOptions> ReadRunOptions(const Arguments& arguments) {
  if (arguments.Has("task") == arguments.Has("task-file")) {
    return absl::InvalidArgumentError("give either --task TEXT or --task-file FILE");
  }
  agentbox::RunOptions options{.agent = arguments.Get("agent"),
                               .task = arguments.Get("task"),
                               .model = arguments.Get("model"),
                               .command = arguments.Get("command"),
                               .args = arguments.rest,
                               .keep_workspace = arguments.Has("keep")};
  if (arguments.Has("verify")) options.checks = arguments.All("verify");
  ABX_TRY(options.grants, ReadGrants(arguments));
  return options;
}

Exit RunAgent(const Arguments& arguments) {
  absl::StatusOr<agentbox::RunOptions> options = ReadRunOptions(arguments);
  if (!options.ok()) return Fail(kUsage, options.status());
  if (arguments.Has("task-file")) {
    const std::string file = arguments.Get("task-file");
    ABX_TRY(options->task, agentbox::ReadTextFile(file == "-" ? "/dev/stdin" : file, 200002));
  }
  ABX_TRY(const agentbox::Runtime runtime, OpenForWork(arguments));
  agentbox::RunObserver observer;
  if (!arguments.Has("quiet")) {
    observer.on_progress = ShowProgress;
    observer.on_output = [](Channel /*channel*/, std::string_view text) {
      WriteForeign(STDERR_FILENO, text).IgnoreError();
    };
  }
  Signals signals;
  int cancelled_by = SIGINT;
  ABX_TRY(const agentbox::Run run, runtime.runs().Start(*options, observer));
  const absl::StatusOr<RunResult> result = Await(run, signals, cancelled_by);
  if (!result.ok()) return Fail(kRefused, result.status());
  int status = result->status == RunStatus::kPassed || result->status == RunStatus::kUnchecked
                   ? kSuccess
                   : kNegative;
  if (result->status == RunStatus::kTimedOut) status = kTimedOut;
  if (result->status == RunStatus::kCancelled) status = 128 + cancelled_by;
  return Print(arguments.json() ? result->ToJson() + '\n'
                                : Summary(STDOUT_FILENO, *result, /*with_task=*/false),
               status);
}

Exit RunInPlace(const Arguments& arguments, std::vector<std::string> argv) {
  const absl::StatusOr<agentbox::Grants> grants = ReadGrants(arguments);
  if (!grants.ok()) return Fail(kUsage, grants.status());
  ABX_TRY(const agentbox::Runtime runtime, OpenForWork(arguments));
  const agentbox::ExecOptions options{.argv = std::move(argv),
                                      .input_fd = STDIN_FILENO,
                                      .raw_output = arguments.Has("raw"),
                                      .terminal = OwnTerminal(),
                                      .grants = *grants};

  // When our reader leaves, the command is ended as a closed pipe would end it.
  std::atomic<bool> output_failed = false;
  bool altered = false;
  const auto show = [&](Channel channel, std::string_view text) {
    const int fd = channel == Channel::kStdout ? STDOUT_FILENO : STDERR_FILENO;
    for (const std::string_view mark : {"[SECRET]", "[PRIVATE_", "[ACCOUNT_NUMBER]"}) {
      altered = altered || (fd == STDOUT_FILENO && text.find(mark) != std::string_view::npos);
    }
    const absl::Status written = options.terminal ? Write(fd, text) : WriteForeign(fd, text);
    if (written.ok() || output_failed.exchange(true)) return;
    if (!IsBrokenPipe(written)) Fail(kRefused, written);
    kill(getpid(), SIGTERM);
  };
  Signals signals;
  std::optional<TerminalMode> raw;
  if (options.terminal) raw.emplace(TerminalMode::Kind::kRaw);
  int cancelled_by = SIGINT;
  ABX_TRY(const agentbox::Run run, runtime.runs().Exec(options, {.on_output = show}));
  const absl::StatusOr<RunResult> result = Await(run, signals, cancelled_by);
  raw.reset();
  if (!result.ok()) return Fail(kRefused, result.status());

  for (const std::string& warning : result->warnings) Warn(warning);
  if (altered && !options.raw_output && !IsTerminal(STDOUT_FILENO)) {
    Warn(
        "the output was redacted; for the exact bytes, as an archive or a formatter needs, pass "
        "--raw");
  }
  if (!result->denied.empty()) Note("abx: the box was refused some hosts\n" + Denials(*result));
  if (output_failed) return 128 + SIGPIPE;
  if (result->status == RunStatus::kCancelled) return 128 + cancelled_by;
  const int status = result->exit_status.value_or(kRefused);
  return result->outcome == Text("exit status ", status) ? status : Fail(status, result->outcome);
}

Exit Exec(const Arguments& arguments) {
  if (arguments.rest.empty())
    return Fail(kUsage, "there is no command to run; try `abx exec -- ls`");
  return RunInPlace(arguments, arguments.rest);
}

Exit Cancel(const Arguments& arguments) {
  ABX_TRY(const agentbox::Runtime runtime, OpenRuntime(arguments));
  ABX_TRY(const bool asked, runtime.runs().Cancel(arguments.Get("run", "last")));
  return asked ? kSuccess : Fail(kNegative, "that run has already ended");
}

Exit Shell(const Arguments& arguments) {
  return RunInPlace(arguments, {access("/bin/bash", X_OK) == 0 ? "/bin/bash" : "/bin/sh"});
}

}  // namespace

VerbGroup WorkVerbs() {
  const Option git_write = {"--insecure-git-write", "",
                            "Let the box write .git, where it can leave hooks for your git to run"};
  return {
      "Work",
      {{.name = "run",
        .summary = "Run an agent on a copy of the repository, then check its patch",
        .example = R"(abx run codex --task "Fix the parser" --verify "make test")",
        .options = WithGrants(
            {{"agent", "AGENT", "codex, claude, custom, or one from the manifest", kRequired},
             {"--task", "TEXT", "What the agent should do"},
             {"--task-file", "FILE", "Read the task from this file; - is standard input"},
             {"--verify", "COMMAND", "A check that must pass on the patch; may be repeated", kMany},
             {"--model", "NAME", "The model that the agent should use"},
             {"--command", "COMMAND", "A shell command to run as the agent; {task} is the task"},
             {"--keep", "", "Keep the workspace afterwards"},
             {"-q,--quiet", "", "Show only the summary"},
             kJson}),
        .run = RunAgent,
        .rest = Verb::Rest::kAfterDashes},
       {.name = "exec",
        .summary = "Run a command in the project itself, boxed and recorded",
        .example = "abx exec --allow example.org -- make test",
        .options = WithGrants(
            {{"--raw", "", "Pass the output on unredacted; the journal's copy is still redacted"},
             git_write}),
        .run = Exec,
        .rest = Verb::Rest::kCommand},
       {.name = "shell",
        .summary = "Open a shell in the project itself, boxed and recorded",
        .example = "abx shell",
        .options = WithGrants({git_write}),
        .run = Shell},
       {.name = "cancel",
        .summary = "Cancel a run that another process has started",
        .example = "abx cancel last",
        .options = {kRun},
        .run = Cancel}}};
}

}  // namespace abx
