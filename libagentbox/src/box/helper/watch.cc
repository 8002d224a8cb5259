// A file worker's watch on a tree.

#include <dirent.h>
#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <map>

#include "box/file_protocol.h"
#include "box/helper/helper.h"

namespace agentbox::helper {
namespace {

using protocol::FileNews;

class Watch {
 public:
  explicit Watch(std::string root) : root_(std::move(root)) {}

  int Run() {
    if (inotify_ < 0) return EMFILE;
    const int error = Add("", /*is_new=*/false);
    std::array<pollfd, 2> polls = {{{inotify_, POLLIN, 0}, {protocol::kControlFd, POLLIN, 0}}};
    while (error == 0) {
      Tell();
      if (poll(polls.data(), polls.size(), -1) > 0 && polls[1].revents != 0) _exit(0);
      alignas(inotify_event) std::array<char, 16384> events;
      const ssize_t size = read(inotify_, events.data(), events.size());
      for (ssize_t at = 0; at < size;) {
        const auto* event = reinterpret_cast<const inotify_event*>(events.data() + at);
        at += static_cast<ssize_t>(sizeof(inotify_event) + event->len);
        Take(*event);
      }
    }
    return error;
  }

 private:
  void Tell() {
    if (!library_.Send(protocol::FilePart{.more = true}, news_)) _exit(0);
    news_.clear();
  }

  void Note(FileNews what, const std::string& name) {
    news_ += static_cast<char>(what) + name + '\0';
    if (news_.size() >= protocol::kFilePieceBytes) Tell();
  }

  // `prefix` is empty, or ends in a slash. What a new directory holds already is new too.
  int Add(const std::string& prefix, bool is_new) {
    constexpr uint32_t kEvents =
        IN_CREATE | IN_DELETE | IN_MOVE | IN_MODIFY | IN_ATTRIB | IN_ONLYDIR;
    const std::string path = root_ + '/' + prefix;
    const int watch = inotify_add_watch(inotify_, path.c_str(), kEvents);
    if (watch < 0) return prefix.empty() || errno == ENOSPC ? errno : 0;
    prefixes_[watch] = prefix;
    DIR* directory = opendir(path.c_str());
    if (directory == nullptr) return 0;
    std::vector<std::string> below;
    while (const dirent* entry = readdir(directory)) {
      const std::string name = entry->d_name;
      if (name == "." || name == "..") continue;
      if (is_new) Note(FileNews::kCreated, prefix + name);
      if (entry->d_type == DT_DIR) below.push_back(prefix + name + '/');
    }
    closedir(directory);
    for (const std::string& next : below) {
      if (const int error = Add(next, is_new); error != 0) return error;
    }
    return 0;
  }

  void Take(const inotify_event& event) {
    if ((event.mask & IN_Q_OVERFLOW) != 0) {
      Add("", /*is_new=*/false);
      return Note(FileNews::kMissed, "");
    }
    if ((event.mask & IN_IGNORED) != 0) prefixes_.erase(event.wd);
    const auto prefix = prefixes_.find(event.wd);
    if (prefix == prefixes_.end() || event.len == 0) return;
    const std::string name = prefix->second + event.name;
    const bool is_directory = (event.mask & IN_ISDIR) != 0;
    if ((event.mask & (IN_CREATE | IN_MOVED_TO)) != 0) {
      Note(FileNews::kCreated, name);
      if (is_directory && Add(name + '/', /*is_new=*/true) != 0) Note(FileNews::kMissed, name);
    } else if ((event.mask & (IN_DELETE | IN_MOVED_FROM)) != 0) {
      Note(FileNews::kRemoved, name);
      if (!is_directory || (event.mask & IN_MOVED_FROM) == 0) return;
      std::erase_if(prefixes_, [&](const auto& watch) {
        return watch.second.starts_with(name + '/') && inotify_rm_watch(inotify_, watch.first) == 0;
      });
    } else {
      Note(FileNews::kModified, name);
    }
  }

  std::string root_;
  protocol::FileSocket library_{protocol::kControlFd};
  int inotify_ = inotify_init1(IN_NONBLOCK);
  std::map<int, std::string> prefixes_;
  std::string news_;
};

}  // namespace

int WatchFiles(const std::string& root) { return Watch(root).Run(); }

}  // namespace agentbox::helper
