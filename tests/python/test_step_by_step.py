"""Steps from Python, and those of live sessions."""

import json
import shutil

import agentbox
import pytest

from support.live import open_live
from support.scripted import AGENT, files_in, run_script, serve_script
from support.world import fake_secret


def test_a_run_is_read_rewound_and_played_back(world):
    run_script(world, [("Start.", "echo 1 > a"), "echo 2 >> a", "echo 3 > b"])
    runs = agentbox.open(".").runs
    result, steps = runs.get(), runs.steps()
    assert (result.steps, result.flags, steps[1]) == (4, [], runs.step(result, 2))
    assert (steps[0].said, steps[0].calls[0].input, steps[0].usage.input) == ("Start.", {"command": "echo 1 > a"}, 100)
    assert steps[2].files == [agentbox.StepFile("b", "added", None, 1, 0)] and runs.search_steps("3 > B") == [steps[2]]
    assert runs.blame(result, "a")[0] == agentbox.BlamedLine(1, "1", 1, "Start.") and b"+2" in runs.diff(step=2)
    assert runs.bisect(verify=["grep 2 a"]).step == 2 and runs.playback() and not runs.playback(command="true")
    with pytest.raises(TypeError, match="no option 'model'"):
        runs.playback(model="other")

    receipt, messages = world.root / "receipt.json", world.root / "messages.jsonl"
    runs.export_file(result, receipt, steps=True)
    messages.write_text(runs.export_messages(result))
    assert runs.playback(receipt).steps == 4 and agentbox.verify_messages(receipt, messages)
    assert len(json.loads(runs.export_trajectory(result))["steps"]) == 5
    runs.checkout(result, world.root / "at", at=1)
    assert (world.root / "at/a").read_text() == "1\n"
    assert [file.path for file in runs.run(resume=result, at=0, command="touch c").patch.files] == ["c"]


def test_a_run_is_found_and_reviewed(world):
    runs = agentbox.open(".").runs
    failed = runs.run("custom", task="Größe", command="echo Mended", verify=["echo fine; echo 'error: no'; false"])
    runs.run("custom", task="Other", command="true")
    assert runs.list(search="GRÖSSE") == runs.list(status="failed", here=True) == [failed]
    review = runs.review(failed)
    assert (review.run, review.answer, review.pruned, review.continued) == (failed, "Mended", False, None)
    assert [(line["text"], line["telling"]) for line in review.failures[0].lines] == [
        ("fine", False),
        ("error: no", True),
    ]


@pytest.mark.parametrize("workspace", ["copy", "plain", "in_place", "empty"])
def test_the_host_of_a_live_session_marks_steps(world, workspace):
    secret = fake_secret()
    world.write({".env": f"A={secret}\n"})
    if workspace == "plain":
        shutil.rmtree(world.repo / ".git")
    session = open_live(world, workspace=workspace.replace("plain", "copy"))
    for text, command in (("Write", "echo 1 > a"), ("Look", "cat a"), ("Add", "echo 2 >> a")):
        session.mark_step(text)
        session.run(command)
    result = session.finish()
    runs = agentbox.open(".").runs
    told = [(step.source, step.said, [file.path for file in step.files]) for step in runs.steps(result)]
    assert told == [("claimed", "Write", ["a"]), ("claimed", "Look", []), ("claimed", "Add", ["a"])]
    assert [(line.step, line.reason) for line in runs.blame(result, "a")] == [(1, "Write"), (3, "Add")]
    runs.checkout(result, world.root / "at", at=2)
    assert files_in(world.root / "at") == {"a": "1\n"} | ({} if workspace == "empty" else {"README.md": "hello\n"})
    assert secret.encode() not in world.stored_bytes() and all(runs.verify_chain())


def test_calls_from_a_live_session_cut_its_steps(world, monkeypatch):
    server = serve_script(world, {"Do it": ["echo 1 > a", "echo 2 > b"]})
    monkeypatch.setenv("MODEL_KEY", fake_secret())
    world.commit({"agent.py": AGENT})
    world.manifest(
        f"secrets.MODEL_KEY = {{deliver = 'broker', host = 'http://127.0.0.1:{server.port}', from_env = 'MODEL_KEY'}}"
    )
    session = open_live(world)
    assert session.run("OPENAI_BASE_URL=$MODEL_KEY_URL/v1 python3 -B agent.py 'Do it'").stdout == "Done.\n"
    steps = agentbox.open(".").runs.steps(session.finish())
    assert [(step.source, step.file_count) for step in steps] == [("observed", 1), ("observed", 1), ("observed", 0)]
