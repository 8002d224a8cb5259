"""Adapters as a host might write them, in dicts."""

import datetime
import re

import agentbox


class DictMemory:
    def __init__(self):
        self.records = {}

    def _in(self, namespace):
        return [record for (space, _), record in self.records.items() if space == namespace]

    def _fit(self, namespace, vectors):
        if len({len(each) for each in vectors + [r.get("vector") for r in self._in(namespace)] if each}) > 1:
            raise agentbox.InvalidError("the vector has another count of numbers")

    def store(self, records):
        self._fit(records[0]["namespace"], [record.get("vector") for record in records])
        self.records |= {(record["namespace"], record["key"]): record for record in records}

    def get(self, namespace, key):
        return self.records.get((namespace, key))

    def delete(self, namespace, key):
        return self.records.pop((namespace, key), None) is not None

    def list(self, namespace):
        return [record["key"] for record in self._in(namespace)]

    def _best(self, namespace, score, limit):
        scored = [record | {"score": score(record)} for record in self._in(namespace) if score(record) is not None]
        return sorted(scored, key=lambda record: -record["score"])[:limit]

    def search_text(self, namespace, text, limit):
        def words(value):
            return set(re.findall(r"[^\W_]+", str(value).lower()))

        return self._best(namespace, lambda r: len(words(text) & words([r["key"], r["value"]])) or None, limit)

    def search_vector(self, namespace, vector, limit):
        self._fit(namespace, [vector])
        return self._best(namespace, lambda r: r.get("vector") and sum(map(float.__mul__, vector, r["vector"])), limit)


class DictPods:
    def __init__(self):
        self.now, self.log = {"/": (b"", "", "")}, []

    def _check(self, path, if_match, if_absent=False):
        there = self.now.get(path)
        if (if_absent and there) or (if_match and not (there and if_match in ("*", there[2]))):
            raise agentbox.ConflictError(path)

    def _note(self, path, activity):
        time = datetime.datetime.now(datetime.timezone.utc)
        facts = (path not in self.now, activity["prov:wasAssociatedWith"]["@id"], activity["@id"])
        self.log.append((path, self.now.get(path), agentbox.PodVersion(str(len(self.log)), time, *facts)))

    def write(self, path, body, content_type, if_match, if_absent, activity):
        self._check(path, if_match, if_absent)
        parents = [path[: at + 1] for at, letter in enumerate(path) if letter == "/"]
        if path + "/" in self.now or any(parent[:-1] in self.now for parent in parents):
            raise agentbox.ConflictError(path)
        self.now |= dict.fromkeys(parents, (b"", "", "")) | {path: (body, content_type, f'"{len(self.log)}"')}
        self._note(path, activity)
        return self.now[path][2]

    def read(self, path, version):
        if not (found := self.log[int(version)][1] if version else self.now.get(path)):
            raise agentbox.NotFoundError(path)
        return found

    def delete(self, path, if_match, activity):
        self.read(path, "")
        self._check(path, if_match)
        if path.endswith("/") and self.list(path):
            raise agentbox.ConflictError(path)
        del self.now[path]
        self._note(path, activity)

    def list(self, container):
        self.read(container, "")
        return [path for path in self.now if re.fullmatch(re.escape(container) + "[^/]+/?", path)]

    def history(self, path):
        return [version for where, _, version in reversed(self.log) if where == path]


class DictBeads:
    def __init__(self):
        self.beads = {}

    def create(self, bead):
        if bead["parent_id"]:
            self.show(bead["parent_id"])
        return self.beads.setdefault(bead["id"], bead)

    def show(self, id):
        if id not in self.beads:
            raise agentbox.NotFoundError(id)
        return self.beads[id]

    def _change(self, id, **changes):
        self.show(id).update(changes)
        return self.show(id)

    def claim(self, id, actor):
        if self.show(id)["status"] == "closed" or self.show(id)["actor"] not in (None, actor):
            raise agentbox.ConflictError("closed or already claimed")
        return self._change(id, status="claimed", actor=actor)

    def close(self, id, outcome):
        return self._change(id, status="closed", tags=self.show(id)["tags"] | {"outcome": outcome})

    def _waits(self, id, other):
        return id == other or any(self._waits(blocker, other) for blocker in self.show(id)["blockers"])

    def depend(self, id, blocker):
        if self._waits(blocker, id):
            raise agentbox.InvalidError("that would make a cycle")
        return self._change(id, blockers=sorted({*self.show(id)["blockers"], blocker}))

    def list(self, parent):
        return [
            bead for bead in self.beads.values() if bead["status"] != "closed" and parent in ("", bead["parent_id"])
        ]

    def ready(self, parent):
        return [
            bead
            for bead in self.beads.values()
            if bead["status"] == "open" and parent in ("", bead["parent_id"])
            if all(self.show(blocker)["status"] == "closed" for blocker in bead["blockers"])
        ]


class ListSink:
    def __init__(self):
        self.received = []

    def deliver(self, record):
        self.received.append(record)
