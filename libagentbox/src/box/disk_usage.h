#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include <cstdint>
#include <ctime>
#include <optional>
#include <unordered_set>
#include <vector>

#include "base/files.h"
#include "base/stop.h"

namespace agentbox {

// Each file counts as at least this much, so that many empty ones are not free.
inline constexpr int64_t kLeastFileBytes = 4096;

// Measures what has been added to some directories of one filesystem since it was made. It looks at
// nothing until it is first asked, so a short command pays nothing.
class DiskUsage {
 public:
  struct Added {
    int64_t bytes = 0;
    int64_t files = 0;
  };

  explicit DiskUsage(dev_t device);
  void Include(fs::path root) { roots_.push_back(std::move(root)); }
  dev_t device() const { return device_; }

  // Includes files that the processes in `proc` hold after unlinking them. `taken` is how much
  // fuller the whole filesystem has become, which bounds what cannot be seen. Nothing if it is
  // stopped meanwhile.
  std::optional<Added> Measure(int proc, int64_t taken, const StopToken& stop);

 private:
  struct Tally {
    Added now;
    Added untouched;
    int64_t changed_bytes = 0;  // Of older files that have changed.
    int64_t changed_files = 0;
    bool blind = false;
    std::unordered_set<uint64_t> linked;
  };

  void Count(const struct statx& file, Tally& tally) const;
  bool Walk(const fs::path& root, Tally& tally, const StopToken& stop) const;
  void CountUnlinked(int proc, Tally& tally) const;

  dev_t device_;
  timespec started_{};
  std::vector<fs::path> roots_;
  std::optional<Added> baseline_;
};

}  // namespace agentbox
