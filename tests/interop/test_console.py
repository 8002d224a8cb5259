"""Each page in Chromium, with hostile text in every field. AGENTBOX_PICTURES=DIR keeps screenshots."""

import http.server
import json
import shlex
import urllib.parse

import pytest
from selenium.webdriver import Keys

from support.browser import Browser
from support.daemon import Client, console
from support.servers import start
from support.world import ABX, wait_until

HOSTILE = "<img src=x onerror=alert(1)>'><script>alert(1)<\\script>&amp;"
QUOTED = shlex.quote(HOSTILE)
SAID = shlex.quote(json.dumps({"type": "item.completed", "item": {"type": "agent_message", "text": f"said {HOSTILE}"}}))
USED = shlex.quote(json.dumps({"type": "turn.completed", "usage": {"input_tokens": 1200, "output_tokens": 34}}))
AGENT = rf"""printf '%s\n' {SAID} {USED}; printf '%s\n\342\200\256' {QUOTED} > {QUOTED}
/bin/echo {QUOTED} >&2; getent hosts a.test; true"""


@pytest.fixture
def browser(world):
    return Browser(world)


@pytest.fixture
def run(world):
    world.manifest("agents.custom.format = 'codex'\nagents.idle.command = ['true']")
    flags = ["--task", f"task {HOSTILE}", "--model", HOSTILE.replace("\\", "/"), "--verify", f"test -e {QUOTED}"]
    return world.json("run", "custom", "--command", AGENT, *flags)["id"]


def shows_the_run(browser):
    for text in (f"task {HOSTILE}", f"+{HOSTILE}", "trusted", "a.test"):
        browser.expect(text)
    assert any(f"said {HOSTILE}" in each.text for each in browser.all(".timeline .claimed")) and browser.all(
        ".diff .add"
    )
    assert (
        any("/bin/echo" in each.text for each in browser.all(".timeline .observed")) and "\u202e" not in browser.text()
    )


def test_runs_are_found_followed_and_opened_by_keyboard(world, run, browser):
    browser.open(console(world, "serve", "--write"))
    assert "ticket" not in browser.driver.current_url
    live = world.spawn(ABX, "exec", "--", "sh", "-c", "echo begun; sleep 600")
    browser.one(".pill.running")
    browser.inspect("runs")
    browser.one("input").send_keys("ONERROR")
    wait_until(lambda: len(browser.all("tbody tr")) == 1)
    browser.one("input").send_keys(Keys.TAB * 3, Keys.ENTER)
    shows_the_run(browser)
    browser.inspect("run")

    browser.open(browser.driver.current_url.replace(run, "last"))
    browser.expect("begun")
    browser.one(".bar button").click()
    browser.one("h1 .pill.cancelled")
    assert live.wait(60) == 130


def test_another_port_of_localhost_gets_nothing_that_opens_the_console(world, run, browser):
    class Neighbour(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.heard.append(dict(self.headers))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"<!doctype html>next door")

        def log_message(self, *_):
            pass

    neighbour = start(world, http.server.ThreadingHTTPServer(("127.0.0.1", 0), Neighbour))
    neighbour.heard, link = [], console(world, "serve", "--write")
    browser.open(link)
    browser.expect(run)
    browser.driver.execute_script(f"document.cookie = 'control=sent'; location = 'http://127.0.0.1:{neighbour.port}/'")
    browser.expect("next door")
    assert neighbour.heard[0]["Cookie"] == "control=sent" and "Authorization" not in neighbour.heard[0]
    assert browser.driver.execute_script("return localStorage.length + sessionStorage.length") == 0
    Client(urllib.parse.urlsplit(link).port, {"Cookie": neighbour.heard[0]["Cookie"]})("GET", "/v1/runs", status=401)

    browser.driver.switch_to.new_window("tab")
    browser.open(link)
    browser.expect(run)
    stranger = Browser(world)
    stranger.open(link)
    assert "only once" in stranger.text() and run not in stranger.text()


def test_the_receipt_is_downloaded(world, run, browser):
    saving = {"behavior": "allow", "downloadPath": str(world.root)}
    browser.driver.execute_cdp_cmd("Browser.setDownloadBehavior", saving)
    link = console(world, "serve")
    browser.open(link)
    browser.open(f"{link.split('?')[0]}runs/{run}")
    browser.one(".bar a").click()
    receipt = world.root / f"receipt-{run}.json"
    wait_until(lambda: receipt.exists() and receipt.stat().st_size)
    world.abx("verify-receipt", receipt)


def test_a_comparison(world, run, browser):
    world.abx("replay", "--agents", "custom,idle")
    link = console(world, "serve")
    browser.open(link)
    browser.open(f"{link.split('?')[0]}compare/{run}")
    assert len(browser.all("tbody tr")) == 3 and "1,234" in browser.text()
    assert [bar.get_attribute("style") for bar in browser.all(".chart i")[3:6]] == [
        "width: 100%;",
        "width: 100%;",
        "width: 0%;",
    ]
    browser.inspect("compare")


def test_linked_data_is_followed_from_the_graph(world, browser):
    urn = world.json("memory", "store", HOSTILE, "--json-value", json.dumps({HOSTILE: "javascript:alert(1)"}))["urn"]
    world.abx("pod", "write", "/<img src=x onerror=alert(1)>", HOSTILE)
    world.abx("bead", "create", HOSTILE)
    link = console(world, "serve")
    browser.open(link)
    browser.open(f"{link.split('?')[0]}lo")
    assert len(browser.all(".graph a")) == 7 and len(browser.all(".graph path")) == 6
    browser.inspect("linked")
    browser.all(".graph a")[-1].click()
    assert urn in browser.one(".record").text and HOSTILE in browser.text() and browser.all(".graph .focus")
    browser.inspect("record")


def test_setup_validates_shows_the_diff_and_keeps_comments(world, browser):
    world.write({"agentbox.toml": f"# Mine\n[verify]\ncommands = [{json.dumps(HOSTILE)}] # why\n"})
    browser.open(console(world, "setup"))
    assert browser.one("[id='verify.commands']").get_attribute("value") == HOSTILE
    allow = browser.one("[id='egress.allow']")
    allow.send_keys(HOSTILE)
    browser.one("[aria-invalid=true]")
    assert not browser.one("button.main").is_enabled()
    allow.send_keys(Keys.CONTROL, "a")
    allow.send_keys("a.org\nb.org")
    browser.one("[aria-label='A new name in egress.hosts']").send_keys("models.lab", Keys.ENTER)
    browser.driver.switch_to.active_element.send_keys("127.0.0.1:11434")
    browser.expect('+"models.lab" = "127.0.0.1:11434"')
    browser.inspect("setup")
    assert "egress" not in (world.repo / "agentbox.toml").read_text()
    browser.one("button.main:enabled").click()
    browser.expect("Saved.")
    text = (world.repo / "agentbox.toml").read_text()
    assert text.startswith("# Mine\n") and "# why" in text and 'allow = ["a.org", "b.org"]' in text
    world.box("getent hosts b.org")


def test_the_exported_page_stands_alone(world, run, browser):
    world.abx("export", "--html", "-o", world.root / "run.html")
    browser.open((world.root / "run.html").as_uri())
    shows_the_run(browser)
    assert browser.one(".card").value_of_css_property("border-radius") == "10px"
    assert browser.driver.execute_script("return performance.getEntriesByType('resource').length") == 0
    browser.inspect("export")
