"""A Python kernel, run in a box. Requests and answers are JSON lines.

Cells run in a child, so that this process can always interrupt one, keep its time and cap its output.
"""

from __future__ import annotations

import ast
import importlib
import json
import os
import re
import select
import signal
import sys
import time
import traceback
import zipfile
from typing import Any, Dict, NoReturn

Message = Dict[str, Any]
MAX_OUTPUT = 64 << 10
IDLE_SECONDS = 1800
PATIENCE_AFTER_INTERRUPT = 2
PACKAGES = "/tmp/packages"
# A verified function is pure. This keeps the library tidy; it is the box that keeps the host safe.
IMPURE = set(
    "subprocess socket ctypes cffi multiprocessing importlib requests urllib httpx aiohttp"
    " eval exec compile getattr __import__ fork system popen modules".split()
)


def text(value: object, most: int) -> str:
    return str(value)[:most].encode(errors="replace").decode()


def shown(value: object, most: int) -> str:
    try:
        return text(repr(value), most)
    except Exception as error:
        return f"<repr failed: {type(error).__name__}>"


def failure(kind: str, message: str, lines: list[str] | None = None) -> Message:
    return {"result": None, "exception": {"type": kind, "message": text(message, 2000), "traceback": lines or []}}


def execute(code: str, names: Message) -> Message:
    tree = ast.parse(code, "<cell>")
    last = tree.body[-1] if tree.body else None
    if isinstance(last, ast.Expr):
        tree.body.pop()
    exec(compile(tree, "<cell>", "exec"), names)
    value = eval(compile(ast.Expression(last.value), "<cell>", "eval"), names) if isinstance(last, ast.Expr) else None
    return {"result": None if value is None else shown(value, MAX_OUTPUT), "exception": None}


def problem_with(code: str, name: str) -> str | None:
    if len(code.strip().splitlines()) > 80:
        return "it is over the limit of 80 lines"
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError) as error:
        return str(error)
    for node in ast.walk(tree):
        used = [getattr(node, "id", ""), getattr(node, "module", "") or ""]
        if isinstance(node, ast.alias):
            used.append(node.name)
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") in ("os", "sys"):
            used.append(re.sub("^exec.*", "exec", node.attr))
        if found := IMPURE.intersection(word.split(".")[0] for word in used):
            return f"it uses {found.pop()}"
    defined = any(isinstance(node, ast.FunctionDef) and node.name == name for node in tree.body)
    return None if defined else f"it does not define {name}"


def install(name: str) -> Message:
    def plain(word: str) -> str:
        return re.sub(r"[-_.]+", "_", word).lower()

    wheels = [file for file in os.listdir(sys.argv[1]) if file.endswith(".whl")]
    wheels = [file for file in wheels if plain(file.split("-")[0]) == plain(name)]
    if not wheels:
        return {"ok": False, "error": "there is no wheel of that name"}
    newest = max(wheels, key=lambda file: [int(part) for part in re.findall(r"\d+", file.split("-")[1])])
    with zipfile.ZipFile(os.path.join(sys.argv[1], newest)) as wheel:
        wheel.extractall(PACKAGES)
    sys.path_importer_cache.pop(PACKAGES, None)
    importlib.invalidate_caches()
    return {"ok": True, "version": newest.split("-")[1]}


def answer(request: Message, names: Message) -> Message:
    if request["op"] == "exec":
        return execute(request["code"], names)
    if request["op"] == "check":
        return {"problem": problem_with(request["code"], request["name"])}
    if request["op"] == "install":
        return install(request["name"])
    if request["op"] == "list":
        listed = [(name, value) for name, value in names.items() if not name.startswith("_")][:1000]
        return {"vars": [{"name": n, "type": type(v).__name__, "repr_short": shown(v, 80)} for n, v in listed]}
    if request["name"] not in names:
        return {"name": request["name"], "type": "unknown", "repr": "", "doc": ""}
    value = names[request["name"]]
    facts = {"type": type(value).__name__, "repr": shown(value, 500), "doc": text(value.__doc__ or "", 300)}
    return {"name": request["name"], **facts}


