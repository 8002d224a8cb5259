"""Debian's Chromium, headless."""

import base64
import os
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from support.world import wait_until


class Browser:
    def __init__(self, world):
        options = webdriver.ChromeOptions()
        for flag in ("--headless=new", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage"):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service("/usr/bin/chromedriver", env=world.env), options=options)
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
        wait_until(lambda: url.startswith("file:") or self.all("main[data-ready]"))

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def one(self, selector):
        return wait_until(lambda: self.all(selector))[0]

    def text(self):
        return self.driver.execute_script("return document.body?.textContent ?? ''")

    def expect(self, text):
        wait_until(lambda: text in self.text())

    def picture(self, name):
        shot = self.driver.execute_cdp_cmd("Page.captureScreenshot", {"captureBeyondViewport": True})
        (self.pictures / f"{name}.png").write_bytes(base64.b64decode(shot["data"]))

    def inspect(self, name):
        """No text became markup, nothing was blocked or thrown, and the page fits a phone."""
        assert not self.all("main img, main script, main iframe, main [onerror], main a[href^=javascript]")
        assert [entry["message"] for entry in self.driver.get_log("browser")] == []
        self.picture(name)
        self.emulate(380, "dark")
        assert self.driver.execute_script("return document.documentElement.scrollWidth") <= 380
        self.picture(f"{name}-narrow")
        self.emulate(1280)
