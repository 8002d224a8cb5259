"""The main job from each way of getting the library, with the checkout and the build tree out of sight.

These tests need root: they hide directories in a mount namespace, and start a bare Debian system.
"""

import re
import shutil
import sys
from pathlib import Path

import pytest

from support.world import BUILD, SOURCE, SYSTEM_PATH, World

TOOLS = BUILD / "packaging"
MAIN_JOB = """set -e
abx run custom --task Edit --command 'echo edited > README.md' --verify 'grep -q edited README.md'
abx apply last; abx export last -o ../receipt.json; abx verify-receipt ../receipt.json --signer "$(abx id)"
"""
PYTHON_JOB = """python3 -c "
import agentbox
runtime = agentbox.open()
with runtime.runs.attach(runtime.runs.session(live=True).detach()) as session:
    assert session.run('echo on').stdout.strip() == 'on'
result = runtime.runs.run('custom', task='Edit', command='touch new', verify=['test -e new'])
print(result.status, agentbox.verify_receipt(runtime.runs.export(result), signer=runtime.identity.did).verdict)"
"""
SLOW = {"timeout": 2400}


def unaided(world, script, path="/usr/bin"):
    """Runs a script where the source and the build tree are empty directories."""
    hide = f"mount -t tmpfs none {BUILD}; mount -t tmpfs none {SOURCE}; "
    return world.call("unshare", "--mount", "sh", "-ec", hide + script, env={"PATH": f"{path}:/usr/bin"}).stdout


def in_bare_system(world, script, *binds):
    """Runs a script in a copy of a system that has only Python, git and bwrap."""
    world.call("cp", "-a", TOOLS / "system", world.root / "system")
    return world.call(
        "bwrap",
        "--bind",
        world.root / "system",
        "/",
        "--dev",
        "/dev",
        "--bind",
        "/proc",
        "/proc",
        "--bind",
        world.home,
        world.home,
        *binds,
        "--cap-add",
        "ALL",
        "--setenv",
        "PATH",
        SYSTEM_PATH,
        "sh",
        "-ec",
        script,
    ).stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("installed"))
    world.call("cmake", "--install", BUILD, "--prefix", world.root / "first")
    return (world.root / "first").rename(world.root / "moved")


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A repository of the source as it is now, committed or not."""
    world = World(tmp_path_factory.mktemp("checkout"))
    shutil.copytree(SOURCE, world.repo, dirs_exist_ok=True, ignore=shutil.ignore_patterns("build", ".git"))
    world.commit({})
    return world.repo


def test_the_moved_prefix(world, prefix):
    assert "trusted" in unaided(world, MAIN_JOB, path=prefix / "bin")
    assert "verify-receipt" in (prefix / "share/bash-completion/completions/abx").read_text()
    world.call("bash", "-n", prefix / "share/bash-completion/completions/abx")


def test_each_header_compiles_alone_and_only_the_interface_is_exported(world, prefix):
    for header in (prefix / "include/agentbox").iterdir():
        world.call("g++", "-std=c++20", "-fsyntax-only", f"-I{prefix}/include", "-xc++", header)
    library = prefix / "lib/libagentbox.so"
    names = world.call("nm", "-DC", "--defined-only", "--format=just-symbols", library).stdout.splitlines()
    assert "agentbox::Version()" in names
    assert [name for name in names if not name.startswith("agentbox::") or "Impl::" in name or "::Json::" in name] == []
    assert "libagentbox.so.0" in world.call("objdump", "-p", library).stdout


@pytest.mark.parametrize("way", ["shared", "static", "pkg-config", "fetch"])
def test_another_project_links_it(world, prefix, checkout, way):
    host = world.root / "host"
    get = {
        "shared": "find_package(agentbox 0.1 REQUIRED)",
        "static": "find_package(agentbox REQUIRED COMPONENTS static)",
        "fetch": "include(FetchContent)\n"
        f"FetchContent_Declare(agentbox GIT_REPOSITORY file://{checkout} GIT_TAG HEAD)\n"
        "FetchContent_MakeAvailable(agentbox)",
    }
    world.write(
        {
            "main.cc": (SOURCE / "examples/cpp/run_agent.cc").read_text(),
            "CMakeLists.txt": f"""
