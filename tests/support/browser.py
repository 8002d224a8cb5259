"""Debian's Chromium, headless."""

import base64
import os
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from support.daemon import console
from support.world import BUILD, wait_until

HOSTILE = "<img src=x onerror=alert(1)>'></script><script>alert(1)</script>&amp;"
AXE = """
const done = arguments[0];
axe.run(document, {iframes: false}).then(({violations}) => done(violations
  .filter(({impact}) => impact == "serious" || impact == "critical")
  .map(({id, nodes}) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`)));
"""
TEXT = """
return [...document.body?.childNodes ?? []].map((each) => each.localName == "script" ? "" : each.textContent).join("");
"""
FIND = """
const [selector, words] = arguments, within = document.querySelector("dialog") ?? document;
return [...within.querySelectorAll(selector)]
  .find((each) => each.textContent.trim().startsWith(words) && !each.matches(":disabled") && each.checkVisibility());
"""


class Browser:
    def __init__(self, world):
        options = webdriver.ChromeOptions()
        for flag in ("--headless=new", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--hide-scrollbars"):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service("/usr/bin/chromedriver", env=world.env), options=options)
        self.world, self.origin = world, ""
        self.pictures = Path(os.environ.get("AGENTBOX_PICTURES", world.root))
        world.cleanups.append(self.driver.quit)
        self.emulate(1280)

    def emulate(self, width, scheme="light"):
        self.driver.execute_cdp_cmd(
            "Emulation.setDeviceMetricsOverride",
            {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False},
        )
        self.driver.execute_cdp_cmd(
            "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        )

    def open(self, url):
        self.driver.get(url)
        wait_until(lambda: self.all("main[data-ready]"))

    def serve(self, *verb, page=""):
        """Starts a console, and opens a page of it."""
        link = console(self.world, *(verb or ["serve"]))
        self.origin = link.split("?")[0]
        self.open(link)
        if page:
            self.visit(page)

    def visit(self, page):
        self.open(self.origin + page)

    def script(self, text, *arguments):
        return self.driver.execute_script(text, *arguments)

    def texts(self, selector):
        return self.script("return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector)

    def find(self, words, selector="button"):
        """In the dialog, if one is open."""
        return wait_until(lambda: self.script(FIND, selector, words))

    def press(self, words, selector="button"):
        """With the pointer."""
        element = self.find(words, selector)
        self.script("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()

    def keys(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def tab_to(self, selector):
        for _ in range(200):
            if self.script("return document.activeElement.matches(arguments[0])", selector):
                return
            webdriver.ActionChains(self.driver).send_keys(webdriver.Keys.TAB).perform()
        raise AssertionError(f"Tab does not reach {selector}")

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def one(self, selector):
        return wait_until(lambda: self.all(selector))[0]

    def text(self):
        return self.script(TEXT)

    def expect(self, text):
        try:
            wait_until(lambda: text in self.text(), patience=30)
        except AssertionError:
            raise AssertionError(f"{text!r} is not in {self.text()[:3000]!r}") from None

    def picture(self, name):
        shot = self.driver.execute_cdp_cmd("Page.captureScreenshot", {"captureBeyondViewport": True})
        (self.pictures / f"{name}.png").write_bytes(base64.b64decode(shot["data"]))

    def violations(self):
        self.script("if (!window.axe) {" + (BUILD / "interop/node_modules/axe-core/axe.min.js").read_text() + "}")
        return self.driver.execute_async_script(AXE)

    def inspect(self, name):
        """No text became markup, nothing was blocked or thrown, axe is content, and the page fits a phone."""
        assert not self.all("main img, main script, main iframe, main [onerror], main a[href^=javascript]")
        assert [entry["message"] for entry in self.driver.get_log("browser") if entry["source"] != "network"] == []
        for width, scheme, suffix in ((1280, "light", ""), (380, "dark", "-narrow")):
            self.emulate(width, scheme)
            self.picture(name + suffix)
            assert self.script("return document.documentElement.scrollWidth") <= width
            assert self.violations() == []
        self.emulate(1280)
        # Axe's own doings are logged too.
        self.driver.get_log("browser")
