"""The inbox in Chromium."""

import concurrent.futures
import signal
import socket

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.expected_conditions import alert_is_present
from selenium.webdriver.support.wait import WebDriverWait

from support.in_process import as_the_user  # noqa: F401

import agentbox
from support.browser import HOSTILE, Browser
from support.cards import next_card
from support.servers import serve_paths
from support.world import ABX, BUILD, SOURCE, fake_secret, wait_until

ADDRESS = "maria.keller@northwind-traders.de"
MODULES = BUILD / "interop/node_modules"
LIBRARIES = [
    "react/umd/react.production.min.js",
    "react-dom/umd/react-dom.production.min.js",
    "@tailwindcss/browser/dist/index.global.js",
]
TRIES = {
    "fetch": "fetch(url, {mode: 'no-cors'})",
    "socket": "new WebSocket(url.replace('http', 'ws'))",
    "beacon": "navigator.sendBeacon(url)",
    "image": "new Image().src = url",
    "style": "document.body.style.background = `url(${url})`",
    "script": "add('script', {src: url})",
    "prefetch": "add('link', {rel: 'prefetch', href: url})",
    "frame": "add('iframe', {src: url})",
    "form": "add('form', {action: url, method: 'post'}).submit()",
    "posted": "add('form', {action: url, method: 'post'}).requestSubmit()",
    "unwrapped": "add('form', {action: url, method: 'post', onsubmit: (e) => e.stopPropagation()}).requestSubmit()",
    "link": "add('a', {href: url}).click()",
    "refresh": "add('meta', {httpEquiv: 'refresh', content: '0;url=' + url})",
    "navigate": "location = url",
    "top": "top.location = url",
}


@pytest.fixture
def desk(world):
    cards = {
        "libraries": [str(MODULES / each) for each in LIBRARIES],
        "mermaid": str(MODULES / "@mermaid-js/tiny/dist/mermaid.tiny.js"),
    }
    runtime, browser = agentbox.open(manifest={"cards": cards}), Browser(world)
    with runtime.console(port=0, mode="write") as server, runtime.toolbox(HOSTILE) as tools:
        browser.open(server.address)
        browser.open(server.address.split("?")[0] + "inbox")
        yield browser, tools


@pytest.fixture
def ask(desk):
    """Raises a card that waits, and returns the future of its result."""
    browser, tools = desk

    def raise_card(tool, title="Well?", **arguments):
        before = set(browser.all(".ask"))
        asked = pool.submit(tools.call, tool, title=title, **arguments)
        (card,) = wait_until(lambda: set(browser.all(".ask")) - before)
        browser.script("arguments[0].open = true", card)
        return asked

    with concurrent.futures.ThreadPoolExecutor() as pool:
        yield raise_card
        tools.close()


def paste(browser, text):
    browser.driver.execute_cdp_cmd("Browser.grantPermissions", {"permissions": ["clipboardSanitizedWrite"]})
    browser.driver.execute_async_script("navigator.clipboard.writeText(arguments[0]).then(arguments[1])", text)
    browser.keys(Keys.CONTROL, "v")


def test_each_kind_is_answered(world, desk, ask):
    browser, secret = desk[0], fake_secret()
    words = {"title": HOSTILE, "body": f"*It* {HOSTILE}"}
    asked = ask("ask_user", options=[HOSTILE, "No"], default="No", **words)
    assert "Without an answer, it takes No." in browser.text() and browser.driver.title.startswith("(1) ")
    browser.inspect("question")
    for label in ("No", "Undo", HOSTILE):
        browser.press(label)
    assert asked.result()["answer"] == HOSTILE
    wait_until(lambda: browser.driver.title == "Inbox · agentbox")
    fields = [{"key": "a", "label": HOSTILE}, {"key": "b", "type": "bool", "default": True}]
    form, review = ask("ask_user_form", fields=fields, **words), ask("request_review", diff=f"+{HOSTILE}", **words)
    hidden = ask("request_secret", **words)
    browser.inspect("cards")
    browser.tab_to("[name=a]")
    browser.keys("typed\n")
    assert form.result()["values"] == {"a": "typed", "b": True}
    browser.press("Dismiss")
    assert review.result()["outcome"] == "dismissed"
    browser.expect("What you type goes to the file")
    browser.one("[type=password]").send_keys(secret + "\n")
    assert open(hidden.result()["path"]).read() == secret


