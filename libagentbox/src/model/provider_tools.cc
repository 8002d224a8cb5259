#include "model/provider_tools.h"

#include "net/host.h"

namespace agentbox {
namespace {

// By the starts of their types. These run in the box, or at the provider with no network. Any other
// is taken to reach the network.
constexpr std::array kContainedTools = {"function",      "custom",
                                        "namespace",     "localshell",
                                        "applypatch",    "computer",
                                        "toolsearch",    "bash",
                                        "texteditor",    "memory",
                                        "wait",          "clock",
                                        "advisor",       "programmatictoolcalling",
                                        "filesearch",    "imagegeneration",
                                        "codeexecution", "toolspec",
                                        "cachepoint"};
constexpr std::array kSearchingModels = {":online", "search-preview", "search-api", "deep-research",
                                         "perplexity/"};

// Google takes both fooBar and foo_bar, and some gateways ignore case.
std::string Plain(std::string_view name) { return ReplaceAll(Lower(name), "_", ""); }

const Json& MemberLike(const Json& object, std::string_view plain) {
  for (const auto& [name, value] : object.members()) {
    if (Plain(name) == plain) return value;
  }
  return object[plain];
}

// The name by which a tool is granted.
std::string FamilyOf(std::string_view type) {
  const std::string plain = Plain(type);
  if (Contains(plain, "search")) return "web_search";
  if (Contains(plain, "webfetch") || plain == "urlcontext") return "web_fetch";
  if (plain.starts_with("mcp")) return "mcp";
  return Cat(type.substr(0, std::min<size_t>(type.find("_20"), 64)));
}

Strings Below(Strings path, std::string_view key) {
  path.emplace_back(key);
  return path;
}

class Screen {
 public:
  Screen(const Json& request, const ProviderToolRules& rules) : request_(request), rules_(rules) {}

  absl::StatusOr<std::vector<Strings>> FindCuts() {
    for (const auto& [key, value] : request_.members()) {
      if (Plain(key) == "mcpservers") ScreenServers(value, {key});
    }
    for (const auto& [key, value] : request_.members()) {
      const std::string name = Plain(key);
      if (name == "tools" && !ScreenTools(value, {key})) ABX_TRY(DropChoices());
      if (name == "toolconfig") ScreenTools(value["tools"], {key, "tools"});
      if (name == "websearchoptions" && !Grants("web_search")) cuts_.push_back({key});
      if (name == "plugins") ScreenPlugins(value, {key});
      if (name == "model" || name == "models") ABX_TRY(CheckModels(value));
      if (name == "input" || name == "messages" || name == "contents" || name == "system" ||
          name == "systeminstruction" || name == "prompt")
        ABX_TRY(ScreenContent(value, {key}));
    }
    const Json& choice = request_["tool_choice"];
    for (const Json* forced : {&choice["type"], &choice["name"]}) {
      if (Has(withheld_names_, forced->str())) return Needs();
    }
    return cuts_;
  }

 private:
  absl::Status Needs() const {
    return Invalid("agentbox refused the request: it needs the provider's ", last_.tool, ", and ",
                   last_.detail);
  }

  bool Withhold(const std::string& family, std::string why) {
    rules_.report(last_ = {.tool = family, .withheld = true, .detail = std::move(why)});
    return false;
  }

  bool Grants(const std::string& family) {
    return Has(rules_.granted, family) ||
           Withhold(family, Cat("that can reach any host; to grant it, add \"", family,
                                "\" to egress.provider_tools"));
  }

  // Each of `places` is a URL, or a domain with perhaps a path.
  bool Admits(const std::string& family, const Strings& places) {
    if (places.empty() || Has(rules_.granted, family)) return Grants(family);
    return std::ranges::all_of(places, [&](const std::string& place) {
      const absl::StatusOr<Url> url =
          Url::Parse(Contains(place, "://") ? place : "https://" + place);
      // The provider must not be able to read another host in it.
      if (!url.ok() || !url->userinfo.empty() || Contains(place, "\\"))
        return Withhold(family, "its URL cannot be read in just one way");
      return rules_.admits(url->authority.host, url->port()) ||
             Withhold(family, Cat(url->authority.host, " is not on the allow list"));
    });
  }

