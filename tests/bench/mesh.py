import hashlib
import json
import socket
import sys
import threading
import time

from bench.timing import medians, native
from support.mesh import Machine, start_peer
from support.servers import free_port
from support.world import BUILD


def frames(keys, count):
    for n in range(count):
        key, tags, content = keys[n % len(keys)], [["t", str(n % 100)]], f"a few words, {time.time()} {n}"
        fields = [0, key.public_key.hex, int(time.time()), 1, tags, content]
        digest = hashlib.sha256(json.dumps(fields, separators=(",", ":")).encode()).digest()
        event = dict(zip(["id", "pubkey", "created_at", "kind", "tags", "content"], [digest.hex(), *fields[1:]]))
        text = json.dumps(["EVENT", event | {"sig": key.sign(digest).hex()}]).encode()
        yield b"\x81\xfe" + len(text).to_bytes(2, "big") + bytes(4) + text


def rate(port, keys, count):
    """Events a second, until the last is acknowledged."""
    burst = b"".join(frames(keys, count))
    with socket.create_connection(("127.0.0.1", port)) as link:
        link.sendall(
            b"GET / HTTP/1.1\r\nHost: 127.0.0.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            b"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
        )
        heard, taken, began = link.recv(65536), 0, time.perf_counter()
        threading.Thread(target=link.sendall, args=[burst]).start()
        while taken < count:
            heard = heard[-5:] + link.recv(1 << 20)
            assert b"false" not in heard, heard
            taken += heard.count(b'",true')
        return count / (time.perf_counter() - began)


def ingest(world):
    sys.path.insert(0, str(BUILD / "python"))
    import agentbox

    keys = [agentbox.Identity.generate() for _ in range(20)]
    relay = Machine(world, "relay")
    relay.configure(relay__enabled=True, relay__ingress_policy="open", relay__messages_per_sec=10**9).start()
    start_peer(world, "other_relay", port := free_port())
    ours, theirs, bound = medians(
        3,
        lambda: rate(relay.port, keys, 30000),
        lambda: rate(port, keys, 1000),
        lambda: 1e9 / native(world, "VerifySignature")[0],
    )
    work = "Take in signed events, durably"
    yield work, f"{ours:,.0f}/s", f"BIP-340 alone, on one core: {bound:,.0f}/s", f"{ours / bound:.2f} of its rate"
    yield "The same", f"{ours:,.0f}/s", f"`@nostr-relay/core`, in memory: {theirs:,.0f}/s", f"{ours / theirs:.0f} times"


def query(world):
    few, many = native(world, "QueryEvents")
    work = "The latest 50 events of an author and a kind, of a million"
    yield work, f"{many / 1000:.0f} µs", f"of 100,000: {few / 1000:.0f} µs", f"{many / few:.2f} times"
