"""Run as a module, keeps this version's docs and what it stores in tests/released. Its key is made up."""

import json
import lzma
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from support.fleet import join_cluster, write_tasks
from support.world import SOURCE, World

DOCS = SOURCE / "tests/released/docs"
STORED = SOURCE / "tests/released/stored"
QUESTIONS = [
    "list --json",
    "show --events --json",
    "diff",
    "job --json",
    "memory get lesson --json",
    "memory search parser --json",
    "pod read /notes.txt",
    "bead ready --json",
    "event list --json",
    "skill show notes",
]


def fill(world):
    world.run("echo pruned", "--verify", "true")
    world.abx("prune", "--older-than", "0.001s")
    world.write({"notes/SKILL.md": "---\nname: notes\ndescription: Notes\n---\n"}, under=world.root)
    world.abx("skill", "add", world.root / "notes")
    world.abx("memory", "store", "lesson", "The parser needs UTF-8")
    world.abx("pod", "write", "/notes.txt", "Grüße")
    world.abx("bead", "create", "Fix the parser")
    world.abx("event", "dispatch", "released", '{"n": 1}')
    world.abx("secret", "set", "KEPT", stdin="a made-up value")
    # A scheduler that runs its one task at once.
    world.write({"bin/sbatch": "#!/bin/sh\nSLURM_ARRAY_TASK_ID=0 sh", "bin/squeue": "#!/bin/sh"}, under=world.root)
    world.env["PATH"] = f"{world.root}/bin:{world.env['PATH']}"
    join_cluster(world, "slurm")
    world.abx("run", "custom", "--tasks", write_tasks(world, 1))
    world.manifest("")
    world.run("printf 'Grüße \\377'; echo a > added", "--verify", "test -s added")


def main():
    with tempfile.TemporaryDirectory(prefix="abx") as scratch:
        world = World(Path(scratch))
        fill(world)
        kept = world.root / "kept"
        answers = {question: world.abx(*question.split()).stdout for question in QUESTIONS}
        world.write({"answers.json": json.dumps(answers), "did": world.json("id")["did"]}, under=kept)
        world.abx("export", "--patch", "-o", kept / "receipt.json")
        world.abx("backup", kept / "backup", "--with-key")
        shutil.copytree(world.state, kept / "state")
        name = f"{world.abx('--version').stdout.split()[1]}.tar.xz"
        with tarfile.open(STORED / name, "x:xz") as archive:
            archive.add(kept, ".")
    docs = subprocess.check_output(["git", "archive", "HEAD", "README.md", "docs/*.md", "examples"], cwd=SOURCE)
    (DOCS / name).write_bytes(lzma.compress(docs))


if __name__ == "__main__":
    main()
