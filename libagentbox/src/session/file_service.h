#pragma once

#include "box/file_protocol.h"
#include "session/live_sandbox.h"

namespace agentbox {

// Has a live session's file workers do what LiveFiles offers, and records it. Safe on any thread.
class FileService {
 public:
  FileService(RecordedSession& session, LiveSandbox& sandbox)
      : session_(session), sandbox_(sandbox) {}

  absl::Status Read(const std::string& path, bool allow_secrets, const ByteSink& out);
  absl::Status Write(const std::string& path, const WriteOptions& options, const ByteSource& in);
  absl::StatusOr<std::vector<FileInfo>> List(const std::string& path);
  absl::StatusOr<FileInfo> Stat(const std::string& path, bool follow_link);
  absl::Status Remove(const std::string& path, bool recursive);
  absl::Status Rename(const std::string& from, const std::string& to);
  absl::Status MakeDirectory(const std::string& path);
  absl::Status MakeLink(const std::string& path, const std::string& target);

  absl::StatusOr<uint64_t> Watch(const std::string& path);
  absl::StatusOr<std::vector<FileEvent>> Changes(uint64_t watch, absl::Duration patience,
                                                 const StopToken& stop);
  absl::Status Unwatch(uint64_t watch);
  void UnwatchAll();

 private:
  struct Job {
    protocol::FileRequest request;
    std::string_view action;  // For errors and the record.
    std::string path;         // Resolved.
    std::string other = {};
    ByteSource in = {};
    ByteSink out = {};
  };

  // The absolute path in the sandbox.
  absl::StatusOr<std::string> Resolve(const std::string& path) const;
  // With `keep`, it returns at the first part of the answer, and gives up the worker.
  absl::Status Do(const Job& job, UniqueFd* keep = nullptr);
  absl::Status DoOnRecord(const Job& job, const std::optional<uint64_t>& bytes = {});

  RecordedSession& session_;
  LiveSandbox& sandbox_;
  std::mutex mutex_;
  uint64_t last_watch_ = 0;
  std::map<uint64_t, std::shared_ptr<UniqueFd>> watches_;
};

}  // namespace agentbox
