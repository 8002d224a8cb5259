#pragma once

#include <mutex>

#include "base/files.h"
#include "base/json.h"

namespace agentbox {

// JSON Lines with mode 0600. It holds shapes, never bodies. Safe on any thread.
class Log {
 public:
  // With no path, it writes nothing.
  explicit Log(fs::path path) : path_(std::move(path)) {}

  // A log that cannot be written does not stop the server.
  void Write(std::string_view event, Json facts = Json::Object());

 private:
  fs::path path_;
  std::mutex mutex_;
  UniqueFd file_;
  size_t size_ = 0;
};

}  // namespace agentbox
