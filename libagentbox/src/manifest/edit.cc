// Changing a manifest's values, with its comments and layout kept.

#include <span>

#include "agentbox/manifest.h"
#include "agentbox/text.h"
#include "base/crypto.h"
#include "base/unicode.h"
#include "manifest/authoring.h"
#include "manifest/layer.h"
#include "manifest/toml.h"

namespace agentbox {
namespace {

using Path = std::span<const std::string>;

std::string KeyText(Path path) {
  Strings parts;
  for (const std::string& part : path) parts.push_back(IsWord(part, "_-") ? part : QuoteJson(part));
  return Join(parts, ".");
}

std::string ValueText(const Json& value) {
  Strings items;
  for (const Json& item : value.items()) items.push_back(ValueText(item));
  return value.is_array() ? Cat('[', Join(items, ", "), ']') : value.Canonical();
}

// Every value that is no table, by its key.
void Flatten(const Json& values, const std::string& prefix,
             std::map<std::string, std::string>& flat) {
  for (const auto& [name, value] : values.members()) {
    const std::string key = Cat(prefix, prefix.empty() ? "" : ".", KeyText({&name, 1}));
    if (value.is_object()) Flatten(value, key, flat);
    if (!value.is_object()) flat[key] = value.Canonical();
  }
}

std::map<std::string, std::string> Settings(const TomlDocument& document) {
  std::map<std::string, std::string> flat;
  Flatten(TomlToJson(document.root), "", flat);
  return flat;
}

size_t NextLine(std::string_view text, size_t at) {
  return std::min(text.find('\n', at), text.size() - 1) + 1;
}

size_t OffsetOf(std::string_view text, Position position) {
  size_t at = 0;
  for (uint32_t line = 1; line < position.line && at < text.size(); ++line) at = NextLine(text, at);
  for (uint32_t column = 1; column < position.column && at < text.size(); ++column) {
    at += std::max<size_t>(DecodeRune(text.substr(at)).size, 1);
  }
  return at;
}

// Of the line that holds the offset `at`.
size_t LineStart(std::string_view text, size_t at) {
  return at == 0 ? 0 : text.rfind('\n', at - 1) + 1;
}

// Comments between an array's items go above it.
std::string CommentsIn(std::string_view text, const TomlNode& node, std::string_view newline) {
  std::string gaps;
  size_t at = OffsetOf(text, node.begin);
  for (const TomlNode& item : node.children) {
    gaps += text.substr(at, OffsetOf(text, item.begin) - at);
    at = OffsetOf(text, item.end);
  }
  if (node.type == TomlNode::Type::kArray) gaps += text.substr(at, OffsetOf(text, node.end) - at);
  std::string comments;
  for (const std::string_view line : Fields(gaps, '\n')) {
    if (Contains(line, "#")) Append(comments, Trim(line.substr(line.find('#'))), newline);
  }
  return comments;
}

std::string Replaced(std::string text, const TomlNode& node, const Json& value,
                     std::string_view newline) {
  const std::string comments = CommentsIn(text, node, newline);
  const size_t start = LineStart(text, OffsetOf(text, node.key_at));
  const size_t begin = value.is_null() ? start : OffsetOf(text, node.begin);
  size_t end = OffsetOf(text, node.end);
  if (value.is_null()) end = std::min(text.find_first_not_of(" \t", end), text.size());
  if (value.is_null() && end < text.size() && text[end] != '#') end = NextLine(text, end);
  return text.replace(begin, end - begin, value.is_null() ? "" : ValueText(value))
      .insert(start, comments);
}

// The ways in which the setting might be made, best first. The parser tells which of them works.
Strings Candidates(std::string text, const TomlNode& root, Path path, const Json& value) {
  const std::string_view newline = Contains(text, "\r\n") ? "\r\n" : "\n";
  std::vector<const TomlNode*> nodes = {&root};
  while (nodes.size() <= path.size() && nodes.back()->Find(path[nodes.size() - 1]) != nullptr)
    nodes.push_back(nodes.back()->Find(path[nodes.size() - 1]));
  if (nodes.size() > path.size()) return {Replaced(text, *nodes.back(), value, newline)};
  if (value.is_null()) return {text};
  if (!text.empty() && !text.ends_with('\n')) text += newline;
  const auto entry = [&](size_t depth) {
    return Cat(KeyText(path.subspan(depth)), " = ", ValueText(value));
  };
  Strings candidates;
  const std::string appended =
      Cat(text, text.empty() ? "" : newline, '[', KeyText(path.first(path.size() - 1)), ']',
          newline, entry(path.size() - 1), newline);
  if (nodes.size() < path.size()) candidates.push_back(appended);
  for (size_t depth = nodes.size() - 1; depth > 0; --depth) {
    const TomlNode& table = *nodes[depth];
    size_t at = OffsetOf(text, table.begin);
    if (text[at] == '{')
      candidates.push_back(
          Cat(text).insert(at + 1, Cat(' ', entry(depth), table.children.empty() ? " " : ",")));
    for (const TomlNode& child : table.children) {
      if (child.type != TomlNode::Type::kTable) at = std::max(at, OffsetOf(text, child.end));
    }
    for (size_t spelled = depth + 1; spelled-- > 0;)
      candidates.push_back(Cat(text).insert(NextLine(text, at), Cat(entry(spelled), newline)));
  }
  candidates.push_back(appended);
  return candidates;
}

absl::StatusOr<std::string> WithValue(const std::string& text, Path path, const Json& value) {
  if (path.size() < 2 || path.size() > 8 || value.is_object())
    return Invalid("a change is to one key of a table");
  const TomlDocument before = ParseToml(text);
  if (!before.error.empty())
    return Unready("the manifest is not valid TOML at line ", before.error_at.line,
                   "; mend that by hand");
  std::map<std::string, std::string> wanted = Settings(before);
  wanted[KeyText(path)] = value.Canonical();
  if (value.is_null()) wanted.erase(KeyText(path));
  if (wanted == Settings(before)) return text;
  for (const std::string& candidate : Candidates(text, before.root, path, value)) {
    const TomlDocument after = ParseToml(candidate);
    if (after.error.empty() && Settings(after) == wanted) return candidate;
  }
  return Unready("cannot edit a manifest that is laid out like this; change ", KeyText(path),
                 " by hand");
}

// The lines that go and those that come, each table's after its header.
std::string Difference(std::string_view before, std::string_view after) {
  const std::vector<std::string_view> old_lines = Split(before, '\n');
  const std::vector<std::string_view> new_lines = Split(after, '\n');
  std::string diff;
  std::string_view table;
  for (size_t i = 0, j = 0; i < old_lines.size() || j < new_lines.size();) {
    // The nearest place at which the two agree again.
    size_t gone = old_lines.size() - i;
    size_t come = new_lines.size() - j;
    for (size_t a = 0; a < std::min<size_t>(old_lines.size() - i, 200) && a < gone + come; ++a) {
      for (size_t b = 0; b < std::min<size_t>(new_lines.size() - j, 200) && a + b < gone + come;
           ++b) {
        if (old_lines[i + a] == new_lines[j + b] && (a + b == 0 || !Trim(new_lines[j + b]).empty()))
          std::tie(gone, come) = std::pair(a, b);
      }
    }
    if (gone + come == 0 && old_lines[i].starts_with('[')) table = Trim(old_lines[i]);
    if (gone + come == 0) ++i, ++j;
    if (gone + come > 0 && !table.empty()) Append(diff, "@@ ", std::exchange(table, {}), '\n');
    for (; gone > 0; --gone, ++i)
      diff += Trim(old_lines[i]).empty() ? "" : Cat('-', Trim(old_lines[i]), '\n');
    for (; come > 0; --come, ++j)
      diff += Trim(new_lines[j]).empty() ? "" : Cat('+', Trim(new_lines[j]), '\n');
  }
  return diff;
}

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

}  // namespace

absl::StatusOr<std::string> WithAllowedHost(std::string_view text, std::string_view pattern) {
  const std::string_view mark = text.starts_with("\xef\xbb\xbf") ? text.substr(0, 3) : "";
  std::string edited = DecodeText(text);
  const std::string_view newline = Contains(edited, "\r\n") ? "\r\n" : "\n";
  const TomlDocument before = ParseToml(edited);
  if (const TomlNode* list = before.root.Find("egress", "allow")) {
    AddToArray(edited, *list, QuoteJson(pattern), newline);
  } else {
    AddKey(edited, before.root.Find("egress"), QuoteJson(pattern), newline);
  }
  const TomlDocument after = ParseToml(edited);
  const TomlNode* list = after.root.Find("egress", "allow");
  if (list == nullptr || list->children.empty() || list->children.back().value.str() != pattern) {
    return Unready("cannot edit a manifest that is laid out like this; add ", QuoteJson(pattern),
                   " to egress.allow by hand");
  }
  return Cat(mark, edited);
}

absl::StatusOr<ManifestEdit> Project::PlanEdit(const ManifestChanges& changes) const {
  if (changes.size() > 500) return TooLarge("that is more than the limit of 500 changes");
  ManifestEdit edit{.file = file.empty() ? root / "agentbox.toml" : file};
  ABX_LET(const std::string bytes,
          Exists(edit.file) ? ReadFile(edit.file, Manifest::kMaxBytes) : "");
  const std::string before = DecodeText(bytes);
  std::string text = before;
  for (const auto& [path, json] : changes) {
    ABX_LET(const Json value, Json::Parse(json, 4));
    ABX_LET(text, WithValue(text, path, value));
  }
  edit.digest = Sha256Hex(bytes);
  edit.text = Cat(bytes.starts_with("\xef\xbb\xbf") ? "\xef\xbb\xbf" : "", text);
  const TomlDocument parsed = ParseToml(text);
  edit.values = TomlToJson(parsed.root).Canonical();
  if (!parsed.error.empty()) {
    const std::vector<std::string_view> lines = Split(text, '\n');
    const size_t line = std::clamp<size_t>(parsed.error_at.line, 1, lines.size());
    edit.syntax_error = Cat("line ", line, ": ", parsed.error, '\n', lines[line - 1]);
  }
  edit.diff = Difference(before, text);
  Manifest scratch = UsersManifest();
  edit.findings = ApplyLayer(text, edit.file, scratch).findings;
  return edit;
}

std::string ManifestEdit::ToJson() const {
  Json::Array listed;
  for (const ManifestFinding& finding : findings) {
    listed.push_back(Json::Object(
        {{"severity", finding.severity == ManifestFinding::Severity::kError ? "error" : "warning"},
         {"message", finding.message}}));
  }
  return Json::Object({{"file", file.native()},
                       {"before", digest},
                       {"values", Json::Parse(values).value_or(Json::Object())},
                       {"diff", diff},
                       {"findings", listed},
                       {"syntax_error", OrNull(syntax_error)}})
      .Canonical();
}

}  // namespace agentbox
