#include "net/poster.h"

#include "base/thread.h"

namespace agentbox {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxWaiting = 2048;

}  // namespace

Poster::~Poster() {
  std::unique_lock lock(mutex_);
  closing_ = true;
  changed_.notify_all();
  changed_.wait_for(lock, 500ms, [this] { return waiting_.empty() && !sending_; });
  stop_.Stop();
}

void Poster::Post(Json item) {
  const std::lock_guard lock(mutex_);
  if (!thread_.joinable()) {
    absl::StatusOr<std::jthread> thread = StartThread([this] { Run(); });
    if (!thread.ok()) return;
    thread_ = *std::move(thread);
  }
  if (waiting_.empty()) changed_.notify_all();
  if (waiting_.size() < kMaxWaiting) waiting_.push_back(std::move(item));
}

void Poster::Run() {
  const absl::StatusOr<HttpClient> client = HttpClient::Create(url_);
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return closing_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    Json::Array items = std::exchange(waiting_, {});
    sending_ = true;
    lock.unlock();
    const Request packed = pack_(std::move(items));
    HttpHead request{.method = "POST",
                     .target = url_.path.ends_with('/') && !packed.path.empty()
                                   ? url_.path + packed.path.substr(1)
                                   : url_.path + packed.path,
                     .fields = packed.fields};
    request.Set("Content-Type", packed.content_type);
    if (client.ok())
      client->Start(request, packed.body, Deadline::After(packed.timeout, stop_.token()))
          .IgnoreError();
    lock.lock();
    sending_ = false;
    changed_.notify_all();
    // What comes meanwhile goes as one.
    changed_.wait_for(lock, 50ms, [this] { return closing_; });
  }
}

}  // namespace agentbox
