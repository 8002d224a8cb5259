#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/json.h"
#include "net/http_client.h"

namespace agentbox {

// Posts items in the background, as a best effort: what a server will not take is dropped, and
// nothing waits for it. Safe on any thread.
class Poster {
 public:
  struct Request {
    std::string path = {};  // What to add to the URL's.
    std::string body = {};
    std::string content_type = "application/json";
    std::vector<std::pair<std::string, std::string>> fields = {};
    absl::Duration timeout = absl::Seconds(5);
  };
  // Makes one of the items that are waiting.
  using Pack = std::function<Request(Json::Array items)>;

  Poster(Url url, Pack pack) : url_(std::move(url)), pack_(std::move(pack)) {}
  // Gives what is waiting half a second to leave.
  ~Poster();

  void Post(Json item);

 private:
  void Run();

  Url url_;
  Pack pack_;
  std::mutex mutex_;
  std::condition_variable changed_;
  Json::Array waiting_;
  bool sending_ = false;
  bool closing_ = false;
  StopSource stop_;
  std::jthread thread_;
};

}  // namespace agentbox
