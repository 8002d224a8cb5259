"""A host's adapters, as the native module calls them."""

import json
from typing import Any, Callable, Iterable, Mapping

from . import _core, errors
from ._convert import loads

_Calls = dict[str, Callable[..., Any]]


def _dumps(record: Any) -> str:
    return _core.canonical_json(record)


def _each(records: Iterable[Any]) -> list[str]:
    return [_dumps(record) for record in records]


def _done(_: object) -> bool:
    return True


def _memory(host: Any) -> _Calls:
    return {
        "store": lambda texts: _done(host.store([json.loads(text) for text in texts])),
        "get": lambda *where: _each(filter(None, [host.get(*where)])),
        "delete": lambda *where: bool(host.delete(*where)),
        "list": lambda namespace: list(host.list(namespace)),
        "search_text": lambda *query: _each(host.search_text(*query)),
        "search_vector": lambda *query: _each(host.search_vector(*query)),
    }


def _pods(host: Any) -> _Calls:
    def write(path: str, body: str, *rest: Any) -> Any:
        return host.write(path, body.encode(errors="surrogateescape"), *rest[:-1], loads(rest[-1]))

    return {
        "write": write,
        "read": lambda *where: list(host.read(*where)),
        "delete": lambda path, if_match, activity: _done(host.delete(path, if_match, loads(activity))),
        "list": lambda container: list(host.list(container)),
        "history": lambda path: [
            (each.version, round(each.time.timestamp() * 1000), each.deleted, each.agent, each.activity)
            for each in host.history(path)
        ],
    }


def _beads(host: Any) -> _Calls:
    return {
        "create": lambda text: _dumps(host.create(json.loads(text))),
        "show": lambda id: _dumps(host.show(id)),
        "claim": lambda *change: _dumps(host.claim(*change)),
        "close": lambda *change: _dumps(host.close(*change)),
        "depend": lambda *change: _dumps(host.depend(*change)),
        "list": lambda parent: _each(host.list(parent)),
        "ready": lambda parent: _each(host.ready(parent)),
    }


def _events(host: Any) -> _Calls:
    return {"deliver": lambda text: _done(host.deliver(loads(text)))}


def _orchestrator(host: Any) -> _Calls:
    return {
        "spawn": lambda text: host.spawn(loads(text)),
        "list": lambda: [(agent[0], agent[1]) for agent in host.list()],
        "poll": lambda *where: [(position, kind, _dumps(payload)) for position, kind, payload in host.poll(*where)],
        "terminate": lambda id: _done(host.terminate(id)),
    }


_SLOTS = {"memory": _memory, "pods": _pods, "beads": _beads, "events": _events, "orchestrator": _orchestrator}


def _answering(calls: _Calls) -> Callable[..., None]:
    def call(answer: list[Any], method: str, *arguments: Any) -> None:
        try:
            answer += [0, calls[method](*arguments)]
        except Exception as error:
            ours = isinstance(error, errors.Error)
            answer += [errors._code_of(error), str(error) if ours else f"the adapter raised {error!r}"]

    return call


def wrap(adapters: Mapping[str, object]) -> dict[str, Any]:
    if unknown := adapters.keys() - _SLOTS.keys():
        raise errors.InvalidError(f"there is no slot {unknown.pop()!r}; use one of {', '.join(_SLOTS)}")
    return {slot: _answering(_SLOTS[slot](host)) for slot, host in adapters.items()}
