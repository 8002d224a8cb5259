import json
import time

from bench.timing import medians
from support.world import ABX, BUILD

ECHO = """
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js"), { z } = require("zod");
const { StdioServerTransport } = require("@modelcontextprotocol/sdk/server/stdio.js");
const server = new McpServer({ name: "echo", version: "1" });
server.registerTool("echo", { inputSchema: { key: z.string() } },
  ({ key }) => ({ content: [{ type: "text", text: key }] }));
server.connect(new StdioServerTransport());
"""
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}


def round_trip(server, method, params):
    line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}) + "\n"
    began = time.perf_counter()
    server.stdin.write(line)
    server.stdin.flush()
    reply = server.stdout.readline()
    taken = time.perf_counter() - began
    assert '"result"' in reply and "isError" not in reply, reply
    return taken


def stdio(world):
    world.abx("memory", "store", "k", "a few words")
    commands = [[ABX, "mcp"], ["node", "-e", ECHO]]

    def start(argv):
        began = time.perf_counter()
        server = world.spawn(*argv, stdin=-1, env={"NODE_PATH": str(BUILD / "interop/node_modules")})
        round_trip(server, "initialize", HELLO)
        return time.perf_counter() - began, server

    def calls(argv, tool):
        server = start(argv)[1]
        params = {"name": tool, "arguments": {"key": "k"}}
        return lambda: sum(round_trip(server, "tools/call", params) for _ in range(2000)) / 2000

    peer = "the TypeScript SDK's server"
    ours, theirs = medians(9, *(lambda argv=argv: start(argv)[0] for argv in commands))
    yield (
        "`abx mcp`, up to its first answer",
        f"{ours * 1e3:.1f} ms",
        f"{peer}: {theirs * 1e3:.0f} ms",
        f"{theirs / ours:.0f} times faster",
    )
    ours, theirs = medians(9, calls(commands[0], "memory_retrieve"), calls(commands[1], "echo"))
    yield (
        "Read a memory over stdio, journaled",
        f"{ours * 1e6:.0f} µs",
        f"an echo through it: {theirs * 1e6:.0f} µs",
        f"{ours / theirs:.2f} of its time",
    )
