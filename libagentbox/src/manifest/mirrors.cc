#include "manifest/mirrors.h"

#include "agentbox/text.h"
#include "base/encoding.h"

namespace agentbox {
namespace {

// Above the ports of the proxy and the brokers.
constexpr uint16_t kFirstJvmPort = 61280;

Strings WordsIn(std::string text) {
  std::ranges::replace_if(text, [](char c) { return c == '\n' || c == '\r' || c == '\t'; }, ' ');
  const std::vector<std::string_view> words = Fields(text, ' ');
  return {words.begin(), words.end()};
}

MirrorLogin LoginInNetrc(const std::string& host) {
  const Strings words = WordsIn(UsersText(EnvOr({"NETRC"}, "~/.netrc")));
  std::map<std::string, std::string> entry;
  bool ours = false;
  for (size_t i = 0; i + 1 < words.size(); ++i) {
    if (words[i] == "default") ours = false;
    if (words[i] == "machine") ours = Lower(words[i + 1]) == Lower(host);
    if (!ours || (words[i] != "login" && words[i] != "password")) continue;
    entry.try_emplace(words[i], words[i + 1]);
    ++i;
  }
  return entry.empty() ? MirrorLogin() : MirrorLogin::Basic(entry["login"], entry["password"]);
}

std::string MirrorSetting(const Recipe& recipe) {
  const std::string& name = recipe.mirror_env;
  if (std::string value = EnvOr({name.c_str(), Upper(name).c_str()}); !value.empty()) return value;
  for (const std::string& file : recipe.mirror_files) {
    std::map<std::string, std::string> keys = KeysIn(UsersText(file));
    for (const std::string& key : {recipe.mirror_key, ReplaceAll(recipe.mirror_key, "-", "_")}) {
      if (keys.contains(key)) return WithVariables(keys[key]);
    }
  }
  return "";
}

void SetUnlessEmpty(Reach& reach, const std::string& variable, std::string value) {
  if (!Trim(value).empty()) reach.env[variable] = std::move(value);
}

void AddPipMirrors(const Recipe& recipe, Reach& reach) {
  std::map<std::string, std::string> keys;
  for (const std::string& file : recipe.mirror_files) {
    for (const auto& [key, value] : KeysIn(UsersText(file)))
      keys.try_emplace(ReplaceAll(key, "_", "-"), value);
  }
  Strings extra = WordsIn(EnvOr({"PIP_EXTRA_INDEX_URL"}, keys["extra-index-url"]));
  for (std::string& url : extra) url = AddMirror(url, {}, reach);
  SetUnlessEmpty(reach, "PIP_EXTRA_INDEX_URL", Join(extra, " "));
  SetUnlessEmpty(reach, "PIP_TRUSTED_HOST", EnvOr({"PIP_TRUSTED_HOST"}, keys["trusted-host"]));
}

void AddUvMirrors(Reach& reach) {
  const Json settings = UsersToml(UsersSettings("uv/uv.toml"));
  std::string text;
  const auto add = [&](std::string_view name, std::string_view address, bool is_default) {
    const std::string variable = "UV_INDEX_" + ReplaceAll(Upper(name), "-", "_");
    const std::string password = GetEnv(variable + "_PASSWORD");
    const std::string url =
        AddMirror(address,
                  password.empty() ? MirrorLogin()
                                   : MirrorLogin::Basic(GetEnv(variable + "_USERNAME"), password),
                  reach);
    if (url.empty()) return;
    Append(text, "[[index]]\nurl = ", QuoteJson(url),
           name.empty() ? "" : "\nname = " + QuoteJson(name),
           is_default ? "\ndefault = true\n" : "\n");
  };
  const std::string usual =
      EnvOr({"UV_DEFAULT_INDEX", "UV_INDEX_URL"}, settings["index-url"].str());
  Strings named = WordsIn(Cat(GetEnv("UV_INDEX"), ' ', GetEnv("UV_EXTRA_INDEX_URL")));
  Extend(named, settings["extra-index-url"].strings());
  named.push_back(usual);
  for (const std::string& entry : named) {
    const size_t equals = entry.find('=') < entry.find(':') ? entry.find('=') : std::string::npos;
    add(entry.substr(0, equals == std::string::npos ? 0 : equals), entry.substr(equals + 1),
        &entry == &named.back());
  }
  for (const Json& index : settings["index"].items()) {
    if (!index["explicit"].is_true() && (usual.empty() || !index["default"].is_true()))
      add(index["name"].str(), index["url"].str(), index["default"].is_true());
  }
  if (!text.empty()) reach.home_files[".config/uv/uv.toml"] = text;
}

// A project names its own sources. Those that the user's settings name too are granted.
void AddPoetryMirrors(Reach& reach) {
  const std::string folder = EnvOr({"POETRY_CONFIG_DIR"}, UsersSettings("pypoetry"));
  const Json settings = UsersToml(folder + "/config.toml");
  for (const auto& [name, repository] : settings["repositories"].members()) {
    const Json login = UsersToml(folder + "/auth.toml")["http-basic"][name];
    const std::string variable = "POETRY_HTTP_BASIC_" + ReplaceAll(Upper(name), "-", "_");
    const std::string user = EnvOr({(variable + "_USERNAME").c_str()}, login["username"].str());
    const std::string password = EnvOr({(variable + "_PASSWORD").c_str()}, login["password"].str());
    // The rest are for publishing.
    if (Contains(repository["url"].str(), "simple"))
      AddMirror(repository["url"].str(),
                password.empty() ? MirrorLogin() : MirrorLogin::Basic(user, password), reach);
  }
}

void AddCargoMirrors(Reach& reach) {
  const auto read = [](const char* name) {
    const std::string file = Cat(EnvOr({"CARGO_HOME"}, "~/.cargo"), '/', name);
    return UsersToml(Exists(ExpandHome(file)) ? file : file + ".toml");
  };
  const Json settings = read("config");
  std::string text;
  // Only the sparse protocol is plain downloads; an index in git needs its host allowed.
  const auto index = [&reach](std::string_view address, const std::string& token) {
    const bool sparse = Consume(address, "sparse+");
    const std::string url =
        AddMirror(address, {sparse ? token : "", sparse ? token : ""}, reach, MirrorClient::kPlain);
    return url.empty() ? "" : QuoteJson(Cat(sparse ? "sparse+" : "", url));
  };
  for (const auto& [name, registry] : settings["registries"].members()) {
    const std::string token =
        EnvOr({Cat("CARGO_REGISTRIES_", ReplaceAll(Upper(name), "-", "_"), "_TOKEN").c_str()},
              read("credentials")["registries"][name]["token"].str());
    if (const std::string url = index(registry["index"].str(), token); !url.empty())
      Append(text, "[registries.", QuoteJson(name), "]\nindex = ", url,
             "\ntoken = \"agentbox-stand-in\"\ncredential-provider = \"cargo:token\"\n");
  }
  for (const auto& [name, source] : settings["source"].members()) {
    if (const std::string url = name == "crates-io" ? "" : index(source["registry"].str(), "");
        !url.empty())
      Append(text, "[source.", QuoteJson(name), "]\nregistry = ", url, '\n');
  }
  const std::string replacement = QuoteJson(settings["source"]["crates-io"]["replace-with"].str());
  if (Contains(text, Cat('.', replacement, ']')))
    Append(text, "[source.crates-io]\nreplace-with = ", replacement, '\n');
  if (!text.empty()) reach.home_files[".cargo/config.toml"] = text;
}

void AddGoMirrors(const Recipe& recipe, std::string_view list, Reach& reach) {
  // A box cannot fetch from each module's own host, so it then uses the public proxy.
  if (Trim(list) == "direct") list = {};
  std::string proxies;
  while (!list.empty()) {
    // The separator says which failures lead on to the next.
    const size_t end = std::min(list.find_first_of(",|"), list.size());
    std::string entry(Trim(list.substr(0, end)));
    if (entry != "direct" && entry != "off")
      entry = AddMirror(Contains(entry, "://") ? entry : Cat("https://", entry), {}, reach);
    if (!entry.empty()) Append(proxies, entry, list.substr(end, 1));
    list.remove_prefix(std::min(end + 1, list.size()));
  }
  SetUnlessEmpty(reach, recipe.mirror_env, proxies);
  std::map<std::string, std::string> keys;
  for (const std::string& file : recipe.mirror_files) keys.merge(KeysIn(UsersText(file)));
  for (const char* name : {"GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOSUMDB"})
    SetUnlessEmpty(reach, name, EnvOr({name}, keys[name]));
}

}  // namespace

MirrorLogin MirrorLogin::Basic(std::string_view user, std::string_view password) {
  return {"Basic " + ToBase64(Cat(user, ':', password)), Cat(password.empty() ? user : password)};
}

std::string AddMirror(std::string_view address, MirrorLogin login, Reach& reach,
                      MirrorClient client) {
  const absl::StatusOr<Url> url = Url::Parse(Trim(address));
  if (!url.ok() || (url->scheme != "http" && url->scheme != "https")) return "";
  const std::string& host = url->authority.host;
  if (const size_t colon = url->userinfo.find(':'); login.header.empty() && !url->userinfo.empty())
    login = MirrorLogin::Basic(url->userinfo.substr(0, colon),
                               colon == std::string::npos ? "" : url->userinfo.substr(colon + 1));
  if (login.header.empty() && client == MirrorClient::kReadsNetrc) login = LoginInNetrc(host);
  const std::string path = url->path.substr(0, url->path.find('?'));
  std::string shown = url->Origin() + path;
  if (login.header.empty() && !IsLocalhost(host) && Hostname::Parse(host).ok()) {
    // The user chose it, so it may be on a private network.
    reach.egress.allow.push_back(url->authority.port ? Cat(host, ':', url->port()) : host);
    reach.egress.private_names.push_back(host);
    return shown;
  }
  std::vector<BrokerRoute>& routes = reach.egress.brokers;
  auto route = std::ranges::find(routes, shown, &BrokerRoute::url);
  if (route == routes.end())
    route = routes.insert(route, {.url = shown, .prefix = "", .mirror = true});
  if (route->key.empty() && !login.header.empty()) {
    const size_t scheme = login.header.rfind(' ') + 1;
    route->prefix = login.header.substr(0, scheme);
    route->key = login.header.substr(scheme);
    Extend(reach.secrets, {route->key, login.secret});
  }
  if (client != MirrorClient::kJvm || (IsLocalhost(host) && url->scheme == "http")) return shown;
  const auto for_a_jvm = [](const BrokerRoute& each) { return each.mirror && each.port != 0; };
  if (route->port == 0)
    route->port = static_cast<uint16_t>(kFirstJvmPort + std::ranges::count_if(routes, for_a_jvm));
  return Cat("http://127.0.0.1:", route->port, path);
}

void AddMirrors(const Recipe& recipe, Reach& reach) {
  const std::string first = recipe.mirror_env.empty() ? "" : MirrorSetting(recipe);
  if (recipe.mirrors == "node") return AddNodeMirrors(first, reach);
  if (recipe.mirrors == "go") return AddGoMirrors(recipe, first, reach);
  SetUnlessEmpty(reach, recipe.mirror_env,
                 AddMirror(first.substr(0, first.find_first_of(",|")), {}, reach));
  if (recipe.mirrors == "python") {
    AddPipMirrors(recipe, reach);
    AddUvMirrors(reach);
    AddPoetryMirrors(reach);
  }
  if (recipe.mirrors == "cargo") AddCargoMirrors(reach);
  if (recipe.mirrors == "maven") AddJvmMirrors(reach);
}

}  // namespace agentbox
