#pragma once

#include "agentbox/journal.h"
#include "bridge.h"

namespace agentbox::python {

inline Source SourceOf(bool observed) { return observed ? Source::kObserved : Source::kClaimed; }

template <typename Item>
std::vector<std::string> JsonOfEach(const std::vector<Item>& items) {
  std::vector<std::string> texts;
  for (const Item& item : items) texts.push_back(item.ToJson());
  return texts;
}

// True, False, or a list of sequence numbers.
inline Disclosure DisclosureOf(const py::object& events) {
  if (!py::isinstance<py::bool_>(events)) {
    return {.kind = Disclosure::Kind::kListed, .events = events.cast<std::vector<uint64_t>>()};
  }
  return {.kind = events.cast<bool>() ? Disclosure::Kind::kAll : Disclosure::Kind::kNone};
}

// Collects one batch of events, so that a Python iterator holds little at a time.
class EventBatch {
 public:
  bool Add(const Event& event) {
    bytes_ += events_.emplace_back(event.json).size();
    return bytes_ < (size_t{1} << 20);
  }
  const std::vector<std::string>& events() const { return events_; }

 private:
  std::vector<std::string> events_;
  size_t bytes_ = 0;
};

}  // namespace agentbox::python
