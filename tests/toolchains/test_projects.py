"""Real projects give the same result in a run as on the host, with no manifest but that of `abx init`."""

import json
from datetime import datetime

import pytest

from toolchains.projects import PROJECTS, on_the_host, result_in, set_up
from toolchains.registry import MIRROR, serve_registries
from toolchains.table import check_row


def output_of(world, role):
    events = world.events()
    numbers = {e["data"]["command"] for e in events if e["kind"] == "command.start" and e["data"]["role"] == role}
    return "".join(e["data"]["text"] for e in events if e["kind"] == "output" and e["data"]["command"] in numbers)


@pytest.mark.parametrize("project", PROJECTS, ids=lambda project: project.tool)
def test_its_own_suite_and_a_new_dependency(world, project):
    registry = set_up(world, project)
    world.cleanups.append(lambda: world.call("chmod", "-R", "u+w", world.home))
    expected = result_in(project, on_the_host(world, project, project.test))
    assert expected

    # One more check, that the set-up has installed what the agent added.
    checks = [*world.json("init")["policy"]["checks"], project.uses or "true"]
    registry.served.clear()
    agent = ["run", "custom", "--json", "--task", "t", "--command", project.add or "true"]
    done = world.abx(*agent, *(f"--verify={each}" for each in checks), timeout=900, status=None)
    result = json.loads(done.stdout)
    assert (result["status"], result["warnings"]) == ("passed", []), done.stderr[-4000:]
    assert [each["host"] for each in result["hosts"]["denied"]] == list(project.tries)
    assert result_in(project, output_of(world, "check")) == expected, done.stderr[-4000:]
    assert result["patch"]["file_count"] in ((1, 2) if project.add else (0,))
    # The checks download the new package, and have the rest from the first set-up.
    patched = datetime.fromisoformat(world.events("patch")[0]["ts"]).timestamp()
    packages = (".tgz", ".whl", ".zip", ".jar", "/download")
    late = {path for path, time in registry.served if time > patched and path.endswith(packages)}
    again = late & {path for path, time in registry.served if time < patched}
    assert len(again) == bool(project.add), again
    assert registry.token.encode() not in world.stored_bytes()
    check_row(project.tool, project.name, project.registry, summary(expected))


def summary(results):
    return "; ".join(dict.fromkeys(each.removeprefix("# ") for each in results))


def test_a_jvm_sizes_itself_for_the_box_and_trusts_the_gate_for_a_mirror(world):
    registry = serve_registries(world)
    world.write({".npmrc": f"registry=https://{MIRROR}/\n//{MIRROR}/:_authToken={registry.token}"}, under=world.home)
    world.manifest("box = {memory = '1g', cpus = 1}\negress.recipes = ['node-dev']")
    program = """class A { public static void main(String[] words) throws Exception {
      System.out.println(Runtime.getRuntime().maxMemory() >> 20);
      System.out.println(Runtime.getRuntime().availableProcessors());
      System.out.println(new java.net.URL(words[0]).openStream().readAllBytes().length > 0); } }"""
    world.write({"A.java": program})
    package = PROJECTS[0].source.replace("//", f"//{MIRROR}/")
    heap, cpus, read = world.abx("exec", "java", "A.java", package).stdout.split()
    assert (200 < int(heap) <= 256, cpus, read) == (True, "1", "true")
