"""What programs can depend on, one fact a line. Run as a module, it adds what is new to tests/released/surface."""

import dataclasses
import inspect
import json
import re
import subprocess
import sys
import tempfile

from support.world import ABX, BUILD, SOURCE

PINNED = SOURCE / "tests/released/surface"


def output(*argv):
    return subprocess.check_output([str(word) for word in argv], text=True)


def package():
    sys.path.insert(0, str(BUILD / "python"))
    import agentbox

    return agentbox


def symbols():
    for line in output("nm", "--dynamic", "--demangle", "--defined-only", BUILD / "lib/libagentbox.so").splitlines():
        _, kind, name = line.split(" ", 2)
        if kind == "T":
            # How the standard library and Abseil spell their types is not ours to pin.
            name = re.sub(r"\[abi:\w+\]|__cxx11::|(?<=absl::)(debian|lts_)\w+::", "", name)
            while (shorter := re.sub(r", std::(char_traits|allocator|less)<([^<>]|<[^<>]*>)*> ?", "", name)) != name:
                name = shorter
            yield name.replace("basic_string_view<char>", "string_view").replace("basic_string<char>", "string")


def parameters(name, function):
    yield name
    for place, given in enumerate(inspect.signature(function).parameters.values()):
        named = given.kind in (given.KEYWORD_ONLY, given.VAR_KEYWORD)
        if given.name != "self":
            yield f"{name} takes {given.name}" + ("" if named else f" at {place}")
        if given.default is not given.empty:
            yield f"{name} needs no {given.name}"


def python():
    agentbox = package()
    for name in agentbox.__all__:
        value = getattr(agentbox, name)
        yield from parameters(name, value) if inspect.isfunction(value) else [name]
        if not inspect.isclass(value):
            continue
        if dataclasses.is_dataclass(value):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(value))
        for base in (each for each in value.__mro__ if each.__module__.startswith("agentbox")):
            for member in vars(base):
                if not member.startswith("_") or (member == "__init__" and not dataclasses.is_dataclass(value)):
                    found = getattr(value, member, None)
                    label = f"{name}.{member}"
                    yield from parameters(label, found) if inspect.isroutine(found) else [label]


def flags():
    yield from (f"abxd {flag}" for flag in re.findall(r"--[a-z-]+", output(BUILD / "bin/abxd", "--help")))
    for verb in re.findall(r"^  ([a-z-]+)  ", output(ABX, "--help"), re.MULTILINE):
        text = output(ABX, verb, "--help")
        for names in re.findall(r"^  ((?:-\w, ?)?--[a-z-]+)", text, re.MULTILINE):
            yield from (f"abx {verb} {flag.strip()}" for flag in names.split(","))
        for actions in re.findall(r"^  ACTION +(.*\|.*(?:\n {4,}.*)*)", text, re.MULTILINE):
            yield from (f"abx {verb} {action.split()[0]}" for action in actions.split("|"))


def routes():
    for path, methods in json.loads(output(BUILD / "bin/abxd", "--openapi"))["paths"].items():
        for method, route in methods.items():
            yield f"{method.upper()} {path}"
            yield from (f"{method.upper()} {path} takes {each['name']}" for each in route.get("parameters", []))


def tools():
    groups = dict.fromkeys(["kernel", "repository", "skills", "search"], True)
    consumer = {"enabled": True, "max_sats_per_call": 1, "daily_budget_sats": 1}
    with tempfile.TemporaryDirectory() as scratch:
        manifest = {"tools": groups, "payments": {"consumer": consumer}}
        with package().open(scratch, state=f"{scratch}/state", manifest=manifest).toolbox() as toolbox:
            for tool in toolbox.list():
                yield tool["name"]
                yield from (f"{tool['name']} takes {name}" for name in tool["inputSchema"].get("properties", {}))
                yield from (f"{tool['name']} gives {name}" for name in tool["outputSchema"].get("properties", {}))


def keys():
    yield from re.findall(r"^\| `([^`]+)`", output(ABX, "check", "--reference"), re.MULTILINE)


SURFACES = {each.__name__: each for each in (symbols, python, flags, routes, tools, keys)}


def pinned(name):
    file = PINNED / f"{name}.txt"
    return set(file.read_text().splitlines()) if file.exists() else set()


if __name__ == "__main__":
    for name, facts in SURFACES.items():
        (PINNED / f"{name}.txt").write_text("".join(f"{line}\n" for line in sorted(pinned(name) | set(facts()))))
