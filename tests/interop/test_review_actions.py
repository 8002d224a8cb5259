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


def test_a_refusal_is_shown_in_its_dialog_and_loses_nothing(world, browser):
    run = detach(world, waiting("echo 1 > a"))
    browser.serve("serve", "--write", page=f"runs/{run}")
    browser.press("1", ".no button")
    browser.keys("Not yet")
    browser.press("Send 1 comment")
    browser.press("Send to the agent")
    wait_until(lambda: "still running" in browser.one("dialog .fault").text)
    assert "Not yet" in browser.one("dialog textarea").get_attribute("value")
    release(world, run)
    browser.press("Send to the agent")
    wait_until(lambda: world.json("list")[0]["task"].endswith("Not yet"))
