"""Branches with runs' work on them, the merge check, and machines with a policy."""

import hashlib
import json
import os
import re

POLICY = ".agentbox/merge.toml"
OWN_ETC = 'mount -t overlay -o "lowerdir=$0:/etc" overlay /etc && exec "$@"'


def did_of(world):
    return world.abx("id").stdout.split()[0]


def start_team(world, files=None, policy=None):
    """Leaves the branch `pr` checked out at `main`. A `policy` gets our key as its signer."""
    world.git("branch", "-M", "main")
    world.did = did_of(world)
    signers = f"\n[signers.us]\nkey = '{world.did}'\n"
    world.write((files or {}) | ({} if policy is None else {POLICY: policy + signers}))
    world.git("add", "-A")
    world.git("commit", "-qm", "start", "--allow-empty")
    world.git("checkout", "-qb", "pr")


def take(world, run, *argv, **options):
    """Adds a run's work to the branch that is checked out."""
    landing = world.json("apply", run["id"], "--branch", "landed", *argv, **options)
    world.git("merge", "-q", "--ff-only", "landed")
    world.git("branch", "-qD", "landed")
    return run | {"ref": landing["receipt"]}


def work(world, command, *argv, **options):
    return take(world, world.run(command, *argv, **options))


def push_request(world, *argv):
    """`abx pr`, with a `gh` that does nothing."""
    world.write({"bin/gh": "#!/bin/sh\n"}, under=world.root)
    world.abx("pr", *argv, env={"PATH": f"{world.root}/bin:{world.env['PATH']}"})


def on_main(world, files):
    world.git("checkout", "-q", "main")
    world.commit(files)
    world.git("checkout", "-q", "-")


def add_submodule(world):
    """On `main` too."""
    world.git("clone", "-q", world.repo, world.root / "library")
    world.git("submodule", "add", "-q", world.root / "library", "library")
    world.commit({})
    world.git("branch", "-f", "main")


def amend(world, files):
    world.write(files)
    world.git("add", "-A")
    world.git("commit", "-q", "--amend", "--no-edit")


def judge(world, *argv, commits="main..HEAD", **options):
    done = world.abx("verify-range", commits, "--signer", world.did, "--json", *argv, **options)
    return json.loads(done.stdout)


def verdicts(report):
    return [commit["verdict"] for commit in report["commits"]]


def refusals(report):
    return [(refusal["rule"], *refusal["places"]) for refusal in report["refusals"]]


def authors(world, report, kind="added"):
    """For each line that a commit adds, or removes: the run's id, or else what the report calls it."""
    found = {}
    for commit in report["commits"]:
        for change in commit["changes"]:
            if change["kind"] != kind:
                continue
            path, side = change["path"], commit["id"] + ("^" if kind == "removed" else "")
            lines = world.git("show", f"{side}:{path}").splitlines()
            for line in lines[change["first"] - 1 :][: change["count"]]:
                found[line] = change["run"] or change["by"]
    return found


def receipt_named(message):
    return re.search("Agentbox-Receipt: sha256:(\\w+)", message)[1]


def make_key(world, name, kind="ed25519", passphrase=""):
    """Returns the private key's file and the public key's line."""
    file = world.root / name
    world.call("ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-C", name, "-f", file)
    return file, file.with_suffix(".pub").read_text().strip()


def administer(world, policy):
    """From now on, abx runs on a machine with that policy. Returns its digest."""
    world.write({"etc/agentbox/policy.toml": policy}, under=world.root)
    enter, drop = ["unshare", "--mount"], []
    if os.geteuid() != 0:
        enter, drop = [*enter, "--map-current-user", "--keep-caps"], [
            "setpriv",
            "--inh-caps=-all",
            "--ambient-caps=-all",
        ]
    world.there = [*enter, "sh", "-c", OWN_ETC, world.root / "etc", *drop]
    world.abx = lambda *argv, **options: world.call(*world.there, "abx", *argv, **options)
    return hashlib.sha256((world.root / "etc/agentbox/policy.toml").read_bytes()).hexdigest()
