"""A run's page in Chromium, served and exported."""

import json
import random
import shlex

import pytest
from selenium.webdriver import Keys

from support.browser import HOSTILE, Browser
from support.daily import detach, release, waiting
from support.scripted import lines, run_script
from support.world import ABX, fake_secret, wait_until

CODE = "".join(f"def f{n}():\n    return {n}  # Says {n}\n" for n in range(10))
NAME = HOSTILE.replace("/", "|")
SCRIPT = [
    (f"First {HOSTILE}", f"printf '%s\\n\\342\\200\\256' {shlex.quote(HOSTILE)} | tee {shlex.quote(NAME)}"),
    ("Second", "sed -i 's/return 3/return \"three\"/' src/a.py; getent hosts a.test"),
    ("Third", "sed -i /f7/d src/a.py; git rm -q tests/test_a.py"),
]
NOISY = "seq 3000; echo 'AssertionError: 3 is not three'; seq 3000; exit 1"


@pytest.fixture
def browser(world):
    return Browser(world)


@pytest.fixture(params=["served", "exported"])
def show(request, world, browser):
    """Opens a run's page."""

    def served(run):
        browser.serve(page=f"runs/{run}")

    def exported(run):
        world.abx("export", run, "--html", "-o", world.root / "run.html")
        browser.open((world.root / "run.html").as_uri())
        assert browser.script("return performance.getEntriesByType('resource').length") == 0

    return {"served": served, "exported": exported}[request.param]


def failing_run(world):
    files = {"src/a.py": CODE, "tests/test_a.py": "def test_a(): pass\n"}
    return run_script(world, SCRIPT, "--verify", NOISY, files=files, status=1)["id"]


def section(browser, title):
    return browser.script("return arguments[0].parentElement.textContent", browser.find(title, "h2"))


def test_the_top_answers_a_reviewers_questions(world, browser, show, request):
    show(failing_run(world))
    assert "Do it" in section(browser, "Asked") and "Done." in section(browser, "Answer")
    assert "3 files, +3 −3" in section(browser, "Changed")
    assert browser.texts(".why .telling") == ["AssertionError: 3 is not three"] and "2,998 lines" in browser.text()
    assert all(words in section(browser, "Refused or flagged") for words in ("a.test", "test deleted", "step 3"))
    assert f"+{HOSTILE}" in browser.texts(".code.add") and "\u202e" not in browser.text()
    assert "return" in browser.texts(".code .keyword") and '"three"' in browser.texts(".code .string")
    browser.expect("trusted")
    browser.one(".line .step")
    browser.inspect(f"run-{request.node.callspec.id}")


def test_the_slider_moves_through_the_steps_and_a_line_leads_to_its_own(world, browser, show, request):
    show(failing_run(world))
    browser.one(".line .step")
    browser.tab_to("[type=range]")
    for said, files in (("First", [NAME]), ("Second", ["src/a.py"]), ("Third", ["src/a.py", "tests/test_a.py"])):
        browser.keys(Keys.RIGHT)
        wait_until(lambda: said in browser.one(".detail").text)
        assert browser.texts(".file h3") == files
    assert SCRIPT[2][1] in browser.one(".detail").text
    browser.keys(Keys.HOME)
    browser.tab_to("[aria-label='Changes to src/a.py']")
    browser.keys(Keys.DOWN)
    browser.keys(Keys.ENTER)
    wait_until(lambda: "Second" in browser.one(".detail").text)
    assert browser.texts(".code.add") == ['+    return "three"  # Says 3'] and "refused" in browser.one(".detail").text
    browser.press("Side by side", "label")
    assert browser.texts(".line:has(.del) .code") == ["-    return 3  # Says 3", '+    return "three"  # Says 3']
    browser.inspect(f"step-{request.node.callspec.id}")
    browser.driver.refresh()
    browser.expect("Changes in step 2")
    browser.driver.back()
    browser.expect("All changes")


def test_every_changed_line_leads_to_the_step_that_changed_it(world, browser):
    chance, text, script, steps = random.Random(22), [f"old {n}" for n in range(60)], [], {}
    files, name = {"a": "".join(f"{line}\n" for line in text)}, "a"
    for step in range(1, 16):
        for edit in range(3):
            at = chance.randrange(len(text))
            if chance.random() < 0.5:
                steps["-" + text.pop(at)] = step
            if chance.random() < 0.6:
                text.insert(at, f"new {step}.{edit}")
                steps["+" + text[at]] = step
        move, name = ("mv a b; ", "b") if step == 8 else ("", name)
        script.append(f"{move}printf '%s\\n' {shlex.join(text)} > {name}")
    browser.serve(page=f"runs/{run_script(world, script, files=files)['id']}")
    browser.one(".line .step")
    shown = dict(zip(browser.texts(".code:not(.same)"), browser.texts("td.by:not(.same)")))
    assert len(shown) > 20 and shown == {line: f"step {steps[line]}" for line in shown}
    assert all(
        shown["+" + line["text"]] == f"step {line['step']}"
        for line in lines(world, "blame", "last", "b")
        if line["text"].startswith("new")
    )


