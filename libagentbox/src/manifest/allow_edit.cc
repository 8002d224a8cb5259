#include <algorithm>

#include "agentbox/text.h"
#include "base/error.h"
#include "base/unicode.h"
#include "manifest/authoring.h"
#include "manifest/toml.h"

namespace agentbox {
namespace {

void AddToArray(std::string& text, const TomlNode& array, const std::string& item,
                std::string_view newline) {
  if (array.children.empty()) {
    text.insert(OffsetOf(text, array.begin) + 1, item);
    return;
  }
  const TomlNode& last = array.children.back();
  const size_t after_last = OffsetOf(text, last.end);
  if (last.end.line == array.end.line) {
    text.insert(after_last, ", " + item);
    return;
  }
  // One item a line: a new line keeps the last item's comment with that item.
  const size_t start = LineStart(text, after_last);
  const std::string indent = text.substr(start, text.find_first_not_of(" \t", start) - start);
  const bool has_comma = Trim(std::string_view(text).substr(after_last)).starts_with(',');
  text.insert(text.find('\n', after_last) + 1, Cat(indent, item, ',', newline));
  if (!has_comma) text.insert(after_last, ",");
}

void AddKey(std::string& text, const TomlNode* egress, const std::string& item,
            std::string_view newline) {
  const std::string entry = Cat("allow = [", item, ']');
  if (!text.empty() && !text.ends_with('\n')) text += newline;
  const size_t begin = egress == nullptr ? 0 : OffsetOf(text, egress->begin);
  const size_t start = LineStart(text, begin);
  std::string line =
      egress == nullptr ? "" : text.substr(start, text.find_first_of("#\r\n", start) - start);
  std::erase_if(line, [](char c) { return c == ' ' || c == '\t' || c == '"'; });
  if (line == "[egress]") {
    text.insert(text.find('\n', begin) + 1, Cat(entry, newline));
  } else if (egress != nullptr && text[begin] == '{') {
    text.insert(begin + 1, Cat(' ', entry, egress->children.empty() ? " " : ","));
  } else if (line.starts_with("egress.")) {
    text.insert(start, Cat("egress.", entry, newline));
  } else {
    Append(text, text.empty() ? "" : newline, "[egress]", newline, entry, newline);
  }
}

const TomlNode* AllowList(const TomlDocument& document) {
  const TomlNode* egress = document.root.Find("egress");
  return egress == nullptr ? nullptr : egress->Find("allow");
}

}  // namespace

absl::StatusOr<std::string> WithAllowedHost(std::string_view text, std::string_view pattern) {
  const std::string_view mark = text.starts_with("\xef\xbb\xbf") ? text.substr(0, 3) : "";
  std::string edited = DecodeText(text);
  const std::string_view newline = Contains(edited, "\r\n") ? "\r\n" : "\n";
  const TomlDocument before = ParseToml(edited);
  if (const TomlNode* list = AllowList(before)) {
    AddToArray(edited, *list, QuoteJson(pattern), newline);
  } else {
    AddKey(edited, before.root.Find("egress"), QuoteJson(pattern), newline);
  }
  const TomlDocument after = ParseToml(edited);
  const TomlNode* list = AllowList(after);
  if (list == nullptr || list->children.empty() || list->children.back().value.str() != pattern) {
    return Unready("cannot edit a manifest that is laid out like this; add ", QuoteJson(pattern),
                   " to egress.allow by hand");
  }
  return Cat(mark, edited);
}

}  // namespace agentbox
