#include "box/layout_builder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.h"
#include "box/protocol.h"

namespace agentbox {

void LayoutBuilder::Add(std::initializer_list<std::string_view> arguments) {
  layout_.arguments.insert(layout_.arguments.end(), arguments.begin(), arguments.end());
}

void LayoutBuilder::Memory(std::string_view path, uint64_t bytes, std::string_view mode) {
  Add({"--perms", mode, "--size", Cat(bytes), "--tmpfs", path});
}

absl::StatusOr<std::string> LayoutBuilder::Pass(std::string_view contents) {
  ABX_ASSIGN_OR_RETURN(UniqueFd fd, MemoryFile(contents));
  layout_.files.push_back(std::move(fd));
  return Cat(protocol::kFirstFileFd + layout_.files.size() - 1);
}

absl::Status LayoutBuilder::File(const fs::path& path, std::string_view contents,
                                 std::string_view mode) {
  ABX_ASSIGN_OR_RETURN(const std::string fd, Pass(contents));
  Add({"--perms", mode, "--file", fd, path.native()});
  return absl::OkStatus();
}

absl::Status LayoutBuilder::Hide(const fs::path& path) {
  ABX_ASSIGN_OR_RETURN(const std::string fd, Pass(""));
  Add({"--perms", "0000", "--ro-bind-data", fd, path.native()});
  return absl::OkStatus();
}

absl::Status LayoutBuilder::Bind(const fs::path& source, const fs::path& path, bool writable) {
  ABX_ASSIGN_OR_RETURN(UniqueFd pin, OpenFile(source, O_PATH | O_NOFOLLOW));
  struct stat status{};
  std::error_code error;
  // The kernel's name for what was opened shows whether a link has crept into the path.
  if (fstat(pin.get(), &status) != 0 || S_ISLNK(status.st_mode) ||
      fs::read_symlink(Cat("/proc/thread-self/fd/", pin.get()), error) != source) {
    return Refused(source, " changed while the box was starting; try again");
  }
  layout_.mount_checks.push_back(Cat(status.st_dev, ' ', status.st_ino, ' ', path));
  layout_.pins.push_back(std::move(pin));
  Add({writable ? "--bind" : "--ro-bind", source.native(), path.native()});
  return absl::OkStatus();
}

}  // namespace agentbox