def work(requests: int, answers: int) -> NoReturn:
    sys.path[:0] = [os.getcwd(), PACKAGES]
    sys.dont_write_bytecode = True
    sys.modules["_kernel"] = sys.modules["__main__"]
    module = sys.modules["__main__"] = type(sys)("__main__")
    for line in open(requests, "rb"):
        try:
            try:
                signal.signal(signal.SIGINT, signal.default_int_handler)
                # An interrupt that came before the cell began has waited until here.
                signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
                result = answer(json.loads(line), vars(module))
            finally:
                signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        except BaseException as error:
            lines = traceback.format_exception(type(error), error, error.__traceback__)
            lines = [text(each, 1000) for each in lines if __file__ not in each][-40:]
            result = failure(type(error).__name__, str(error), lines)
        for stream in (sys.__stdout__, sys.__stderr__):
            if stream and not stream.closed:
                stream.flush()
        while signal.sigtimedwait([signal.SIGINT], 0):
            pass
        with open(answers, "w", closefd=False) as out:
            print(json.dumps(result), file=out)
    os._exit(0)


class Child:
    def __init__(self) -> None:
        requests, answers, out, err = os.pipe(), os.pipe(), os.pipe(), os.pipe()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        self.pid = os.fork()
        if self.pid == 0:
            os.setpgid(0, 0)
            for target, source in enumerate((os.open(os.devnull, os.O_RDONLY), out[1], err[1])):
                os.dup2(source, target)
            work(requests[0], answers[1])
        os.setpgid(self.pid, self.pid)
        for end in (requests[0], answers[1], out[1], err[1]):
            os.close(end)
        self.requests = open(requests[1], "wb")
        self.heard = {answers[0]: b"", out[0]: b"", err[0]: b""}
        self.answers = answers[0]
        self.ended: set[int] = set()
        self.cells = 0

    def listen(self, seconds: float) -> list[int]:
        """Takes what the child has written, and returns the descriptors that were ready."""
        ready = select.select([0, *self.heard.keys() - self.ended], [], [], max(seconds, 0))[0]
        for end in self.heard.keys() & ready:
            piece = os.read(end, 1 << 20)
            if not piece:
                self.ended.add(end)
            if end == self.answers or len(self.heard[end]) <= MAX_OUTPUT:
                self.heard[end] += piece
        return ready

    def kill(self) -> None:
        os.killpg(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)
        for end in self.heard:
            os.close(end)


class Kernel:
    def __init__(self) -> None:
        self.child = Child()
        self.unread = b""

    def next_request(self, until: float) -> Message | None:
        """None once the child has answered or died, or at that time."""
        child = self.child
        while b"\n" not in self.unread:
            if child.heard[child.answers].endswith(b"\n") or child.answers in child.ended or time.monotonic() > until:
                return None
            if 0 in child.listen(until - time.monotonic()):
                self.unread += os.read(0, 1 << 20) or sys.exit()
        line, self.unread = self.unread.split(b"\n", 1)
        return dict(json.loads(line))

    def run(self, request: Message) -> Message:
        child, began = self.child, time.monotonic()
        child.requests.write(json.dumps(request).encode() + b"\n")
        child.requests.flush()
        interrupted = self.next_request(began + request["timeout"]) is not None
        late = not interrupted and not child.heard[child.answers] and child.answers not in child.ended
        if interrupted or late:
            os.killpg(child.pid, signal.SIGINT)
            deadline = time.monotonic() + PATIENCE_AFTER_INTERRUPT
            while self.next_request(deadline):
                pass
        child.listen(0)
        said, out, err = child.heard.values()
        child.heard = dict.fromkeys(child.heard, b"")
        if said.endswith(b"\n"):
            result = dict(json.loads(said.splitlines()[0]))
            if late and result.get("exception"):
                result = failure("TimeoutError", "the cell ran out of time; the variables are kept")
        else:
            child.kill()
            self.child = Child()
            result = failure("TimeoutError" if late else "KernelDied", "the kernel was restarted; its state is lost")
        if request["op"] != "exec":
            return {"failure": result["exception"]["message"]} if "exception" in result else result
        child.cells += 1
        return {
            **result,
            "stdout": out[:MAX_OUTPUT].decode(errors="replace"),
            "stderr": err[:MAX_OUTPUT].decode(errors="replace"),
            "truncated": max(len(out), len(err)) > MAX_OUTPUT,
            "duration_ms": int((time.monotonic() - began) * 1000),
            "cell_id": child.cells,
        }


def main() -> None:
    kernel = Kernel()
    while request := kernel.next_request(time.monotonic() + IDLE_SECONDS):
        if request["op"] != "interrupt":
            print(json.dumps(kernel.run(request)), flush=True)


if __name__ == "__main__":
    main()
