"""Letting an editor drive a boxed agent."""

from typing import Any

from . import _convert, _core, _live, _options
from ._convert import StrPath

__all__ = ["serve_acp"]


def serve_acp(agent: str, *, state: StrPath | None = None, stdin: int = 0, stdout: int = 1, **options: Any) -> None:
    """Speaks the Agent Client Protocol on those descriptors until the input ends, as `abx acp` does.

    `options` are as for `Runs.start`.
    """
    _core.serve_acp(_convert.path(state), _options.run(_live.Callbacks(), agent, **options), stdin, stdout)
