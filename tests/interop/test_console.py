"""The console's lists in Chromium, with hostile text in every field. AGENTBOX_PICTURES=DIR keeps screenshots."""

import http.server
import json
import urllib.parse

import pytest
from selenium.webdriver import ActionChains, Keys

from support.browser import HOSTILE, Browser
from support.cards import agent, call
from support.daemon import Client, console
from support.scripted import run_script
from support.servers import start
from support.world import wait_until


@pytest.fixture
def browser(world):
    return Browser(world)


@pytest.fixture
def run(world):
    return world.json("run", "custom", "--command", "echo > a", "--task", f"ÜBER Straße {HOSTILE}", "--name", "fix")[
        "id"
    ]


def test_axe_finds_what_is_wrong(world, browser):
    browser.serve()
    browser.script("document.querySelector('main').append(document.createElement('input'))")
    assert [each.split(":")[0] for each in browser.violations()] == ["label"]


def test_the_list_has_projects_names_and_who_waits(world, run, browser):
    world.git("clone", "-q", ".", world.home / "other")
    world.run("true", cwd=world.home / "other")
    browser.serve()
    assert browser.texts("tbody td:nth-child(3)") == ["other", "project"] and browser.texts("tbody a")[1] == "fix"
    world.spawn(*agent(world, call("confirm_action", title=HOSTILE)))
    browser.expect(f"Asks: {HOSTILE}")
    assert browser.driver.title == "(1) Runs · agentbox" and browser.texts("#waiting") == ["1"]
    browser.inspect("runs")
    browser.press("1 waiting for you")
    wait_until(lambda: browser.texts("tbody .pill") == ["waiting"])
    browser.press("Asks: ", "a")
    browser.expect("To answer, start the console with --write.")
    assert "Start a run" not in browser.text() and not browser.all(".answer button:enabled")


def test_the_search_and_the_filters_are_in_the_address(world, run, browser):
    world.run("false", status=1)
    browser.serve()
    assert "ticket" not in browser.driver.current_url
    browser.tab_to("[type=search]")
    browser.keys("über STRASSE")
    wait_until(lambda: browser.texts("tbody a") == ["fix"])
    browser.tab_to("tbody a")
    browser.keys(Keys.ENTER)
    browser.one(".run")
    browser.driver.back()
    wait_until(lambda: browser.texts("tbody a") == ["fix"])
    assert browser.one("[type=search]").get_attribute("value") == "über STRASSE"
    browser.one("select").send_keys("failed")
    browser.expect("There is no such run.")
    for rows in (1, 2):
        browser.driver.back()
        wait_until(lambda: len(browser.all("tbody tr")) == rows)
    browser.visit("?status=failed&project=" + urllib.parse.quote(str(world.repo)))
    assert browser.texts("tbody .pill") == ["failed"] and browser.one("select").get_attribute("value") == "failed"


def test_no_row_moves_under_the_pointer(world, run, browser):
    browser.serve()
    ActionChains(browser.driver).move_to_element(browser.one("tbody a")).perform()
    later = world.run("true")["id"]
    browser.expect("The list has changed")
    assert browser.texts("tbody a") == ["fix"]
    ActionChains(browser.driver).move_to_element(browser.one("h1")).perform()
    wait_until(lambda: browser.texts("tbody a") == [later, "fix"])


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
    browser.expect("fix")
    browser.driver.execute_script(f"document.cookie = 'control=sent'; location = 'http://127.0.0.1:{neighbour.port}/'")
    browser.expect("next door")
    assert neighbour.heard[0]["Cookie"] == "control=sent" and "Authorization" not in neighbour.heard[0]
    assert browser.driver.execute_script("return localStorage.length + sessionStorage.length") == 0
    Client(urllib.parse.urlsplit(link).port, {"Cookie": neighbour.heard[0]["Cookie"]})("GET", "/v1/runs", status=401)

    browser.driver.switch_to.new_window("tab")
    browser.open(link)
    browser.expect("fix")
    stranger = Browser(world)
    stranger.open(link)
    assert "only once" in stranger.text() and "ÜBER" not in stranger.text()


def test_each_replay_is_compared_apart_with_its_task_and_models(world, browser):
    first = run_script(world, ["echo > a"], settings="agents.idle.command = ['true']")["id"]
    world.abx("replay", first, "--agents", "custom,idle")
    world.abx("replay", first, "--task", HOSTILE)
    browser.serve(page=f"compare/{first}")
    titles = ["The original", f"2 replays of {first}", f"1 replay of {first}"]
    assert [title.startswith(start) for title, start in zip(browser.texts(".batch > h2"), titles)] == [True] * 3
    assert browser.texts("tbody td:nth-child(3)") == ["m", "m", "–", "m"]
    assert ["another task" in text and HOSTILE in text for text in browser.texts(".batch")] == [False, False, True]
    widths = [bar.get_attribute("style") for bar in browser.all(".chart i")]
    assert widths[3:] == ["width: 100%;", "width: 100%;", "width: 0%;"]
    assert browser.texts(".chart span")[0].startswith("custom m")
    browser.inspect("compare")


def test_the_chosen_try_is_shown_from_any_of_them(world, browser):
    best = world.run("od -N 2 /dev/urandom > a", "--best-of", "3")["id"]
    other = next(run["id"] for run in world.json("list") if run["id"] != best)
    browser.serve(page=f"compare/{other}")
    assert "The best of 3 tries" in browser.text() and browser.texts("tr:has(.chosen) a") == [best]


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


def test_linked_data_leads_back_and_goes_on_past_a_page(world, run, browser):
    epic = world.json("bead", "create", "Epic")["id"]
    children = [world.json("bead", "create", f"Part {n}", "--parent", epic)["id"] for n in range(55)]
    world.abx("bead", "depend", children[0], children[1])
    browser.serve(page=f"lo?urn={epic}")
    assert "The latest 50 activities" in browser.text()
    browser.press("Show older")
    browser.expect("56 activities in all.")
    assert sorted(browser.texts("div > .card > div > a")) == sorted(children)
    browser.visit(f"lo?urn={children[1]}")
    assert browser.texts("div > .card > div > a") == [children[0]]
    browser.visit(f"runs/{run}")
    browser.press("What it stored", "a")
    browser.press(run, ".card a")
    browser.one(".run")
