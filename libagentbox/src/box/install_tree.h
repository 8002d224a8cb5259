#pragma once

// How installers and version managers lay programs out.

#include "base/files.h"

namespace agentbox {

// The directories that the programs in `directory` need, which hold it too; none if no installer is
// known to have made it. `directory` must be free of links. Weaker signs do for a program that was
// `named`.
std::vector<fs::path> InstallTreesOf(const fs::path& directory, bool named);

// For any other bin/: the directories beside it in which its programs have their parts.
std::vector<fs::path> PartsBeside(const fs::path& directory);

// The programs that a script starts with: its interpreter, and those that it hands over to by their
// full paths, as a launcher does.
Strings ProgramsBehind(std::string_view script);

}  // namespace agentbox
