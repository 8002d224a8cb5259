"""Real runs through random rebases, merges, squashes and edits by hand."""

import os
import random

import pytest

from support.daily import go_on
from support.teams import POLICY, amend, authors, judge, receipt_named, refusals, start_team, take

SLOTS = 12
FILLER = ["{", "", "}", ""]


class History:
    """Each edit has a slot of its own, so that git can merge them all. Each line says who wrote it."""

    def __init__(self, world, seed):
        self.world, self.random = world, random.Random(seed)
        self.slots = [f"f{file}s{slot}" for file in range(3) for slot in range(SLOTS)]
        files = {f"f{file}.txt": "" for file in range(3)}
        for slot in self.slots:
            files[f"{slot[:2]}.txt"] += "\n".join([f"{slot} head", *FILLER, f"{slot} old", f"{slot} tail", *FILLER, ""])
        self.random.shuffle(self.slots)
        self.added, self.removed, self.runs, self.own = {}, {}, [], []
        start_team(world, files, policy="")

    def edit(self, by, revise=True):
        """A shell command. `by` is a list whose one item will name the author."""
        new = f"line {len(self.added)}"
        self.added[new] = by
        if revise and self.own and self.random.random() < 0.3:
            old = self.own.pop(self.random.randrange(len(self.own)))
        else:
            old = f"{self.slots.pop()} old"
        kept = self.random.random() < 0.4
        if not kept:
            self.removed[old] = by
        if revise:
            self.own.append(new)
        return "sed -i 's/^%s$/%s/' *.txt" % (old, "&\\n" * kept + new)

    def edits(self, by):
        steps = [self.edit(by) for _ in range(self.random.randint(1, 2))]
        if self.random.random() < 0.4:
            steps = [f"{step} && git commit -qam 'step {len(self.added)}.{n}'" for n, step in enumerate(steps)]
        return " && ".join(steps)

    def run(self):
        run = self.world.run(self.edits(by := []))
        by.append(run["id"])
        while self.random.random() < 0.3 and len(self.slots) > 8:
            if self.random.random() < 0.5:
                self.world.abx("apply", "--branch", "landed")
            run = go_on(self.world, self.edits(by := []))
            by.append(run["id"])
        self.runs.append(take(self.world, run, *(["--squash"] if self.random.random() < 0.2 else [])))

    def by_hand(self):
        self.world.call("sh", "-c", self.edit(["person"]))
        self.world.git("commit", "-qam", "By hand")

    def move_main(self):
        git = self.world.git
        git("checkout", "-q", "main")
        self.world.call("sh", "-c", self.edit(["main"], revise=False))
        if self.random.random() < 0.15:
            name = self.random.choice(sorted(path.name for path in self.world.repo.glob("*.txt")))
            git("mv", name, "m" + name)
        git("commit", "-qam", "Others' work")
        git("checkout", "-q", "pr")

    def rebase(self):
        self.move_main()
        self.world.git("rebase", "-q", "main")

    def merge(self):
        self.move_main()
        self.world.git("merge", "-q", "--no-edit", "main")

    def cherry_pick(self):
        self.move_main()
        commits = self.world.git("rev-list", "--reverse", "--topo-order", "--no-merges", "main..pr").split()
        self.world.git("reset", "-q", "--hard", "main")
        self.world.git("cherry-pick", "-x", *commits)

    def squash(self):
        """With git's message, or with GitHub's."""
        git = self.world.git
        listed = git("log", "--reverse", "--no-merges", "--format=* %B", "main..pr")
        tip = git("rev-parse", "pr").strip()
        git("reset", "-q", "--hard", "main")
        git("merge", "-q", "--squash", tip)
        git("commit", "-q", *self.random.choice([["--no-edit"], ["-m", f"The work (#1)\n\n{listed}"]]))

    def check(self):
        """Returns the report, once it has been compared with who really wrote each line."""
        report = judge(self.world)
        found = authors(self.world, report)
        assert found == {line: self.added[line][0] for line in found}
        diff = self.world.git("diff", "-U0", "main...pr").splitlines()
        assert {line[1:] for line in diff if line.startswith("+line")} <= set(found)
        for commit in report["commits"]:
            for change in (each for each in commit["changes"] if each["kind"] == "removed"):
                lines = self.world.git("show", f"{commit['id']}^:{change['path']}").splitlines()
                for line in lines[change["first"] - 1 :][: change["count"]]:
                    assert (change["run"] or change["by"]) == self.removed[line][0], line
        return report


@pytest.mark.parametrize("seed", sorted({*range(int(os.environ.get("AGENTBOX_SEEDS", 10))), 118}))
def test_honest_histories_pass_and_whatever_is_smuggled_is_named(world, seed):
    history = History(world, seed)
    history.run()
    moves = [
        history.run,
        history.run,
        history.by_hand,
        history.rebase,
        history.merge,
        history.cherry_pick,
        history.squash,
    ]
    for _ in range(5):
        history.random.choice(moves)()
        history.check()
    history.run()
    history.random.choice([history.rebase, history.cherry_pick])()
    assert history.check()["commits"][-1]["verdict"] == "run"
    honest = world.git("rev-parse", "HEAD").strip()

    def refused():
        report, head = judge(world, status=1), world.git("rev-parse", "HEAD").strip()
        assert {refusal["commit"] for refusal in report["refusals"]} == {head}
        world.git("reset", "-q", "--hard", honest)
        return refusals(report)

    file = history.random.choice(sorted(world.repo.glob("*.txt")))
    lines = file.read_text().splitlines(keepends=True)
    at = history.random.randrange(len(lines))
    amend(world, {file.name: "".join([*lines[:at], "smuggled\n", *lines[at:]])})
    assert refused() == [("differs", f"{file.name}:{at + 1}")]

    message = world.git("log", "-1", "--format=%B")
    other = history.runs[0]
    swapped = message.replace(receipt_named(message), other["ref"].split("/")[3]).replace(
        history.runs[-1]["id"], other["id"]
    )
    world.git("commit", "-q", "--amend", "-m", swapped)
    assert [refusal[0] for refusal in refused()] == ["differs"]

    world.commit({POLICY: (world.repo / POLICY).read_text() + "expires = 2999-01-01\n"})
    assert refused() == [("policy", f"{POLICY}:4")]
