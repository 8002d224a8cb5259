#pragma once

#include <cstddef>

#include "base/common.h"

namespace agentbox {

// Reads big-endian fields. Running off the end yields zeros and empty views, and clears ok().
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view Take(size_t size) {
    ok_ = ok_ && size <= rest_.size();
    if (!ok_) return rest_ = {};
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }
  size_t Number(size_t width) {
    size_t number = 0;
    for (const char byte : Take(width)) number = (number << 8) | static_cast<uint8_t>(byte);
    return number;
  }
  // A field whose length, `width` bytes wide, comes first.
  std::string_view Counted(size_t width) { return Take(Number(width)); }

  bool ok() const { return ok_; }
  bool empty() const { return rest_.empty(); }
  size_t remaining() const { return rest_.size(); }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace agentbox
