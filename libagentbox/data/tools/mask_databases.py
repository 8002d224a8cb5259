"""Masks secrets in each SQLite database that is named as an argument. The secrets come as a JSON list on input.

It runs in a box, since an agent wrote the databases and their triggers.
"""

import json
import sqlite3
import sys


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def forms(secret: str) -> set[str]:
    """As it is, and inside JSON once or twice."""
    found = {secret}
    for _ in range(2):
        found |= {json.dumps(form, ensure_ascii=plain)[1:-1] for form in found for plain in (True, False)}
    return found


def mask(path: str, texts: list[str]) -> None:
    database = sqlite3.connect(path, isolation_level=None)
    database.execute("pragma journal_mode = delete")
    tables = database.execute("select name, sql from sqlite_master where type = 'table'").fetchall()
    indexes = [name for name, sql in tables if "using fts" in (sql or "").lower()]
    for table in [name for name, _ in tables if not name.startswith(("sqlite_", *indexes))]:
        for column in [quoted(row[1]) for row in database.execute(f"pragma table_info({quoted(table)})")]:
            for text in texts:
                for kind in ("text", "blob"):
                    database.execute(
                        f"update {quoted(table)} set {column} = cast(replace({column}, ?1, '[SECRET]') as {kind})"
                        f" where typeof({column}) = '{kind}' and instr({column}, cast(?1 as {kind}))",
                        [text],
                    )
    for index in map(quoted, indexes):
        database.execute(f"insert into {index}({index}) values ('rebuild')")
    # The old rows are still in free pages.
    database.execute("vacuum")
    database.close()


if __name__ == "__main__":
    wanted = sorted({form for secret in json.load(sys.stdin) for form in forms(secret)}, key=len, reverse=True)
    for argument in sys.argv[1:]:
        mask(argument, wanted)
