"""The table in docs/toolchains.md. A test that passes checks its row, or with AGENTBOX_WRITE_DOCS writes it."""

import fcntl
import os

from support.world import SOURCE

HEAD = "| Tool | Project | Packages from | The same on the host and in a box |\n|---|---|---|---|\n"


def check_row(*cells):
    row = f"| {' | '.join(cells)} |"
    writing = "AGENTBOX_WRITE_DOCS" in os.environ
    with open(SOURCE / "docs/toolchains.md", "r+" if writing else "r") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        before, _, rest = file.read().partition(HEAD)
        rows, _, after = ("\n" + rest).partition("\n\n")
        rows = rows.split("\n")[1:]
        if not writing:
            assert row in rows, f"set AGENTBOX_WRITE_DOCS=1 to put this into the docs: {row}"
            return
        rows = sorted([row, *(each for each in rows if not each.startswith(f"| {cells[0]} |"))], key=str.lower)
        file.seek(0)
        file.write(before + HEAD + "\n".join(rows) + "\n\n" + after)
        file.truncate()
