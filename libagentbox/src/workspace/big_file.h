#pragma once

// Git holds a whole file in memory to write or read its binary patch, and stops at 1 GiB. These
// write and read the same format as a stream.

#include "workspace/tree.h"

namespace agentbox {

// Writes the part of a patch for one file that is added, changed or deleted. It has no way back.
absl::Status WriteBigChange(const Git& git, const TreeChange& change, const ByteSink& sink);

// Stores a file of `size` bytes, whose lines in a patch `write_lines` gives in pieces of any
// length. `id` is what it should be called.
absl::Status StoreLiteral(const Git& git, uint64_t size, std::string_view id,
                          const std::function<absl::Status(const ByteSink&)>& write_lines);

}  // namespace agentbox
