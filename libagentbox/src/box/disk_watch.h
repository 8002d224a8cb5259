#pragma once

#include <atomic>
#include <thread>

#include "base/files.h"
#include "base/stop.h"

namespace agentbox {

// As for Enforcement. No filesystem gives an ordinary user quotas to hand out.
inline constexpr std::string_view kDiskEnforcer = "watchdog";

struct DiskPlan {
  std::vector<fs::path> roots;   // What the box can write on disk.
  std::vector<fs::path> states;  // Their filesystems must keep room.
  bool leaves_patch = false;     // What is written will be stored again, as a patch.
  uint64_t limit = 0;
  const std::atomic<bool>* resting = nullptr;  // Set while the box has no process.
};

// Holds a box to Limits::disk, and ends it if it is what is filling the journal's filesystem.
// Asking a filesystem how full it is costs almost nothing, so that is done often, and decides when
// the box's own files are measured.
class DiskWatch {
 public:
  enum class Verdict { kWithin, kOverLimit, kFilling };

  // `proc` is the box's /proc, and must stay open until Finish. `end` must end the box.
  static absl::StatusOr<std::unique_ptr<DiskWatch>> Start(const DiskPlan& plan, int proc,
                                                          std::function<void(Verdict)> end);
  explicit DiskWatch(const DiskPlan& plan);
  ~DiskWatch();

  // Whether `bytes` can be taken at one stroke on `device`. Safe on any thread.
  bool HasRoomFor(dev_t device, uint64_t bytes) const;
  // Catches what was written since the last look.
  Verdict Finish();

 private:
  struct Disk;

  int64_t PatchRoom(int64_t added) const;
  int64_t Headroom() const;
  int64_t Slack(const Disk& disk) const;
  bool IsDue(const Disk& disk) const;
  Verdict Measure(Disk& disk, int proc, const StopToken& stop);
  Verdict Watch(int proc);

  int64_t limit_;
  bool leaves_patch_;
  const std::atomic<bool>* resting_;
  std::vector<Disk> disks_;
  StopSource stop_;
  std::jthread thread_;
};

}  // namespace agentbox
