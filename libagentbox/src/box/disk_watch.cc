#include "box/disk_watch.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <algorithm>

#include "base/error.h"
#include "base/thread.h"

namespace agentbox {
namespace {

// What the journal's filesystem keeps free, unless that is more than a quarter of it.
constexpr int64_t kReservedBytes = int64_t{1} << 30;
constexpr int64_t kReservedFiles = 10000;
// A patch is stored as objects and as text. Much that is larger is ignored build output.
constexpr int64_t kPatchFactor = 3;
constexpr int64_t kMostPatchRoom = int64_t{4} << 30;
// No writer is expected to be faster.
constexpr int64_t kFastestBytesPerMillisecond = int64_t{8} << 20;
constexpr int64_t kLongestNapMilliseconds = 50;
constexpr int64_t kUnbounded = int64_t{1} << 60;

}  // namespace

DiskWatch::DiskWatch(uint64_t limit, bool leaves_patch)
    : limit_(static_cast<int64_t>(std::min<uint64_t>(limit, kUnbounded))),
      leaves_patch_(leaves_patch) {}

absl::StatusOr<std::unique_ptr<DiskWatch>> DiskWatch::Create(const DiskPlan& plan, uint64_t limit) {
  auto watch = std::make_unique<DiskWatch>(limit, plan.leaves_patch);
  for (const fs::path& root : plan.roots) {
    const auto holds = [&root](const fs::path& other) {
      return other != root && IsWithin(root, other);
    };
    if (std::ranges::any_of(plan.roots, holds)) continue;
    ABX_ASSIGN_OR_RETURN(UniqueFd fd, OpenFile(root, O_PATH));
    struct stat status{};
    struct statvfs size{};
    if (fstat(fd.get(), &status) != 0 || fstatvfs(fd.get(), &size) != 0)
      return Errno("measure the filesystem of ", root);
    auto disk = std::ranges::find(watch->disks_, status.st_dev,
                                  [](const Disk& known) { return known.usage.device(); });
    if (disk == watch->disks_.end())
      disk = watch->disks_.insert(disk, {.fd = std::move(fd), .usage = DiskUsage(status.st_dev)});
    disk->usage.Include(root);
    disk->first_free = disk->free = FreeOn(*disk);
    // Subvolumes share their space but not their device number, so the size is what tells.
    const bool has_journal = std::ranges::any_of(plan.states, [&size](const fs::path& state) {
      struct statvfs other{};
      return statvfs(state.c_str(), &other) == 0 && other.f_blocks == size.f_blocks;
    });
    if (!has_journal) continue;
    disk->reserve = {
        std::min(kReservedBytes, static_cast<int64_t>(size.f_blocks * size.f_frsize / 4)),
        std::min(kReservedFiles, static_cast<int64_t>(size.f_files / 4))};
  }
  return watch;
}

DiskWatch::Space DiskWatch::FreeOn(const Disk& disk) {
  struct statvfs size{};
  if (fstatvfs(disk.fd.get(), &size) != 0) return {};
  return {static_cast<int64_t>(std::min<uint64_t>(size.f_bavail * size.f_frsize, kUnbounded)),
          static_cast<int64_t>(std::min<uint64_t>(size.f_favail, kUnbounded / kLeastFileBytes))};
}

void DiskWatch::Sample(Disk& disk) {
  const Space before = std::exchange(disk.free, FreeOn(disk));
  disk.taken += std::max<int64_t>(before.bytes - disk.free.bytes, 0) +
                (std::max<int64_t>(before.files - disk.free.files, 0) * kLeastFileBytes);
}

// What the box may still add.
int64_t DiskWatch::Headroom() const {
  int64_t headroom = limit_;
  for (const Disk& disk : disks_) headroom -= disk.added.bytes;
  return headroom;
}

// How much can be taken from the filesystem before the box must be measured again.
int64_t DiskWatch::Slack(const Disk& disk) const {
  if (disk.reserve.bytes == 0) return Headroom();
  const int64_t patch =
      leaves_patch_ ? std::clamp<int64_t>(disk.added.bytes, 0, kMostPatchRoom) * kPatchFactor : 0;
  const int64_t spare = disk.free.bytes - disk.reserve.bytes - std::min(patch, kMostPatchRoom);
  int64_t slack = std::max(spare / (kPatchFactor + 1), disk.free.bytes / 16);
  if (disk.reserve.files != 0) {
    const int64_t files =
        std::max((disk.free.files - disk.reserve.files) / 2, disk.free.files / 16);
    slack = std::min(slack, files * kLeastFileBytes);
  }
  return std::min(slack, Headroom());
}

bool DiskWatch::IsDue(const Disk& disk) const {
  const Clock::duration since = Clock::now() - disk.measured_at;
  // Another's deletions can hide the box's writes from the filesystem's total.
  if (!disk.measured ||
      since >= std::max<Clock::duration>(std::chrono::seconds(1), 200 * disk.took))
    return true;
  const bool pressing = disk.free.bytes < 2 * (disk.reserve.bytes + disk.lag);
  return disk.taken > Slack(disk) && (pressing || since >= disk.took);
}

DiskWatch::Verdict DiskWatch::Measure(Disk& disk, int proc, const StopToken& stop) {
  const Clock::time_point start = Clock::now();
  const auto added = disk.usage.Measure(proc, disk.first_free.bytes - disk.free.bytes, stop);
  if (!added) return Verdict::kWithin;
  const int64_t taken = std::exchange(disk.taken, 0);
  const int64_t grown = added->bytes - std::exchange(disk.added, *added).bytes;
  Sample(disk);
  disk.lag = disk.taken;
  disk.measured = true;
  disk.measured_at = Clock::now();
  disk.took = disk.measured_at - start;
  if (Headroom() < 0) return Verdict::kOverLimit;
  if (disk.reserve.bytes == 0) return Verdict::kWithin;

  const int64_t patch =
      leaves_patch_ ? std::min(std::max<int64_t>(added->bytes, 0) * kPatchFactor, kMostPatchRoom)
                    : 0;
  // A box is to blame if it has taken much beside what is left, and is among those still taking.
  const bool of_bytes = disk.free.bytes < disk.reserve.bytes + patch + (2 * disk.lag) &&
                        added->bytes > disk.free.bytes / 4;
  const bool of_files = disk.free.files < disk.reserve.files && added->files > disk.free.files / 4;
  const bool taking = grown > 0 && grown >= taken / 16;
  return (of_bytes || of_files) && taking ? Verdict::kFilling : Verdict::kWithin;
}

DiskWatch::Verdict DiskWatch::Watch(int proc) {
  while (true) {
    int64_t nap = kLongestNapMilliseconds;
    for (const Disk& disk : disks_)
      nap = std::min(nap, (Slack(disk) - disk.taken) / kFastestBytesPerMillisecond);
    Deadline::After(absl::Milliseconds(std::max<int64_t>(nap, 1)), stop_.token())
        .Poll({})
        .IgnoreError();
    if (stop_.stopped()) return Verdict::kWithin;
    for (Disk& disk : disks_) {
      Sample(disk);
      if (!IsDue(disk)) continue;
      const Verdict verdict = Measure(disk, proc, stop_.token());
      if (verdict != Verdict::kWithin) return verdict;
    }
  }
}

absl::Status DiskWatch::Start(int proc, std::function<void(Verdict)> end) {
  if (disks_.empty()) return absl::OkStatus();
  ABX_ASSIGN_OR_RETURN(thread_, StartThread([this, proc, end = std::move(end)] {
                         if (const Verdict verdict = Watch(proc); verdict != Verdict::kWithin)
                           end(verdict);
                       }));
  return absl::OkStatus();
}

bool DiskWatch::HasRoomFor(dev_t device, uint64_t bytes) const {
  return std::ranges::none_of(disks_, [&](const Disk& disk) {
    if (disk.usage.device() != device) return false;
    const auto wanted = static_cast<int64_t>(std::min<uint64_t>(bytes, kUnbounded));
    const int64_t left = FreeOn(disk).bytes - wanted;
    const int64_t patch = leaves_patch_ ? std::min(wanted * kPatchFactor, kMostPatchRoom) : 0;
    return wanted > limit_ ||
           (disk.reserve.bytes != 0 && left < disk.reserve.bytes + patch && wanted > left / 4);
  });
}

void DiskWatch::Stop() {
  stop_.Stop();
  if (thread_.joinable()) thread_.join();
}

DiskWatch::Verdict DiskWatch::Finish() {
  Stop();
  for (Disk& disk : disks_) {
    Sample(disk);
    // Half, because the filesystem's total also has others' deletions in it.
    if (disk.taken > Headroom() / 2 && Measure(disk, -1, {}) == Verdict::kOverLimit) {
      return Verdict::kOverLimit;
    }
  }
  return Verdict::kWithin;
}

}  // namespace agentbox