  bool Allows(std::string_view type, const Json& tool) {
    const std::string plain = Plain(type);
    if (plain == "mcptoolset") return !Has(withheld_servers_, tool["mcp_server_name"].str());
    if (std::ranges::any_of(kContainedTools,
                            [&](const char* start) { return plain.starts_with(start); }))
      return true;
    if (plain == "shell" || plain == "codeinterpreter") {
      const Json& policy = tool[plain == "shell" ? "environment" : "container"]["network_policy"];
      return policy.is_null() || policy["type"].str() == "disabled" ||
             Admits(Cat(type), policy["allowed_domains"].strings());
    }
    const std::string family = FamilyOf(type);
    Strings places;
    if (plain == "mcp" && tool["server_url"].is_string()) places = {tool["server_url"].bytes()};
    for (const Json& server : tool.items())
      if (plain == "mcpservers")
        places.push_back(MemberLike(MemberLike(server, "streamablehttptransport"), "url").bytes());
    // Only where the provider is known to keep to them.
    if (type.starts_with("web_search_20") || type.starts_with("web_fetch_20"))
      places = tool["allowed_domains"].strings();
    if (type == "web_search") places = tool["filters"]["allowed_domains"].strings();
    return Admits(family, places);
  }

  // Returns whether anything is left of it.
  bool ScreenTool(const Json& tool, const Strings& path) {
    if (const std::string_view type = MemberLike(tool, "type").str(); !type.empty()) {
      if (Allows(type, tool))
        return !tool["tools"].is_array() || ScreenTools(tool["tools"], Below(path, "tools"));
      withheld_names_.push_back(tool["name"].is_string() ? tool["name"].bytes() : Cat(type));
      return false;
    }
    if (tool["name"].is_string()) return true;
    // Gemini has a member for each kind.
    bool left = tool.members().empty();
    for (const auto& [kind, settings] : tool.members()) {
      const bool allowed = settings.is_null() || Allows(kind, settings);
      if (!allowed) cuts_.push_back(Below(path, kind));
      left = left || allowed;
    }
    return left;
  }

  // Returns whether any are left. The APIs refuse an empty list, so it goes with the last.
  bool ScreenTools(const Json& tools, const Strings& path) {
    bool left = tools.is_object() ? ScreenTool(tools, path) : tools.items().empty();
    for (size_t i = 0; i < tools.items().size(); ++i) {
      const bool kept = ScreenTool(tools.items()[i], Below(path, Cat(i)));
      if (!kept) cuts_.push_back(Below(path, Cat(i)));
      left = left || kept;
    }
    if (!left && path.size() == 1) cuts_.push_back(path);
    return left;
  }

  absl::Status DropChoices() {
    // Gemini CLI and Claude Code make such a call only to search or fetch, and would pass off what
    // the model then makes up as the result. Gemini CLI fetches by itself if the call fails.
    if (!request_["contents"].is_null() ||
        Contains(request_["messages"].Canonical(), "\"Perform a web search for the query") ||
        request_["tool_choice"].str() == "required" ||
        request_["tool_choice"]["type"].str() == "any")
      return Needs();
    Extend(cuts_, {{"tool_choice"}, {"parallel_tool_calls"}});
    return absl::OkStatus();
  }

  void ScreenServers(const Json& servers, const Strings& path) {
    size_t index = 0;
    for (const Json& server : servers.items()) {
      if (!Admits("mcp", {server["url"].bytes()})) {
        cuts_.push_back(Below(path, Cat(index)));
        withheld_servers_.push_back(server["name"].bytes());
      }
      ++index;
    }
    if (withheld_servers_.size() == index) cuts_.push_back(path);
  }

