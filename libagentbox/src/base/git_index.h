#pragma once

// Git's index file, versions 2 to 4.

#include <sys/stat.h>

#include <set>

#include "base/common.h"

namespace agentbox {

inline constexpr size_t kMaxGitIndexBytes = size_t{1} << 30;

struct GitIndexEntry {
  std::string_view name;
  uint32_t inode = 0;
  uint32_t changed_seconds = 0;
  uint32_t changed_nanoseconds = 0;
  size_t stat_at = 0;
  size_t flags_at = 0;
};

// Stops at the first damaged entry. `hash_bytes` is 20 for SHA-1 and 32 for SHA-256.
void ForEachIndexEntry(std::string_view index, size_t hash_bytes,
                       const std::function<void(const GitIndexEntry&)>& visit);

// As `git update-index --assume-unchanged` or its opposite: while that is set, git does not look at
// the file. Returns the names whose flag it changed.
std::set<std::string> AssumeUnchanged(std::string& index, size_t hash_bytes,
                                      const std::set<std::string>& names, bool assume);

// Has the entry say that `status` is that of its file, unchanged.
void SetIndexStat(std::string& index, size_t stat_at, const struct stat& status);

// Renews the checksum at its end.
void SealIndex(std::string& index, size_t hash_bytes);

}  // namespace agentbox
