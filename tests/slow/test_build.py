"""Builds from Debian's and npm's real packages, and leaves an image in build/slow for test_containers.py."""

import json
import os
import shutil
import tarfile

from support.world import BUILD, World

MANIFEST = """
toolchains.claude = true
skills.browser.playwright = true
skills.media.ffmpeg = {ffmpeg}
image.abx = true
image.packages = ["figlet"]
"""
NETWORK = ("proxy", "ssl_cert", "node_extra_ca", "npm_config")


def build(world, output, *options, ffmpeg="true", umask="022"):
    world.env |= {name: value for name, value in os.environ.items() if any(word in name.lower() for word in NETWORK)}
    world.manifest(MANIFEST.format(ffmpeg=ffmpeg))
    command = ["sh", "-c", f'umask {umask}; exec abx image build --json "$@"', "sh", "-o", output, *options]
    return json.loads(world.call(*command, timeout=3000).stdout)["digest"]


def programs_in(world, layout):
    names = set()
    for digest in json.loads(world.call("skopeo", "inspect", f"oci:{layout}").stdout)["Layers"]:
        with tarfile.open(layout / "blobs" / digest.replace(":", "/")) as layer:
            names |= {name.rpartition("/")[2] for name in layer.getnames() if "/bin/" in name}
    return names


def test_one_manifest_gives_one_digest_and_what_is_off_is_absent(world):
    kept = BUILD / "slow/image"
    digest = build(world, kept)
    assert json.loads(world.call("skopeo", "inspect", f"oci:{kept}").stdout)["Digest"] == digest
    assert {"ffmpeg", "figlet", "claude", "playwright-mcp", "abxd"} <= programs_in(world, kept)

    other = World(world.root / "else where")
    other.env["TZ"] = "Asia/Tokyo"
    shutil.copy(world.repo / "agentbox.lock", other.repo)
    assert build(other, other.root / "image", "--locked", umask="077") == digest
    (other.repo / "agentbox.lock").unlink()
    assert build(other, other.root / "image", ffmpeg="false") != digest
    programs = programs_in(other, other.root / "image")
    assert "figlet" in programs and "ffmpeg" not in programs
    assert "ffmpeg" not in (other.repo / "agentbox.lock").read_text()
