"""An agent that calls its tools, and the person who answers."""

import json
import shlex

from support.world import ABX, wait_until

# In a box: `call TOOL JSON` prints the tool's result.
CLIENT = """
import json, os, subprocess, sys
server = subprocess.Popen([os.environ["AGENTBOX_MCP"]], stdin=-1, stdout=-1, text=True)
params = {"name": sys.argv[1], "arguments": json.loads(sys.argv[2])}
print(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}), file=server.stdin, flush=True)
reply = json.loads(server.stdout.readline())
print(reply["result"]["content"][0]["text"] if "result" in reply else json.dumps(reply))
"""


def call(tool, **arguments):
    """A shell command for an agent."""
    return shlex.join(["python3", "call.py", tool, json.dumps(arguments)])


def agent(world, script, *argv):
    """The arguments of `abx` for a run of that script."""
    world.commit({"call.py": CLIENT, "agent.sh": script})
    return [ABX, "run", "custom", "--task", "a task", "--command", "sh agent.sh", *argv]


def next_card(world, kind=None):
    def waiting():
        cards = world.json("inbox")
        return [card for card in cards if not card["answered"] and (card["kind"] == kind if kind else card["waiting"])]

    return wait_until(waiting)[0]


def answer(world, *words, **options):
    card = next_card(world)
    world.abx("inbox", "answer", card["id"], "--now", *words, **options)
    return card
