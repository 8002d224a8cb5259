"""`abx setup` in Chromium."""

import json
import tomllib

import pytest
from selenium.webdriver import Keys

from support.browser import HOSTILE, Browser
from support.daemon import console


@pytest.fixture
def browser(world):
    return Browser(world)


def saved(world):
    return tomllib.loads((world.repo / "agentbox.toml").read_text())


def field(browser, key):
    return browser.one(f"[id='{key}']")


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


def test_a_check_of_several_lines_stays_one(world, browser):
    script, other = "cd app\n\n  make test", " spaced\r\n"
    world.manifest(f"[verify]\ncommands = {json.dumps([script, other])}\n")
    browser.serve("setup")
    field(browser, "verify.commands").send_keys("s")
    browser.script("document.getElementById('verify.commands').parentElement.nextElementSibling.focus()")
    browser.keys(Keys.ENTER)
    browser.keys("a\nb")
    browser.expect(r'"a\nb"')
    browser.press("Save")
    browser.expect("Saved.")
    assert saved(world)["verify"]["commands"] == [script + "s", other, "a\nb"]


@pytest.mark.parametrize("choice, hosts", [("Keep that", ["a.org", "theirs.org"]), ("Replace", ["a.org", "mine.org"])])
def test_an_edit_made_elsewhere_is_not_overwritten(world, browser, choice, hosts):
    world.abx("allow", "a.org")
    browser.serve("setup")
    field(browser, "egress.allow").send_keys("\nmine.org")
    field(browser, "verify.commands").send_keys("true")
    browser.expect('["true"]')
    # The page does not look at the file again before the press.
    browser.script("Object.defineProperty(document, 'hidden', {value: true})")
    world.abx("allow", "theirs.org")
    browser.press("Save")
    browser.expect("has meanwhile been set to")
    assert saved(world) == {"egress": {"allow": ["a.org", "theirs.org"]}} and not browser.all("button.main:enabled")
    browser.inspect("setup-conflict")
    browser.press(choice)
    browser.press("Save")
    browser.expect("Saved.")
    assert saved(world) == {"egress": {"allow": hosts}, "verify": {"commands": ["true"]}}


def test_a_manifest_that_is_not_trusted_is_not_called_saved(world, browser):
    world.write({"agentbox.toml": "egress.allow = ['came-with-the-clone.org']\n"})
    browser.serve("setup")
    field(browser, "verify.commands").send_keys("true")
    browser.expect('["true"]')
    browser.press("Save")
    browser.expect("it is not trusted yet")
    assert "Saved." not in browser.text() and "came-with-the-clone.org" in browser.one("aside pre").text
    world.box("true", status=125)


def test_a_syntax_error_is_shown_until_it_is_mended(world, browser):
    world.write({"agentbox.toml": f"[verify]\ncommands = {HOSTILE}\n"})
    browser.serve("setup")
    assert "line 2: " in browser.one("pre.fault").text and HOSTILE in browser.text() and not browser.all("textarea")
    browser.inspect("setup-broken")
    world.write({"agentbox.toml": "[verify]\ncommands = ['make']\n"})
    assert field(browser, "verify.commands").get_attribute("value") == "make"
