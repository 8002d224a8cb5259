#include "box/git_config.h"

namespace agentbox {
namespace {

// Follows git's own parser, since a setting that only git sees would go unguarded.
class GitConfigParser {
 public:
  explicit GitConfigParser(std::string_view text) : rest_(text) { Consume(rest_, "\xef\xbb\xbf"); }

  GitConfig Parse() {
    GitConfig config;
    while (config.whole && !rest_.empty()) {
      const char c = Next();
      if (c == '#' || c == ';') {
        while (Next() != '\n') continue;
      } else if (c == '[') {
        config.whole = Header();
      } else if (IsLower(c) || IsUpper(c)) {
        config.whole = Entry(c);
        if (config.whole) config.settings.push_back(setting_);
      } else {
        config.whole = IsBlank(c) || c == '\n';
      }
    }
    return config;
  }

 private:
  static bool IsBlank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

  // The end of the text reads as the end of a line.
  char Next() {
    if (rest_.empty() || Consume(rest_, "\r\n")) return '\n';
    const char c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  bool Header() {
    std::string name;
    char c = Next();
    for (; IsAlnum(c) || c == '-' || c == '.'; c = Next()) name += c;
    name = Lower(name);
    const size_t dot = name.find('.');
    setting_ = {.section = name.substr(0, dot)};
    if (dot != std::string::npos) setting_.subsection = name.substr(dot + 1);
    if (c == ']') return !name.empty();
    if (!IsBlank(c)) return false;
    while (IsBlank(c)) c = Next();
    if (c != '"') return false;
    std::string quoted = setting_.subsection ? *setting_.subsection + '.' : "";
    for (c = Next(); c != '"'; c = Next()) {
      if (c == '\\') c = Next();
      if (c == '\n' || c == '\0') return false;
      quoted += c;
    }
    setting_.subsection = quoted;
    return Next() == ']';
  }

  bool Entry(char c) {
    std::string key;
    for (; IsAlnum(c) || c == '-'; c = Next()) key += c;
    setting_.key = Lower(key);
    while (c == ' ' || c == '\t') c = Next();
    setting_.value = c == '\n' ? "true" : "";
    return c == '\n' || (c == '=' && Value(setting_.value));
  }

  bool Value(std::string& value) {
    bool quoted = false;
    bool comment = false;
    size_t blanks = 0;
    for (char c = Next(); c != '\n'; c = Next()) {
      comment |= !quoted && (c == '#' || c == ';');
      if (comment) continue;
      if (!quoted && IsBlank(c)) {
        blanks += value.empty() ? 0U : 1U;
        continue;
      }
      value.append(blanks, ' ');
      blanks = 0;
      if (c == '"') {
        quoted = !quoted;
      } else if (c != '\\') {
        value += c;
      } else if (c = Next(); c != '\n') {
        const size_t escape = std::string_view("tbn\\\"").find(c);
        if (escape == std::string_view::npos) return false;
        value += "\t\b\n\\\""[escape];
      }
    }
    return !quoted;
  }

  std::string_view rest_;
  GitSetting setting_;
};

std::string GitQuoted(std::string_view text) {
  const std::string escaped = ReplaceAll(ReplaceAll(text, "\\", "\\\\"), "\"", "\\\"");
  return Cat('"', ReplaceAll(escaped, "\n", "\\n"), '"');
}

bool MentionsCredential(std::string_view text) {
  constexpr std::array kSigns = {"extraheader", "authorization", "bearer ", "pass",    "token",
                                 "secret",      "apikey",        "api-key", "api_key", "oauth"};
  const std::string lower = Lower(text);
  return std::ranges::any_of(kSigns, [&lower](const char* sign) { return Contains(lower, sign); });
}

bool HoldsCredential(const GitSetting& setting) {
  if (IsInert(setting) || setting.key == "path" || setting.key == "worktree") return false;
  return MentionsCredential(setting.key) || setting.key == "helper" ||
         (setting.key.ends_with("proxy") && Contains(setting.value, "@")) ||
         MentionsCredential(WithoutUrlCredentials(setting.value));
}

}  // namespace

std::string GitSetting::Pattern() const { return Cat(section, subsection ? ".*." : ".", key); }

GitConfig GitConfig::Parse(std::string_view text) { return GitConfigParser(text).Parse(); }

std::string GitConfig::ToString() const {
  std::string text;
  std::string last = "[]\n";
  for (const GitSetting& setting : settings) {
    std::string header = Cat('[', setting.section,
                             setting.subsection ? ' ' + GitQuoted(*setting.subsection) : "", "]\n");
    if (header != last) text += header;
    last = std::move(header);
    const bool plain = IsWord(setting.value, "+-./:@_*");
    Append(text, '\t', setting.key, " = ", plain ? setting.value : GitQuoted(setting.value), '\n');
  }
  return text;
}

bool IsInert(const GitSetting& setting) {
  constexpr std::string_view kInert =
      " core.repositoryformatversion core.filemode core.bare core.logallrefupdates core.ignorecase"
      " core.symlinks core.precomposeunicode core.autocrlf core.eol core.safecrlf core.quotepath"
      " core.longpaths core.sparsecheckout core.sparsecheckoutcone core.sharedrepository"
      " core.compression core.abbrev index.sparse index.version extensions.objectformat"
      " extensions.worktreeconfig extensions.refstorage extensions.partialclone"
      " extensions.relativeworktrees remote.*.fetch remote.*.push remote.*.mirror remote.*.tagopt"
      " remote.*.promisor remote.*.partialclonefilter remote.*.prune branch.*.merge"
      " branch.*.rebase branch.*.description submodule.active submodule.*.active"
      " submodule.*.branch user.name user.email init.defaultbranch pull.rebase pull.ff"
      " push.default fetch.prune gc.auto maintenance.auto commit.gpgsign tag.gpgsign"
      " lfs.repositoryformatversion ";
  constexpr std::array kAddresses = {"remote.*.url", "remote.*.pushurl", "submodule.*.url",
                                     "branch.*.remote", "branch.*.pushremote"};
  const std::string pattern = setting.Pattern();
  // "ext::COMMAND" is an address too.
  if (Has(kAddresses, pattern)) return !Contains(setting.value, "::");
  return setting.section == "advice" || setting.section == "color" ||
         Contains(kInert, Cat(' ', pattern, ' '));
}

std::string WithoutUrlCredentials(std::string_view text) {
  std::string clean;
  for (size_t at = 0; (at = text.find("://")) != std::string_view::npos;) {
    const bool ssh = text.substr(0, at).ends_with("ssh");
    clean += text.substr(0, at + 3);
    text.remove_prefix(at + 3);
    std::string_view url = text.substr(0, text.find_first_of(" \t\r\n\""));
    text.remove_prefix(url.size());
    // A password may hold a slash, but a path may hold an @.
    const std::string_view start = url.substr(0, url.find('/'));
    const size_t colon = start.find(':');
    const bool password = colon != std::string_view::npos && !ParseUint(start.substr(colon + 1));
    const size_t sign = password && !Contains(start, "@") ? url.find('@') : start.rfind('@');
    if (sign != std::string_view::npos && (!ssh || colon < sign)) url.remove_prefix(sign + 1);
    const size_t query = std::min(url.find('?'), url.size());
    const std::string_view asked = url.substr(query);
    const bool secret =
        MentionsCredential(asked) || Contains(asked, "key=") || Contains(asked, "sig");
    clean += secret ? url.substr(0, query) : url;
  }
  return clean += text;
}

std::string WithoutGitCredentials(std::string_view text) {
  if (!MentionsCredential(text) && !Contains(Lower(text), "helper") &&
      !Contains(Lower(text), "proxy") && WithoutUrlCredentials(text) == text) {
    return std::string(text);
  }
  // Comments go too, since an old token is often kept in one.
  GitConfig config = GitConfig::Parse(text);
  const size_t dropped = std::erase_if(config.settings, HoldsCredential);
  const std::vector<GitSetting> kept = config.settings;
  for (GitSetting& setting : config.settings) {
    setting.value = WithoutUrlCredentials(setting.value);
    if (setting.subsection) setting.subsection = WithoutUrlCredentials(*setting.subsection);
  }
  const bool same = config.whole && dropped == 0 && kept == config.settings &&
                    text.find_first_of("#;") == std::string_view::npos;
  return same ? std::string(text) : config.ToString();
}

}  // namespace agentbox
