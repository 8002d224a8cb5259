"""A box downloads from the user's mirrors, whose logins stay outside."""

import base64

import pytest

from support.servers import Handler, serve_http
from support.world import fake_secret

TOKEN = fake_secret() + "&/"
BASIC = "Basic " + base64.b64encode(f"me:{TOKEN}".encode()).decode()
MAVEN = """<settings><!-- <mirrors><mirror><url>https://old.test</url></mirror></mirrors> -->
<servers><server><id>a</id><username>me</username><password>${env.PASS}</password></server></servers>
<profiles><profile><properties><password>XML</password></properties>
<repositories><repository><id>a</id><url>URL</url></repository></repositories></profile></profiles></settings>"""
# The recipe, the user's files, how the box finds the URL, and the header that the mirror is to get.
CASES = {
    "npm": (
        "node",
        {".npmrc": 'registry = "URL"\r\nPLACE:_authToken=${PASS}\r\n'},
        "${npm_config_registry}",
        f"Bearer {TOKEN}",
    ),
    "npm scope": ("node", {".npmrc": "@a:registry=URL\nPLACE:_auth=" + BASIC[6:]}, "$(cut -d= -f2 ~/.npmrc)", BASIC),
    "yarn": (
        "node",
        {".yarnrc.yml": "npmRegistryServer: 'URL'\nnpmAuthToken: ${PASS}"},
        "${YARN_NPM_REGISTRY_SERVER}",
        f"Bearer {TOKEN}",
    ),
    "pip": ("python", {".pip/pip.conf": "[global]\nindex_url: LOGIN_URL"}, "${PIP_INDEX_URL}", BASIC),
    "pip extra": (
        "python",
        {
            ".config/pip/pip.conf": "[global]\nextra-index-url =\n  URL\n",
            ".netrc": f"machine HOST\n login me\n password {TOKEN}",
        },
        "${PIP_EXTRA_INDEX_URL}",
        BASIC,
    ),
    "uv": (
        "python",
        {".config/uv/uv.toml": "index-url = 'LOGIN_URL'"},
        """$(grep -o 'http[^"]*' ~/.config/uv/uv.toml)""",
        BASIC,
    ),
    "cargo": (
        "rust",
        {
            ".cargo/config.toml": "registries.a.index = 'sparse+URL'",
            ".cargo/credentials.toml": f"registries.a.token = '{TOKEN}'",
        },
        """$(grep -o 'http[^"]*' ~/.cargo/config.toml)""",
        TOKEN,
    ),
    "go": ("go", {".config/go/env": "GOPROXY=LOGIN_URL,direct"}, "${GOPROXY%,direct}", BASIC),
    "maven": ("java", {".m2/settings.xml": MAVEN}, "$(grep -o 'http[^<]*' ~/.m2/settings.xml)", BASIC),
}


@pytest.fixture(params=["loopback", "https"])
def mirror(request, world):
    server = serve_http(world, tls_name="mirror.test" if request.param == "https" else None)
    server.logins = []

    class Noting(Handler):
        def log_request(self, *_):
            server.logins.append((self.path, self.headers["Authorization"]))

    server.RequestHandlerClass = lambda *given: Noting(*given, directory=world.root / "www")
    world.write({"www/repo/a": "package", "www/files/-/a.tgz": "file", "www/admin": "keys"}, under=world.root)
    server.origin = "https://mirror.test" if request.param == "https" else f"http://127.0.0.1:{server.port}"
    world.write(
        {".config/agentbox/agentbox.toml": f"egress.hosts.'mirror.test' = '127.0.0.1:{server.port}'"}, under=world.home
    )
    return server


def configure(world, mirror, case, key="egress.recipes"):
    recipe, files, _, _ = CASES[case]
    url = f"{mirror.origin}/repo/"
    quoted = TOKEN.replace("&", "%26").replace("/", "%2F")
    values = {"LOGIN_URL": url.replace("//", f"//me:{quoted}@"), "URL": url, "PLACE": url.split(":", 1)[1]}
    values |= {"HOST": url.split("/")[2].split(":")[0], "XML": TOKEN[:-2]}
    for name, text in files.items():
        for placeholder, value in values.items():
            text = text.replace(placeholder, value)
        world.write({name: text}, under=world.home)
    world.env["PASS"] = TOKEN
    world.manifest(f"{key} = ['{recipe}-dev']")


@pytest.mark.parametrize("case", CASES)
def test_each_package_managers_settings(world, mirror, case):
    configure(world, mirror, case)
    _, _, url, header = CASES[case]
    world.box(f"curl -fsS {url}a > got; (env; find ~ /run/agentbox/*.pem -type f -exec cat {{}} +) > dump || true")
    assert (world.repo / "got").read_text() == "package" and mirror.logins == [("/repo/a", header)]
    seen = (world.repo / "dump").read_bytes() + world.stored_bytes() + world.abx("check", "--json").stdout.encode()
    assert TOKEN[:-2].encode() not in seen and BASIC[6:].encode() not in seen


def test_the_login_is_only_for_downloads(world, mirror):
    configure(world, mirror, "npm")
    for way in ("", "--noproxy '*'"):
        assert world.box(f"curl -fsS {way} {mirror.origin}/files/-/a.tgz").stdout == "file"
    for request in (
        "/admin",
        "/p/repository/archive.zip",
        "/repo/../admin --path-as-is",
        "/repo/%2e%2e/admin",
        "/repo/a -T README.md",
        "/repo/a -d x",
    ):
        assert "only for downloads" in world.box(f"curl -sS {mirror.origin}{request}").stdout
    assert {path for path, _ in mirror.logins} == {"/files/-/a.tgz"}


def test_a_server_that_is_granted_anyway_gets_the_rest_without_the_login(world, mirror):
    configure(world, mirror, "npm")
    world.manifest(f"egress = {{recipes = ['node-dev'], allow = ['mirror.test'], forward = [{mirror.port}]}}")
    world.box(f"curl -fsS {mirror.origin}/repo/a && curl -fsS -H 'Authorization: mine' {mirror.origin}/admin")
    assert mirror.logins == [("/repo/a", f"Bearer {TOKEN}"), ("/admin", "mine")]


def test_a_mirror_of_the_setup_is_not_the_agents(world, mirror):
    fetch = f"curl -fsS {mirror.origin}/repo/a"
    configure(world, mirror, "npm", f"verify.setup = ['{fetch}']\nverify.setup_recipes")
    assert world.run(f"{fetch} || true")["warnings"] == []
    assert [login for _, login in mirror.logins if login] == [f"Bearer {TOKEN}"]


def test_a_login_that_is_for_no_mirror_is_not_used(world):
    world.write(
        {".npmrc": f"//registry.npmjs.org/:_authToken={TOKEN}\n//forge.test/:_authToken={TOKEN}"}, under=world.home
    )
    world.manifest("egress.recipes = ['node-dev']")
    assert world.run("true")["policy"]["egress"]["brokered"] == []


def test_a_persistent_home_follows_the_mirror_until_the_file_is_edited(world):
    world.manifest("egress.recipes = ['node-dev']\nbox.home = 'persistent'")
    for host, command, seen in (
        ("one.test", "true", "one.test"),
        ("two.test", "echo mine > ~/.npmrc", "two.test"),
        ("three.test", "true", "mine"),
    ):
        world.write({".npmrc": f"@a:registry=https://{host}/repo/"}, under=world.home)
        assert seen in world.box(f"cat ~/.npmrc; {command}").stdout
