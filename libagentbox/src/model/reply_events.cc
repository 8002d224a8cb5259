#include "model/reply_events.h"

#include "base/encoding.h"
#include "model/dialect.h"
#include "net/byte_reader.h"

namespace agentbox {

ReplyEvents::ReplyEvents(std::string_view path) : framed_(path.ends_with(kBedrockStream)) {}

// A frame has its size, that of its headers, a checksum, the headers, JSON, and another checksum.
void ReplyEvents::FeedFrames(std::string_view piece, Read read) {
  constexpr size_t kPrelude = 12;
  if (held_.size() < kMaxReplyBytes) held_ += piece;
  std::string_view rest = held_;
  while (rest.size() >= kPrelude) {
    ByteReader sizes(rest);
    const size_t total = sizes.Number(4);
    const size_t start = kPrelude + sizes.Number(4);
    if (total > rest.size() || start + 4 > total) break;
    const Json payload = Json::ParseOrNull(rest.substr(start, total - start - 4));
    failed_ |= payload["message"].is_string();
    read(FromBase64(payload["bytes"].str()).value_or(""));
    rest.remove_prefix(total);
  }
  held_.erase(0, held_.size() - rest.size());
}

void ReplyEvents::Feed(std::string_view piece, Read read) {
  if (framed_) return FeedFrames(piece, read);
  if (const std::string_view text = Trim(piece); !whole_ && !text.empty())
    whole_ = text[0] == '{' || text[0] == '[';
  const bool ended = piece.empty();
  const bool whole = whole_.value_or(false);
  do {
    const size_t end = whole ? std::string_view::npos : piece.find('\n');
    if (held_.size() < kMaxReplyBytes) held_ += piece.substr(0, end);
    if (end == std::string_view::npos && !ended) return;
    piece.remove_prefix(ended ? 0 : end + 1);
    std::string_view text = held_;
    if (whole || Consume(text, "data:")) read(text);
    held_.clear();
  } while (!piece.empty());
}

}  // namespace agentbox
