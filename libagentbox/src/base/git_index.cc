#include "base/git_index.h"

// OpenSSL's newer interface loads a provider at first use, which a short command would notice.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include "base/crypto.h"

namespace agentbox {
namespace {

uint32_t IndexWord(std::string_view index, size_t at) {
  uint32_t word = 0;
  for (const char byte : index.substr(at, 4)) word = (word << 8) | static_cast<uint8_t>(byte);
  return word;
}

}  // namespace

void ForEachIndexEntry(std::string_view index, size_t hash_bytes,
                       const std::function<void(const GitIndexEntry&)>& visit) {
  constexpr size_t kHeaderBytes = 12;
  constexpr size_t kStatBytes = 40;
  constexpr int kExtended = 0x40;
  if (!index.starts_with("DIRC") || index.size() < kHeaderBytes + hash_bytes) return;
  index.remove_suffix(hash_bytes);
  const bool compressed = IndexWord(index, 4) == 4;
  std::string name;
  size_t start = kHeaderBytes;
  for (uint32_t left = IndexWord(index, 8); left > 0; --left) {
    const size_t flags_at = start + kStatBytes + hash_bytes;
    if (flags_at >= index.size()) return;
    size_t at = flags_at + ((index[flags_at] & kExtended) != 0 ? 4 : 2);
    // Version 4 says how much to take off the end of the name before.
    size_t dropped = compressed ? 0 : name.size();
    for (bool more = compressed; more;) {
      if (at >= index.size() || dropped > name.size()) return;
      const auto byte = static_cast<uint8_t>(index[at++]);
      more = byte >= 0x80;
      dropped = (dropped << 7) + (byte & 0x7fU) + (more ? 1U : 0U);
    }
    const size_t end = index.find('\0', at);
    if (end == std::string_view::npos || dropped > name.size()) return;
    name.resize(name.size() - dropped);
    name += index.substr(at, end - at);
    visit({.name = name,
           .inode = IndexWord(index, start + 20),
           .changed_seconds = IndexWord(index, start),
           .changed_nanoseconds = IndexWord(index, start + 4),
           .stat_at = start,
           .flags_at = flags_at});
    start = compressed ? end + 1 : start + ((end - start + 8) & ~size_t{7});
  }
}

std::set<std::string> AssumeUnchanged(std::string& index, size_t hash_bytes,
                                      const std::set<std::string>& names, bool assume) {
  constexpr int kAssumeValid = 0x80;
  const std::set<std::string_view> wanted(names.begin(), names.end());
  std::set<std::string> changed;
  ForEachIndexEntry(index, hash_bytes, [&](const GitIndexEntry& entry) {
    char& flags = index[entry.flags_at];
    if (!wanted.contains(entry.name) || ((flags & kAssumeValid) != 0) == assume) return;
    flags = static_cast<char>(flags ^ kAssumeValid);
    changed.emplace(entry.name);
  });
  return changed;
}

void SetIndexStat(std::string& index, size_t stat_at, const struct stat& status) {
  const auto put = [&index, &stat_at](auto... numbers) {
    for (const uint32_t word : {static_cast<uint32_t>(numbers)...}) {
      for (const int shift : {24, 16, 8, 0}) index[stat_at++] = static_cast<char>(word >> shift);
    }
  };
  // The mode is git's own.
  put(status.st_ctim.tv_sec, status.st_ctim.tv_nsec, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
      status.st_dev, status.st_ino, IndexWord(index, stat_at + 24), status.st_uid, status.st_gid,
      status.st_size);
}

void SealIndex(std::string& index, size_t hash_bytes) {
  if (index.size() < hash_bytes) return;
  index.resize(index.size() - hash_bytes);
  Hash hash{};
  if (hash_bytes == hash.size()) {
    hash = Sha256::Of(index);
  } else {
    SHA_CTX context;
    SHA1_Init(&context);
    SHA1_Update(&context, index.data(), index.size());
    SHA1_Final(hash.data(), &context);
  }
  index += AsBytes(hash).substr(0, hash_bytes);
}

}  // namespace agentbox
