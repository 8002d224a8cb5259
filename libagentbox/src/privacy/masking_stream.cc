#include "privacy/masking_stream.h"

#include <bit>

#include "privacy/json_redactor.h"
#include "privacy/scanner.h"

namespace agentbox {
namespace {

// Room for the longest spelling that is matched whole, in UTF-16.
constexpr size_t kMaskContextBytes = 4096;
// Less tells nothing of a value, and holding it would stall a prompt or a protocol.
constexpr size_t kTellingBytes = 3;

// How much of the end of `text` is an unfinished colour code, CRLF or character.
size_t UnfinishedUnit(std::string_view text) {
  const std::string_view end = text.substr(text.size() - std::min<size_t>(text.size(), 64));
  if (const size_t escape = end.rfind('\x1b');
      escape != std::string_view::npos &&
      end.find_first_not_of("[(0123456789;:?", escape + 1) == std::string_view::npos)
    return end.size() - escape;
  if (end.ends_with('\r')) return 1;
  for (size_t back = 1; back <= std::min<size_t>(end.size(), 3); ++back) {
    const auto ones =
        static_cast<size_t>(std::countl_one(static_cast<uint8_t>(end[end.size() - back])));
    if (ones != 1) return ones > back && ones <= 4 ? back : 0;
  }
  return 0;
}

}  // namespace

MaskingStream::MaskingStream(const Redactor& redactor)
    : redactor_(JsonRedactor::ImplOf(redactor)) {}

std::string MaskingStream::Feed(std::string_view bytes) {
  text_ += bytes;
  return Release(Hold::kAnyDoubt);
}

// How much of text_ can be passed on.
size_t MaskingStream::Certain(Hold hold) {
  if (hold == Hold::kNothing) return text_.size();
  const GrantedValues& granted = redactor_->granted;
  const size_t whole = text_.size() - UnfinishedUnit(text_);
  const size_t all = hold == Hold::kAnyDoubt ? whole : text_.size();
  if (granted.empty()) return all;
  const size_t from = whole - std::min(whole, kMaskContextBytes);
  const std::string_view end = visible_.Read(std::string_view(text_).substr(from, whole - from));
  size_t held = granted.Unfinished(end);
  if (hold == Hold::kAnyDoubt) {
    held = std::max(held, granted.UnfinishedPart(end));
  } else if (held < kTellingBytes) {
    held = 0;
  }
  return held == 0 ? all : from + visible_.Begin(end.size() - held);
}

std::string MaskingStream::Release(Hold hold) {
  const size_t cut = Certain(hold);
  if (cut <= passed_) return "";
  const std::string_view text = text_;
  std::vector<Span> spans;
  if (!redactor_->granted.empty()) redactor_->granted.Find(visible_.Read(text), spans);
  std::ranges::sort(spans, {}, &Span::begin);
  std::string out;
  size_t at = passed_;
  for (const Span& span : spans) {
    const size_t begin = visible_.Begin(span.begin);
    const size_t end = visible_.End(span.end);
    if (end <= at || begin >= std::max(cut, at)) continue;
    if (!hiding_ || begin >= at) {
      if (begin > at) out += text.substr(at, begin - at);
      AppendPlaceholder(out, span.rule->label, text.substr(begin, end - begin));
    }
    at = end;
    hiding_ = masked_ = true;
  }
  if (at < cut) {
    out += text.substr(at, cut - at);
    at = cut;
    hiding_ = false;
  }
  // No spelling has a line end in it.
  const size_t oldest = at - std::min(at, kMaskContextBytes);
  const size_t dropped = oldest + (text.substr(oldest, at - oldest).rfind('\n') + 1);
  text_.erase(0, dropped);
  passed_ = at - dropped;
  return out;
}

Json MaskGranted(const Redactor& redactor, const Json& value, bool& masked) {
  if (value.is_string()) {
    MaskingStream stream(redactor);
    std::string text = stream.Feed(value.str());
    text += stream.Finish();
    masked = masked || stream.masked();
    return text;
  }
  if (!value.is_array() && !value.is_object()) return value;
  Json copy = value.is_array() ? Json::Array() : Json::Object();
  for (const Json& item : value.items()) copy.Push(MaskGranted(redactor, item, masked));
  for (const auto& [key, member] : value.members())
    copy.Set(key, MaskGranted(redactor, member, masked));
  return copy;
}

}  // namespace agentbox
