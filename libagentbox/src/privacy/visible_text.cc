#include "privacy/visible_text.h"

#include "privacy/triggers.h"

namespace agentbox {
namespace {

// The length of the control sequence at the start of `text`, or 0.
size_t ControlSequence(std::string_view text) {
  if (text.starts_with("\x1b(B")) return 3;
  const size_t last = text.starts_with("\x1b[")
                          ? text.substr(0, 64).find_first_not_of("0123456789;:?", 2)
                          : std::string_view::npos;
  return last != std::string_view::npos && (text[last] == 'm' || text[last] == 'K') ? last + 1 : 0;
}

// A zero between the characters of UTF-16, as opposed to one that parts two strings. Only the line
// counts, so that the answer is the same wherever the text was split.
bool IsPadding(std::string_view text, size_t at) {
  if (at < 2 || at + 2 >= text.size() || EndsLine(text[at - 1]) || EndsLine(text[at + 1])) {
    return at == 0 || at + 1 == text.size() || EndsLine(text[at - 1]) || EndsLine(text[at + 1]) ||
           (at >= 2 && text[at - 2] == '\0') || (at + 2 < text.size() && text[at + 2] == '\0');
  }
  return text[at - 2] == '\0' || text[at + 2] == '\0';
}

}  // namespace

std::string_view VisibleText::Read(std::string_view text) {
  origins_.clear();
  if (text.find('\x1b') == std::string_view::npos && text.find('\0') == std::string_view::npos)
    return text;
  visible_.clear();
  for (size_t at = 0; at < text.size();) {
    size_t hidden = text[at] == '\x1b' ? ControlSequence(text.substr(at)) : 0;
    if (text[at] == '\0' && IsPadding(text, at)) hidden = 1;
    if (hidden == 0) {
      visible_ += text[at];
      origins_.push_back(static_cast<uint32_t>(at));
    }
    at += std::max<size_t>(hidden, 1);
  }
  return visible_;
}

// In UTF-16 the span runs from its first character's byte to its last's, and so does the
// placeholder.
void AppendPlaceholder(std::string& out, std::string_view label, std::string_view hidden) {
  const bool wide = hidden.size() > 2 && hidden[1] == '\0';
  out += '[';
  for (const char c : Cat(label, ']')) {
    if (wide) out += '\0';
    out += c;
  }
}

}  // namespace agentbox
