#pragma once

#include <future>
#include <mutex>

#include "base/common.h"

namespace agentbox {

// Questions that may take long to answer. Those who have the same one wait for its one answer, and
// hold up no other. Safe on any thread.
template <typename Question>
class AskedOnce {
 public:
  explicit AskedOnce(size_t most = SIZE_MAX) : most_(most) {}

  // No, without asking, once there have been `most` different ones.
  bool Answer(const Question& question, const std::function<bool()>& ask) {
    std::unique_lock lock(mutex_);
    if (!answers_.contains(question)) {
      if (answers_.size() >= most_) return false;
      answers_[question] = std::async(std::launch::deferred, ask).share();
    }
    const std::shared_future<bool> answer = answers_[question];
    lock.unlock();
    return answer.get();
  }

 private:
  size_t most_;
  std::mutex mutex_;
  std::map<Question, std::shared_future<bool>> answers_;
};

}  // namespace agentbox
