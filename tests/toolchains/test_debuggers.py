"""Debuggers and browsers give the same result in a box as on the host."""

import os
import re

import pytest

from toolchains.projects import TOOLS
from toolchains.table import check_row

PROGRAM = """#include <stdlib.h>
#include <unistd.h>
int twice(int n) { return 2 * n; }
int main(void) {
  char* volatile lost = malloc(24);
  lost = 0;
  return write(1, "hi\\n", 3) + twice(21) - 45;
}
"""
PAGE = """<button onclick='this.textContent = `clicked ${6 * 7}`'>b</button><p></p>
<script>document.querySelector('p').textContent = `ran ${6 * 7}`</script>"""
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
QUIET += " --disable-component-update --disable-sync"
PLAYWRIGHT = """const html = require("fs").readFileSync("page.html");
const server = require("http").createServer((_, reply) => reply.end(html));
server.listen(0, "127.0.0.1", async () => {
  const browser = await require("playwright-core").chromium.launch({ executablePath: process.argv[2] });
  const page = await browser.newPage();
  await page.goto(`http://127.0.0.1:${server.address().port}/`);
  await page.click("button");
  console.log(await page.textContent("button"), (await page.screenshot()).subarray(1, 4).toString());
  await browser.close();
  process.exit();
});
"""
CASES = {
    "gdb": (
        "A breakpoint in a C program",
        "cc -g a.c && gdb -q -batch -ex 'break twice' -ex run -ex continue ./a.out",
        r"twice \(n=21\)|exited normally",
    ),
    "strace": ("A C program's calls", "cc a.c && strace -f -e trace=write ./a.out", r'write\(1, "hi\\n", 3'),
    "AddressSanitizer": ("A C program that leaks", "cc -fsanitize=address a.c && ! ./a.out", r"24 byte\(s\) leaked"),
    "Chromium": (
        "A page with a script, headless",
        f"chromium $AS_ROOT --headless {QUIET} --dump-dom page.html",
        "ran 42",
    ),
    "Playwright": ("A click and a screenshot", "node drive.js $(command -v chromium)", "clicked 42 PNG"),
}


@pytest.mark.parametrize("tool", CASES)
def test_the_same_result(world, tool):
    what, command, pattern = CASES[tool]
    world.commit(
        {
            "a.c": PROGRAM,
            "page.html": "<!DOCTYPE html>" + PAGE,
            "drive.js": PLAYWRIGHT,
            ".gitignore": "a.out\nnode_modules\n",
        }
    )
    world.call("cp", "-r", "--parents", "node_modules/playwright-core", world.repo, cwd=TOOLS / "node/lib")
    world.manifest("egress.recipes = ['browser']\nworkspace.include = ['node_modules']")
    command = f"exec 2>&1; {command}"
    on_host = world.call("sh", "-c", command, env={"AS_ROOT": "--no-sandbox" if os.geteuid() == 0 else ""}).stdout
    expected = re.findall(pattern, on_host)
    assert expected and re.findall(pattern, world.box(command).stdout) == expected
    check_row(tool, what, "None", "; ".join(f"`{each}`" for each in expected))


def test_without_the_recipe_chromium_is_told_of_it(world):
    world.write({"page.html": PAGE})
    assert "the recipe `browser`" in world.box(CASES["Chromium"][1], status=None).stderr
