"""Real projects, each with the settings that its user has. `projects.py` records what their tools download."""

import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.world import BUILD, World  # noqa: E402
from toolchains.registry import MIRROR, RECORDING, recorded, serve_registries  # noqa: E402

TOOLS = BUILD / "toolchains"
PYPI = "https://files.pythonhosted.org/packages/"
DEBIAN = "https://deb.debian.org/debian/pool/main/"
TAPE = r"# (?:tests|pass|fail) +\d+"
PYTEST = r"\d+ (?:passed|failed|skipped|errors?)\b"
NETRC = {".netrc": f"machine {MIRROR} login me password TOKEN\n"}
HTTPS, LOOPBACK, PUBLIC = "HTTPS mirror, with a login", "Loopback mirror, with a login", "Public registry"


@dataclass
class Project:
    tool: str
    name: str
    source: str
    test: str  # As its developer would run it, from a fresh checkout.
    result: str  # A pattern for what the suite says of its tests.
    add: str = ""  # Adds a dependency.
    uses: str = ""  # Passes only if that is installed.
    registry: str = PUBLIC
    settings: dict = field(default_factory=dict)  # In HOME. SERVER and TOKEN are filled in.
    path: tuple = ()
    tries: tuple = ()  # Hosts that its tests expect not to reach.
    lock: str = "true"  # Makes what its repository has and its package lacks.


def node(tool, name, install, add, **more):
    package, version = name.split()
    source = f"https://registry.npmjs.org/{package}/-/{package}-{version}.tgz"
    program = add.split()[0]
    uses = "yarn node" if tool == "Yarn 4" else "node"
    uses += """ -e 'require("is-number")'"""
    return Project(
        tool, name, source, f"{install} && {program} test", TAPE, f"{add} is-number@7.0.0", uses, lock=install, **more
    )


def python(tool, name, source, test, add, **more):
    uses = "poetry run python" if tool == "Poetry" else ".venv/bin/python"
    return Project(tool, name, PYPI + source, test, PYTEST, add, uses + " -c 'import xmltodict'", **more)


