"""The examples in each release's docs run as they were written. Scripts stand in for the agents."""

import json
import re
import shutil
import sys
import tarfile

import pytest

from support.cards import agent, call, next_card
from support.fleet import write_tasks
from support.keep_release import DOCS
from support.mesh import Machine
from support.terminal import Terminal
from support.world import ABX, BUILD, SOURCE, fake_secret, wait_until

KEYS = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "DEEPSEEK_API_KEY"]
PYTHON = {"PYTHONPATH": str(BUILD / "python")}


class Release:
    def __init__(self, world, root):
        self.world, self.root = world, root

    def blocks(self, language, page="**/*.md"):
        texts = [path.read_text() for path in sorted(self.root.glob(page))]
        found = [block for text in texts for block in re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)]
        assert found
        return found

    def sh(self, command):
        return self.world.call("bash", "-o", "pipefail", "-c", command).stdout

    def start(self, command):
        return self.world.spawn("bash", "-c", f"exec {command}")

    def parse(self, command):
        """For a command that needs a network or a container engine. tests/slow runs those."""
        assert "Usage" in self.sh(f"{command} --help")

    def follow(self, page, instead=None, words=None):
        """Runs a page's commands in order, and returns what they print.

        `instead` maps how a command starts to the function that takes it, and `words` fills in placeholders.
        """
        printed = ""
        for line in "".join(self.blocks("sh", page)).replace("\\\n", "").splitlines():
            command = re.sub(r"\s+# .*", "", line)
            for placeholder, value in (words or {}).items():
                command = command.replace(placeholder, str(value))
            take = next((way for start, way in (instead or {}).items() if command.startswith(start)), self.sh)
            printed += take(command) or ""
        return printed


@pytest.fixture(params=sorted(DOCS.iterdir()), ids=lambda path: path.name)
def release(world, request):
    with tarfile.open(request.param) as files:
        files.extractall(world.root / "release")
    programs = {name: "#!/bin/sh\ntouch fixed\n" for name in ("codex", "claude", "opencode", "gemini", "my-agent")}
    world.write(programs | {"pytest": "#!/bin/sh\ntest -e fixed\n"}, under=world.home / "bin")
    world.env |= {key: fake_secret() for key in KEYS} | {"PATH": f"{world.home}/bin:{world.env['PATH']}"}
    made = Release(world, world.root / "release")
    world.git("branch", "-M", "main")
    tasks = made.blocks("csv", "docs/fleet.md")[0]
    world.commit({"Makefile": "test:\n\ttest -e fixed\n", "task.md": "Fix it", "tasks.csv": tasks})
    return made


def not_ours(command):
    assert "abx" not in command


def test_every_page_with_commands_has_its_test(release):
    pages = {path.stem.lower() for path in release.root.glob("**/*.md") if "```sh" in path.read_text()}
    assert pages and not {page for page in pages if f"test_{page}" not in globals()}


def test_readme(world, release):
    def serve(command):
        assert release.start(command).stdout.readline().startswith("http://127.0.0.1:")

    printed = release.follow(
        "README.md", {"./bootstrap": not_ours, "abx serve": serve}, {"--command ...": "--command 'touch fixed'"}
    )
    assert "trusted" in printed and (world.repo / "fixed").exists()
    assert [run["status"] for run in world.json("list") if run["kind"] == "run"] == ["passed"] * 9


def test_agents(world, release):
    def typed(command):
        assert Terminal(world, "bash", "-c", command).finish() == 0

    world.manifest("box.programs = ['my-agent']")
    release.follow("docs/agents.md", {"abx run codex": typed})
    assert [run["patch"]["file_count"] for run in world.json("list")] == [1] * 4


def test_cards(world, release):
    world.write({"deploy.sh": "#!/bin/sh\ntouch deployed\n"})

    def ask(command):
        world.spawn("bash", "-c", command)
        next_card(world)

    assert "Deploy now?" in release.follow("docs/cards.md", {"abx ask": ask})
    wait_until((world.repo / "deployed").exists)


def test_compare(world, release):
    world.abx("run", "codex", "--task", "Fix it", "--verify", "make test")
    assert release.follow("docs/compare.md").count("passed") == 6 + 7 + 7


def test_daemon(world, release, tmp_path_factory):
    # A socket's path must be short.
    world.env["HOME"] = str(tmp_path_factory.mktemp("h"))

    def background(command):
        assert "listening" in release.start(command.removesuffix("&")).stderr.readline()

    printed = release.follow("docs/daemon.md", {"abxd &": background})
    assert '"runs":[]' in printed and '"openapi"' in printed


