// The built-in sinks.

#include <fcntl.h>
#include <unistd.h>

#include "slots/built_in.h"
#include "slots/chained_log.h"

namespace agentbox {
namespace {

class Http : public EventAdapter {
 public:
  explicit Http(Service server) : server_(std::move(server)) {}

  absl::Status Deliver(const EventRecord& record) override {
    const HttpHead request{
        .method = "POST",
        .fields = {{"Content-Type", "application/json"}, {"Idempotency-Key", record.urn}}};
    return server_.Send(request, record.ToJson()).status();
  }

 private:
  Service server_;
};

// The record that a file ends in, or null. What a crash left of a line after it is cut off.
absl::StatusOr<Json> LastRecord(const fs::path& path) {
  ABX_LET(const UniqueFd file, OpenFile(path, O_RDWR));
  const off_t size = lseek(file.get(), 0, SEEK_END);
  for (off_t reach = 8192;; reach *= 16) {
    const off_t start = lseek(file.get(), std::max<off_t>(0, size - reach), SEEK_SET);
    ABX_LET(const std::string tail, ReadAll(file.get(), 32 * kMaxLogLineBytes, path.native()));
    const std::vector<std::string_view> lines = Split(tail, '\n');
    if (lines.size() < 3 && start > 0) continue;
    if (!lines.back().empty() &&
        ftruncate(file.get(), size - static_cast<off_t>(lines.back().size())) != 0)
      return Errno("repair ", path);
    if (lines.size() < 2) return Json();
    const Json record = Json::ParseOrNull(lines[lines.size() - 2]);
    if (record["hash"].is_string()) return record;
    return Damaged(path, " does not end in a record; move it aside");
  }
}

// One chain over daily files. The feed's lock keeps other writers out.
class Mirror : public EventAdapter {
 public:
  explicit Mirror(fs::path directory) : directory_(std::move(directory)) {}

  absl::Status Deliver(const EventRecord& record) override {
    ABX_TRY(MakePrivateDirectories(directory_));
    ABX_LET(Strings names, ListDirectory(AT_FDCWD, directory_));
    std::erase_if(names, [](const std::string& name) { return !name.ends_with(".jsonl"); });
    Json last;
    for (auto name = names.rbegin(); name != names.rend() && last.is_null(); ++name) {
      ABX_LET(last, LastRecord(directory_ / *name));
    }
    if (last["position"].count() >= record.position) return absl::OkStatus();
    ABX_LET(Json line, Json::Parse(record.ToJson()));
    line.Set("seq", last.is_null() ? 0 : last["seq"].count().value_or(0) + 1);
    line.Set("prev_hash", last.is_null() ? FirstPrevHash() : last["hash"].bytes());
    line.Set("hash", ChainHash(line));
    // The files' order is the chain's, even if the clock goes back.
    const fs::path path = directory_ / std::max(Cat(line["ts"].str().substr(0, 10), ".jsonl"),
                                                names.empty() ? "" : names.back());
    if (!Exists(path)) return CreateFile(path, line.Canonical() + '\n', 0600);
    ABX_LET(const UniqueFd file, OpenFile(path, O_WRONLY | O_APPEND));
    ABX_TRY(WriteAll(file.get(), line.Canonical() + '\n', path.native()));
    return fdatasync(file.get()) == 0 ? absl::OkStatus() : Errno("sync ", path);
  }

 private:
  fs::path directory_;
};

}  // namespace

Made<EventAdapter> HttpSink(Service server) { return std::make_shared<Http>(std::move(server)); }
Made<EventAdapter> JsonlMirror(const fs::path& directory) {
  return std::make_shared<Mirror>(directory);
}

}  // namespace agentbox
