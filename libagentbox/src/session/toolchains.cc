#include <cstring>

#include "agentbox/text.h"
#include "base/subprocess.h"
#include "box/layout.h"
#include "box/toolchain.h"
#include "manifest/authoring.h"
#include "manifest/users_settings.h"
#include "project/secrets.h"
#include "session/policy.h"

namespace agentbox {
namespace {

// A version manager finds its versions through a variable, or else in HOME, which is another in a
// box.
struct VersionManager {
  const char* program;  // It counts only if that is in PATH.
  const char* variable;
  const char* usual;
};

constexpr auto kManagers = std::to_array<VersionManager>({
    {"rustup", "RUSTUP_HOME", "~/.rustup"},
    {"pyenv", "PYENV_ROOT", "~/.pyenv"},
    {"rbenv", "RBENV_ROOT", "~/.rbenv"},
    {"asdf", "ASDF_DATA_DIR", "~/.asdf"},
    {"mise", "MISE_DATA_DIR", "~/.local/share/mise"},
    {"uv", "UV_PYTHON_INSTALL_DIR", "~/.local/share/uv/python"},
    {"java", "JAVA_HOME", ""},
    {"go", "GOROOT", ""},
});

fs::path ManagerHome(const char* variable, const char* usual) {
  return ExpandHome(EnvOr({variable}, usual));
}

// The newest Node of nvm's that has that version or is below it; empty if there is none.
fs::path NodeOfNvm(std::string_view version) {
  Consume(version, "v");
  const fs::path versions = ManagerHome("NVM_DIR", "~/.nvm") / "versions/node";
  std::string newest;
  for (const std::string& name : NamesIn(versions)) {
    if (Cat(name, '.').starts_with(Cat('v', version, '.')) &&
        strverscmp(name.c_str(), newest.c_str()) > 0)
      newest = name;
  }
  return newest.empty() ? fs::path() : versions / newest / "bin/node";
}

// Shows a directory and names it in a variable, unless it is missing or may not be shown.
void Share(const MountGuard& guard, const char* variable, const char* usual, BoxSpec& box) {
  const fs::path directory = ManagerHome(variable, usual);
  if (!directory.is_absolute() || !IsDirectory(directory)) return;
  const fs::path real = ResolveExisting(directory);
  if (!IsSystemPath(real) &&
      (!guard.Check(real).ok() || IsWithin(real, kHomePath) || IsWithin(real, kWorkspacePath)))
    return;
  // As it is spelled, since shims have that path in them.
  if (!IsSystemPath(real)) box.read_only.push_back(directory);
  box.env.try_emplace(variable, real);
}

// Which version each manager chooses where a project does not say. Nothing else of their settings.
void AddChosenVersions(BoxSpec& box) {
  for (const char* variable :
       {"PYENV_VERSION", "RBENV_VERSION", "RUSTUP_TOOLCHAIN", "GOTOOLCHAIN"}) {
    if (const std::string value = GetEnv(variable); !value.empty())
      box.env.try_emplace(variable, value);
  }
  if (const std::string text = UsersText("~/.tool-versions"); !text.empty())
    box.home_files[".tool-versions"] = text;
  if (!box.env.contains("MISE_DATA_DIR")) return;
  box.env.try_emplace("MISE_TRUSTED_CONFIG_PATHS", kWorkspacePath);
  const Json settings = UsersToml(UsersSettings("mise/config.toml"));
  std::string& text = box.home_files[".config/mise/config.toml"] = "[tools]\n";
  for (const auto& [tool, choice] : settings["tools"].members()) {
    const Json& version = choice.is_object() ? choice["version"] : choice;
    if (!version.is_null()) Append(text, QuoteJson(tool), " = ", version.Canonical(), '\n');
  }
}

// What `pip install --user` put there. The box's own such directory stays writable.
void AddUsersPythonPackages(const MountGuard& guard, BoxSpec& box) {
  const fs::path libraries = HomeDirectory() / ".local/lib";
  for (const std::string& name : NamesIn(libraries)) {
    const fs::path packages = ResolveExisting(libraries / name / "site-packages");
    if (!name.starts_with("python") || !IsDirectory(packages) || !guard.Check(packages).ok() ||
        IsWithin(packages, kHomePath))
      continue;
    box.read_only.push_back(packages);
    box.home_files[Cat(".local/lib/", name, "/site-packages/host.pth")] = packages.native() + '\n';
  }
}

}  // namespace

void AddToolchains(const Project& project, const State& state, const Reach& reach, Policy& policy) {
  BoxSpec& box = policy.box;
  box.programs = project.manifest.programs;
  if (Has(box.programs, "node") && Exists(project.root / ".nvmrc")) {
    const fs::path node = NodeOfNvm(Trim(ProjectText(project.root / ".nvmrc")));
    if (!node.empty()) box.programs.push_back(node);
    if (node.empty() && IsDirectory(ManagerHome("NVM_DIR", "~/.nvm")))
      policy.warnings.emplace_back(
          "nvm has no Node of the number in .nvmrc, so the one in PATH is used");
  }
  const MountGuard guard(HomeDirectory(), PrivatePaths(state));
  for (const auto& [variable, usual] : reach.share)
    Share(guard, variable.c_str(), usual.c_str(), box);
  for (const auto& [name, args] : reach.args) {
    const std::optional<fs::path> program = FindInPath(name);
    if (!program) continue;
    box.programs.push_back(name);
    std::string& text = policy.wrappers[Cat(kWrappersPath, '/', name)] =
        "#!/bin/sh\nexec " + QuoteForShell(program->native());
    for (const std::string& word : args) Append(text, ' ', QuoteForShell(word));
    text += " \"$@\"\n";
  }
  if (Has(box.programs, "cargo")) Share(guard, "RUSTUP_HOME", "~/.rustup", box);
  // It would otherwise keep its store in the workspace, since HOME is another mount.
  if (const std::string store = Cat(kHomePath, "/.local/share/pnpm/store\n"); FindInPath("pnpm")) {
    box.home_files[".config/pnpm/rc"] = "store-dir=" + store;
    box.home_files[".config/pnpm/config.yaml"] = "storeDir: " + store;
  }
  // For the same reason, it would warn at each install that it cannot make hard links.
  if (FindInPath("uv")) box.env.try_emplace("UV_LINK_MODE", "copy");
  if (!project.manifest.user_path) return;

  const std::string path = GetEnv("PATH");
  Extend(box.search_path, Fields(path, ':'));
  for (const VersionManager& manager : kManagers) {
    if (FindInPath(manager.program)) Share(guard, manager.variable, manager.usual, box);
  }
  AddChosenVersions(box);
  AddUsersPythonPackages(guard, box);
}

}  // namespace agentbox
