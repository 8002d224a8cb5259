import sys
import timeit

from bench.timing import medians, native
from support.world import BUILD


def calls(world):
    sys.path.insert(0, str(BUILD / "python"))
    import agentbox

    journal = agentbox.Journal(world.root / "journal", agentbox.Identity.generate())
    names = {"redactor": agentbox.Redactor(), "journal": journal}
    for work, peer, statement in (
        ("Redact a short string", "RedactShortText", "redactor.redact('GET /orders/1042 took 12 ms for user 77')"),
        (
            "Queue an event",
            "QueueEvent",
            "journal.queue('bench', 'request', {'path': '/orders/1042', 'ms': 12, 'user': 77})",
        ),
    ):
        python, cpp = medians(
            5,
            lambda: timeit.timeit(statement, globals=names, number=200000) / 0.2,
            lambda: journal.flush() or native(world, peer)[0] / 1000,
        )
        yield f"{work} from Python", f"{python:.2f} µs", f"from C++: {cpp:.2f} µs", f"{python - cpp:+.2f} µs"
