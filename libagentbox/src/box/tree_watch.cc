#include "box/tree_watch.h"

#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/strings.h"

namespace agentbox {

void TreeWatch::Add(const std::string& directory) {
  constexpr uint32_t kEvents = IN_CREATE | IN_MOVED_TO | IN_CLOSE_WRITE;
  if (!complete_) return;
  const int watch =
      inotify_add_watch(fd(), directory.c_str(), kEvents | IN_ONLYDIR | IN_DONT_FOLLOW);
  if (watch >= 0) directories_[watch] = directory;
  if (watch < 0 && (errno == ENOSPC || errno == ENOMEM)) complete_ = false;
}

std::optional<std::vector<TreeWatch::Change>> TreeWatch::Take() {
  // A box that never stops writing must not keep the caller here.
  constexpr size_t kMaxChanges = 32768;
  std::vector<Change> changes;
  bool missed = fd() < 0;
  alignas(inotify_event) std::array<char, 16384> buffer;
  for (ssize_t size = 0;
       changes.size() < kMaxChanges && (size = read(fd(), buffer.data(), buffer.size())) > 0;) {
    for (size_t at = 0; at < static_cast<size_t>(size);) {
      const auto* event = reinterpret_cast<const inotify_event*>(buffer.data() + at);
      at += sizeof(inotify_event) + event->len;
      missed |= (event->mask & IN_Q_OVERFLOW) != 0;
      if ((event->mask & IN_IGNORED) != 0) directories_.erase(event->wd);
      const auto directory = directories_.find(event->wd);
      if (event->len == 0 || directory == directories_.end()) continue;
      changes.push_back({Cat(directory->second, '/', std::string_view(event->name)),
                         (event->mask & IN_ISDIR) != 0});
    }
  }
  return missed ? std::nullopt : std::optional(std::move(changes));
}

}  // namespace agentbox
