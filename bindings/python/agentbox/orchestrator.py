"""Starts, watches and stops agents, here or wherever the adapter runs them."""

import builtins
import time
from typing import Callable, Iterable, Iterator, Mapping, NamedTuple, Protocol

from . import _convert, _core
from ._convert import Json, StrPath, loads

__all__ = ["AgentEvent", "Orchestrator", "OrchestratorAdapter", "SpawnedAgent"]


class SpawnedAgent(NamedTuple):
    """An agent that the orchestrator started.

    `status` is "running", "terminated" or "error". `run` is its run's id, if that is recorded here.
    """

    id: str
    status: str
    run: str = ""


class AgentEvent(NamedTuple):
    """Output from a spawned agent, or its end.

    "stdout" and "stderr" have {"data"}. The last is "exit", with {"code"}, or "error", with {"message"}.
    """

    position: int
    kind: str
    payload: Json


class OrchestratorAdapter(Protocol):
    """Where agents run, as for MemoryAdapter."""

    def spawn(self, request: dict[str, Json], /) -> str:
        """Gets the arguments of Orchestrator.spawn, and returns the agent's URN."""

    def list(self) -> Iterable[SpawnedAgent]:
        """Every agent."""

    def poll(self, id: str, first: int, /) -> Iterable[AgentEvent]:
        """The events so far from that position on, without waiting."""

    def terminate(self, id: str, /) -> None:
        """Asks the agent to end."""


def _id(agent: str | SpawnedAgent) -> str:
    return agent if isinstance(agent, str) else agent.id


class Orchestrator:
    """The slot that starts and stops agents.

    Local agents are boxed runs, which are cancelled when their runtime closes.
    """

    def __init__(self, native: Callable[[], _core.Slots]) -> None:
        self._native = native

    def spawn(
        self,
        agent: str = "custom",
        *,
        task: str = "",
        model: str = "",
        command: str = "",
        args: Iterable[StrPath] = (),
        env: Mapping[str, str] | None = None,
    ) -> SpawnedAgent:
        """As Runs.start. It needs a task, a command, or both."""
        request = {"agent": agent, "task": task, "model": model, "command": command}
        return SpawnedAgent(
            *self._native().agent_spawn(request | {"args": _convert.strings(args), "env": dict(env or {})})
        )

    def list(self) -> builtins.list[SpawnedAgent]:
        """Every agent that the adapter knows."""
        return [SpawnedAgent(*row) for row in self._native().agent_list()]

    def stream(self, agent: str | SpawnedAgent) -> Iterator[AgentEvent]:
        """Every event from the first to the last."""
        first = 0
        while True:
            rows = self._native().agent_poll(_id(agent), first)
            for position, kind, payload in rows:
                yield AgentEvent(position, kind, loads(payload))
                if kind in ("exit", "error"):
                    return
                first = position + 1
            if not rows:
                time.sleep(0.02)

    def terminate(self, agent: str | SpawnedAgent) -> None:
        """Asks the agent to end, and does not wait."""
        self._native().agent_terminate(_id(agent))
