"""For tests that import agentbox. Import this first."""

import os
import sys

import pytest

from support.world import BUILD

sys.path.insert(0, str(BUILD / "python"))


@pytest.fixture(autouse=True)
def as_the_user(world, monkeypatch):
    """Puts this process in the world's home and repository."""
    world.env["PYTHONPATH"] = str(BUILD / "python")
    for name in [name for name in os.environ if name.startswith(("XDG_", "AGENTBOX_KEY", "AGENTBOX_STATE"))]:
        monkeypatch.delenv(name)
    for name, value in world.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(world.repo)
