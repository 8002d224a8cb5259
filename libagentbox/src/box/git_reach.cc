#include "box/git_reach.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/subprocess.h"
#include "box/command_words.h"

namespace agentbox {
namespace {

constexpr size_t kMaxScriptBytes = size_t{256} << 10;
constexpr int kMaxFollowedLinks = 40;  // As in the kernel.
constexpr size_t kMaxVisitedFiles = 4096;

constexpr std::string_view kHookNames =
    "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg "
    "commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-receive update "
    "proc-receive post-receive post-update reference-transaction push-to-checkout pre-auto-gc "
    "post-rewrite sendemail-validate fsmonitor-watchman post-index-change";

// A hook that mentions `sign` hands over to a manager, which takes its commands from `files`.
struct HookManager {
  std::string_view sign;
  std::string_view files;
};
constexpr std::array<HookManager, 9> kHookManagers = {{
    {"pre-commit", ".pre-commit-config.yaml .pre-commit-config.yml"},
    {"pre_commit", ".pre-commit-config.yaml"},
    {"prek", ".pre-commit-config.yaml prek.toml"},
    {"lefthook",
     "lefthook.* .lefthook.* lefthook-local.* .lefthook-local.* .config/lefthook.* "
     ".config/lefthook-local.* .lefthook .lefthook-local"},
    {"overcommit", ".overcommit.yml .local-overcommit.yml .git-hooks"},
    {"lint-staged", ".lintstagedrc .lintstagedrc.* lint-staged.config.*"},
    {"commitlint", ".commitlintrc .commitlintrc.* commitlint.config.*"},
    {"husky-run", ".huskyrc .huskyrc.* husky.config.* package.json"},
    {"yorkie", "package.json"},
}};
constexpr std::array kManagerEndings = {"yml", "yaml", "toml", "json", "js", "cjs", "mjs", "ts"};

// Where a file such as .git or commondir leads, before links are followed.
fs::path PathIn(const fs::path& file, std::string_view prefix) {
  const std::string contents = ReadRegularFile(file, size_t{1} << 20).value_or("");
  std::string_view text = contents;
  while (text.ends_with('\n') || text.ends_with('\r')) text.remove_suffix(1);
  text = text.substr(0, text.find('\0'));
  return Consume(text, prefix) && !text.empty() ? file.parent_path() / text : fs::path();
}

fs::path GitPath(std::string_view value, const fs::path& base) {
  return Consume(value, "~/") ? HomeDirectory() / value : base / value;
}

std::vector<fs::path> UsersGitConfigs() {
  const fs::path xdg = GetEnv("XDG_CONFIG_HOME");
  std::vector<fs::path> files = {
      "/etc/gitconfig",   HomeDirectory() / ".gitconfig", HomeDirectory() / ".config/git/config",
      xdg / "git/config", GetEnv("GIT_CONFIG_GLOBAL"),    GetEnv("GIT_CONFIG_SYSTEM")};
  std::erase_if(files, [](const fs::path& file) { return !file.is_absolute(); });
  return files;
}

std::vector<GitSetting> GitSettingsInEnvironment() {
  std::vector<GitSetting> settings;
  const uint64_t count = std::min<uint64_t>(ParseUint(GetEnv("GIT_CONFIG_COUNT")).value_or(0), 999);
  for (uint64_t i = 0; i < count; ++i) {
    const std::string name = Lower(GetEnv(Cat("GIT_CONFIG_KEY_", i)));
    settings.push_back({.section = name.substr(0, name.find('.')),
                        .key = name.substr(name.rfind('.') + 1),
                        .value = GetEnv(Cat("GIT_CONFIG_VALUE_", i))});
  }
  for (const char* name : {"GIT_SSH", "GIT_SSH_COMMAND", "GIT_ASKPASS", "GIT_EDITOR", "GIT_PAGER",
                           "GIT_EXTERNAL_DIFF", "GIT_SEQUENCE_EDITOR"}) {
    settings.push_back({.key = "command", .value = GetEnv(name)});
  }
  return settings;
}

bool NamesCommand(const GitSetting& setting) {
  constexpr std::array kKeys = {"fsmonitor", "clean",    "smudge", "process",  "textconv",
                                "driver",    "editor",   "pager",  "askpass",  "helper",
                                "program",   "external", "path",   "gitproxy", "difffilter"};
  return setting.value.starts_with('!') || setting.section == "pager" || Has(kKeys, setting.key) ||
         setting.key.ends_with("cmd") || setting.key.ends_with("command") ||
         setting.key.ends_with("pack") || setting.key.ends_with("hook");
}

}  // namespace

bool IsHookName(std::string_view name) { return Has(Fields(kHookNames, ' '), name); }

GitRepository GitRepository::OfDirectory(const fs::path& directory) {
  const fs::path common = PathIn(directory / "commondir", "");
  return {.directory = directory, .common = common.empty() ? directory : ResolveExisting(common)};
}

GitRepository GitRepository::OfWorktree(const fs::path& entry) {
  const fs::path named = PathIn(entry, "gitdir: ");
  GitRepository repository = OfDirectory(ResolveExisting(named.empty() ? entry : named));
  repository.worktree = entry.parent_path();
  return repository;
}

GitConfig GitRepository::Config() const {
  return GitConfig::Parse(ReadRegularFile(common / "config", kMaxGitConfigBytes).value_or(""));
}

size_t GitRepository::HashBytes() const {
  return Has(Config().settings, GitSetting{"extensions", {}, "objectformat", "sha256"}) ? 32 : 20;
}

bool GitRepository::PointsBack() const {
  if (const fs::path entry = PathIn(directory / "gitdir", ""); !entry.empty())
    return ResolveExisting(entry.parent_path()) == worktree;
  return std::ranges::any_of(Config().settings, [this](const GitSetting& setting) {
    return setting.Pattern() == "core.worktree" &&
           ResolveExisting(directory / setting.value) == worktree;
  });
}

fs::path GitReach::Follow(const fs::path& path) {
  std::vector<fs::path> left(path.begin(), path.end());
  std::ranges::reverse(left);
  fs::path here = "/";
  for (int links = 0; !left.empty();) {
    const fs::path name = std::move(left.back());
    left.pop_back();
    if (name.empty() || name == ".") continue;
    here = name == ".." ? here.parent_path() : here / name;
    struct stat status{};
    if (lstat(here.c_str(), &status) != 0) continue;
    const bool is_link = S_ISLNK(status.st_mode);
    if ((is_link || !left.empty()) && here != workspace_ && IsWithin(here, workspace_))
      passages_.insert(here);
    if (!is_link || ++links > kMaxFollowedLinks) continue;
    std::error_code ignored;
    const fs::path target = fs::read_symlink(here, ignored);
    const std::vector<fs::path> names(target.begin(), target.end());
    left.insert(left.end(), names.rbegin(), names.rend());
    here = here.parent_path();
  }
  return here;
}

fs::path GitReach::Add(const fs::path& path, Kind kind) {
  fs::path real = Follow(path);
  // A link in the workspace may lead out of it; the link is then among the passages.
  if (real != workspace_ && IsWithin(real, workspace_)) {
    Target& target = targets_[path];
    target = {real, std::max(kind, target.kind), Exists(real)};
  }
  return real;
}

bool GitReach::FirstVisit(const fs::path& path) {
  return visited_.size() < kMaxVisitedFiles && visited_.insert(path).second;
}

void GitReach::AddRepository(const GitRepository& repository) {
  base_ = repository.worktree.empty() ? repository.directory : repository.worktree;
  visited_.clear();
  for (const fs::path& file : UsersGitConfigs()) AddConfig(file, Kind::kProgram);
  for (const GitSetting& setting : GitSettingsInEnvironment()) AddSetting(setting, base_ / "-");
  if (repository.directory.empty()) return;
  if (!repository.worktree.empty()) {
    const fs::path entry = base_ / ".git";
    Add(entry);
    if (const fs::path named = PathIn(entry, "gitdir: "); !named.empty()) Add(named, Kind::kHooks);
    for (const char* name : {".gitmodules", ".lfsconfig"}) {
      if (Exists(base_ / name)) AddConfig(base_ / name, Kind::kProgram);
    }
  }
  Add(repository.directory);
  Add(repository.directory / "commondir");
  if (const fs::path named = PathIn(repository.directory / "commondir", ""); !named.empty())
    Add(named, Kind::kHooks);
  AddConfig(repository.common / "config", Kind::kProgram);
  AddConfig(repository.directory / "config.worktree", Kind::kProgram);
  Add(repository.common / "info/attributes");
  AddHooks(repository.common / "hooks", 0);
}

void GitReach::AddConfig(const fs::path& file, Kind kind) {
  const fs::path real = Add(file, kind);
  if (!Exists(real) || !FirstVisit(Follow(file.parent_path()) / file.filename())) return;
  // These two are the project's own files: they are shown as they are, and name no programs.
  if (file.filename() == ".gitmodules" || file.filename() == ".lfsconfig") return;
  configs_.insert(real);
  const std::string text = ReadRegularFile(real, kMaxGitConfigBytes).value_or("");
  for (const GitSetting& setting : GitConfig::Parse(text).settings) AddSetting(setting, file);
}

void GitReach::AddSetting(const GitSetting& setting, const fs::path& file) {
  std::string_view value = setting.value;
  if (value.empty()) return;
  const std::string name = Cat(setting.section, '.', setting.key);
  if (name == "include.path" || name == "includeif.path") {
    AddConfig(GitPath(value, file.parent_path()), Kind::kSettings);
  } else if (name == "core.hookspath") {
    const fs::path hooks = (GitPath(value, base_) / "").parent_path();
    // husky's stubs in .husky/_ run the scripts of the same names in .husky.
    if (hooks.filename() == "_") AddHooks(hooks.parent_path(), 0);
    AddHooks(hooks, 0);
  } else if (name == "init.templatedir" || name == "core.attributesfile") {
    Add(GitPath(value, base_));
  } else if (name == "http.cookiefile" || name == "http.sslkey") {
    credentials_.insert(Follow(GitPath(value, base_)));
  } else if (name == "credential.helper" && value.starts_with("store ")) {
    credentials_.insert(Follow(GitPath(CommandWords(value).back().text, base_)));
  } else if (NamesCommand(setting) || Consume(value, "ext::")) {
    Consume(value, "!");
    AddCommands(value, {});
    // Some are a path and not a command line.
    if (Contains(value, " ") && Exists(GitPath(value, base_))) AddScript(GitPath(value, base_));
  }
}

void GitReach::AddHooks(const fs::path& directory, int depth) {
  const fs::path real = Add(directory, Kind::kHooks);
  if (IsWithin(workspace_, real)) {
    for (const std::string_view name : Fields(kHookNames, ' ')) AddScript(real / name);
    return;
  }
  if (!FirstVisit(real)) return;
  for (const std::string& name : NamesIn(real)) {
    if (name.ends_with(".sample")) continue;
    if (!IsDirectory(real / name)) {
      AddScript(real / name);
    } else if (depth < 2) {
      AddHooks(real / name, depth + 1);
    }
  }
}

void GitReach::AddScript(const fs::path& file) {
  const fs::path real = Add(file);
  if (!Exists(real) || !FirstVisit(real)) return;
  const std::string text = ReadRegularFile(real, kMaxScriptBytes).value_or("");
  if (text.find('\0') != std::string::npos) return;
  AddCommands(text, real);
  if (file.extension() == ".json") return;
  for (const HookManager& manager : kHookManagers) {
    if (!Contains(text, manager.sign)) continue;
    for (std::string_view name : Fields(manager.files, ' ')) {
      if (name.ends_with('*')) {
        name.remove_suffix(1);
        for (const char* ending : kManagerEndings) AddScript(base_ / Cat(name, ending));
      } else if (IsDirectory(base_ / name)) {
        AddHooks(base_ / name, 0);
      } else {
        AddScript(base_ / name);
      }
    }
  }
}

// `script` is empty for the value of a setting.
void GitReach::AddCommands(std::string_view text, const fs::path& script) {
  std::vector<fs::path> search;
  const std::string variable = GetEnv("PATH");
  for (const std::string_view directory : Fields(variable, ':')) {
    if (IsWithin(base_ / directory, workspace_)) search.push_back(base_ / directory);
  }
  for (const CommandWord& word : CommandWords(text)) {
    // A script's other words are mostly the sources that it checks.
    const fs::path named = GitPath(word.text, base_);
    const bool kept_program =
        word.is_value && (word.text.ends_with(".sh") || IsExecutableFile(named));
    if (!word.runs && !kept_program && !script.empty()) continue;
    std::vector<fs::path> places = {named};
    if (word.is_partial && !script.empty()) places.push_back(script.parent_path() / word.text);
    if (word.is_partial) places.push_back(HomeDirectory() / word.text);
    for (const fs::path& directory : search) places.push_back(directory / word.text);
    for (const fs::path& place : places) {
      std::error_code ignored;
      if (!fs::is_regular_file(place, ignored)) continue;
      // What is installed is not read: it mentions much that it never runs.
      if (word.runs && IsWithin(ResolveExisting(place), workspace_)) {
        AddScript(place);
      } else {
        Add(place);
      }
    }
    const bool is_path = IsWord(word.text, "/._-~+@") &&
                         (word.text.starts_with("./") || word.text.ends_with(".sh") ||
                          (script.empty() && Contains(word.text, "/")));
    if (word.runs && is_path && (script.empty() || !word.is_partial) && !Exists(named)) Add(named);
  }
}

}  // namespace agentbox