cmake_minimum_required(VERSION 3.25)
project(host CXX)
{get.get(way)}
if(CMAKE_BUILD_TYPE OR CMAKE_CXX_FLAGS OR CMAKE_CXX_STANDARD OR CMAKE_RUNTIME_OUTPUT_DIRECTORY OR TARGET unit_tests)
  message(FATAL_ERROR "The host's settings were changed")
endif()
add_executable(host main.cc)
target_link_libraries(host PRIVATE agentbox::{"static" if way == "static" else "agentbox"})
""",
        },
        under=host,
    )
    if way == "pkg-config":
        flags = world.call(
            "pkg-config", "--cflags", "--libs", "agentbox", env={"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
        )
        world.call(
            "g++", "-std=c++20", "main.cc", *flags.stdout.split(), f"-Wl,-rpath,{prefix}/lib", "-o", "host", cwd=host
        )
    else:
        world.call("cmake", "-GNinja", ".", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=host)
        world.call("cmake", "--build", ".", cwd=host, **SLOW)
    world.write({"agentbox.toml": "agents.mine.command = ['touch', '{task}']"})
    assert unaided(world, f"{host}/host mine new 'test -e new'").endswith("passed, trusted\n")


def test_the_deb_in_a_system_that_has_only_its_dependencies(world):
    world.call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", world.home, cwd=BUILD)
    [deb] = world.home.glob("*.deb")
    script = f"dpkg -i /libraries/isa-*.deb; dpkg -i /libraries/*.deb {deb}; "
    script += "test -s /usr/share/man/man1/abx.1; "
    script += "test -z \"$(ldd /usr/lib/libagentbox.so | grep 'not found')\"; "
    assert "trusted" in in_bare_system(world, script + MAIN_JOB, "--ro-bind", TOOLS / "libraries", "/libraries")


@pytest.fixture
def pip(world):
    """pip in a new environment. What it needs to build is at hand, since there is no network."""
    world.call(sys.executable, "-m", "venv", world.root / "venv")
    main = dict(re.findall(r"^(\w+):\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.MULTILINE))
    # With the main build's flags, relative paths and name for the compiler, ccache has most of the objects.
    env = {
        "PYTHONPATH": str(TOOLS / "python"),
        "TMPDIR": str(world.home),
        "CCACHE_DIR": str(TOOLS / "compiler-cache"),
        "CCACHE_NOHASHDIR": "1",
        "CCACHE_SLOPPINESS": "locale",
        "CCACHE_BASEDIR": str(world.home),
        "SKBUILD_BUILD_DIR": "build",
        "CXX": main["CMAKE_CXX_COMPILER"],
        "CMAKE_ARGS": f"-DAGENTBOX_WERROR={main['AGENTBOX_WERROR']}",
    }
    return lambda verb, *argv: world.call(
        world.root / "venv/bin/pip",
        verb,
        "--no-cache-dir",
        "--no-index",
        "--no-build-isolation",
        *argv,
        env=env,
        **SLOW,
    )


def test_pip_installs_from_a_git_url(world, checkout, pip):
    pip("install", f"git+file://{checkout}")
    assert unaided(world, MAIN_JOB + PYTHON_JOB, path=world.root / "venv/bin").endswith("passed trusted\n")


def test_the_wheel_in_a_system_that_has_only_python_git_and_bwrap(world, checkout, pip):
    pip("wheel", "-w", world.home, f"git+file://{checkout}")
    [wheel] = world.home.glob("agentbox-*.whl")
    [installer] = Path("/usr/share/python-wheels").glob("pip-*.whl")
    script = f"python3 /{installer.name}/pip install --no-index --break-system-packages {wheel}; "
    shown = in_bare_system(world, script + MAIN_JOB + PYTHON_JOB, "--ro-bind", installer, f"/{installer.name}")
    assert shown.endswith("passed trusted\n")
