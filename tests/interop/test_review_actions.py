"""What a reviewer does in the console, with the real Claude Code. Only the model is a mock."""

import json

import pytest
from selenium.webdriver import Keys

from support.browser import HOSTILE, Browser
from support.daily import detach, end_runs_at_last, ended, release, waiting
from support.models import pose_as_providers, requests
from support.servers import serve_http
from support.world import wait_until


@pytest.fixture
def browser(world):
    end_runs_at_last(world)
    return Browser(world)


def pose(world, word, *commands):
    steps = [part for command in commands for part in ("--step", word, command)]
    pose_as_providers(world, "--log-bodies", "--say", "Reason {}.", *steps)


def next_run(world, browser, verb):
    """Presses the dialog's button, and follows the run that it starts to its end."""
    before = browser.driver.current_url
    browser.press(verb)
    wait_until(lambda: browser.driver.current_url != before or any(browser.texts("dialog .fault")))
    assert not any(browser.texts("dialog .fault"))
    result = ended(world, browser.driver.current_url.split("/")[-1])
    browser.one(f"h1 .pill.{result['status']}")
    browser.one(".line .step")
    return result


@pytest.mark.usefixtures("installed")
def test_a_run_is_started_commented_on_rewound_and_applied(world, browser):
    pose(world, "Take notes", "echo one > notes", "echo tow >> notes")
    browser.serve("serve", "--write")
    browser.press("Start a run")
    browser.keys("Take notes")
    for name, text in {"agent": "claude", "check": "test -e notes\ngrep two notes", "name": "notes"}.items():
        browser.one(f"[name={name}]").send_keys(text)
    browser.inspect("start")
    first = next_run(world, browser, "Start")
    assert (first["status"], first["name"], len(first["checks"])) == ("failed", "notes", 1)

    browser.tab_to(".lines")
    for key in (Keys.DOWN, Keys.DOWN, Keys.ENTER):
        browser.keys(key)
    browser.keys(f"Mind the spelling {HOSTILE}")
    browser.driver.refresh()
    assert browser.one(".comment-box textarea").get_attribute("value") == f"Mind the spelling {HOSTILE}"
    browser.inspect("comment")
    pose(world, "Mind the spelling", "false", "false", "sed -i s/tow/two/ notes")
    browser.press("Send 1 comment")
    second = next_run(world, browser, "Send to the agent")
    sent = json.dumps([entry["body"] for entry in requests(world) if "body" in entry])
    assert json.dumps(f"notes:2\n> tow\nMind the spelling {HOSTILE}")[1:-1] in sent and "Reason 2." in sent
    assert (second["status"], second["parent"]["run"]) == ("passed", first["id"])
    assert browser.texts(".by.add") == ["earlier", "step 1"]

    browser.press("Apply to a branch")
    browser.press("Apply")
    browser.expect("Made 1 commit on notes")
    assert world.git("show", "notes:notes") == "one\ntwo\n" and not (world.repo / "notes").exists()

    browser.visit(f"runs/{first['id']}?step=1")
    assert not browser.all(".comment-box") and second["id"] in browser.one(".facts").text
    pose(world, "Another way", "false", "echo two too >> notes")
    browser.press("Rewind to here")
    browser.keys("Another way")
    third = next_run(world, browser, "Send to the agent")
    assert (third["status"], third["parent"]["step"]) == ("passed", 1)
    assert browser.texts(".code") == ["+one", "+two too"]


@pytest.mark.usefixtures("installed")
def test_a_refused_host_is_granted_and_the_run_cancelled(world, browser):
    world.env["HTTP_PROXY"] = f"http://127.0.0.1:{serve_http(world).port}"
    pose(world, "Fetch", "until curl -s a.test/hello | grep 404 > got; do sleep 0.2; done", "sleep 100")
    run = world.abx("run", "claude", "--detach", "--task", "Fetch").stdout.strip()
    browser.serve("serve", "--write", page=f"runs/{run}")
    browser.one("[aria-label='Allow a.test']")
    browser.script("document.querySelector(`[aria-label='Allow a.test']`).focus()")
    browser.keys(Keys.ENTER)
    browser.press("Allow it")
    browser.press("Close")
    wait_until(lambda: "sleep 100" in "".join(browser.texts(".outline li")) and browser.texts(".code.add"))
    assert "reached a.test" in browser.text() and not (world.repo / "agentbox.toml").exists()
    browser.press("Cancel…")
    browser.press("Cancel the run")
    browser.one("h1 .pill.cancelled")
    assert [file["path"] for file in world.json("show")["patch"]["files"]] == ["got"]


