
#include "privacy/checks.h"
#include "privacy/shapes.h"

namespace agentbox {
namespace {

using namespace std::string_view_literals;

constexpr bool IsNameChar(char c) { return IsAlnum(c) || c == '_' || c == '-' || c == '.'; }

// As find_first_of, which searches `characters` anew for each byte and so is ten times slower.
size_t SpanUntil(std::string_view text, std::string_view characters) {
  std::array<bool, 256> stops{};
  for (const char c : characters) stops[static_cast<uint8_t>(c)] = true;
  const auto stop = [&](char c) { return stops[static_cast<uint8_t>(c)]; };
  return static_cast<size_t>(std::ranges::find_if(text, stop) - text.begin());
}

// A cheap test that spares most names a full look.
bool MayBeSecretName(std::string_view name) {
  uint32_t window = 0;
  const auto code = [](std::string_view three) {
    return static_cast<uint32_t>((three[0] << 16) | (three[1] << 8) | three[2]);
  };
  return std::ranges::any_of(name, [&](char c) {
    window = ((window << 8) | static_cast<uint8_t>(c | ' ')) & 0xffffff;
    return window == code("key") || window == code("pas") || window == code("pwd") ||
           window == code("cre") || window == code("tok") || window == code("uth") ||
           window == code("mne") || window == code("pat");
  });
}

// Reads what follows one secret-like name.
class ValueReader {
 public:
  ValueReader(std::string_view before, std::string_view name, NameKind kind, std::string_view rest)
      : before_(before), name_(name), kind_(kind), rest_(rest) {}

  // The value to hide, or nothing.
  std::string_view Read() {
    if (before_.ends_with('<') && Consume(rest_, ">")) return Element();
    const bool quoted_name = SkipQuote();
    if (rest_.starts_with('[')) Skip("[0123456789");
    Skip("]");
    const bool tight = !SkipSpace();
    if (quoted_name && Consume(rest_, ",")) return SecondArgument();
    if (before_.ends_with("${") && (Consume(rest_, ":-") || Consume(rest_, ":=")))
      return Secret(rest_.substr(0, rest_.find('}')));
    if (quoted_name &&
        (Consume(rest_, "value=") || Consume(rest_, "Value=") || Consume(rest_, "content=")))
      return Quoted();
    if (!quoted_name && !tight && before_.ends_with("define ")) return Defined();
    if (rest_.starts_with("==") || rest_.starts_with("::")) return {};
    if (!rest_.starts_with(":=") && Consume(rest_, ":")) return AfterColon();
    if (!tight) SkipType();
    if (!ConsumeOperator()) return {};
    const bool spaced = SkipSpace();
    return AtQuote() ? Quoted() : Bare(tight && !spaced);
  }

 private:
  std::string_view Secret(std::string_view value) const {
    return IsSecretValue(kind_, value) ? value : ""sv;
  }

  bool Skip(std::string_view characters) {
    const size_t count = std::min(rest_.find_first_not_of(characters), rest_.size());
    rest_.remove_prefix(count);
    return count > 0;
  }
  bool SkipSpace() { return Skip(" \t"); }
  bool SkipQuote() {
    const size_t at = rest_.find_first_not_of('\\');
    if (at == std::string_view::npos || (rest_[at] != '"' && rest_[at] != '\'')) return false;
    rest_.remove_prefix(at + 1);
    return true;
  }
  bool ConsumeOperator() {
    return std::ranges::any_of(std::array{"=>"sv, "="sv, ":="sv, "?="sv, "+="sv, ".="sv},
                               [this](std::string_view op) { return Consume(rest_, op); });
  }
  // As in `token string = "..."` and `token: &str = "..."`.
  bool SkipType() {
    const std::string_view start = rest_.substr(0, 24);
    const size_t equals = start.find('=');
    if (equals == std::string_view::npos || !IsWord(Trim(start.substr(0, equals)), "_&?[]") ||
        !Contains(Lower(start.substr(0, equals)), "str")) {
      return false;
    }
    rest_.remove_prefix(equals);
    return true;
  }
  bool AtQuote() {
    // A prefix such as b"", r"" or @"".
    if (rest_.size() > 1 && Contains("@bruL", rest_.substr(0, 1)) &&
        (rest_[1] == '"' || rest_[1] == '\''))
      rest_.remove_prefix(1);
    const size_t at = rest_.find_first_not_of('\\');
    return at != std::string_view::npos && Contains("\"'`", rest_.substr(at, 1));
  }

  // A C++ template's argument also stands in angle brackets, but has no closing tag.
  std::string_view Element() const {
    const size_t end = std::min(rest_.find('<'), rest_.size());
    return rest_.substr(end).starts_with("</") ? Secret(Trim(rest_.substr(0, end))) : ""sv;
  }

  // Headers define the names of parameters far more often than their values.
  std::string_view Defined() {
    const std::string_view value = Quoted();
    const bool real =
        kind_ == NameKind::kPassword ? std::ranges::any_of(value, IsDigit) : LooksRandom(value);
    return real && !Contains(value, "\\") ? value : ""sv;
  }

  std::string_view AfterColon() {
    const bool spaced = SkipSpace();
    if (SkipType() && Consume(rest_, "=")) SkipSpace();
    if (AtQuote()) return Quoted();
    yaml_ = spaced;
    return Bare(/*tight=*/false);
  }

