#pragma once

#include <string_view>

namespace agentbox {

// The style sheet of the console and of a run's page, from data/console.
std::string_view ConsoleStyle();

}  // namespace agentbox