PROJECTS = [
    node(
        "npm",
        "deep-equal 1.0.1",
        "npm install --no-audit",
        "npm install --no-audit",
        registry=HTTPS,
        settings={".npmrc": f"registry=https://{MIRROR}/registry.npmjs.org/\n//{MIRROR}/:_authToken=TOKEN\n"},
    ),
    node(
        "pnpm",
        "json-stable-stringify 1.0.1",
        "pnpm install",
        "pnpm add",
        registry=LOOPBACK,
        settings={".npmrc": "registry=http://SERVER/registry.npmjs.org/\n//SERVER/:_authToken=TOKEN\n"},
        path=("node/bin",),
    ),
    node("Yarn 1", "shell-quote 1.6.1", "yarn install", "yarn add", path=("node/bin",)),
    node(
        "Yarn 4",
        "concat-map 0.0.1",
        "yarn install",
        "yarn add",
        registry=LOOPBACK,
        settings={
            ".yarnrc.yml": 'npmRegistryServer: "http://SERVER/registry.npmjs.org"\nnpmAuthToken: TOKEN\n'
            "npmAlwaysAuth: true\nunsafeHttpWhitelist: [127.0.0.1]\n"
        },
        path=("berry/bin",),
    ),
    python(
        "pip",
        "itsdangerous 2.2.0",
        "9c/cb/8ac0172223afbccb63986cc25049b154ecfb5e85932587206f42317be31d/itsdangerous-2.2.0.tar.gz",
        "python3 -m venv .venv && .venv/bin/pip install -q -r requirements/tests.txt -e . pytest"
        " && .venv/bin/pytest -q",
        ".venv/bin/pip install -q xmltodict==0.14.2 && echo xmltodict==0.14.2 >> requirements/tests.txt",
        registry=HTTPS,
        settings=NETRC | {".config/pip/pip.conf": f"[global]\nindex-url = https://{MIRROR}/pypi.org/simple\n"},
    ),
    python(
        "uv",
        "MarkupSafe 3.0.4",
        "38/9b/e422a865e1d5d57d0e509b4e0bf1c1a70a7f6382c29a5aa428df994c8bc8/markupsafe-3.0.4.tar.gz",
        "uv run pytest -q",
        "uv add xmltodict==0.14.2",
        registry=HTTPS,
        settings=NETRC
        | {".config/uv/uv.toml": f'[[index]]\nurl = "https://{MIRROR}/pypi.org/simple"\ndefault = true\n'},
        path=("uv/bin",),
        lock="uv lock",
    ),
    python(
        "Poetry",
        "cleo 2.2.1",
        "33/a9/ad070910b3c37a3e6e136b37ca1d046b9629d98a26872d9eb20d27fc2451/cleo-2.2.1.tar.gz",
        "poetry install && poetry run pytest",
        "poetry add xmltodict==0.14.2",
        path=("poetry/.local/bin",),
        lock=f"sed -i /^addopts/d pyproject.toml && poetry source add work https://{MIRROR}/pypi.org/simple"
        " && poetry lock",
        registry=HTTPS,
        settings={
            ".config/pypoetry/config.toml": f'[repositories.work]\nurl = "https://{MIRROR}/pypi.org/simple"\n',
            ".config/pypoetry/auth.toml": '[http-basic.work]\nusername = "me"\npassword = "TOKEN"\n',
        },
    ),
    Project(
        "Cargo",
        "semver 1.0.23",
        "https://static.crates.io/crates/semver/semver-1.0.23.crate",
        "cargo fetch && cargo test",
        r"[1-9]\d* (?:passed|failed)",
        "cargo add itoa@=1.0.11 && cargo check",
        "cargo build --offline -p itoa@1.0.11",
        HTTPS,
        {
            ".cargo/config.toml": f'[registries.work]\nindex = "sparse+https://{MIRROR}/index.crates.io/"\n'
            'credential-provider = "cargo:token"\n[source.crates-io]\nreplace-with = "work"\n',
            ".cargo/credentials.toml": '[registries.work]\ntoken = "TOKEN"\n',
        },
        ("~/.cargo/bin",),
        lock="cargo generate-lockfile",
    ),
    Project(
        "Go",
        "spf13/cast 1.7.0",
        "https://proxy.golang.org/github.com/spf13/cast/@v/v1.7.0.zip",
        "go mod download && go test ./...",
        r"(?m)^(?:ok|FAIL)\s+\S+",
        "go get github.com/google/uuid@v1.6.0",
        "GOPROXY=off go build github.com/google/uuid",
        HTTPS,
        NETRC | {".config/go/env": f"GOPROXY=https://{MIRROR}/proxy.golang.org\nGOSUMDB=off\n"},
        ("go/bin",),
    ),
    Project(
        "Maven",
        "maven-shared-utils 3.4.2",
        "https://repo.maven.apache.org/maven2/org/apache/maven/shared/maven-shared-utils/3.4.2/"
        "maven-shared-utils-3.4.2-source-release.zip",
        "mvn -B test",
        r"(?m)Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+$",
        "sed -i '0,/<dependencies>/s##&\\n    <dependency>\\n      <groupId>org.apiguardian</groupId>\\n"
        "      <artifactId>apiguardian-api</artifactId>\\n      <version>1.1.2</version>\\n    </dependency>#' pom.xml"
        " && mvn -B -q compile",
        "ls ~/.m2/repository/org/apiguardian/apiguardian-api/1.1.2/*.jar",
        LOOPBACK,
        {
            ".m2/settings.xml": "<settings><mirrors><mirror><id>work</id><mirrorOf>*</mirrorOf>"
            "<url>http://SERVER/repo.maven.apache.org/maven2</url></mirror></mirrors><servers><server><id>work</id>"
            "<username>me</username><password>TOKEN</password></server></servers></settings>"
        },
        tries=("nonesuch12344.foo.bar.com",),
    ),
    Project(
        "Gradle",
        "junit5-system-exit 1.1.2",
        DEBIAN + "j/junit5-system-exit/junit5-system-exit_1.1.2.orig.tar.xz",
        "gradle --no-daemon test",
        r"\d+ succeeded, \d+ failed",
        """echo 'dependencies { testImplementation "org.hamcrest:hamcrest:2.2" }' >> build.gradle"""
        """ && gradle --no-daemon testClasses""",
        "ls ~/.gradle/caches/modules-2/files-2.1/org.hamcrest/hamcrest/2.2/*/*.jar",
        "Loopback mirror",
        {
            ".gradle/init.gradle": "allprojects {\n  repositories { maven { allowInsecureProtocol = true\n"
            "    url = 'http://SERVER/open/repo.maven.apache.org/maven2' } }\n}\n"
        },
        ("gradle/bin",),
        lock="rm gradlew && printf 'sonatypeUsername=\\nsonatypePassword=\\n' > gradle.properties"
        " && git add -f gradle.properties",
    ),
    Project(
        "CMake",
        "cJSON 1.7.15",
        DEBIAN + "c/cjson/cjson_1.7.15.orig.tar.gz",
        "cmake -B build && cmake --build build -j 2 && ctest --test-dir build",
        r"\d+ tests failed out of \d+",
        registry="None",
    ),
]


