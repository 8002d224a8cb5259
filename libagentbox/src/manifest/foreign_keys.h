#pragma once

// The keys of the wider Agentbox ecosystem that have no effect here. They load with a warning. Each
// is listed, so that a mistake in a table that we share with the ecosystem is still an error.

#include <span>
#include <string_view>

namespace agentbox {

struct ForeignKeys {
  std::string_view table;  // As Key::path; empty for the top level.
  std::string_view names;  // Separated by spaces. Whatever lies beneath one is theirs too.
};

std::span<const ForeignKeys> AllForeignKeys();

}  // namespace agentbox
