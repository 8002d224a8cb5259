#pragma once

// The console's files, which the build compiles in from data/console.

#include <string_view>

#include "api/app.h"
#include "net/reply.h"

namespace agentbox {

bool IsConsolePage(std::string_view path);
Reply ConsolePage(std::string_view path, std::string_view origin);

inline constexpr std::string_view kFrameRoot = "/frames/";
// What the inbox puts in a frame: an artifact by its card's id, or "mermaid".
absl::StatusOr<Reply> FramedPage(const App& app, std::string_view name);

std::string_view ConsoleIndex();
std::string_view ConsoleApp();
std::string_view ConsoleDom();
std::string_view ConsoleRuns();
std::string_view ConsoleRun();
std::string_view ConsoleCompare();
std::string_view ConsoleLinked();
std::string_view ConsoleSetup();
std::string_view ConsoleInbox();
std::string_view ConsoleMarkdown();

}  // namespace agentbox