def test_what_is_shown_and_what_is_typed_is_exact(world, desk, ask):
    (browser, tools), token = desk, fake_secret("ghp_")
    asked = ask("request_review", diff=f"+token = {token}\n+owner = {ADDRESS}\n")
    assert (
        browser.texts(".diff .add") == [f"+token = {token}", f"+owner = {ADDRESS}"] and "hidden" not in browser.text()
    )
    browser.one(".ask textarea").send_keys(f"Ask {ADDRESS}")
    browser.press("Approve")
    assert asked.result()["comment"] == f"Ask {ADDRESS}"
    tools.call("show_artifact", html=f"<script>emit('{ADDRESS}', '{token}')</script>")
    event = tools.call("await_artifact_event")["event"]
    assert (event["name"], event["data"]) == (ADDRESS, token)
    assert token.encode() not in world.stored_bytes() and ADDRESS.encode() not in world.stored_bytes()


def test_a_suspended_askers_card_is_not_shown_redacted(world, desk):
    browser = desk[0]
    browser.driver.get("about:blank")
    asking = world.spawn(ABX, "ask", "question", "Who?", "--option", ADDRESS, "--option", f"x.{ADDRESS}")
    next_card(world)
    asking.send_signal(signal.SIGSTOP)
    browser.driver.back()
    browser.expect("does not respond")
    assert not browser.all(".ask")
    asking.send_signal(signal.SIGCONT)
    browser.press("x.")
    assert asking.communicate()[0] == f"x.{ADDRESS}\n"


def test_what_was_typed_into_a_card_that_went_stays(world, desk, ask):
    browser, tools = desk
    asked = ask("ask_user")
    browser.one(".ask textarea").send_keys("Half an ans")
    tools.call("retract")
    browser.script("Object.defineProperty(document, 'hidden', {value: true})")
    ask("confirm_action")
    assert not asked.result()["answered"] and browser.one(".gone textarea").get_attribute("value") == "Half an ans"


def test_pasted_lines_are_kept(world, desk, ask):
    browser, text = desk[0], "".join(f"{fake_secret()}\n" for _ in range(3))
    for tool, control in (("request_secret", "[type=password]"), ("ask_user", ".ask textarea")):
        asked = ask(tool)
        browser.one(control).click()
        paste(browser, text)
        browser.press("Send")
        assert (open(asked.result()["path"]).read() if "secret" in tool else asked.result()["answer"]) == text


def test_nothing_moves_under_the_pointer(world, desk, ask):
    browser, tools = desk
    progress = tools.call("report_progress", title="Tests")["id"]
    browser.expect("Tests")
    first, second, third = (ask("confirm_action", title=title) for title in "abc")
    yes = browser.all("button.main")[1]
    ActionChains(browser.driver).move_to_element(yes).perform()
    place = "return JSON.stringify(arguments[0].getBoundingClientRect())"
    before = browser.script(place, yes)
    tools.call("report_progress", id=progress, title="Tests " * 80, status="One more line\n\n" * 20)
    browser.expect("One more line")
    assert browser.script(place, yes) == before
    world.abx("inbox", "answer", progress + 1, "no")
    browser.expect("Answered.")
    assert browser.script(place, yes) == before
    tools.call("retract", id=progress)
    tools.call("notify_user", title="Another")
    wait_until(lambda: len(browser.all(".gone")) == 2 and "Another" in browser.text())
    assert browser.script(place, yes) == before
    ActionChains(browser.driver).double_click().perform()
    assert (first.result()["confirmed"], second.result()["confirmed"], third.done()) == (False, True, False)
    wait_until(lambda: len(browser.all(".gone")) == 3)
    browser.press("Clear closed cards")
    assert not browser.all(".gone") and len(browser.all(".ask")) == 2


