#include <cstring>

#include "manifest/authoring.h"
#include "session/policy.h"

namespace agentbox {
namespace {

fs::path ManagerHome(const std::string& variable, const char* usual) {
  const std::string given = GetEnv(variable);
  return given.empty() ? HomeDirectory() / usual : fs::path(given);
}

// The newest Node of nvm's that has that version or is below it; empty if there is none.
fs::path NodeOfNvm(std::string_view version) {
  Consume(version, "v");
  const fs::path versions = ManagerHome("NVM_DIR", ".nvm") / "versions/node";
  std::string newest;
  for (const std::string& name : NamesIn(versions)) {
    if (Cat(name, '.').starts_with(Cat('v', version, '.')) &&
        strverscmp(name.c_str(), newest.c_str()) > 0)
      newest = name;
  }
  return newest.empty() ? fs::path() : versions / newest / "bin/node";
}

}  // namespace

void AddToolchains(const Project& project, BoxSpec& box, Strings& warnings) {
  box.programs = project.manifest.programs;
  if (Has(box.programs, "node") && Exists(project.root / ".nvmrc")) {
    const fs::path node = NodeOfNvm(Trim(ProjectText(project.root / ".nvmrc")));
    if (!node.empty()) box.programs.push_back(node);
    if (node.empty() && IsDirectory(ManagerHome("NVM_DIR", ".nvm")))
      warnings.emplace_back("nvm has no Node of the number in .nvmrc, so the one in PATH is used");
  }
  if (const fs::path rustup = ManagerHome("RUSTUP_HOME", ".rustup");
      Has(box.programs, "cargo") && IsDirectory(rustup)) {
    box.read_only.push_back(rustup);
    box.env.try_emplace("RUSTUP_HOME", rustup);
  }
}

}  // namespace agentbox
