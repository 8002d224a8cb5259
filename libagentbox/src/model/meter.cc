#include "model/meter.h"

#include "base/encoding.h"
#include "net/byte_reader.h"

namespace agentbox {
namespace {

constexpr size_t kMaxMeteredBytes = size_t{64} << 20;
constexpr size_t kMaxModelBytes = 256;

}  // namespace

Meter::Meter(const Dialect& dialect, std::string_view path, std::string& body)
    : framed_(path.ends_with(kBedrockStream)), request_bytes_(body.size()) {
  Json request = Json::ParseOrNull(body);
  model_ = dialect.ModelOf(path, request).substr(0, kMaxModelBytes);
  dialect.AskForUsage(request, body);
}

void Meter::Read(std::string_view json) {
  Dialect::ReadUsage(json, seen_);
  tool_uses_.Read(json);
}

// A frame has its size, that of its headers, a checksum, the headers, JSON, and another checksum.
void Meter::FeedFrames(std::string_view piece) {
  constexpr size_t kPrelude = 12;
  if (held_.size() < kMaxMeteredBytes) held_ += piece;
  std::string_view rest = held_;
  while (rest.size() >= kPrelude) {
    ByteReader sizes(rest);
    const size_t total = sizes.Number(4);
    const size_t start = kPrelude + sizes.Number(4);
    if (total > rest.size() || start + 4 > total) break;
    const Json payload = Json::ParseOrNull(rest.substr(start, total - start - 4));
    seen_.failed |= payload["message"].is_string();
    Read(FromBase64(payload["bytes"].str()).value_or(""));
    rest.remove_prefix(total);
  }
  held_.erase(0, held_.size() - rest.size());
}

ModelCall Meter::Guess() const {
  // Text has some three or four bytes to a token, and a stream wraps each in many more.
  return {.model = model_,
          .guessed = (seen_.usage.input ? 0 : request_bytes_ / 3) + (reply_bytes_ / 30) + 1};
}

void Meter::Feed(std::string_view piece) {
  reply_bytes_ += piece.size();
  if (framed_) return FeedFrames(piece);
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
    if (whole || Consume(text, "data:")) Read(text);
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
