#include "model/meter.h"

namespace agentbox {
namespace {

constexpr size_t kMaxModelBytes = 256;

}  // namespace

Meter::Meter(const Dialect& dialect, std::string_view path, std::string& body)
    : events_(path), request_bytes_(body.size()) {
  Json request = Json::ParseOrNull(body);
  model_ = dialect.ModelOf(path, request).substr(0, kMaxModelBytes);
  dialect.AskForUsage(request, body);
}

ModelCall Meter::Guess() const {
  // Text has some three or four bytes to a token, and a stream wraps each in many more.
  return {.model = model_,
          .guessed = (seen_.usage.input ? 0 : request_bytes_ / 3) + (reply_bytes_ / 30) + 1};
}

void Meter::Feed(std::string_view piece) {
  reply_bytes_ += piece.size();
  events_.Feed(piece, [this](std::string_view json) {
    Dialect::ReadUsage(json, seen_);
    tool_uses_.Read(json);
  });
  seen_.failed |= events_.failed();
}

std::optional<ModelCall> Meter::Take() {
  ModelCall call{.model = model_};
  bool added = false;
  for (const auto count :
       {&Usage::input, &Usage::cached, &Usage::cache_write, &Usage::output, &Usage::reasoning}) {
    const std::optional<uint64_t>& seen = seen_.usage.*count;
    std::optional<uint64_t>& taken = taken_.*count;
    if (!seen) continue;
    call.usage.*count = *seen - std::min(*seen, taken.value_or(0));
    added = added || seen > taken;
    taken = std::max(seen, taken);
  }
  return added ? std::optional(call) : std::nullopt;
}

}  // namespace agentbox
