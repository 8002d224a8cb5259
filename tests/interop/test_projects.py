"""Projects that work from `abx init` alone, with the real npm and pip."""

import json
import shutil
from pathlib import Path

from support.servers import serve_http


def fails_then_passes(world, fix, cached):
    world.abx("init")
    result = world.run(fix, "--baseline")
    assert [result[part][-1]["passed"] for part in ("baseline", "checks")] == [False, True]
    assert result["patch"]["file_count"] == 1 and (result["checks"][0]["outcome"] == "from the cache") == cached
    assert result["hosts"]["denied"] == []


def test_an_npm_workspace(world):
    test = """node -e 'process.exit(require("lib") === 2 ? 0 : 1)'"""
    world.commit(
        {
            "package.json": json.dumps({"private": True, "workspaces": ["packages/*"]}),
            "packages/lib/package.json": json.dumps({"name": "lib", "version": "1.0.0"}),
            "packages/lib/index.js": "module.exports = 1;\n",
            "packages/app/package.json": json.dumps(
                {"name": "app", "dependencies": {"lib": "1.0.0"}, "scripts": {"test": test}}
            ),
        }
    )
    fails_then_passes(world, "sed -i s/1/2/ packages/lib/index.js && npm test -w app", cached=True)


def test_a_python_project_with_an_editable_install(world):
    """The user's own settings name a mirror, which serves Debian's wheels."""
    mirror = serve_http(world, tls_name="mirror.test")
    for wheel in Path("/usr/share/python-wheels").glob("*.whl"):
        folder = world.root / "www/simple" / wheel.name.split("-")[0]
        folder.mkdir(parents=True)
        shutil.copy(wheel, folder)
    world.env |= {"PIP_INDEX_URL": "https://mirror.test/simple", "PIP_CERT": str(world.root / "ca.pem")}
    world.write(
        {".config/agentbox/agentbox.toml": f"egress.hosts.'mirror.test' = '127.0.0.1:{mirror.port}'"}, under=world.home
    )
    world.commit(
        {
            "pyproject.toml": "[build-system]\nrequires = ['setuptools', 'wheel']\n"
            "build-backend = 'setuptools.build_meta'\n"
            "[project]\nname = 'sums'\nversion = '1'\n",
            "src/sums/__init__.py": "TWO = 1\n",
            "tests/test_sums.py": "import sums, unittest\n\n\nclass Sums(unittest.TestCase):\n"
            "    def test_two(self):\n        self.assertEqual(sums.TWO, 2)\n",
        }
    )
    # Setuptools looks at the file that the patch changes.
    fix = "sed -i s/1/2/ src/sums/__init__.py && .venv/bin/python -Bc 'import sums'"
    fails_then_passes(world, fix, cached=False)