def test_fleet(world, release):
    def cancel(command):
        slow = world.spawn(ABX, "run", "custom", "--tasks", write_tasks(world, 1, "sleep 600"))
        wait_until(lambda: len(world.json("list")) == 5)
        release.sh(command)
        assert slow.wait(60) == 1

    release.follow("docs/fleet.md", {"abx job cancel": cancel, "kubectl": not_ours}, {"/cluster": world.root})
    assert [run["status"] for run in world.json("list")] == ["cancelled"] + ["passed"] * 4


def test_images(world, release):
    world.write({"skills/notes/SKILL.md": "---\nname: notes\ndescription: Notes\n---\n"}, under=world.home)
    instead = dict.fromkeys(["abx image build", "abx image up", "abx image health"], release.parse)
    release.follow("docs/images.md", instead, {"-o DIR": "-o deployment --image prebuilt"})
    assert (world.repo / "deployment/compose.yaml").exists() and world.json("skill")[0]["name"] == "notes"


def test_mesh(world, release):
    me, other = world.json("id")["did"], Machine(world, "other")
    other.configure(relay__enabled=True, relay__allowed_pubkeys=[me], approvers=[me], witness_for=[me]).start()
    asking = world.spawn(*agent(world, call("confirm_action", title="Go?"), *other.where))
    world.manifest(
        f"[mesh]\npeer_relays = ['{other.relay}']\nprivate_relays = ['{other.relay}']\n"
        f"witnesses = ['{other.did}']\nrelay.allowed_pubkeys = ['{other.did}']"
    )
    request = json.loads(wait_until(lambda: release.sh("abx mesh sync > /dev/null; abx mesh requests --json")))
    release.sh("abx exec true && abx export -o receipt.json")
    printed = release.follow("docs/mesh.md", words={"did:nostr:...": other.did, "3f2a9c1b": request["id"][:8]})
    assert "The build is green" in printed and "Take the parser next" in other.abx("mesh", "messages").stdout
    assert '"confirmed":true' in asking.communicate()[1]


def test_privacy(world, release):
    world.write({"Makefile": f"all:\n\t@echo {fake_secret('ghp_')}\n", "build.log": "built\n"})
    assert release.follow("docs/privacy.md") == "[SECRET]\n"


def test_receipt(world, release):
    me = world.env["CI_DID"] = world.json("id")["did"]
    world.commit({".github/signers": me})
    world.abx("run", "codex", "--task", "Fix it", "--verify", "make test")
    world.abx("apply", "--branch", "fix")
    assert "Rerun" in release.follow("docs/receipt.md", words={"did:nostr:...": me})


def test_slots(release):
    printed = release.follow("docs/slots.md")
    for words in ("The parser needs UTF-8", "Fix the parser", "build.done", "default.lesson"):
        assert words in printed


def test_the_manifests_load(world, release):
    files = [path.read_text() for path in release.root.glob("examples/manifests/*.toml")]
    me = world.json("id")["did"]
    for text in release.blocks("toml") + files:
        world.write({"agentbox.toml": text.replace("did:nostr:...", me)})
        assert world.json("check")["findings"] == [], text


def test_the_python_of_the_manual(world, release):
    world.manifest("box.programs = ['pytest']")
    (script,) = release.blocks("python", "docs/embedding.md")
    script += "assert result.passed and 'test -e fixed' in done.stdout"
    assert "seal" in world.call(sys.executable, "-c", script, env=PYTHON).stdout


def test_the_python_examples_and_the_demo(world, release):
    examples = release.root / "examples"
    assert "The receipt verifies" in world.call(examples / "demo/demo.sh").stdout
    shutil.copytree(examples / "demo/project", world.repo, dirs_exist_ok=True)
    world.commit({".gitignore": "receipt.json\n"})
    assert "passed" in world.call(sys.executable, examples / "python/agent_loop.py", env=PYTHON).stdout
    world.abx("apply")
    world.commit({})
    merge = [sys.executable, examples / "python/merge_gate.py", "receipt.json", world.json("id")["did"]]
    assert world.call(*merge, "HEAD", "./test.sh", env=PYTHON).stdout.startswith("ok")


@pytest.mark.parametrize(
    "name, argv, words",
    [("run_agent", ["codex", "Fix it", "make test"], "passed, trusted"), ("audit_log", [".", "today"], '"payload"')],
)
def test_the_cpp_examples_compile_and_run(world, release, name, argv, words):
    libraries = world.call("pkg-config", "--libs", "absl_statusor", "absl_time").stdout.split()
    ours = [f"-I{SOURCE}/libagentbox/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lagentbox"]
    world.call("g++", "-std=c++20", release.root / f"examples/cpp/{name}.cc", *ours, *libraries, "-o", name)
    assert words in world.call(f"./{name}", *argv, stdin='{"n": 1}\n').stdout
