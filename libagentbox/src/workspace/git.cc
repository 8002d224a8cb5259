#include "workspace/git.h"

#include <unistd.h>

#include <algorithm>

#include "base/error.h"
#include "base/subprocess.h"
#include "base/thread.h"

namespace agentbox {
namespace {

std::vector<std::string> OwnEnvironment(const fs::path& git_directory) {
  return {"LC_ALL=C", "PATH=" + GetEnv("PATH"), "GIT_CONFIG_NOSYSTEM=1",
          "GIT_CONFIG_GLOBAL=/dev/null", "GIT_ATTR_NOSYSTEM=1",
          // Or else zlib's memory goes back to the kernel after each object.
          "MALLOC_TOP_PAD_=4194304", Cat("GIT_DIR=", git_directory)};
}

}  // namespace

Git Git::InCheckout(const fs::path& directory) {
  // Optional locks would let `git status` rewrite the index, and a partial clone would fetch.
  std::vector<std::string> env = {"LC_ALL=C", "GIT_OPTIONAL_LOCKS=0", "GIT_TERMINAL_PROMPT=0",
                                  "GIT_NO_REPLACE_OBJECTS=1"};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    // Inside a hook, git's own variables would point at another repository or index.
    const bool redirects = variable.starts_with("GIT_") && !variable.starts_with("GIT_CONFIG") &&
                           !variable.starts_with("GIT_AUTHOR_") &&
                           !variable.starts_with("GIT_COMMITTER_");
    if (!redirects && !variable.starts_with("LC_ALL=") && !variable.starts_with("AGENTBOX_"))
      env.emplace_back(variable);
  }
  return {{"-C", directory, "-c", "core.fsmonitor=false"}, std::move(env)};
}

Git Git::Own(const fs::path& git_directory, const fs::path& work_tree, const fs::path& index) {
  std::vector<std::string> env = OwnEnvironment(git_directory);
  env.insert(env.end(), {Cat("GIT_WORK_TREE=", work_tree), Cat("GIT_INDEX_FILE=", index)});
  return {{"-C", work_tree, "-c", "checkout.workers=0", "-c", "core.compression=1", "-c",
           "core.protectNTFS=false", "-c", "core.fsync=none", "-c", "gc.auto=0"},
          std::move(env)};
}

absl::StatusOr<Git> Git::Store(const fs::path& directory) {
  if (!Exists(directory / "HEAD")) {
    for (const char* name : {"objects/pack", "refs/heads"})
      ABX_RETURN_IF_ERROR(MakePrivateDirectories(directory / name));
    ABX_RETURN_IF_ERROR(ReplaceFile(directory / "config", "[core]\nbare = true\n", 0600));
    ABX_RETURN_IF_ERROR(ReplaceFile(directory / "HEAD", "ref: refs/heads/main\n", 0600));
  }
  return Git({"-C", directory, "-c", "core.fsync=committed,reference", "-c", "gc.auto=0", "-c",
              "fastimport.unpackLimit=0", "-c", "repack.writeBitmaps=false", "--literal-pathspecs"},
             OwnEnvironment(directory));
}

Git Git::WithIndex(const fs::path& index) const {
  Git git = *this;
  git.env_.push_back(Cat("GIT_INDEX_FILE=", index));
  return git;
}

absl::Status Git::Stream(const std::vector<std::string>& arguments, std::string_view input,
                         const ByteSink& sink) const {
  ABX_ASSIGN_OR_RETURN(const UniqueFd file, MemoryFile(input));
  return Stream(arguments, file.get(), sink);
}

absl::Status Git::RunOn(const std::vector<std::string>& arguments,
                        const std::function<absl::StatusOr<std::string>()>& input) const {
  ABX_ASSIGN_OR_RETURN(Pipe pipe, Pipe::Create());
  absl::StatusOr<std::string> made;
  ABX_ASSIGN_OR_RETURN(std::jthread feeding, StartThread([&] {
                         made = input();
                         // If git has gone, its own complaint says why.
                         if (made.ok()) WriteAll(pipe.write.get(), *made, "git").IgnoreError();
                         pipe.write.Reset();
                       }));
  const absl::Status ran = Stream(arguments, pipe.read.get(),
                                  [](std::string_view /*piece*/) { return absl::OkStatus(); });
  pipe.read.Reset();
  feeding.join();
  return made.ok() ? ran : made.status();
}

absl::Status Git::Stream(const std::vector<std::string>& arguments, int input,
                         const ByteSink& sink) const {
  const std::optional<fs::path> program = FindInPath("git");
  if (!program) return Unready("git is not in PATH; install it");
  std::vector<std::string> argv = {*program};
  argv.insert(argv.end(), options_.begin(), options_.end());
  argv.insert(argv.end(), arguments.begin(), arguments.end());
  ABX_ASSIGN_OR_RETURN(const Finished finished, RunProgram(std::move(argv), env_, input, sink));
  if (!finished.status)
    return Unready(
        "cannot tell whether git succeeded: this process ignores SIGCHLD or reaps every child");
  if (*finished.status == 0) return absl::OkStatus();
  if (Contains(finished.errors, "No space left") || Contains(finished.errors, "Out of diskspace") ||
      Contains(finished.errors, "quota exceeded") ||
      (Contains(finished.errors, "unable to write") && !Contains(finished.errors, "write file"))) {
    return SystemError(ENOSPC, Cat("run git ", arguments[0]));
  }
  std::vector<std::string_view> lines = Fields(finished.errors, '\n');
  lines.resize(std::min<size_t>(lines.size(), 6));
  return Unready("git ", arguments[0], " failed: ", Join(lines, "; "));
}

absl::StatusOr<std::string> Git::Run(const std::vector<std::string>& arguments,
                                     std::string_view input) const {
  std::string output;
  ABX_RETURN_IF_ERROR(Stream(arguments, input, [&output](std::string_view piece) {
    output += piece;
    return absl::OkStatus();
  }));
  return output;
}

absl::StatusOr<std::string> Git::Line(const std::vector<std::string>& arguments) const {
  ABX_ASSIGN_OR_RETURN(std::string output, Run(arguments));
  if (output.ends_with('\n')) output.pop_back();
  return output;
}

absl::StatusOr<Repository> Repository::Open(const fs::path& root, const std::string& revision) {
  if (!Exists(root / ".git")) {
    return Unready(root,
                   " is not in a git repository; run `git init` and commit, or use `abx exec` to "
                   "work in place");
  }
  const Git git = Git::InCheckout(root);
  ABX_ASSIGN_OR_RETURN(const std::string facts,
                       git.Line({"rev-parse", "--show-object-format", "--path-format=absolute",
                                 "--git-common-dir"}));
  const absl::StatusOr<std::string> head =
      git.Line({"rev-parse", "--verify", "--quiet", "--end-of-options",
                (revision.empty() ? "HEAD" : revision) + "^{commit}"});
  if (!head.ok() && !revision.empty())
    return NotFound("there is no commit '", revision, "' in ", root, "; fetch it, or name another");
  if (!head.ok())
    return Unready("the repository ", root,
                   " has no commit yet; make one with `git add -A && git commit`");
  // It repeats an option that it does not know.
  if (Contains(facts, "\n--path-format"))
    return Unready("this git is too old; install 2.36 or later");
  const size_t newline = facts.find('\n');
  return Repository{.root = root,
                    .git_directory = facts.substr(newline + 1),
                    .object_format = facts.substr(0, newline),
                    .head = *head};
}

}  // namespace agentbox
