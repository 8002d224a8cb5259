#include "manifest/placeholders.h"

namespace agentbox {

std::string Fill(std::string_view text, const std::map<std::string, std::string>& values) {
  std::string out;
  while (!text.empty()) {
    const auto value = text[0] == '{' ? values.find(std::string(text.substr(0, text.find('}') + 1)))
                                      : values.end();
    out += value == values.end() ? text.substr(0, 1) : value->second;
    text.remove_prefix(value == values.end() ? 1 : value->first.size());
  }
  return out;
}

absl::StatusOr<std::string> ReferToVariables(std::string_view shell_command) {
  std::string out;
  char quote = '\0';
  while (!shell_command.empty()) {
    const auto* const found = std::ranges::find_if(
        kPlaceholders, [&](const auto& entry) { return shell_command.starts_with(entry.first); });
    if (found != kPlaceholders.end() && !out.ends_with('$')) {
      // Quoting starts afresh inside these, and following that would take a shell's whole parser.
      if (Contains(out, "<<") || (quote != '\0' && (Contains(out, "$(") || Contains(out, "`")))) {
        return Invalid("cannot quote ", found->first,
                       " safely in a here-document or a nested command; write \"$", found->second,
                       "\" there");
      }
      const std::string_view leave = quote == '\'' ? "'" : "";
      const std::string_view guard = quote == '"' ? "" : "\"";
      Append(out, leave, guard, "${", found->second, '}', guard, leave);
      shell_command.remove_prefix(found->first.size());
      continue;
    }
    const char c = shell_command[0];
    if ((c == '\'' || c == '"') && (quote == '\0' || quote == c)) quote = quote == c ? '\0' : c;
    std::string_view taken = shell_command.substr(0, c == '\\' && quote != '\'' ? 2 : 1);
    const bool comment =
        c == '#' && quote == '\0' && (out.empty() || Contains(" \t\n;", {&out.back(), 1}));
    if (comment) taken = shell_command.substr(0, shell_command.find('\n'));
    out += taken;
    shell_command.remove_prefix(taken.size());
  }
  return out;
}

}  // namespace agentbox
