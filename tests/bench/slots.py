import itertools
import json
import sqlite3
import statistics
import sys
import time

import numpy

from bench.timing import medians, seconds
from support.slot_servers import POSTGRES, Postgres
from support.world import ABX, BUILD

sys.path.insert(0, str(BUILD / "python"))
import agentbox  # noqa: E402

MEMORIES, DIMENSIONS, QUERIES = 100_000, 384, 200


def timed(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def corpus(chance, count):
    """Twenty words each, by Zipf's law over 30,000; unit vectors around 200 topics that span 24 dimensions."""
    odds = 1 / numpy.arange(1, 30_001)
    texts = [" ".join(f"w{n}x" for n in row) for row in chance.choice(30_000, (count, 20), p=odds / odds.sum())]
    latent = chance.normal(size=(200, 24))[chance.integers(200, size=count)] + chance.normal(size=(count, 24))
    vectors = latent @ chance.normal(size=(24, DIMENSIONS)) + chance.normal(size=(count, DIMENSIONS))
    return texts, (vectors / numpy.linalg.norm(vectors, axis=1, keepdims=True)).astype(numpy.float32)


def literal(vector):
    return json.dumps(vector.astype(float).round(6).tolist())


def recall(found, truth):
    return statistics.mean(len(set(mine) & set(best)) / 10 for mine, best in zip(found, truth))


def pgvector(world, vectors, queries):
    """With our graph's settings. Times are the server's own, so the network costs it nothing."""
    assert POSTGRES.is_dir()
    server = Postgres(world.root, "shared_buffers=2GB", "maintenance_work_mem=2GB", "jit=off", "hnsw.ef_search=64")
    world.cleanups.append(server.stop)
    rows = "".join(f"{n}\t{literal(vector)}\n" for n, vector in enumerate(vectors))
    server.sql(
        f"CREATE EXTENSION vector; CREATE TABLE t (id int, v vector({DIMENSIONS})); COPY t FROM STDIN;\n{rows}\\.\n"
        "CREATE INDEX ON t USING hnsw (v vector_ip_ops) WITH (m = 16, ef_construction = 128); ANALYZE;"
    )
    selects = [f"SELECT id FROM t ORDER BY v <#> '{literal(query)}' LIMIT 10;" for query in queries]
    ids = list(map(int, server.sql("".join(selects)).split()))
    report = server.sql("".join(f"EXPLAIN (ANALYZE, TIMING OFF, BUFFERS OFF) {select}" for select in selects * 3))
    times = [float(line.split()[2]) / 1000 for line in report.splitlines() if line.startswith("Execution Time")]
    return statistics.median(times), numpy.reshape(ids, (-1, 10)).tolist()


def memory(world):
    texts, vectors = corpus(numpy.random.default_rng(1), MEMORIES + QUERIES)
    phrases, queries = [text.split()[:3] for text in texts[MEMORIES:]], vectors[MEMORIES:]
    texts, vectors = texts[:MEMORIES], vectors[:MEMORIES]
    ours = agentbox.open(world.repo, state=world.state, manifest={}).memory
    for first in range(0, MEMORIES, 4000):
        ours.store_all(
            {"key": f"k{n}", "value": texts[n], "vector": vectors[n].tolist()} for n in range(first, first + 4000)
        )

    truth = numpy.argsort(-(queries @ vectors.T))[:, :10].tolist()
    theirs, their_ids = pgvector(world, vectors, queries)
    lists = queries.tolist()
    found = [[int(each["key"][1:]) for each in ours.search(vector=query)] for query in lists]
    mine = statistics.median(timed(lambda: ours.search(vector=query)) for query in lists * 3)
    yield (
        f"Nearest 10 of {MEMORIES:,} memories, {DIMENSIONS} dimensions",
        f"{mine * 1000:.2f} ms; recall {recall(found, truth):.3f}",
        f"pgvector: {theirs * 1000:.2f} ms; recall {recall(their_ids, truth):.3f}",
        f"{theirs / mine:.1f} times faster",
    )

    peer = sqlite3.connect(world.root / "fts.db")
    peer.execute("CREATE VIRTUAL TABLE t USING fts5 (key, value)")
    peer.executemany("INSERT INTO t VALUES (?, ?)", ((f"k{n}", text) for n, text in enumerate(texts)))
    peer.execute("INSERT INTO t (t) VALUES ('optimize')")
    peer.commit()
    select = "SELECT key, value FROM t WHERE t MATCH ? ORDER BY rank LIMIT 10"
    for name, asked in (
        ("three words as they come", phrases),
        ("one rare word", [[f"w{n}x"] for n in range(5000, 5200)]),
    ):
        pairs = [
            (
                timed(lambda: ours.search(" ".join(words))),
                timed(lambda: peer.execute(select, [" OR ".join(words)]).fetchall()),
            )
            for words in asked
        ]
        mine, theirs = map(statistics.median, zip(*pairs))
        yield (
            f"Best 10 of them for {name}",
            f"{mine * 1000:.2f} ms",
            f"SQLite FTS5: {theirs * 1000:.2f} ms",
            f"{theirs / mine:.1f} times faster",
        )

    search = [ABX, "memory", "search"]
    text, vector = medians(
        7, lambda: seconds(world, *search, "w5000x"), lambda: seconds(world, *search, "--vector", literal(queries[0]))
    )
    yield (
        "One `abx memory search` of them, by words and by vector",
        f"{text * 1000:.0f} and {vector * 1000:.0f} ms",
        "",
        "",
    )


def pods(world):
    runtime, numbers = agentbox.open(world.repo, state=world.state, manifest={}), itertools.count()

    def git():
        name = f"notes/{next(numbers)}.md"
        world.write({name: name * 80})
        return seconds(world, "git", "add", name) + seconds(world, "git", "commit", "-qm", "change")

    def library():
        name = f"notes/{next(numbers)}.md"
        return timed(lambda: runtime.pods.write(name, name * 80))

    def command():
        name = f"notes/{next(numbers)}.md"
        return seconds(world, ABX, "pod", "write", name, name * 80)

    # Means, so that the repacking which only some writes do is counted.
    theirs, *ours = map(statistics.mean, zip(*((git(), library(), command()) for _ in range(200))))
    for name, mine in zip(("Write 1 KB to a pod, journaled and synced", "The same as `abx pod write`"), ours):
        yield (
            name,
            f"{mine * 1000:.1f} ms",
            f"`git add`, `git commit`, unsynced: {theirs * 1000:.1f} ms",
            f"{mine / theirs:.2f} times its time",
        )
