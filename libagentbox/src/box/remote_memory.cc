#include "box/remote_memory.h"

#include <sys/uio.h>

#include <cstring>

namespace agentbox {
namespace {

constexpr uint64_t kPageBytes = 4096;
constexpr size_t kMaxArgumentBytes = size_t{64} << 10;

}  // namespace

std::string RemoteMemory::Read(uint64_t address, size_t size, bool until_nul) {
  std::string bytes;
  while (bytes.size() < size) {
    const std::string_view page = Page(address / kPageBytes);
    if (page.empty()) break;
    const std::string_view part = page.substr(address % kPageBytes, size - bytes.size());
    const size_t end = until_nul ? part.find('\0') : std::string_view::npos;
    bytes += part.substr(0, end);
    if (end != std::string_view::npos) break;
    address += part.size();
  }
  return bytes;
}

std::vector<std::string> RemoteMemory::ReadArguments(uint64_t address) {
  std::vector<std::string> arguments;
  for (size_t used = 0; used < kMaxArgumentBytes; address += sizeof(uint64_t)) {
    uint64_t pointer = 0;
    const std::string bytes = Read(address, sizeof(pointer), /*until_nul=*/false);
    std::memcpy(&pointer, bytes.data(), bytes.size());
    if (pointer == 0) break;
    used +=
        arguments.emplace_back(Read(pointer, kMaxArgumentBytes - used, /*until_nul=*/true)).size() +
        1;
  }
  return arguments;
}

std::string_view RemoteMemory::Page(uint64_t number) {
  const auto [entry, added] = pages_.try_emplace(number, kPageBytes, '\0');
  if (added) {
    const iovec local{entry->second.data(), kPageBytes};
    // NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process.
    const iovec remote{reinterpret_cast<void*>(number * kPageBytes), kPageBytes};
    if (process_vm_readv(pid_, &local, 1, &remote, 1, 0) != kPageBytes) entry->second.clear();
  }
  return entry->second;
}

}  // namespace agentbox
