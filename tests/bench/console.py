import statistics
import sys

from bench.timing import medians, seconds
from support.browser import Browser
from support.scripted import run_script
from support.world import ABX, BUILD

# The page's own clock, from the start of the navigation until the frame after it is ready.
WATCH = """
window.marks = {};
new MutationObserver((changes) => changes.forEach(({attributeName: name}) =>
  requestAnimationFrame(() => setTimeout(() => (marks[name] ??= performance.now())))))
  .observe(document, {subtree: true, attributeFilter: ["data-ready", "data-history"]});
"""
MARK = "const [name, done] = arguments, look = () => marks[name] ? done(marks[name]) : setTimeout(look, 100); look()"
MOVE = """
const [step, done] = arguments, slider = document.querySelector("[type=range]"), began = performance.now();
slider.value = step;
slider.dispatchEvent(new Event("input"));
const look = () => document.querySelector(".detail h3")?.textContent == `Step ${step}`
  ? requestAnimationFrame(() => setTimeout(() => done(performance.now() - began))) : setTimeout(look);
look();
"""
MANY = """
import agentbox
with agentbox.open(".") as runtime:
    for n in range(5000):
        runtime.runs.session(task=f"Prüfe den Teil {n} des Parsers, und schreibe Tests dafür").finish()
"""


def watching(world):
    browser = Browser(world)
    browser.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": WATCH})
    browser.serve()
    return browser


def opening(browser, page, mark="data-ready"):
    def measure():
        browser.driver.get("about:blank")
        browser.driver.get(browser.origin + page)
        return browser.driver.execute_async_script(MARK, mark)

    return measure


def run_page(world):
    small = world.run("echo > a")["id"]
    files = {
        f"src/d{n % 40}/f{n}.py": "".join(f"value_{line} = {n}  # As it was\n" for line in range(40))
        for n in range(2000)
    }
    edits = [" ".join(list(files)[at : at + 4]) for at in range(0, 2000, 4)]
    edits[-2:] = [" ".join(edits[-2:])]
    script = [
        (f"Step {n} of the work.", f"sed -i '11,20s/was/is now/' {names}; seq 300") for n, names in enumerate(edits)
    ]
    result = run_script(world, script, files=files)
    assert (result["steps"], result["patch"]["file_count"]) == (500, 2000)
    browser, page = watching(world), f"runs/{result['id']}"
    least, ours, linked = medians(
        9, opening(browser, f"runs/{small}"), opening(browser, page), opening(browser, page, "data-history")
    )
    assert len(browser.all(".files .file")) == 2000 and len(browser.all(".outline li")) == 500
    yield (
        "Open the page of a run of 500 steps and 2,000 files, with 40,000 changed lines",
        f"{ours:.0f} ms; its lines lead to their steps after {linked:.0f} ms",
        f"That of a run of one step and one file: {least:.0f} ms",
        f"{ours / least:.1f}",
    )
    move = statistics.median(browser.driver.execute_async_script(MOVE, step) for step in range(20, 500, 40))
    (log,) = medians(9, lambda: seconds(world, ABX, "log", "--step", "250"))
    yield "Move its slider", f"{move:.0f} ms", f"`abx log --step`: {log * 1000:.0f} ms", f"{move / log / 1000:.1f}"


def run_list(world):
    browser = watching(world)
    (least,) = medians(9, opening(browser, ""))
    browser.driver.get("about:blank")
    world.call(sys.executable, "-c", MANY, env={"PYTHONPATH": str(BUILD / "python")}, timeout=900)
    ours, search = medians(9, opening(browser, ""), opening(browser, "?q=PRÜFE+4999"))
    assert "Teil 4999 " in browser.text()
    yield (
        "Open the list of 5,000 runs",
        f"{ours:.0f} ms; with a search through all, {search:.0f} ms",
        f"With no run: {least:.0f} ms",
        f"{ours / least:.1f}; {search / least:.1f}",
    )