def test_all_of_two_thousand_files_are_there_and_can_be_marked_as_seen(world, browser, show):
    show(world.run("for d in $(seq 40); do mkdir d$d; for f in $(seq 50); do seq 40 > d$d/f$f; done; done")["id"])
    assert (
        len(browser.all(".files .file")) == len(browser.all(".tree button")) == 2000 > 100 > len(browser.all(".lines"))
    )
    browser.script("scrollTo(0, document.body.scrollHeight)")
    wait_until(lambda: browser.all(".file:last-child .lines"))
    browser.script("document.querySelector(`.tree [title='d25/f7']`).click()")
    browser.tab_to("[aria-label='Seen: d25/f7']")
    browser.keys(" ")
    browser.driver.refresh()
    browser.expect("2,000 files, 1 seen")
    browser.one("[aria-label='Filter files']").send_keys("D25/f7")
    assert browser.texts(".files .seen h3") == browser.texts(".files h3") == ["d25/f7"]
    assert not browser.all(".lines")


def test_odd_files_are_named_and_what_is_cut_says_so(world, browser, show):
    world.commit({"old name": CODE, "tool": "x\n"})
    script = r"""mv 'old name' 'né"w'; chmod +x tool; ln -s /etc link; head -c 99 /dev/zero > zeros; touch 'a b'
        printf 'caf\351\r\n' > latin; printf 'diff --git a/x b/x\n' > trap; seq 300000 > long"""
    show(world.run(script)["id"])
    wait_until(lambda: browser.script("document.querySelectorAll('.tree button').forEach(e => e.click()); return 1"))
    files = dict(zip(browser.texts(".file h3"), browser.texts(".files .file")))
    expected = {
        'né"w': "renamed from old name",
        "tool": "executable",
        "link": "symlink",
        "zeros": "not text",
        "a b": "added",
        "latin": "caf\ufffd␍",
        "trap": "+diff --git",
        "long": "more lines are left out",
    }
    assert files.keys() == expected.keys() and all(words in files[name] for name, words in expected.items())
    if browser.origin:
        browser.press("Load the file")
        browser.expect("Show more (299,001 left)")


def test_a_check_that_never_ran_is_not_called_failed(world, browser, show):
    show(world.run("echo 'fatal: no luck' >&2; exit 3", "--verify", "true", status=1)["id"])
    assert "not run" in section(browser, "Checks") and browser.texts(".why .telling") == ["fatal: no luck"]


def test_long_output_is_whole_or_says_what_is_left_out(world, browser, show):
    show(world.run("seq 5000 | tr '\\n' ' '; echo the-end")["id"])
    events = "".join(browser.texts(".timeline .claimed"))
    assert "the-end" in events and (" 2500 " in events or "This page leaves out" in events)


def test_a_secret_in_the_patch_is_shown_as_a_finding(world, browser, show):
    secret = fake_secret("ghp_")
    show(world.run(f"echo token={secret[:9]}''{secret[9:]} > settings")["id"])
    assert "settings looks like a secret" in section(browser, "Refused or flagged")
    assert "secret" in browser.one(".head .flag").text and (secret in browser.driver.page_source) == bool(
        browser.origin
    )


def test_a_pruned_run_is_explained(world, browser, show):
    run = failing_run(world)
    world.abx("prune", "--older-than", "0", "--unapplied")
    show(run)
    assert "has been pruned" in browser.text() and "a.test" in browser.text() and not browser.one("#problem").text
    browser.inspect("pruned")


def test_an_interrupted_run_has_its_hosts_and_its_files(world, browser, show):
    running = world.spawn(ABX, "run", "custom", "--task", "t", "--command", waiting("getent hosts a.test; echo 1 > a"))
    wait_until(lambda: list(world.state.glob("runs/*/scratch/workspace/ready.tmp")))
    running.kill()
    run = wait_until(lambda: (found := world.json("show"))["status"] == "interrupted" and found)
    show(run["id"])
    assert "a.test" in section(browser, "Refused") and "None" not in section(browser, "Hosts")
    assert "a" in browser.texts(".file h3") and "taken after the run was interrupted" in browser.text()


def test_a_live_run_is_followed_past_many_events_and_a_failed_poll(world, browser):
    burst = "for n in $(seq 200); do /bin/echo line-$n; done"
    run = detach(
        world, waiting(f"getent hosts a.test; {burst}; echo 1 > a", f"{burst}; echo the-last-line").replace("0.02", "1")
    )
    browser.serve(page=f"runs/{run}")
    browser.expect("/bin/echo line-200")
    assert "a.test" in section(browser, "Refused") and "None" not in section(browser, "Hosts")
    browser.inspect("live")
    browser.driver.execute_cdp_cmd("Network.enable", {})
    browser.driver.execute_cdp_cmd("Network.setBlockedURLs", {"urls": ["*/v1/*"]})
    browser.expect("The console does not answer")
    release(world, run)
    browser.driver.execute_cdp_cmd("Network.setBlockedURLs", {"urls": []})
    browser.one("h1 .pill.unchecked")
    wait_until(lambda: "the-last-line" in "".join(browser.texts(".timeline .claimed")))
    wait_until(lambda: browser.texts(".file h3") == ["a"] and not browser.one("#problem").text)
    assert browser.texts(".timeline .observed .passage").count("/bin/echo line-200") == 2


def test_the_receipt_is_downloaded(world, browser):
    run, saving = world.run("true")["id"], {"behavior": "allow", "downloadPath": str(world.root)}
    browser.driver.execute_cdp_cmd("Browser.setDownloadBehavior", saving)
    browser.serve(page=f"runs/{run}")
    assert browser.texts(".bar button:not([type=button])") == [] and "Continue" not in browser.text()
    browser.press("Download the receipt", "a")
    receipt = world.root / f"receipt-{run}.json"
    assert json.loads(wait_until(lambda: receipt.exists() and receipt.read_text()))
    world.abx("verify-receipt", receipt)
