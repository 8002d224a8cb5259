"""The image that test_build.py made, as a box's system and under Podman; Compose; Nix. Only the model is a mock."""

import json
import shutil

import pytest

from support.models import pose_as_providers, requests
from support.world import BUILD, SOURCE, fake_secret

IMAGE = BUILD / "slow/image"
PAGE = "data:text/html,<script>document.write('six sevens are ' + 6 * 7)</script>"

# This machine may have no cgroups to give, so limits are not tested.
CONTAINERS = """
[containers]
cgroups = "disabled"
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "crun"
"""

NIXPKGS = """{ system, config }:
let names = builtins.fromJSON (builtins.readFile ./names.json);
in builtins.listToAttrs (map (name: { inherit name; value = name; }) names) // {
  stdenv.mkDerivation = given: builtins.toJSON (given // { src = toString given.src; });
  dockerTools = { buildLayeredImage = given: given; binSh = "sh"; usrBinEnv = "env"; };
  glibc.static = "libc";
  lib = { makeBinPath = toString; makeLibraryPath = toString; };
}"""
BUILD_INPUTS = """abseil-cpp boost bubblewrap cli11 cmake hnswlib libarchive libpq libseccomp lmdb makeWrapper md4c
ninja openssl pkg-config rapidjson re2 secp256k1 serd tomlplusplus vectorscan""".split()


def test_an_agent_in_the_image_drives_chromium_and_uses_a_tool_that_the_host_lacks(world):
    assert not any(shutil.which(name, path=world.env["PATH"]) for name in ("figlet", "claude", "playwright-mcp"))
    world.env["ANTHROPIC_API_KEY"] = fake_secret()
    calls = [
        "--call",
        "mcp__playwright__browser_navigate",
        json.dumps({"url": PAGE}),
        "--call",
        "mcp__playwright__browser_snapshot",
        "{}",
    ]
    pose_as_providers(world, *calls, "--log-bodies", command="figlet hi > banner")
    world.manifest(f"box.image = '{IMAGE}'\nskills.browser.playwright = true")
    run = world.json("run", "claude", "--task", "Go", "--verify", "figlet hi | cmp - banner && ffmpeg -version")
    assert run["policy"]["image"] == json.loads(world.call("skopeo", "inspect", f"oci:{IMAGE}").stdout)["Digest"]
    assert run["status"] == "passed" and "six sevens are 42" in json.dumps(requests(world))


@pytest.fixture
def podman(world):
    storage = f"[storage]\ndriver = 'vfs'\ngraphroot = '{world.root}/graph'\nrunroot = '/run/containers'\n"
    world.write(
        {
            "containers.conf": CONTAINERS + f"[network]\nnetwork_config_dir = '{world.root}/net'",
            "storage.conf": storage,
        },
        under=world.root,
    )
    world.env |= {
        "CONTAINERS_CONF": f"{world.root}/containers.conf",
        "CONTAINERS_STORAGE_CONF": f"{world.root}/storage.conf",
    }
    world.cleanups.append(lambda: world.call("podman", "rm", "--all", "--force", status=None))


def test_podman_runs_the_deployment_and_boxes_start_in_it(world, podman):
    secret = world.env["TOKEN"] = fake_secret()
    world.commit({"agentbox.toml": "secrets.TOKEN.from_env = 'TOKEN'"})
    world.abx("trust")
    world.call("chmod", "-R", "a+rX", world.repo)
    engine = ["--engine", "podman", "-o", world.root / "deployment"]
    world.abx("image", "up", "--image", IMAGE, *engine)
    assert world.json("image", "health", *engine)["status"] == "ok"
    script = """id -u; grep -E '^(CapBnd|NoNewPrivs|Seccomp):' /proc/self/status; touch /usr/x
    abx run custom --manifest /etc/agentbox/project.toml --task t --command 'rev $TOKEN_FILE' --verify true; exit\n"""
    seen = " ".join(world.abx("image", "shell", *engine, stdin=script).stdout.split())
    for fact in ("1000", "CapBnd: 0000000000000000 NoNewPrivs: 1 Seccomp: 2", "Read-only", secret[::-1], "passed"):
        assert fact in seen
    token = (world.root / "deployment/secrets/AGENTBOX_API_TOKEN").read_text()
    address = world.call("podman", "inspect", "-l", "-f", "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}")
    ask = ["curl", "-fsS", "-H", "Host: 127.0.0.1:9090", f"http://{address.stdout.strip()}:9090/v1/runs"]
    world.call(*ask, status=22)
    assert "passed" in world.call(*ask, "-H", f"Authorization: Bearer {token}").stdout
    world.abx("image", "down", *engine)
    world.abx("image", "health", *engine, status=1)
    assert not (world.root / "deployment/secrets/TOKEN").exists()


def test_docker_compose_accepts_the_deployment(world):
    world.manifest(
        "image.postgres = true\nnetworking = { tailscale = true, cloudflare = true }\n"
        "gpu.backend = 'ollama-cuda'\nsecurity.exceptions.gpu-cuda = {}"
    )
    file = world.json("image", "compose", "--image", IMAGE, "-o", world.root / "a $B")["file"]
    read = world.call(BUILD / "cluster/bin/docker-compose", "-f", file, "config", "--format", "json")
    services = json.loads(read.stdout)["services"]
    assert sorted(services) == ["agentbox", "cloudflare", "ollama-cuda", "postgres", "tailscale"] and not read.stderr
    assert services["agentbox"]["ports"][0]["host_ip"] == "127.0.0.1"


@pytest.mark.parametrize("ffmpeg", [True, False])
def test_nix_evaluates_the_flake_against_a_stub(world, ffmpeg):
    world.write({"agentbox.toml": f"skills.media.ffmpeg = {json.dumps(ffmpeg)}"})
    names = json.dumps(BUILD_INPUTS + world.json("image", "plan")["nix"])
    stub = {"flake.nix": "{ outputs = _: {}; }", "default.nix": NIXPKGS, "names.json": names}
    world.write(stub | {"registry": '{"version":2,"flakes":[]}'}, under=world.root / "stub")
    world.abx("image", "nix", "-o", world.root / "flake", "--source", SOURCE / "cmake")
    world.env["NIX_CONFIG"] = (
        "experimental-features = nix-command flakes\nsubstituters =\nbuild-users-group =\n"
        f"flake-registry = {world.root}/stub/registry"
    )
    nix = ["nix", "--offline", "--store", world.root / "store", "eval", "--json", "--no-write-lock-file"]
    done = world.call(*nix, "--override-input", "nixpkgs", f"path:{world.root}/stub", f"path:{world.root}/flake#image")
    image = json.loads(done.stdout)
    assert ("ffmpeg" in image["contents"]) == ffmpeg and image["config"]["User"] == "1000:1000"
    assert json.loads(image["contents"][-3])["pname"] == "abx"
