#include "api/log.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <absl/time/clock.h>

#include "base/timestamp.h"

namespace agentbox {
namespace {

constexpr size_t kMaxBytes = size_t{8} << 20;
constexpr int kOldFiles = 3;

}  // namespace

void Log::Write(std::string_view event, Json facts) {
  if (path_.empty()) return;
  const std::string line =
      facts.Set("event", event).Set("ts", FormatTimestamp(absl::Now())).Canonical() + '\n';
  const std::lock_guard lock(mutex_);
  if (size_ > kMaxBytes) {
    for (int n = kOldFiles; n > 0; --n)
      rename((n == 1 ? path_.native() : Cat(path_, '.', n - 1)).c_str(),
             Cat(path_, '.', n).c_str());
    file_.Reset();
    size_ = 0;
  }
  if (!file_) {
    absl::StatusOr<UniqueFd> file = OpenFile(path_, O_WRONLY | O_CREAT | O_APPEND);
    if (!file.ok()) return;
    file_ = *std::move(file);
    fchmod(file_.get(), 0600);
    size_ = static_cast<size_t>(lseek(file_.get(), 0, SEEK_END));
  }
  size_ += line.size();
  WriteAll(file_.get(), line, "the log").IgnoreError();
}

}  // namespace agentbox
