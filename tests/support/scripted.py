"""A small agent for a box, and a model on loopback that tells it what to run."""

import http.server
import json

from support.servers import start

# It has one tool. `ask` and `work` serve agents that do more.
AGENT = """
import json, os, subprocess, sys, urllib.request

TOOLS = [{"type": "function", "function": {"name": "bash", "parameters": {"type": "object"}}}]


def post(body):
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
    return urllib.request.urlopen(request).read().decode()


def ask(messages, tools=TOOLS):
    body = {"model": "m", "messages": messages, "stream": True} | ({"tools": tools} if tools else {})
    text, call = "", None
    for line in post(json.dumps(body).encode()).splitlines():
        for choice in json.loads(line[6:])["choices"] if line.startswith("data: {") else []:
            text += choice["delta"].get("content") or ""
            for piece in choice["delta"].get("tool_calls", []):
                call = call or {"id": piece["id"], "type": "function", "function": {"name": "bash", "arguments": ""}}
                call["function"]["arguments"] += piece["function"]["arguments"]
    return {"role": "assistant", "content": text} | ({"tool_calls": [call]} if call else {})


def run(command):
    return subprocess.run(command, shell=True, capture_output=True, text=True).stdout


def work(task, run=run, before=lambda messages: None):
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": task}]
    while True:
        before(messages)
        messages.append(ask(messages))
        if "tool_calls" not in messages[-1]:
            return messages[-1]["content"]
        call = messages[-1]["tool_calls"][0]
        output = run(json.loads(call["function"]["arguments"])["command"])
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})


if __name__ == "__main__":
    print(work(sys.argv[1]))
"""
COMMAND = "python3 -B agent.py {task}"


def stream_of(said, command, call):
    """Five characters at a time."""

    def pieces(text):
        return [text[at : at + 5] for at in range(0, len(text), 5)]

    deltas = [{"content": piece} for piece in pieces(said)]
    for piece in pieces(json.dumps({"command": command})) if command else []:
        deltas.append({"tool_calls": [{"index": 0, "id": call, "function": {"name": "bash", "arguments": piece}}]})
    events = [{"id": "reply", "choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    events.append({"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if command else "stop"}]})
    events.append({"choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}})
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"


def serve_script(world, scripts, settings=""):
    """`scripts` has, for each task, its commands or pairs of a text and a command. Any other task gets "Noted."."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(body := self.rfile.read(int(self.headers["Content-Length"])))
            try:
                request = json.loads(body)
            except ValueError:
                request = {"messages": []}
            asked = [each["content"] for each in request["messages"] if each["role"] == "user"]
            done = [each["role"] for each in request["messages"]].count("tool")
            script = scripts.get(asked[-1]) if asked and "tools" in request else None
            entry = ("Noted.", None) if script is None else [*script, ("Done.", None)][min(done, len(script))]
            said, command = ("", entry) if isinstance(entry, str) else entry
            self.send_response(200)
            self.end_headers()
            self.wfile.write(stream_of(said, command, f"call_{len(server.bodies)}").encode())

        def log_message(self, *_):
            pass

    server = start(world, http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
    server.bodies = []
    provider = f"providers.local = {{url = 'http://127.0.0.1:{server.port}/v1', paths = ['/chat/completions']}}\n"
    world.write({".config/agentbox/agentbox.toml": provider + settings}, under=world.home)
    return server


def run_script(world, script, *argv, files=None, command=COMMAND, others=None, settings="", **options):
    """Commits the agent with `files`, and has it follow `script`."""
    world.model = serve_script(world, {"Do it": script} | (others or {}), settings)
    world.write({"agent.py": AGENT} | (files or {}))
    world.git("add", "-A")
    world.git("commit", "-qm", "agent", "--allow-empty")
    return world.json("run", "custom", "--task", "Do it", "--provider", "local", "--command", command, *argv, **options)


def lines(world, verb, *argv, **options):
    return [json.loads(line) for line in world.abx(verb, "--json", *argv, **options).stdout.splitlines()]


def changed(step):
    return [file["path"] for file in step["files"]]


def files_in(folder):
    found = (path for path in folder.rglob("*") if ".git" not in path.relative_to(folder).parts)
    return {str(path.relative_to(folder)): path.read_text() for path in found if path.is_file()}
