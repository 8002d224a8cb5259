#pragma once

#include <cstdio>
#include <string>

#include <absl/status/status.h>

namespace abx {

// Shows a patch on the terminal, harmless and in colour, through the pager that git would use.
class PatchPager {
 public:
  PatchPager() = default;
  PatchPager(const PatchPager&) = delete;
  PatchPager& operator=(const PatchPager&) = delete;
  // Waits until the person has left the pager.
  ~PatchPager();

  absl::Status Feed(std::string_view piece);

 private:
  absl::Status Show(std::string_view lines);

  bool begun_ = false;
  FILE* pager_ = nullptr;
  std::string line_;
};

}  // namespace abx
