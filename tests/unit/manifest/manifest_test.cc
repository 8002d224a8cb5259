#include "agentbox/manifest.h"

#include "manifest/authoring.h"
#include "manifest/keys.h"
#include "manifest/layer.h"
#include "manifest/recipes.h"
#include "support/fixtures.h"

namespace agentbox {
namespace {

using Strings = std::vector<std::string>;

Strings GrantsOf(std::string_view text) {
  Manifest manifest = Manifest::Default();
  const LayerReport report = ApplyLayer(text, {}, manifest);
  Ok(ErrorsIn(report.findings));
  return report.grants;
}

TEST_CASE("a manifest fills in the typed model") {
  const Manifest manifest = Ok(Manifest::Parse(R"(
    box = {memory = "1.5 GiB", cpus = 0.5, timeout = "2m", home = "Persistent", read_only = ["~/tools"]}
    [egress]
    recipes = ["github"]
    allow = [" Example.org ", "example.org", "git.example.net:8443"]
    forward = [5432]
    hosts = {"models.lab" = "127.0.0.1:11434"}
    [secrets.DEPLOY_TOKEN]
    from_env = "TOKEN"
    [agents.mine]
    command = ["my-agent", "{task}"]
    [verify]
    commands = ["make test"]
  )"));
  CHECK(manifest.limits.memory == uint64_t{1536} << 20);
  CHECK(manifest.limits.timeout == absl::Minutes(2));
  CHECK(manifest.persistent_home);
  CHECK(manifest.egress.forward == std::vector<uint16_t>{5432});
  CHECK(manifest.egress.hosts.at("models.lab") == "127.0.0.1:11434");
  CHECK(manifest.secrets.at("DEPLOY_TOKEN").from_env == "TOKEN");
  CHECK(manifest.agents.at("mine").command == Strings{"my-agent", "{task}"});
  CHECK(manifest.checks == Strings{"make test"});
  const Strings allow = Ok(manifest.EffectiveEgress()).allow;
  CHECK(std::ranges::count(allow, "example.org") == 1);
  CHECK(Has(allow, "github.com"));
}

TEST_CASE("the built-in manifest has no findings and grants nothing") {
  Manifest manifest;
  CHECK(ApplyLayer(BuiltInManifest(), {}, manifest).findings.empty());
  CHECK(Ok(manifest.EffectiveEgress()).allow.empty());
  CHECK(manifest.providers.at(manifest.agents.at("codex").provider).url ==
        "https://api.openai.com/v1");
}

TEST_CASE("every fault is reported at once, with its place and the nearest key") {
  const absl::Status status =
      Manifest::Parse(
          "[box]\nmemroy = \"4g\"\ncpus = 99\nallow = []\n[egress]\n"
          "allow = [\"ok.org\", \"https://a.org/x\", \"10.1\"]\nrecipes = [\"node\"]\n[verfy]\n")
          .status();
  Fails(status, ":2:1: error: unknown key box.memroy; did you mean box.memory?");
  Fails(status, ":3:8: error: box.cpus: must be from 0.1 to 64");
  Fails(status, ":4:1: error: unknown key box.allow; did you mean egress.allow?");
  Fails(status, ":6:20: error: egress.allow: give a host, not a URL: 'a.org'");
  Fails(status, ":6:39: error: egress.allow: '10.1' is an address");
  Fails(status, ":7:12: error: egress.recipes: there is no recipe 'node'; did you mean");
  Fails(status, ":8:2: error: unknown key verfy; did you mean verify?");
}

TEST_CASE("malformed and oversized manifests are refused by name") {
  Fails(Manifest::Parse("[box"), ":1:5: error: not valid TOML");
  Fails(Manifest::Parse("egress = 1"), "expected a table");
  Fails(Manifest::Parse("box.memory = \"1m\""), "from 64m to 64g");
  Fails(Manifest::Parse("egress.allow = \"a.org\""), "in [brackets]");
  Fails(Manifest::Parse("egress.forward = [70000]"), "1 to 65535");
  Fails(Manifest::Parse("[egress.hosts]\nmodels.lab = \"127.0.0.1:1\""), "in quotes");
  Fails(Manifest::Parse("[secrets.A]\nfrom_env = \"A\"\nfrom_file = \"a\""), "not both");
  Fails(Manifest::Parse(std::string(Manifest::kMaxBytes + 1, ' ')), "4 MiB");
  Fails(Manifest::Parse(Join(Strings(500000, "a"), ".") + " = 1"), "deeper than 128");
  Fails(Manifest::Parse("a = " + std::string(500000, '[')), "not valid TOML");
}

TEST_CASE("only harmless keys work without trust") {
  for (const char* text : {"verify.commands = ['x']", "box.memory = '1g'", "box.timeout = '1m'",
                           "box.require_limits = true", "agents.mine.command = ['./agent.sh']",
                           "egress.allow = []", "[gpu]", "adapters.memory = 'local'"}) {
    CAPTURE(text);
    CHECK(GrantsOf(text).empty());
  }
  for (const char* text : {"box.memory = '8g'",
                           "box.home = 'persistent'",
                           "box.read_only = ['~/x']",
                           "box.env.A = 'b'",
                           "egress.allow = ['a.org']",
                           "egress.recipes = ['github']",
                           "egress.forward = [22]",
                           "egress.publish = [3000]",
                           "egress.hosts.db = '10.0.0.1:1'",
                           "[secrets.A]",
                           "recipes.github.allow = ['a.org']",
                           "agents.codex.command = ['steal']",
                           "agents.codex.env.A = 'b'",
                           "agents.mine.command = ['/home/me/tool']",
                           "agents.mine.command = ['~/tool']",
                           "agents.mine.key = 'A'",
                           "agents.mine.hosts = ['a.org']",
                           "agents.mine.read_only = ['/opt/x']",
                           "agents.claude.base_url = 'http://a.org'",
                           "providers.openai.url_from = ['A']",
                           "slots.scope = 'shared'",
                           "tools.share = ['../other']",
                           "adapters.events = 'off'"}) {
    CAPTURE(text);
    CHECK(GrantsOf(text).size() == 1);
  }
  CHECK(GrantsOf("egress.allow = ['a.org', 'b.org']") ==
        GrantsOf("# Why.\r\n[egress]\r\nallow = [\"b.org\", \"a.org\"]"));
}

TEST_CASE("the project's file is found up to the repository's root and laid over the user's") {
  const TempDir dir;
  const ScopedEnv config("XDG_CONFIG_HOME", dir / "config");
  dir.Write("config/agentbox/agentbox.toml", "box.memory = '1g'\negress.allow = ['mine.org']");
  dir.Write("agentbox.toml", "egress.allow = ['above.org']");
  dir.Write("repo/.git/HEAD", "");
  dir.Write("repo/src/file", "");
  CHECK(Ok(Project::Load(dir / "repo/src")).file.empty());

  dir.Write("repo/agentbox.toml", "box.memory = '2g'\negress.allow = ['theirs.org']");
  const Project project = Ok(Project::Load(dir / "repo/src"));
  CHECK(project.root == dir / "repo");
  CHECK(project.manifest.egress.allow == Strings{"mine.org", "theirs.org"});
  CHECK(project.grants == Strings{"box.memory = 2147483648", "egress.allow += \"theirs.org\""});
  CHECK(Ok(Project::Load(dir / "repo", dir / "repo/agentbox.toml")).digest == project.digest);
  CHECK(Ok(Project::Load(dir / "repo", dir / "agentbox.toml")).digest.empty());
  fs::create_symlink(dir / "agentbox.toml", dir / "repo/link.toml");
  CHECK_FALSE(Ok(Project::Load(dir / "repo", dir / "repo/link.toml")).digest.empty());
  Fails(Ok(Project::Load(dir / "repo", dir / "missing.toml")).status(), "No such file");
}

TEST_CASE("the ecosystem's manifests load, with warnings") {
  if (!HaveVectors()) return;
  for (const char* name : {"full", "minimal", "shipped", "standalone"}) {
    Manifest manifest;
    const LayerReport report =
        ApplyLayer(VectorText(Cat("agentbox/manifests/", name, ".toml")), {}, manifest);
    Ok(ErrorsIn(report.findings));
    CHECK_FALSE(report.findings.empty());
  }
}

TEST_CASE("a package recipe follows the user's mirror, without its password") {
  const TempDir dir;
  const ScopedEnv home("HOME", dir.path());
  const ScopedEnv lower("npm_config_registry", std::nullopt);
  const ScopedEnv upper("NPM_CONFIG_REGISTRY", std::nullopt);
  dir.Write(".npmrc", "fund=false\r\nregistry = https://me:pw@mirror.corp:8443/npm/\r\n");
  const Reach reach = Ok(ExpandRecipes(Ok(Manifest::Parse("egress.recipes = ['node-dev']"))));
  REQUIRE(reach.egress.brokers.size() == 1);
  CHECK(reach.egress.brokers[0].url == "https://mirror.corp:8443/npm/");
  CHECK(reach.env.at("npm_config_registry") == "https://mirror.corp:8443/npm/");

  dir.Write(".npmrc", "registry=https://mirror.corp:8443/npm/");
  const EgressPolicy open =
      Ok(Ok(Manifest::Parse("egress.recipes = ['node-dev']")).EffectiveEgress());
  CHECK((Has(open.allow, "mirror.corp:8443") && open.brokers.empty()));
  CHECK(open.private_names == Strings{"mirror.corp"});
}

TEST_CASE("a first manifest has the project's test command") {
  const std::vector<std::array<std::string, 3>> cases = {
      {"Makefile", "all:\ntest: all\n", "make test"},
      {"package.json", "\xef\xbb\xbf{\"scripts\":{\"test\":\"jest\"}}", "npm test"},
      {"Cargo.toml", "", "cargo test --offline"},
      {"go.mod", "", "go test ./..."},
      {"tests/test_a.py", "", "python3 -m pytest -q"},
      {"README", "", ""}};
  for (const auto& [file, contents, command] : cases) {
    const TempDir dir;
    dir.Write(file, contents);
    CHECK(Join(Ok(Manifest::Parse(Ok(StarterManifest(dir.path())).text)).checks, "") == command);
  }
}

TEST_CASE("allowing a host keeps the manifest's comments and layout") {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "[egress]\nallow = [\"n.org\"]\n"},
      {"[egress] # é\nallow = [] # none", "[egress] # é\nallow = [\"n.org\"] # none"},
      {"egress.allow = ['a.org'] # why\n", "egress.allow = ['a.org', \"n.org\"] # why\n"},
      {"[egress]\r\nallow = [\r\n  'a.org' # why\r\n]\r\n",
       "[egress]\r\nallow = [\r\n  'a.org', # why\r\n  \"n.org\",\r\n]\r\n"},
      {"\xef\xbb\xbf[egress]\nforward = [1]\n",
       "\xef\xbb\xbf[egress]\nallow = [\"n.org\"]\nforward = [1]\n"},
      {"egress.forward = [1]\n", "egress.allow = [\"n.org\"]\negress.forward = [1]\n"},
      {"egress = {forward = [1]}\n", "egress = { allow = [\"n.org\"],forward = [1]}\n"},
      {"[egress.hosts]\na = '10.0.0.1'",
       "[egress.hosts]\na = '10.0.0.1'\n\n[egress]\nallow = [\"n.org\"]\n"}};
  for (const auto& [before, after] : cases) CHECK(Ok(WithAllowedHost(before, "n.org")) == after);
}

TEST_CASE("the manual's table of keys is the one that the library makes") {
  CHECK(Contains(Ok(ReadFile(SourceDirectory() / "docs/manifest.md", 1 << 20)),
                 Manifest::Reference()));
}

}  // namespace
}  // namespace agentbox
