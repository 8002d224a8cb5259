"""An agent loop of your own, in which each tool call runs in a box. Ends with a receipt.

Run it in a copy of examples/demo/project that has been committed to git.
"""

import sys

import agentbox


def ask_model(history: list[str]) -> str | None:
    """Stands in for your model: a fixed script that gives the next shell command, or None when it is done."""
    script = ["./test.sh", "sed -i s/Helo/Hello/ greet.sh"]
    return script[len(history)] if len(history) < len(script) else None


history: list[str] = []
with agentbox.open(".") as runtime:
    with runtime.runs.session(task="Fix the failing test", verify=["./test.sh"]) as session:
        while command := ask_model(history):
            session.record("tool_call", {"command": command})
            history.append(session.run(command, timeout=60).stdout)  # Boxed, and recorded redacted.
        result = session.finish()
    runtime.runs.export_file(result, "receipt.json", patch=True)

print(f"{result.id} {result.status}; see receipt.json")
sys.exit(0 if result.passed else 1)
