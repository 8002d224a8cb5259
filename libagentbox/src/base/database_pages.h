#pragma once

// An LMDB file as pages, for what LMDB has no call for. Nothing may commit meanwhile. Each returns
// 0, an errno value or one of LMDB's codes.

#include <cstddef>

namespace agentbox {

// Whether the file has every page of its latest commit. It does not touch the map.
int CheckPages(int fd, size_t page_bytes);

// Overwrites with zeros all that the latest commit does not use: free pages, and the spare room in
// the others. No reader may be on an earlier commit. Since no byte in use is written, it may be cut
// short at any point. It writes nothing to a file whose pages do not add up.
int ZeroUnusedBytes(int fd, size_t page_bytes);

}  // namespace agentbox
