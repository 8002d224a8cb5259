#pragma once

// The console's files, which the build compiles in from data/console.

#include <string_view>

#include "net/reply.h"

namespace agentbox {

bool IsConsolePage(std::string_view path);
Reply ConsolePage(std::string_view path);

std::string_view ConsoleIndex();
std::string_view ConsoleApp();
std::string_view ConsoleDom();
std::string_view ConsoleRuns();
std::string_view ConsoleRun();
std::string_view ConsoleCompare();
std::string_view ConsoleLinked();
std::string_view ConsoleSetup();

}  // namespace agentbox
