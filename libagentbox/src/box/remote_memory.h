#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace agentbox {

// Another process's memory, fetched a page at a time: arguments tend to lie close together.
class RemoteMemory {
 public:
  explicit RemoteMemory(uint32_t pid) : pid_(static_cast<pid_t>(pid)) {}

  // Up to `size` bytes, fewer where the memory ends or, with `until_nul`, the string does.
  std::string Read(uint64_t address, size_t size, bool until_nul);
  // A list of strings that ends in a null pointer, up to 64 KiB of it.
  std::vector<std::string> ReadArguments(uint64_t address);

 private:
  std::string_view Page(uint64_t number);

  pid_t pid_;
  std::map<uint64_t, std::string> pages_;
};

}  // namespace agentbox
