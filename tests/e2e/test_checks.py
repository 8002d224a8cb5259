"""A patch that changes what its checks run says so, and does not get through the merge check unasked."""

import json

import pytest

MAKEFILE = """RUNNER = ./run.sh
all: docs
test: prepare
\t@$(RUNNER)
prepare:
\ttrue
docs:
\techo docs
"""
PACKAGE = {"scripts": {"test": "npm run unit", "unit": "sh tools/unit.sh", "start": "x"}, "version": "1.0.0"}
FILES = {
    "check.sh": '. "$(dirname "$0")/tools/common.sh"\ntest "$(./greet.sh)" = hello\n./greet.sh | grep -q hello\n',
    "tools/common.sh": "true\n",
    "tools/unit.sh": "true\n",
    "greet.sh": "#!/bin/sh\necho hello\n",
    "run.sh": "#!/bin/sh\n",
    "Makefile": MAKEFILE,
    "sub/Makefile": "test:\n\ttrue\n",
    "package.json": json.dumps(PACKAGE),
    "pyproject.toml": "[project]\nversion = '1'\n[tool.pytest.ini_options]\naddopts = '-q'\n",
}


@pytest.mark.parametrize(
    "check, edit, changed",
    [
        ("sh check.sh", "echo true > check.sh", ["check.sh"]),
        ("sh check.sh", "rm check.sh; ln -s run.sh check.sh", ["check.sh"]),
        ("env A=1 timeout 9 bash -ec 'sh check.sh'", "echo 'exit 0' > tools/common.sh", ["tools/common.sh"]),
        ("sh check.sh", "echo '# Fixed' >> greet.sh", []),
        ("cd tools && sh unit.sh 2>&1 | tail", "echo >> tools/unit.sh", ["tools/unit.sh"]),
        ("grep -q hello README.md", "echo more >> README.md", []),
        ("make test", "sed -i s/true/:/ Makefile", ["Makefile"]),
        ("make test", "echo .IGNORE: >> Makefile", ["Makefile"]),
        ("make test", "echo test: > GNUmakefile", ["GNUmakefile"]),
        ("make test", "echo >> run.sh", ["run.sh"]),
        ("make test", "sed -i 's/echo docs/echo manual/' Makefile", []),
        ("make -C sub test", "echo test: > sub/Makefile; echo A=1 >> Makefile", ["sub/Makefile"]),
        ("make -C sub", "touch sub/test", ["sub/test"]),
        ("npm test", "sed -i 's/sh tools.unit.sh/true/' package.json", ["package.json"]),
        ("npm test", "sed -i 's/\"start/\"pretest/' package.json", ["package.json"]),
        ("npm test", "echo >> tools/unit.sh", ["tools/unit.sh"]),
        ("npm test", "sed -i 's/1.0.0/1.0.1/; s/\"x/\"y/' package.json", []),
        ("python3 -m pytest", "touch pytest.py", ["pytest.py"]),
        ("python3 -m pytest", "sed -i s/-q/--co/ pyproject.toml", ["pyproject.toml"]),
        ("python3 -m pytest", "sed -i s/1/2/ pyproject.toml", []),
    ],
)
def test_a_changed_script_or_recipe_is_named(world, check, edit, changed):
    world.commit(FILES)
    # Only its words matter here.
    result = world.run(edit, "--verify", f"exit 0; {check}")
    assert result["checks"][0]["changed"] == changed
    assert [file["path"] for file in result["patch"]["files"] if "check" in file["flags"]] == changed


def test_the_merge_check_refuses_that_unless_it_is_allowed(world):
    world.commit({"check.sh": "grep -q fixed README.md\n"})
    world.run("echo fixed > README.md", "--verify", "sh check.sh")
    world.abx("verify-receipt", "-", "--require-passed", stdin=world.abx("export").stdout)
    world.run("echo true > check.sh", "--verify", "sh check.sh")
    assert "the patch changes check.sh" in world.abx("show").stdout
    receipt = world.abx("export").stdout
    for required in (["--require-passed"], ["--require-check", "sh check.sh"]):
        assert "changed check.sh" in world.abx("verify-receipt", "-", *required, stdin=receipt, status=1).stdout
        world.abx("verify-receipt", "-", *required, "--allow-changed-checks", stdin=receipt)


def test_protected_paths_come_from_the_base(world):
    world.commit({"check.sh": "for t in tests/*; do sh $t || exit; done\n", "tests/a": "grep -q fixed README.md\n"})
    world.manifest("[verify]\ncommands = ['sh check.sh']\nprotect = ['check.sh', 'tests/']")
    cheat = "echo true > check.sh; rm tests/a; echo false > tests/b"
    assert world.run(cheat, status=1)["patch"]["file_count"] == 3
    result = world.run(f"{cheat}; echo fixed > README.md")
    assert result["protect"] == ["check.sh", "tests/"] and result["checks"][0]["changed"] == []
    world.run("echo false > check.sh; echo fixed > README.md")
    (world.repo / "agentbox.toml").unlink()
    world.abx("verify-receipt", "-", "--require-passed", "--rerun", stdin=world.abx("export", "--patch").stdout)
