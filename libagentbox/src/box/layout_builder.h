#pragma once

#include <initializer_list>
#include <string_view>

#include "box/layout.h"

namespace agentbox {

// The steps that a Layout is made of, in the order that bwrap takes them.
class LayoutBuilder {
 public:
  void Add(std::initializer_list<std::string_view> arguments);
  void Memory(std::string_view path, uint64_t bytes, std::string_view mode);
  // A file in the read-only root.
  absl::Status File(const fs::path& path, std::string_view contents,
                    std::string_view mode = "0444");
  // Mounts `source`, which has no links in it, and has init confirm that it is the one opened here.
  absl::Status Bind(const fs::path& source, const fs::path& path, bool writable);
  // Covers an existing file with one that cannot be opened.
  absl::Status Hide(const fs::path& path);

  Layout& layout() { return layout_; }

 private:
  absl::StatusOr<std::string> Pass(std::string_view contents);

  Layout layout_;
};

// /usr, /etc, /proc, /dev and the temporary directories.
absl::Status AddSystem(LayoutBuilder& builder, const BoxSpec& spec);

// Whether the image in `root`, if there is one, leaves no room for a mount at `path`.
bool IsTakenByImage(const fs::path& root, const fs::path& path);

// What bwrap mounts for work in place. It completes `plan`, and leaves it in the layout.
absl::Status PrepareGuard(LayoutBuilder& builder, GuardPlan plan);

}  // namespace agentbox
