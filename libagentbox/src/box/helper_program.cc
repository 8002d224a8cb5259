#include "box/helper_program.h"

#include <dlfcn.h>
#include <link.h>

#include "base/strings.h"
#include "base/subprocess.h"

namespace agentbox {
namespace {

// The shared library or program that holds this code.
fs::path OwnFile() {
  Dl_info info{};
  link_map* module = nullptr;
  const bool found = dladdr1(reinterpret_cast<void*>(&OwnFile), &info,
                             reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) != 0;
  return RealPath(found && module->l_name[0] != '\0' ? module->l_name : "/proc/self/exe")
      .value_or("");
}

}  // namespace

fs::path InstalledHelper() {
  const fs::path directory = OwnFile().parent_path();
  if (directory.empty()) return {};
  // From bin/ or lib/, and from a multiarch directory below lib/.
  const fs::path prefix = directory.parent_path();
  const fs::path libexec = "libexec/agentbox";
  for (const fs::path& place :
       {directory, prefix / libexec,
        prefix.filename() == "lib" ? prefix.parent_path() / libexec : directory}) {
    if (IsExecutableFile(place / "abx-box")) return place / "abx-box";
  }
  return {};
}

}  // namespace agentbox
