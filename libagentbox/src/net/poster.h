#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/json.h"
#include "net/http_client.h"

namespace agentbox {

// Posts JSON in the background, as a best effort: what a server will not take is dropped, and
// nothing waits for it. Safe on any thread.
class Poster {
 public:
  // Makes one request of the items that are waiting: what to add to the URL's path, and the body.
  using Pack = std::function<std::pair<std::string, Json>(Json::Array items)>;

  Poster(Url url, Pack pack) : url_(std::move(url)), pack_(std::move(pack)) {}
  // Gives what is waiting a tenth of a second to leave.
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