def test_undo_keeps_the_form_and_an_error_is_on_the_screen(world, desk, ask):
    browser, tools = desk
    tools.call("show_document", content="A line.\n\n" * 100)
    browser.expect("A line.")
    asked = ask("ask_user_form", fields=[{"key": "a"}])
    browser.one("[name=a]").send_keys("typed\n")
    browser.press("Undo")
    browser.one("[name=a]:enabled").send_keys(" more\n")
    assert asked.result()["values"] == {"a": "typed more"}
    ask("request_secret")
    browser.one("[type=password]").send_keys("abc\n")
    browser.expect("at least 6 characters")
    assert browser.script("return scrollY > 900 && document.elementFromPoint(9, 9).id") == "problem"


def test_a_chart_reads_numbers_as_they_are_written(world, desk):
    browser, tools = desk
    same = ["1,200", "1200", "1 200", "1,200.0", "1.200,0", "1_200", "+1200"]
    charts = [f"At 10:30: {number}\nHalf: 600" for number in same] + ["a, 1,200\nb, 600", "a: 1,5 s\nb: 0.75 s"]
    charts += ["a: $1,200,000\nb: $600,000", "a: 0,500\nb: .25"]
    undrawn = ["a: 1 MB\nb: 600 KB", "a: 1,2,3", "a: many"]
    tools.call("show_document", content="".join(f"```chart\n{text}\n```\n" for text in charts + undrawn))
    browser.one(".chart")
    assert [each.get_attribute("style") for each in browser.all(".chart i")] == ["width: 100%;", "width: 50%;"] * len(
        charts
    )
    assert browser.text().count("not drawn as a chart") == len(undrawn)


def test_images_are_found_beside_their_document_and_a_wide_table_is_whole(world, desk):
    browser, tools = desk
    picture, cell = (SOURCE / "docs/console.png").read_bytes(), "Some words " * 12
    table = "".join("|" + f"{text}|" * 14 + "\n" for text in ("Name", "---", cell))
    images = " ".join(
        f"![x]({path})" for path in ("img/a%20b.png", "./img/a%20b.png?raw=1", "../top.png", "/top.png", "top.png")
    )
    world.write({"docs/img/a b.png": picture, "top.png": picture, "docs/a.md": f"{images}\n\n{table}"})
    world.write({"docs/a.html": "<img src='img/a b.png' onload='emit(`drawn`, naturalWidth)'>"})
    tools.call("show_document", path="docs/a.md")
    assert browser.one(".wide") and len(browser.all(".prose img")) == 5
    assert browser.script("return [...document.querySelectorAll('td')].every(e => e.scrollWidth <= e.clientWidth)")
    assert browser.script("const e = document.querySelector('.wide'); e.scrollLeft = 1e6; return e.scrollLeft") > 0
    tools.call("show_artifact", path="docs/a.html")
    assert tools.call("await_artifact_event")["event"]["data"] > 100


def test_an_artifact_has_forms_dialogs_and_storage_and_its_events_keep_their_order(world, desk):
    browser, tools = desk
    page = """<form><input name=a value=one><button id=send>Send</button></form>
      <button id=sure onclick="setTimeout(() => emit('sure', confirm('Sure?')), 1000)">Ask</button>
      <button id=many onclick="for (let n = 0; n < 200; n++) emit('n', [n, 'x'.repeat(n % 2 * 50000)])">Many</button>
      <script>localStorage.visits = +localStorage.getItem("visits") + 1; emit("visits", {...localStorage})</script>"""
    tools.call("show_artifact", html=page)

    def heard():
        return tools.call("await_artifact_event")["event"]["data"]

    assert heard() == {"visits": "1"}
    browser.driver.refresh()
    assert heard() == {"visits": "2"} and browser.script("return Object.keys(localStorage)") == ["token"]
    browser.driver.switch_to.frame(browser.one("iframe"))
    browser.one("#send").click()
    assert heard() == {"a": "one"}
    browser.one("#many").click()
    assert [heard()[0] for _ in range(200)] == list(range(200))
    browser.one("#sure").click()
    # ChromeDriver hangs on a dialog while it is in the frame that opens it.
    browser.driver.switch_to.default_content()
    WebDriverWait(browser.driver, 30).until(alert_is_present()).accept()
    assert heard() is True


