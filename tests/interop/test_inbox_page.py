"""The inbox in Chromium."""

import concurrent.futures
import socket

import pytest

from support.in_process import as_the_user  # noqa: F401

import agentbox
from support.browser import Browser
from support.servers import serve_paths
from support.world import BUILD, SOURCE, fake_secret, wait_until

HOSTILE = "<img src=x onerror=alert(1)>'><script>alert(1)</script>"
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


def press(browser, words):
    find = "const it = [...document.querySelectorAll('button')].find(each => each.textContent == arguments[0]);"
    wait_until(lambda: browser.driver.execute_script(find + "it?.click(); return !!it", words))


def test_each_kind_is_answered(world, desk):
    (browser, tools), secret = desk, fake_secret()
    fields = [{"key": "a", "label": HOSTILE}, {"key": "b", "type": "bool", "default": True}]
    with concurrent.futures.ThreadPoolExecutor() as pool:

        def ask(tool, **arguments):
            wait_until(lambda: not browser.all(".ask"))
            asked = pool.submit(tools.call, tool, title=HOSTILE, body=f"*It* {HOSTILE}", **arguments)
            if not browser.one(".ask").get_attribute("open"):
                browser.one(".ask summary").click()
            browser.inspect(tool)
            return asked

        asked = ask("ask_user", options=[HOSTILE, "No"])
        for words in ("No", "Undo", HOSTILE):
            press(browser, words)
        assert asked.result()["answer"] == HOSTILE
        asked = ask("ask_user_form", fields=fields)
        browser.one("[name=a]").send_keys("typed\n")
        assert asked.result()["values"] == {"a": "typed", "b": True}
        asked = ask("request_review", diff=f"+{HOSTILE}")
        press(browser, "Dismiss")
        assert asked.result()["outcome"] == "dismissed"
        asked = ask("request_secret")
        browser.expect("What you type goes to the file")
        browser.one("[type=password]").send_keys(secret + "\n")
        assert open(asked.result()["path"]).read() == secret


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
    wait_until(lambda: browser.all("progress[value='40']") and browser.one("iframe").get_attribute("height"))
    browser.picture("inbox")
    browser.driver.switch_to.frame(browser.one("iframe"))
    assert "Bee" in browser.one("svg").text


def test_an_artifact_has_its_libraries_follows_its_file_and_emits(world, desk):
    browser, tools = desk
    page = """<div id=r></div><script>
      ReactDOM.createRoot(r).render(React.createElement("p", {className: "p-4", id: "p"}));
      const look = setInterval(() => window.p && getComputedStyle(p).padding == "16px"
        && (clearInterval(look), emit("%s", [origin])), 20)</script>"""
    world.write({"page.html": page % "first"})
    shown = tools.call("show_artifact", path="page.html", watch=True)["artifact_id"]
    frame = browser.one("iframe")
    assert (frame.get_dom_attribute("sandbox"), frame.get_dom_attribute("allow")) == ("allow-scripts", "")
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
    assert len({tools.call("await_artifact_event")["event"]["artifact_id"] for _ in TRIES}) == len(TRIES)
    browser.expect("tried to leave")
    with socket.create_connection(("127.0.0.1", server.port)) as last:
        last.sendall(b"GET /last HTTP/1.1\r\n\r\n")
    assert wait_until(lambda: server.paths) == ["/last"] and len(server.clients) == 1
    for name in TRIES:
        world.write({"control.html": page(name)})
        browser.driver.get(f"file://{world.repo}/control.html")
        wait_until(lambda: f"/{name}" in server.paths)
