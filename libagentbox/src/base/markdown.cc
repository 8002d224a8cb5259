#include "base/markdown.h"

#include "agentbox/text.h"
#include "base/unicode.h"

namespace agentbox {

std::string CodeBlock(std::string_view whole) {
  constexpr size_t kMaxQuotedBytes = 8000;
  const std::string text =
      EscapeForTerminal(TruncateUtf8(ReplaceAll(whole, "\r\n", "\n"), kMaxQuotedBytes));
  return Cat(CodeFenceFor(text), "text\n", text,
             whole.size() > kMaxQuotedBytes ? "\n[cut short]" : "", '\n', CodeFenceFor(text),
             "\n\n");
}

std::string CodeSpan(std::string_view whole, size_t max_bytes) {
  const std::string text =
      ReplaceAll(EscapeForTerminal(TruncateUtf8(whole, max_bytes)), "\n", " ") +
      (whole.size() > max_bytes ? "..." : "");
  return Contains(text, "`") ? Cat(CodeFenceFor(text), ' ', text, ' ', CodeFenceFor(text))
                             : Cat('`', text, '`');
}

}  // namespace agentbox
