#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "base/stop.h"
#include "box/disk_usage.h"

namespace agentbox {

// As for Enforcement. No filesystem gives an ordinary user quotas to hand out.
inline constexpr std::string_view kDiskEnforcer = "watchdog";

struct DiskPlan {
  std::vector<fs::path> roots;   // What the box can write on disk.
  std::vector<fs::path> states;  // Their filesystems must keep room.
  bool leaves_patch = false;     // What is written will be stored again, as a patch.
};

// Holds a box to Limits::disk, and ends it if it is what is filling the journal's filesystem.
// Asking a filesystem how full it is costs almost nothing, so that is done often, and decides when
// the box's own files are measured.
class DiskWatch {
 public:
  enum class Verdict { kWithin, kOverLimit, kFilling };

  static absl::StatusOr<std::unique_ptr<DiskWatch>> Create(const DiskPlan& plan, uint64_t limit);
  DiskWatch(uint64_t limit, bool leaves_patch);
  DiskWatch(const DiskWatch&) = delete;
  DiskWatch& operator=(const DiskWatch&) = delete;
  ~DiskWatch() { Stop(); }

  // `proc` is the box's /proc, and must stay open until Finish. `end` must end the box.
  absl::Status Start(int proc, std::function<void(Verdict)> end);
  // Whether `bytes` can be taken at one stroke on `device`. Safe on any thread.
  bool HasRoomFor(dev_t device, uint64_t bytes) const;
  // Catches what was written since the last look.
  Verdict Finish();

 private:
  using Clock = std::chrono::steady_clock;

  struct Space {
    int64_t bytes = 0;
    int64_t files = 0;
  };
  struct Disk {
    UniqueFd fd;
    DiskUsage usage;
    Space reserve;  // Zero unless the journal is there.
    Space first_free;
    Space free;
    int64_t taken = 0;  // By anyone, since the last measurement.
    int64_t lag = 0;    // What was taken during it.
    DiskUsage::Added added;
    bool measured = false;
    Clock::time_point measured_at;
    Clock::duration took{};
  };

  static Space FreeOn(const Disk& disk);
  static void Sample(Disk& disk);
  int64_t Headroom() const;
  int64_t Slack(const Disk& disk) const;
  bool IsDue(const Disk& disk) const;
  Verdict Measure(Disk& disk, int proc, const StopToken& stop);
  Verdict Watch(int proc);
  void Stop();

  int64_t limit_;
  bool leaves_patch_;
  std::vector<Disk> disks_;
  StopSource stop_;
  std::jthread thread_;
};

}  // namespace agentbox
