"""The examples of a live session, with a real `npm run dev`."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from support.world import BUILD, SOURCE

SERVER = """require('http').createServer((request, reply) => reply.end(require('fs').readFileSync('.' + request.url)))
  .listen(process.env.PORT || 3000)"""


@pytest.mark.parametrize(
    "example",
    [[sys.executable, SOURCE / "examples/python/live_session.py"], [BUILD / "bin/live_session"]],
    ids=["python", "cpp"],
)
def test_a_page_is_served_saved_and_forked(world, example):
    world.commit({"web/package.json": json.dumps({"scripts": {"dev": "node serve.js"}}), "web/serve.js": SERVER})
    world.env["PATH"] += f":{Path(shutil.which('npm')).parent}"
    world.env["PYTHONPATH"] = str(BUILD / "python")
    served, shell, *forks = world.call(*example).stdout.splitlines()
    assert (served, shell, len(set(forks))) == ("console.log('fixed')", "/workspace/web 3000", 8)
    (parent,) = {world.json("show", fork)["parent"]["run"] for fork in forks}
    assert (
        "+console.log('fixed')\n" in world.abx("diff", parent).stdout and "try" not in world.abx("diff", parent).stdout
    )
    for number, fork in enumerate(forks):
        assert f"+console.log('fixed')\n+// try {number}\n" in world.abx("diff", fork).stdout
    world.abx("verify-chain")
