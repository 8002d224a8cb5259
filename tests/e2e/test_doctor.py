"""abx doctor, on a sound machine and on ones that are broken on purpose."""

import pytest

from support.world import ABX, fake_secret


def failures(world, status=1, **options):
    report = world.json("doctor", status=status, **options)
    return [each["detail"] for each in report["findings"] if each["level"] == "failure"]


def with_bwrap(world, edit, first=""):
    """An environment whose bwrap first edits its arguments, joined by spaces, with a Python expression."""
    script = (
        "#!/usr/bin/python3 -I\nimport os, sys\nline = '\\0'.join(sys.argv).replace(' ', '\\1').replace('\\0', ' ')\n"
    )
    script += first
    script += f"os.execve('/usr/bin/bwrap', [word.replace('\\1', ' ') for word in ({edit}).split(' ')], {{}})\n"
    world.write({"bin/bwrap": script}, under=world.root)
    return {"PATH": f"{world.root}/bin:{world.env['PATH']}"}


def test_a_sound_machine_passes_and_nothing_is_changed(world):
    assert failures(world, status=0, env=with_bwrap(world, "line")) == []
    shown = world.abx("doctor", env={"PATH": "/usr/bin"}).stdout
    assert shown.count(": refused") == 17 and "npm install -g @openai/codex" in shown
    assert not world.state.exists()
    assert str(ABX.parent.parent / "libexec/agentbox/abx-box") in world.abx("doctor", "--apparmor-profile").stdout


@pytest.mark.parametrize(
    "before, after, control",
    [
        ("--ro-bind /usr", "--bind /usr", "writing to the system"),
        ("--remount-ro /proc ", "", "writing to /proc/sys"),
        ("--remount-ro / ", "", "writing to the root"),
        ("--ro-bind /tmp/agentbox", "--bind /tmp/agentbox", "writing to a read-only grant"),
        ("--cap-drop ALL", "--cap-add CAP_DAC_OVERRIDE", "reading .env"),
        ("--tmpfs /tmp ", "--tmpfs /tmp --bind /tmp /tmp ", "files that were not granted"),
        ("--disable-userns ", "", "new user namespaces"),
        ("--cap-drop ALL", "--cap-add CAP_SYS_ADMIN", "capabilities"),
        ("--unshare-pid --as-pid-1 ", "", "the host's processes"),
    ],
    ids=lambda value: value.strip("- ").split()[-1] if value else "",
)
def test_weakening_a_mount_or_namespace_turns_it_red(world, before, after, control):
    edit = f"line.replace({before!r}, {after!r})"
    if after.endswith("/tmp /tmp "):  # The link to the workspace would be in the way.
        edit = f"__import__('re').sub(r'--symlink /workspace \\S+ ', '', {edit})"
    assert any(detail.startswith(f"{control}: NOT REFUSED") for detail in failures(world, env=with_bwrap(world, edit)))


def test_a_git_directory_that_escapes_its_mount_turns_it_red(world):
    # The box would notice another workspace, so its launch file loses the records of what is mounted.
    unchecked = r"""
records = [each for each in os.pread(4, 1 << 20, 0).split(b"\0") if not each.startswith(b"m")]
os.dup2(os.memfd_create("launch"), 4)
os.write(4, b"\0".join(records))
"""
    edit = "line.replace('--remount-ro / ', '--tmpfs /workspace --symlink /tmp /workspace/.git --remount-ro / ')"
    found = failures(world, env=with_bwrap(world, edit, unchecked))
    assert any(detail.startswith("writing to .git: NOT REFUSED") for detail in found)


def test_a_missing_or_old_bwrap_is_named(world):
    assert "bubblewrap" in failures(world, env={"PATH": "/nonexistent"})[0]
    assert (
        "0.8 or later" in failures(world, env=with_bwrap(world, "line.replace('--disable-userns', '--unheard-of')"))[0]
    )


def test_a_system_without_user_namespaces_is_explained_and_runs_nothing(world):
    done = world.call(
        "unshare",
        "--map-root-user",
        "sh",
        "-c",
        f"echo 0 > /proc/sys/user/max_user_namespaces; {ABX} doctor; echo $?; {ABX} exec touch ran; echo $?",
    )
    assert "user.max_user_namespaces" in done.stdout and done.stdout.endswith("1\n125\n")
    assert not (world.repo / "ran").exists()


def test_committed_secrets_are_pointed_out_but_not_shown(world):
    token = fake_secret("ghp_")
    world.commit({"deploy.sh": f"push {token}\n"})
    shown = world.abx("doctor").stdout
    assert "deploy.sh (github)" in shown and token not in shown
