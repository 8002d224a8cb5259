"""island.py DIRECTORY PORT OTHER,PORTS COMMAND...: runs a daemon in a new network namespace.

Its port, and those of the other islands, are joined by unix sockets in DIRECTORY. While DIRECTORY/cut-PORT exists,
nothing passes to or from that island. The daemon's pid is printed at each start, and it is started again if it dies.
"""

import asyncio
import contextlib
import subprocess
import sys
from pathlib import Path

directory, own, others, command = Path(sys.argv[1]), sys.argv[2], sys.argv[3].split(","), sys.argv[4:]


def joined_to(connect):
    async def pump(reader, writer):
        with contextlib.closing(writer):
            while (piece := await reader.read(65536)) and not (directory / f"cut-{own}").exists():
                writer.write(piece)

    async def serve(reader, writer):
        with contextlib.suppress(OSError), contextlib.closing(writer):
            far_reader, far_writer = await connect()
            await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

    return serve


async def main():
    subprocess.check_call(["ip", "link", "set", "lo", "up"])
    await asyncio.start_unix_server(joined_to(lambda: asyncio.open_connection("127.0.0.1", own)), directory / own)
    for port in others:
        serve = joined_to(lambda port=port: asyncio.open_unix_connection(directory / port))
        await asyncio.start_server(serve, "127.0.0.1", port)
    while True:
        daemon = await asyncio.create_subprocess_exec("setpriv", "--pdeathsig", "KILL", *command)
        print(daemon.pid, flush=True)
        await daemon.wait()


asyncio.run(main())
