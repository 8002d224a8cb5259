#include "run/screen.h"

namespace agentbox {
namespace {

constexpr size_t kMaxDrawnBytes = size_t{256} << 10;
constexpr size_t kMaxSequenceBytes = size_t{64} << 10;
constexpr size_t kMaxModes = 100;
constexpr char kEscape = '\x1b';
constexpr std::array<uint64_t, 3> kOtherScreens = {47, 1047, 1049};
// Lines wrap and the cursor shows, unless a program says otherwise.
constexpr std::array<uint64_t, 2> kUsuallyOn = {7, 25};

// Of the sequence that starts `text`; 0 if its end has not come.
size_t SequenceSize(std::string_view text) {
  if (text.size() < 2) return 0;
  const bool is_string = Contains("]P_^X", text.substr(1, 1));
  for (size_t at = text[1] == '[' || is_string ? 2 : 1; at < text.size(); ++at) {
    const char c = text[at];
    if (is_string ? c == '\a' || (c == '\\' && text[at - 1] == kEscape)
                  : c < ' ' || c >= (text[1] == '[' ? '@' : '0'))
      return at + 1;
  }
  return 0;
}

}  // namespace

std::string Screen::Feed(std::string_view bytes) {
  const std::string text = std::exchange(pending_, {}).append(bytes);
  std::string answers;
  if (drawn_.empty() || drawn_.back().size() > kMaxDrawnBytes / 16) drawn_.emplace_back();
  for (std::string_view rest = text; !rest.empty();) {
    const bool is_sequence = rest[0] == kEscape;
    const std::string_view piece =
        rest.substr(0, is_sequence ? SequenceSize(rest) : rest.find(kEscape));
    if (piece.empty()) {
      if (rest.size() < kMaxSequenceBytes) pending_ = rest;
      break;
    }
    rest.remove_prefix(piece.size());
    if (is_sequence && !Take(piece, answers)) continue;
    drawn_.back() += piece;
    drawn_bytes_ += piece.size();
  }
  for (; drawn_bytes_ > kMaxDrawnBytes && drawn_.size() > 1; drawn_.pop_front())
    drawn_bytes_ -= drawn_.front().size();
  return answers;
}

bool Screen::Take(std::string_view sequence, std::string& answers) {
  std::string_view body = sequence;
  // Of the strings, only titles and links draw. Others ask, notify or fill the clipboard.
  if (Consume(body, "\x1b]"))
    return body.starts_with("0;") || body.starts_with("2;") || body.starts_with("8;");
  if (!Consume(body, "\x1b[")) return sequence.size() <= 3;
  const char last = body.back();
  body.remove_suffix(1);
  if (last == 'n' && body == "6") answers += "\x1b[1;1R";
  if (last == 'c' && (body.empty() || body == "0")) answers += "\x1b[?62c";
  if ((last == 'h' || last == 'l') && Consume(body, "?")) {
    SetModes(body, last == 'h');
  } else if (last == 'u' && body.starts_with('>')) {
    if (keyboards_.size() < kMaxModes) keyboards_.emplace_back(sequence);
  } else if (last == 'u' && Consume(body, "<")) {
    keyboards_.resize(keyboards_.size() -
                      std::min<size_t>(keyboards_.size(), ParseUint(body).value_or(1)));
  } else if (last == 'm' && body.starts_with(">4")) {
    other_keys_ = sequence;
  } else {
    return !Contains("nct", {&last, 1}) && !body.starts_with('?') && !body.starts_with('>') &&
           !body.ends_with('$');
  }
  return false;
}

void Screen::SetModes(std::string_view numbers, bool on) {
  for (const std::string_view number : Fields(numbers, ';')) {
    const uint64_t mode = ParseUint(number).value_or(0);
    if (modes_.size() < kMaxModes || modes_.contains(mode)) modes_[mode] = on;
    if (!Has(kOtherScreens, mode)) continue;
    drawn_.assign(1, "");
    drawn_bytes_ = 0;
  }
}

std::string Screen::Replay() const {
  std::string text;
  for (const auto& [mode, on] : modes_) {
    if (on != Has(kUsuallyOn, mode)) Append(text, "\x1b[?", mode, on ? 'h' : 'l');
  }
  return Cat(text, Join(keyboards_, ""), other_keys_, Join(drawn_, ""), pending_);
}

std::string Screen::Reset() const {
  // The first ends a sequence that was cut short.
  std::string text = Cat(pending_.empty() ? "" : "\x18", "\x1b[0m");
  if (!keyboards_.empty()) Append(text, "\x1b[<", keyboards_.size(), 'u');
  if (!other_keys_.empty()) text += "\x1b[>4m";
  for (const auto& [mode, on] : modes_) {
    if (on != Has(kUsuallyOn, mode)) Append(text, "\x1b[?", mode, on ? 'l' : 'h');
  }
  // All rows scroll again, and what comes next goes below what was drawn.
  return text +
         "\x1b"
         "7\x1b[r\x1b"
         "8\r\n\x1b[J";
}

size_t FindDetachKey(std::string_view typed) {
  size_t first = typed.find('\x1c');
  for (const char* form :
       {"\x1b[92;5u", "\x1b[92;5:1u", "\x1b[92;69u", "\x1b[92;133u", "\x1b[27;5;92~"})
    first = std::min(first, typed.find(form));
  return first;
}

}  // namespace agentbox
