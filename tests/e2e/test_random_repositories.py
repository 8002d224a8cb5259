"""Random repositories, agents and later commits, with plain git as the judge."""

import os
import random
import shlex
import shutil
from pathlib import Path

import pytest

NAMES = ["a.txt", "b.dos", "c.turn", "with space", "é", "new\nline", 'q"\\', "-n", "*", "\udcff", "d.log"]
SETUPS = [
    "cat {} > ~/seen",
    "ls -A $(dirname {}) > ~/seen",
    "stat -c %s {} > ~/seen",
    "ln -s /workspace/{} /tmp/link; cat /tmp/link > ~/seen",
    "grep -r mark . --exclude-dir=.git -c | sort > ~/seen",
    "echo constant > ~/seen",
]


class Scenario:
    def __init__(self, world, seed):
        self.world, self.chance, self.marks = world, random.Random(seed), 0
        self.modules = ["", "lib"] if self.chance.random() < 0.6 else [""]
        self.folders = ["", "in/", "out/"] + ["lib/", "lib/x/"] * (len(self.modules) > 1)
        self.files = self.chance.sample([folder + name for folder in self.folders for name in NAMES], 14)
        self.sparse = self.chance.random() < 0.4

    def make(self):
        world = self.world
        for way in ("clean", "smudge"):
            world.git("config", "--global", f"filter.turn.{way}", "tr a-z n-za-m")
        world.git("config", "--global", "core.autocrlf", self.chance.choice(["false", "input", "true"]))
        rules = {".gitattributes": "*.dos text eol=crlf\n*.turn filter=turn\n", ".gitignore": "*.log\n"}
        if "lib" in self.modules:
            world.git("clone", "-q", world.repo, world.repo / "lib")
            world.git("submodule", "add", "-q", "./lib", "lib")
            world.write(rules, under=world.repo / "lib")
        world.write(rules | {name: "".join(f"line {n} {name!a}\n" for n in range(30)) for name in self.files[:10]})
        self.commit(world.repo, "-f")
        for module in self.modules:
            world.call("sh", "-c", "git ls-files -z | xargs -0 rm -f --; git checkout -q .", cwd=world.repo / module)

    def commit(self, root, *flags):
        for module in reversed(self.modules):
            self.world.git("add", "-A", *flags, cwd=root / module)
            self.world.git("commit", "-qm", "change", "--allow-empty", cwd=root / module)

    def mark(self):
        self.marks += 1
        return f"mark{self.marks}x"

    def edits(self, count):
        """A script that changes each of that many files once."""
        steps = []
        for name in self.chance.sample(self.files, count):
            path = shlex.quote("./" + name)
            line = f"sed -i '{self.chance.choice([2, 15, 28])}s/^/{self.mark()}/' {path}"
            change = self.chance.choice([line] * 6 + [f"rm {path}", f"mv {path} {path}.moved", f"chmod +x {path}"])
            make = f"mkdir -p ./{os.path.dirname(name)}; echo {self.mark()} > {path}"
            steps.append(f"if test -e {path}; then {change}; else {make}; fi")
        return "\n".join(steps)

    def detours(self):
        """A script that leaves the files as they were, and the marks that it hides."""
        marks = [self.mark() for _ in range(self.chance.randint(0, 3))]
        ways = [
            "git checkout -qb {0} && echo {0} > {0} && git add {0} && git commit -qm x && git checkout -q -",
            "echo {0} >> README.md && git stash -q",
            "git worktree add -q /tmp/{0} && cd /tmp/{0} && echo {0} > new && git add new && git commit -qm x",
        ]
        steps = [f"(cd ./{self.chance.choice(self.modules)} && {self.chance.choice(ways).format(m)})" for m in marks]
        return "\n".join(steps), marks


def contents(root):
    found = {}
    for path in root.rglob("*"):
        if ".git" not in path.parts and path.is_file():
            found[path.relative_to(root)] = (path.read_bytes(), path.stat().st_mode & 0o100)
    return found


@pytest.mark.parametrize("seed", range(int(os.environ.get("AGENTBOX_SEEDS", 10))))
def test_no_byte_is_lost_apply_is_gits_merge_and_the_cache_changes_nothing(world, seed):
    scenario = Scenario(world, seed)
    scenario.make()
    judge = Path(shutil.copytree(world.repo, world.root / "judge"))
    (detours, hidden), edits, later = scenario.detours(), scenario.edits(6), scenario.edits(3)
    setup = scenario.chance.choice(SETUPS).format(shlex.quote("./" + scenario.chance.choice(scenario.files)))
    if scenario.sparse:
        world.git("sparse-checkout", "set", "--skip-checks", "in", "lib")

    seen = []
    for cache in ("true", "false"):
        encoded = setup.encode(errors="surrogateescape").hex()
        world.write(
            {
                "policy.toml": f"workspace.filters = ['turn']\n[verify]\nsetup_cache = {cache}\n"
                f"""setup = ['''python3 -c "import os; os.system(bytes.fromhex('{encoded}'))"''']\n"""
                "commands = ['cksum < ~/seen']\n"
            },
            under=world.root,
        )
        result = world.run(f"set -e\n{detours}\n{edits}", "--manifest", world.root / "policy.toml")
        seen.append(world.events("output")[-1]["data"]["text"])
    assert seen[0] == seen[1] and result["warnings"] == []

    # Every byte.
    out = world.root / "out"
    world.call("sh", "-ec", edits, cwd=judge)
    world.abx("checkout", "last", out)
    assert contents(out) == contents(judge)
    logs = "".join(world.git("log", "--all", "--reflog", "-p", "-m", cwd=out / module) for module in scenario.modules)
    assert all(mark in logs for mark in hidden)

    # Git's own merge, of each repository by itself.
    conflict = False
    for module in scenario.modules:
        branch = (
            "git checkout -qb theirs; git add -A; git commit -qm a --allow-empty; git checkout -q -; git clean -qfdx"
        )
        world.call("sh", "-ec", branch, cwd=judge / module)
    if scenario.sparse:
        world.git("sparse-checkout", "disable")
    for root in (judge, world.repo):
        world.call("sh", "-ec", later, cwd=root)
        scenario.commit(root)
    if scenario.sparse:
        world.git("sparse-checkout", "set", "--skip-checks", "in", "lib")
    for module in scenario.modules:
        conflict |= world.call("git", "merge", "-m", "m", "theirs", cwd=judge / module, status=None).returncode != 0
    before = contents(world.repo)
    world.abx("apply", status=int(conflict))
    if conflict:
        assert contents(world.repo) == before
        return
    if scenario.sparse:
        world.git("sparse-checkout", "disable")
    for root in (judge, world.repo):
        for module in scenario.modules:
            # A sparse checkout drops ignored files too.
            world.call("sh", "-ec", "git add -A; git clean -qfdX", cwd=root / module)
    trees = [
        [world.git("ls-files", "-sz", ":!lib", cwd=root / module) for module in scenario.modules]
        for root in (judge, world.repo)
    ]
    assert trees[0] == trees[1] and contents(world.repo) == contents(judge)