  // As in setProperty("API_TOKEN", "..."). A list of names looks the same, so words do not count.
  std::string_view SecondArgument() {
    SkipSpace();
    if (Consume(rest_, "\"value\":")) return AfterColon();
    const std::string_view value = Quoted();
    const bool call = before_.size() > 1 && before_[before_.size() - 2] == '(';
    return LooksRandom(value) || (call && std::ranges::any_of(value, IsDigit)) ? value : ""sv;
  }

  std::string_view Quoted() {
    if (!AtQuote()) return {};
    const std::string_view quote = rest_.substr(0, rest_.find_first_not_of('\\') + 1);
    const std::string_view text = rest_.substr(quote.size());
    size_t end = 0;
    while (end < text.size() && !text.substr(end).starts_with(quote))
      end += text[end] == '\\' ? 2U : 1U;
    const std::string_view value = text.substr(0, end);
    // In `"password=" + x + "&"` and in a shell's backticks, what lies between the quotes is code.
    const bool code = value.starts_with(' ') || value.ends_with(' ') || value.starts_with('+') ||
                      value.starts_with(',') || value.starts_with(')') || value.starts_with("'$") ||
                      value.starts_with("\"$") || (quote == "`" && Contains(value, " "));
    return (end >= text.size() || code) && !(IsWord(value, "+/=_.-") && LooksRandom(value))
               ? ""sv
               : Secret(value);
  }

  // `tight` is NAME=value, as in a shell, a URL or a connection string.
  std::string_view Bare(bool tight) {
    const bool in_query = before_.ends_with('?') || before_.ends_with('&');
    std::string_view value =
        rest_.substr(0, SpanUntil(rest_, in_query ? " \t\"'`\\;&<#\0"sv : " \t\"'`\\;<\0"sv));
    const std::string_view after = Trim(rest_.substr(value.size(), 8));
    const size_t stop = SpanUntil(value, ",()[]{}&");
    const bool punctuated = stop < value.size();
    const bool followed = punctuated && (value[stop] == '(' || value[stop] == '[');
    if (punctuated && (kind_ == NameKind::kHint || stop + 2 >= value.size() || !tight))
      value = value.substr(0, stop);
    if (value.ends_with('.')) value.remove_suffix(1);
    if (value.empty() || Contains("*&!(=>|", value.substr(0, 1))) return {};
    // One constant that is defined as another.
    if (std::ranges::none_of(value, IsLower) && std::ranges::count(value, '_') > 1) return {};
    if (value.size() >= 12 && !followed && !Contains(value, "->") && !value.starts_with("0x") &&
        LooksRandom(value))
      return Secret(value);
    // What is left could as well be a variable or a type, so the setting has to look like data.
    if (kind_ == NameKind::kHint || followed || Contains(value, "->") || Contains(value, "::") ||
        Lower(value) == Lower(name_))
      return {};
    const bool shouted = std::ranges::none_of(name_, IsLower);
    const bool in_list =
        in_query || before_.ends_with(';') || name_.starts_with("--") || name_.starts_with("-D");
    const bool whole_line = !punctuated && after.empty();
    const bool member = Contains(value, ".") && IsWord(value, "._") && !IsDigit(value[0]);
    const bool identifier = IsWord(value, "_") && !IsDigit(value[0]);
    const bool numbered = std::ranges::any_of(value, IsDigit) && !Contains(value, "_");
    if (member || (std::ranges::all_of(value, IsDigit) && kind_ != NameKind::kPassword)) return {};
    if (std::ranges::all_of(value, IsDigit) && value.size() >= 6) return Secret(value);
    if (tight && (shouted || in_list || (whole_line && before_.empty()))) return Secret(value);
    const bool yaml_word = yaml_ && whole_line && value.size() >= 7 &&
                           std::ranges::all_of(value, IsLower) && value != "boolean";
    const bool data = identifier ? (numbered && (whole_line || tight || yaml_)) || yaml_word
                                 : whole_line || tight;
    return data ? Secret(value) : ""sv;
  }

  std::string_view before_;
  std::string_view name_;
  NameKind kind_;
  std::string_view rest_;
  bool yaml_ = false;
};

}  // namespace

void ReadAssignments(std::string_view line, std::vector<std::string_view>& values) {
  // No value is longer, which bounds what each name can make us read.
  constexpr size_t kMaxValueBytes = 4096;
  size_t budget = (8 * line.size()) + kMaxValueBytes;
  for (size_t at = 0; at < line.size(); ++at) {
    if (!IsNameChar(line[at])) continue;
    // The letter of an escape such as \n is not part of the name.
    const size_t begin = at > 0 && line[at - 1] == '\\' ? at + 1 : at;
    while (at < line.size() && IsNameChar(line[at])) ++at;
    const std::string_view name = line.substr(begin, at - begin);
    if (at == line.size() || !MayBeSecretName(name)) continue;
    const NameKind kind = ClassifyName(name);
    if (kind == NameKind::kPlain) continue;
    const std::string_view rest = line.substr(at, std::clamp<size_t>(budget, 256, kMaxValueBytes));
    budget -= std::min(budget, SpanUntil(rest, " ,"));
    const std::string_view value = ValueReader(line.substr(0, begin), name, kind, rest).Read();
    if (value.empty()) continue;
    values.push_back(value);
    at = static_cast<size_t>(value.end() - line.begin());
  }
}

}  // namespace agentbox