def test_markdown_charts_diagrams_and_images(world, desk):
    browser, tools = desk
    world.write({"a.txt": (SOURCE / "docs/console.png").read_bytes(), "b.png": "<svg/>"})
    (world.repo / "c.png").symlink_to(SOURCE / "docs/console.png")
    images = "![one](a.txt) ![two](b.png) ![three](c.png) ![four](http://a.test/x.png) ![five](../x.png)"
    fences = "```chart\nBefore: 2\nAfter: 4\n```\n```mermaid\ngraph LR; A-->Bee\n```"
    tools.call(
        "show_document", content=f"# Hi\n{HOSTILE} [x](javascript:alert(1)) [y](https://a.test)\n\n{fences}\n{images}"
    )
    tools.call("report_progress", id=tools.call("report_progress", title="Tests")["id"], percent=40)
    browser.expect(HOSTILE)
    assert [each.get_attribute("alt") for each in browser.all(".prose img")] == ["one"]
    assert [each.text.split()[0] for each in browser.all(".missing")] == ["two", "three", "four", "five"]
    assert [each.get_attribute("href") for each in browser.all(".prose a")] == ["https://a.test/"]
    assert [each.get_attribute("style") for each in browser.all(".chart i")] == ["width: 50%;", "width: 100%;"]
    wait_until(lambda: browser.all("progress[value='40']"))
    browser.driver.switch_to.frame(browser.one("iframe"))
    wait_until(lambda: "Bee" in "".join(browser.texts("svg")))
    browser.driver.switch_to.default_content()
    browser.picture("inbox")
    assert browser.violations() == []


def test_an_artifact_has_its_libraries_follows_its_file_and_emits(world, desk):
    browser, tools = desk
    page = """<div id=r></div><script>
      ReactDOM.createRoot(r).render(React.createElement("p", {className: "p-4", id: "p"}));
      const look = setInterval(() => window.p && getComputedStyle(p).padding == "16px"
        && (clearInterval(look), emit("%s", [origin])), 20)</script>"""
    world.write({"page.html": page % "first"})
    shown = tools.call("show_artifact", path="page.html", watch=True)["artifact_id"]
    frame = browser.one("iframe")
    assert (frame.get_dom_attribute("sandbox"), frame.get_dom_attribute("allow")) == (
        "allow-scripts allow-forms allow-modals",
        "",
    )
    browser.driver.execute_script("postMessage({name: 'forged'}, '*')")
    for name in ("first", "second"):
        assert tools.call("await_artifact_event")["event"] == {"artifact_id": shown, "name": name, "data": ["null"]}
        world.write({"page.html": page % "second"})


def test_an_artifact_sends_nothing_while_a_control_page_does(world, desk):
    (browser, tools), server = desk, serve_paths(world)

    def page(name):
        return f"""<body><script>const url = "{server.url}/{name}";
          const add = (tag, more) => document.body.appendChild(Object.assign(document.createElement(tag), more));
          onload = () => {{ window.emit?.("trying"); try {{ {TRIES[name]} }} catch {{}} }}</script>"""

    for name in TRIES:
        tools.call("show_artifact", html=f"{page(name)}<link rel=preconnect href={server.url}>")
    assert len({tools.call("await_artifact_event", names=["trying"])["event"]["artifact_id"] for _ in TRIES}) == len(
        TRIES
    )
    browser.expect("tried to leave")
    with socket.create_connection(("127.0.0.1", server.port)) as last:
        last.sendall(b"GET /last HTTP/1.1\r\n\r\n")
    assert wait_until(lambda: server.paths) == ["/last"] and len(server.clients) == 1
    for name in TRIES:
        world.write({"control.html": page(name)})
        browser.driver.get(f"file://{world.repo}/control.html")
        wait_until(lambda: f"/{name}" in server.paths)