  void ScreenPlugins(const Json& plugins, const Strings& path) {
    for (size_t i = 0; i < plugins.items().size(); ++i) {
      if (plugins.items()[i]["id"].str() == "web" && !Grants("web_search"))
        cuts_.push_back(Below(path, Cat(i)));
    }
  }

  absl::Status CheckModels(const Json& models) {
    const std::string names = Lower(models.Canonical());
    const bool searches = std::ranges::any_of(
        kSearchingModels, [&](const char* mark) { return Contains(names, mark); });
    return searches && !Grants("web_search") ? Needs() : absl::OkStatus();
  }

  // A picture or a file may be given as a URL, which the provider then fetches.
  absl::Status ScreenContent(const Json& value, const Strings& path) {
    for (size_t i = 0; i < value.items().size(); ++i) {
      const Json& item = value.items()[i];
      if (path.size() == 1) ScreenTools(item["tools"], {path[0], Cat(i), "tools"});
      ABX_TRY(ScreenContent(item, {}));
    }
    for (const auto& [key, member] : value.members()) {
      const std::string name = Plain(key);
      // These hold what the model or a tool said, in any form.
      if (name == "input" || name == "args" || name == "response" || name == "tools") continue;
      const bool fetched = name == "fileuri" || name == "filedata" ||
                           (name == "source" && member.is_object()) || name == "imageurl" ||
                           name == "fileurl" || name == "videourl" || name == "audiourl";
      const std::string_view address = Trim((member.is_object() ? member["url"] : member).str());
      if (fetched && Lower(address.substr(0, 4)) == "http" && !Admits("web_fetch", {Cat(address)}))
        return Needs();
      ABX_TRY(ScreenContent(member, {}));
    }
    return absl::OkStatus();
  }

  const Json& request_;
  const ProviderToolRules& rules_;
  std::vector<Strings> cuts_;
  Strings withheld_names_;
  Strings withheld_servers_;
  ProviderToolUse last_;
};

// JavaScript writes half a character where it has cut a text. Each becomes U+FFFD.
void MendSurrogates(std::string& body) {
  const auto half = [&body](size_t at, std::string_view digits) {
    return at + 6 <= body.size() && Lower(body.substr(at, 3)) == "\\ud" &&
           Contains(digits, Lower(body.substr(at + 3, 1)));
  };
  for (size_t at = 0; (at = body.find('\\', at)) != std::string::npos; at += 2) {
    if (half(at, "89ab") && half(at + 6, "cdef")) {
      at += 6;
    } else if (half(at, "89abcdef")) {
      body.replace(at + 2, 4, "fffd");
    }
  }
}

// Whether no reader, however lenient, could find a tool or an address in it.
bool NamesNoTool(std::string_view body) {
  for (size_t at = 0; at < body.size(); ++at) {
    const char c = body[at];
    if (c >= 0 && c < ' ' && !Contains("\t\n\r", {&c, 1})) return false;
    if (c == '\\' && !Contains("\"\\nrt", body.substr(++at, 1))) return false;
  }
  const std::string plain = Plain(body);
  return std::ranges::none_of(std::array{"tool", "mcp", "earch", "plugin", "http", "url", "uri",
                                         "online", "perplexity", "%"},
                              [&plain](const char* word) { return Contains(plain, word); });
}

}  // namespace

absl::Status ScreenProviderTools(std::string& body, const ProviderToolRules& rules, bool plain) {
  if (body.empty()) return absl::OkStatus();
  absl::StatusOr<Json> request = Json::Parse(body);
  if (!request.ok()) {
    if (plain && NamesNoTool(body)) return absl::OkStatus();
    MendSurrogates(body);
    request = Json::Parse(body);
  }
  if (!request.ok()) {
    return Invalid("agentbox refused a request to the model that could ask for its provider's ",
                   "tools, and is ", request.status().message());
  }
  ABX_LET(const std::vector<Strings> cuts, Screen(*request, rules).FindCuts());
  if (!cuts.empty()) body = WithoutJsonParts(body, cuts);
  return absl::OkStatus();
}

}  // namespace agentbox
