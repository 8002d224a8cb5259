#include "model/meter.h"

namespace agentbox {
namespace {

constexpr size_t kMaxMeteredBytes = size_t{64} << 20;
constexpr size_t kMaxModelBytes = 256;

}  // namespace

Meter::Meter(const Dialect& dialect, std::string_view path, std::string& body) {
  Json request = Json::ParseOrNull(body);
  model_ = dialect.ModelOf(path, request).substr(0, kMaxModelBytes);
  dialect.AskForUsage(request, body);
}

void Meter::Feed(std::string_view piece) {
  if (const std::string_view text = Trim(piece); !whole_ && !text.empty())
    whole_ = text[0] == '{' || text[0] == '[';
  const bool ended = piece.empty();
  const bool whole = whole_.value_or(false);
  do {
    const size_t end = whole ? std::string_view::npos : piece.find('\n');
    if (held_.size() < kMaxMeteredBytes) held_ += piece.substr(0, end);
    if (end == std::string_view::npos && !ended) return;
    piece.remove_prefix(ended ? 0 : end + 1);
    std::string_view text = held_;
    if (whole || Consume(text, "data:")) Dialect::ReadUsage(text, seen_);
    held_.clear();
  } while (!piece.empty());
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
