#pragma once

#include <unordered_map>

#include "base/crypto.h"
#include "base/files.h"

namespace agentbox {

// The contents and directory listings of savepoints, each stored once under its SHA-256, in one
// file that only grows. docs/live.md has the format. Any number of these, in any process, may share
// a file. One thread at a time.
class ObjectFile {
 public:
  // It is made if it is missing. Past `max_bytes` it takes no more.
  static absl::StatusOr<ObjectFile> Open(const fs::path& path, uint64_t max_bytes = UINT64_MAX);
  // For one that is not to be written, with what it has now.
  static absl::StatusOr<ObjectFile> OpenToRead(const fs::path& path);

  // All that `add` stores is durable when this returns, or else none of it is kept.
  absl::Status Write(const std::function<absl::Status()>& add);
  // These two only within Write. A file is read from its start, and no further than `size`, which
  // is then set to what was read.
  absl::StatusOr<Hash> Add(std::string_view bytes);
  absl::StatusOr<Hash> AddFile(int fd, uint64_t& size);

  bool Has(const Hash& id) const { return places_.contains(id); }
  // DataLoss, at the end, if the bytes are not those that were stored.
  absl::Status Stream(const Hash& id, const ByteSink& sink) const;
  absl::StatusOr<std::string> Read(const Hash& id) const;

 private:
  struct Place {
    uint64_t at = 0;
    uint64_t size = 0;
  };
  struct FirstWord {
    size_t operator()(const Hash& id) const;
  };

  ObjectFile(fs::path path, UniqueFd fd, uint64_t max_bytes)
      : path_(std::move(path)), fd_(std::move(fd)), max_bytes_(max_bytes) {}

  absl::Status CatchUp();
  absl::Status Put(std::string_view bytes, uint64_t at) const;
  absl::Status Enter(const Hash& id, uint64_t size);
  absl::Status Commit() const;

  fs::path path_;
  UniqueFd fd_;
  uint64_t max_bytes_;
  uint64_t end_ = 0;
  std::unordered_map<Hash, Place, FirstWord> places_;
};

// Numbers in that file are 8 bytes, lowest first.
void AppendWord(std::string& out, uint64_t word);
// Takes one from the start of `bytes`; what is missing counts as 0.
uint64_t TakeWord(std::string_view& bytes);

}  // namespace agentbox
