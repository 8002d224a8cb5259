#include "box/install_tree.h"

namespace agentbox {
namespace {

bool HasAny(const fs::path& directory, std::initializer_list<const char*> names) {
  return std::ranges::any_of(names, [&](const char* name) { return Exists(directory / name); });
}

std::vector<fs::path> DirectoriesIn(const fs::path& parent,
                                    std::initializer_list<const char*> names) {
  std::vector<fs::path> found;
  std::error_code ignored;
  for (const char* name : names) {
    if (fs::is_directory(fs::symlink_status(parent / name, ignored)))
      found.push_back(parent / name);
  }
  return found;
}

// Where many programs have their things, and their users' data.
bool IsCatchAll(const fs::path& prefix) {
  const fs::path home = HomeDirectory();
  return prefix.filename() == ".local" ||
         IsWithin(ResolveExisting(home / ".local/share"), prefix) ||
         IsWithin(ResolveExisting(home), prefix);
}

// What shows that the directory above bin/ is one program's own. Someone's checkout or build folder
// may look so too, and being in PATH is no reason to show all of that.
bool IsInstallPrefix(const fs::path& prefix, bool named) {
  if (IsCatchAll(prefix) || (!named && Exists(prefix / ".git"))) return false;
  const auto is_python = [](const std::string& name) { return name.starts_with("python"); };
  std::error_code ignored;
  return HasAny(prefix,
                {"pyvenv.cfg", "conda-meta", "include/node", "lib/node_modules", "lib/rustlib",
                 "lib/ruby", "pkg/tool", "bin/m2.conf", "bin/gradle.bat", "tools/inventory"}) ||
         fs::is_regular_file(prefix / "lib/modules", ignored) ||
         (named && Exists(prefix / "libexec")) ||
         std::ranges::any_of(NamesIn(prefix / "lib"), is_python);
}

// A program that was installed from its source for editing, into an environment inside that source.
bool IsEditableInstall(const fs::path& environment) {
  if (!Exists(environment / "pyvenv.cfg") || !Exists(environment / "../pyproject.toml"))
    return false;
  // A checkout that someone works on is not in a hidden folder.
  return environment.parent_path().parent_path().filename().native().starts_with('.');
}

}  // namespace

std::vector<fs::path> InstallTreesOf(const fs::path& directory, bool named) {
  if (IsWithin(directory, "/nix/store")) return {"/nix/store"};
  const fs::path parent = directory.parent_path();
  std::vector<fs::path> trees;
  // A version manager's shim needs the manager and the versions beside it.
  if (directory.filename() == "shims" && !IsCatchAll(parent)) trees = {parent};
  if (directory.filename() == "bin" && IsInstallPrefix(parent, named))
    trees = {IsEditableInstall(parent) ? parent.parent_path() : parent};
  // The outermost wins, since a package's dependencies lie beside it.
  for (fs::path above = directory; above.has_relative_path(); above = above.parent_path()) {
    const fs::path name = above.filename();
    const fs::path manager = above.parent_path().parent_path();
    const bool of_mise_or_asdf =
        manager.filename() == "installs" &&
        (Contains(manager.native(), "mise/") || Contains(manager.native(), "asdf/"));
    if (name == "node_modules" || of_mise_or_asdf ||
        HasAny(above, {"codex-package.json", "chrome_crashpad_handler"}) ||
        (name == "pnpm" && Exists(above / "global")))
      trees = {above};
    // Homebrew's var/ and most of its etc/ belong to its services.
    if (Exists(above / "Cellar") && Exists(above / "opt")) {
      trees = DirectoriesIn(above, {"Cellar", "Caskroom", "bin", "sbin", "opt", "include", "lib",
                                    "libexec", "share", "etc/ca-certificates", "etc/openssl@3"});
    }
  }
  return trees;
}

std::vector<fs::path> PartsBeside(const fs::path& directory) {
  if (directory.filename() != "bin" || IsCatchAll(directory.parent_path())) return {};
  return DirectoriesIn(directory.parent_path(), {"include", "lib", "lib64", "libexec", "share"});
}

Strings ProgramsBehind(std::string_view script) {
  if (!Consume(script, "#!")) return {};
  Strings programs;
  const std::vector<std::string_view> lines = Split(script, '\n');
  for (const std::string_view word : Fields(Trim(lines[0]), ' ')) {
    if (word.ends_with("/env") || word.starts_with('-') || Contains(word, "=")) continue;
    programs.emplace_back(word);
    break;
  }
  for (std::string_view line : lines) {
    line = Trim(line);
    // The second is how pip and uv start an interpreter whose path is too long for the first line.
    if (!Consume(line, "exec ") && !Consume(line, "'''exec' ")) continue;
    const char end = line.starts_with('"') || line.starts_with('\'') ? line[0] : ' ';
    if (end != ' ') line.remove_prefix(1);
    const std::string_view program = line.substr(0, line.find(end));
    if (program.starts_with('/') || program == "node" || program == "asdf")
      programs.emplace_back(program);
  }
  return programs;
}

}  // namespace agentbox