def set_up(world, project, record=False):
    """Gives the world the project as its repository, and the user's tools and settings. Returns the registry."""
    registry = serve_registries(world, record)
    for name, text in project.settings.items():
        world.write({name: text.replace("SERVER", registry.url[7:]).replace("TOKEN", registry.token)}, under=world.home)
    if project.tool == "Cargo":
        world.call("sh", "-c", 'cp -alT "$0" ~ 2>/dev/null || cp -aT "$0" ~', TOOLS / "rust")
    # A JVM does not take its home from HOME.
    world.env |= {"MAVEN_OPTS": f"-Duser.home={world.home}", "GRADLE_USER_HOME": str(world.home / ".gradle")}
    directories = [world.home / each[2:] if each[0] == "~" else TOOLS / each for each in project.path]
    world.env["PATH"] = ":".join([*map(str, directories), world.env["PATH"]])

    status, _, archive = recorded(project.source, record=record)
    assert status == 200, f"{project.source} is not recorded; run ./bootstrap toolchains"
    name = "source.zip" if project.source.endswith(".zip") else "source.tar"
    world.write({name: archive}, under=world.root)
    shutil.unpack_archive(world.root / name, world.root / "unpacked")
    top = world.root / "unpacked"
    while len(entries := list(top.iterdir())) == 1:
        top = entries[0]
    world.repo = world.home / "source"
    shutil.copytree(top, world.repo)
    world.git("init", "-q")
    world.call("sh", "-c", project.lock)
    # A package lacks its repository's .gitignore.
    ignored = "node_modules .yarn .pnp.* .venv __pycache__ *.egg-info .pytest_cache target build .gradle"
    with open(world.repo / ".gitignore", "a") as file:
        print("", *ignored.split(), sep="\n", file=file)
    world.commit({})
    return registry


def on_the_host(world, project, command):
    """Runs a command in a fresh clone."""
    world.git("clone", "-q", ".", world.root / "clone")
    return world.call("sh", "-c", f"exec 2>&1; {command}", cwd=world.root / "clone", timeout=900).stdout


def result_in(project, output):
    return [" ".join(found.split()) for found in re.findall(project.result, output)]


def record(project):
    mark = RECORDING / f"{project.tool}.txt"
    if mark.exists() and mark.read_text() == repr(project):
        return
    print("==> Recording what", project.tool, "downloads", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        world = World(Path(scratch).resolve())
        try:
            set_up(world, project, record=True)
            on_the_host(world, project, " && ".join(filter(None, [project.test, project.add, project.uses])))
            mark.write_text(repr(project))
        finally:
            world.close()
            subprocess.run(["chmod", "-R", "u+w", world.home / "go"], capture_output=True, check=False)


if __name__ == "__main__":
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(record, [each for each in PROJECTS if each.tool in sys.argv[1:] or not sys.argv[1:]]))
