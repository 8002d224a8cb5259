"""Receipts that ordinary keys sign, with real cosign, OpenSSL and ssh-agent."""

import base64
import json

import pytest

from support.daily import add_remote
from support.teams import did_of, make_key, push_request, start_team
from support.world import BUILD, wait_until

COSIGN = BUILD / "supply/bin/cosign"
TYPE = "urn:agentbox:meta:receipt-v1"
PEM_KINDS = {"p256": ["-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-256"], "ed25519": ["-algorithm", "ED25519"]}
# What comes before an Ed25519 key's 32 bytes in DER.
ED25519_START = bytes.fromhex("302a300506032b6570032100")

pytestmark = pytest.mark.skipif(not COSIGN.exists(), reason="cosign needs micromamba")


def start_agent(world):
    socket = world.root / "agent"
    world.spawn("ssh-agent", "-D", "-a", socket)
    wait_until(socket.exists)
    world.env["SSH_AUTH_SOCK"] = str(socket)


def key_for(world, kind, held):
    """The file to sign with, and the public key in PEM."""
    public = world.root / f"{kind}.pem"
    if held == "pem":
        world.call("openssl", "genpkey", *PEM_KINDS[kind], "-out", file := world.root / kind)
        world.call("openssl", "pkey", "-in", file, "-pubout", "-out", public)
        return file, public
    file, line = make_key(world, kind, "ecdsa" if kind == "p256" else kind)
    if kind == "p256":
        public.write_text(world.call("ssh-keygen", "-e", "-m", "PKCS8", "-f", file).stdout)
    else:
        der = ED25519_START + base64.b64decode(line.split()[1])[-32:]
        public.write_bytes(world.call("openssl", "pkey", "-pubin", "-inform", "DER", stdin=der).stdout)
    if held == "ssh":
        return file, public
    start_agent(world)
    world.call("ssh-add", file)
    file.unlink()
    return file.with_suffix(".pub"), public


def cosign(world, receipt, public, patch, status=0):
    world.write({"receipt.json": json.dumps(receipt), "patch": patch}, under=world.root)
    options = ["--key", public, "--type", TYPE, "--insecure-ignore-tlog", "--signature", world.root / "receipt.json"]
    return world.call(COSIGN, "verify-blob-attestation", *options, world.root / "patch", status=status).stderr


def verdict(world, receipt, *argv):
    return world.json("verify-receipt", "-", *argv, stdin=json.dumps(receipt), status=None)["verdict"]


@pytest.mark.parametrize("held", ["pem", "ssh", "agent"])
@pytest.mark.parametrize("kind", ["p256", "ed25519"])
def test_cosign_verifies_a_receipt_offline_and_rejects_an_altered_one(world, kind, held):
    file, public = key_for(world, kind, held)
    world.run("echo a > a", "--verify", "false", status=1)
    patch, receipt = world.abx("diff").stdout, json.loads(world.abx("export", "--sign-with", file).stdout)
    assert "Verified OK" in cosign(world, receipt, public, patch)
    assert (
        verdict(world, receipt, "--signers", public) == verdict(world, receipt, "--signer", did_of(world)) == "trusted"
    )

    payload = base64.b64decode(receipt["payload"]).replace(b'"status":"failed"', b'"status":"passed"')
    altered = receipt | {"payload": base64.b64encode(payload).decode()}
    assert "signature" in cosign(world, altered, public, patch, status=1)
    assert verdict(world, altered, "--signers", public) == "altered"
    assert "subject" in cosign(world, receipt, public, patch + "\n", status=1)
    alone = json.loads(world.abx("export").stdout)
    assert "signature" in cosign(world, alone, public, patch, status=1)
    assert verdict(world, alone, "--signers", public) == "wrong_signer"


def test_an_envelope_may_have_several_signatures_in_any_order(world):
    (one, first), (other, second) = make_key(world, "one"), make_key(world, "other", "ecdsa")
    _, rsa = make_key(world, "rsa", "rsa")
    world.run("true")
    receipt = json.loads(world.abx("export", "--sign-with", one, "--sign-with", other, "--sign-with", one).stdout)
    ours, by_one, by_other = receipt["signatures"]
    assert by_one["keyid"] in world.call("ssh-keygen", "-lf", one).stdout
    receipt["signatures"] = [{"keyid": "kms://unknown", "sig": "AAAA"}, {"sig": by_other["sig"]}, by_one, ours]
    listed = f'{rsa}\r\nme@example.invalid namespaces="git" {second} # Me\r\n'
    world.write({"signers": listed.encode("utf-16")})
    assert verdict(world, receipt, "--signers", "signers") == verdict(world, receipt, "--signer", first) == "trusted"
    assert (
        verdict(world, receipt | {"signatures": [ours, by_one | {"sig": by_other["sig"]}]}, "--signer", first)
        == "altered"
    )
    assert verdict(world, receipt | {"signatures": [by_one]}, "--signer", first) == "altered"
    world.write({"signers": f'me@example.invalid valid-before="20200101" {first}'})
    assert "expires" in world.abx("verify-receipt", "-", "--signers", "signers", status=125).stderr


def test_a_key_that_cannot_sign_says_why_and_makes_no_branch(world):
    locked, _ = make_key(world, "locked", passphrase="made up")
    rsa, _ = make_key(world, "rsa", "rsa")
    world.run("echo a > a")

    def complaint(key):
        return world.abx("apply", "--branch", "fix", "--sign-with", key, status=125).stderr

    assert "Ed25519 or P-256" in complaint(rsa) and "not a private key" in complaint("README.md")
    assert "SSH_AUTH_SOCK" in complaint(locked)
    start_agent(world)
    assert "ssh-add" in complaint(locked)
    assert not world.git("for-each-ref", "refs/heads/fix", "refs/agentbox")


def test_a_key_in_the_manifest_signs_what_is_attached_already(world):
    start_team(world)
    add_remote(world)
    file, public = make_key(world, "mine")
    world.run("echo a > a")
    world.abx("apply", "--branch", "fix")
    world.abx("verify-range", "main..fix", "--signer", public, status=1)
    world.write({"agentbox.toml": f"receipts.sign_with = '{file}'\n"})
    assert "trust" in world.abx("export", status=125).stderr
    world.abx("trust")
    for _ in range(2):
        push_request(world)
        assert len(world.git("ls-remote", "origin", "refs/agentbox/*").splitlines()) == 2
    world.abx("verify-range", "main..fix", "--signer", public)