PRICES = """def total(items, discount=0):
    \"\"\"The price of a basket, in cents.\"\"\"
    amount = sum(item.cents * item.count for item in items)
    return amount - amount * discount / 100
"""
PRICES_TEST = """import unittest
from types import SimpleNamespace as Item
from shop.prices import total

class Total(unittest.TestCase):
    def test_rounds_half_up(self):
        self.assertEqual(total([Item(cents=1001, count=1)], discount=50), 501)
"""


@pytest.mark.usefixtures("installed")
def test_the_readmes_picture(world, browser):
    world.commit({"shop/prices.py": PRICES, "test_prices.py": PRICES_TEST, ".gitignore": "__pycache__\n"})
    task = "Totals with a discount have fractions of a cent. Round them, half up."
    edit = "sed -i 's|return amount - .*|return round(amount * (100 - discount) / 100)|' shop/prices.py"
    pose_as_providers(
        world,
        *(
            part
            for command in ("cat shop/prices.py", "curl -s https://pastebin.example", edit)
            for part in ("--step", task, command)
        ),
    )
    run = world.json("run", "claude", "--task", task, "--name", "rounding", "--verify", "python3 -m unittest", status=1)
    browser.serve("serve", "--write", page=f"runs/{run['id']}")
    assert "AssertionError: 500 != 501" in browser.texts(".why .telling")
    browser.press("4", ".no.add button")
    browser.keys("round() goes to the even cent. Use whole numbers: add 50, then // 100.")
    browser.one(".line .step")
    browser.script("scrollTo(0, 0)")
    browser.inspect("readme")


def test_a_host_granted_after_a_run_holds_for_the_next_in_that_runs_project(world, browser):
    other = world.home / "other"
    world.git("clone", "-q", ".", other)
    run = world.run("getent hosts a.test > found", cwd=other, status=1)["id"]
    browser.serve("serve", "--write", page=f"runs/{run}")
    browser.press("Allow…")
    browser.press("Allow it")
    browser.press("Close")
    assert "a.test" in (other / "agentbox.toml").read_text() and not (world.repo / "agentbox.toml").exists()
    browser.press("Continue")
    browser.keys("Again")
    assert next_run(world, browser, "Send to the agent")["hosts"]["denied"] == []


def test_a_refusal_is_shown_in_its_dialog_and_nothing_typed_is_lost(world, browser):
    run = detach(world, waiting("echo 1 > a"))
    browser.serve("serve", "--write", page=f"runs/{run}")
    assert browser.one(".code") and not browser.all(".no button")
    release(world, run)
    browser.press("1", ".no button")
    browser.keys("Keep this for later")
    world.write({"agentbox.toml": "egress.allow = ['not-trusted.org']"})
    browser.press("Continue")
    browser.keys(Keys.CONTROL, "a")
    browser.keys("Something else")
    browser.press("Send to the agent")
    wait_until(lambda: "abx trust" in browser.one("dialog .fault").text)
    browser.keys(Keys.ESCAPE)
    wait_until(lambda: not browser.all("dialog"))
    world.abx("trust")
    browser.press("Continue")
    browser.press("Send to the agent")
    wait_until(lambda: run not in browser.driver.current_url)
    assert world.json("list")[0]["task"] == "Something else"
    browser.visit(f"runs/{run}")
    assert browser.one(".comment-box textarea").get_attribute("value") == "Keep this for later"


def test_work_is_not_applied_to_another_repository(world, browser):
    world.git("clone", "-q", ".", world.home / "other")
    run = world.run("echo 1 > a", cwd=world.home / "other")["id"]
    (world.home / "other").rename(world.home / "moved")
    browser.serve("serve", "--write", page=f"runs/{run}")
    browser.press("Apply to a branch")
    browser.press("Apply")
    browser.expect("which is gone")
    assert world.git("branch").count("\n") == 1
