"""One machine buys from another's daemon."""

import collections
import http.server
import json
import random
import threading
import time

import pytest

from support.cards import agent, answer, call
from support.mesh import Machine
from support.servers import start
from support.slot_servers import serve_json
from support.world import ABX, wait_until

POLICY = {"enabled": True, "max_sats_per_call": 20, "daily_budget_sats": 400}


def policy(world, more="", **changes):
    lines = [f"{key} = {json.dumps(value)}" for key, value in (POLICY | changes).items() if value is not None]
    world.manifest("\n".join([more, "[payments.consumer]", *lines]))


@pytest.fixture
def seller(world):
    machine = Machine(world, "seller")
    machine.configure(
        f"api.listen = '{machine.port}'\npayments.prices = {{'/pods/sold/' = 10, '/v1/memory/search' = 2}}"
    )
    machine.abx("pod", "write", "/sold/report", "the goods")
    machine.abx("pod", "write", "/kept", "not for sale")
    machine.abx("pay", "credit", world.json("id")["did"], 1000)
    machine.report = f"{machine.url}/pods/sold/report"
    policy(world)
    return machine.start()


def buy(world, url, *argv):
    return world.json("pay", "fetch", url, *argv, status=None)


def test_a_purchase_leaves_a_receipt_with_its_commit_and_anchor(world, seller):
    policy(world, "mesh.taproot = 'testnet'")
    assert world.abx("pay", "fetch", seller.report, "--key", "one").stdout == "the goods"
    assert buy(world, seller.report, "--key", "one")["status"] == 402
    assert "another request" in world.abx("pay", "fetch", f"{seller.report}2", "--key", "one", status=None).stderr
    assert buy(world, f"{seller.url}/v1/memory/search", "--data", '{"query": "a"}')["status"] == 200
    for path in ("/pods/kept", "/pods/sold/../kept", "/pods/sold/.acl"):
        assert "not for sale" not in buy(world, seller.url + path)["body"]
    mark = world.json("anchor", "--trail", "mark")["marks"][0]
    first = world.json("pay", "list")[0]
    assert (first["outcome"], first["sats"], first["anchor"]) == ("paid", 10, mark["address"])
    assert first["receipt"] in world.git("-C", world.state / "pods", "show", f"{first['commit']}:payments/one.json")
    for urn in (first["receipt"], first["activity"]):
        assert world.json("urn", "resolve", urn)["commit"] == first["commit"]
    assert seller.json("pay", "ledger") == {"operator": -1000, "sales": 22, world.json("id")["did"]: 978}


def test_a_debit_is_not_used_up_by_a_request_that_fails(world, seller):
    assert buy(world, f"{seller.report}2", "--key", "k")["status"] == 404
    seller.abx("pod", "write", "/sold/report2", "late")
    assert (
        buy(world, f"{seller.report}2", "--key", "k")["body"] == "late" and seller.json("pay", "ledger")["sales"] == 10
    )


def test_the_policy_fails_closed(world, seller):
    for changes, reason in [
        ({"enabled": False}, "consumer-payments-disabled"),
        ({"daily_budget_sats": None}, "policy-invalid"),
        ({"max_sats_per_call": 9}, "exceeds-per-call-cap"),
        ({"daily_budget_sats": 9}, "daily-budget-exceeded"),
        ({"deny_origins": [seller.url.upper() + "/"]}, "origin-denied"),
        ({"allow_origins": ["https://127.0.0.1"]}, "origin-not-allowed"),
    ]:
        policy(world, **changes)
        payment = buy(world, seller.report)["payment"]
        assert (
            (payment["outcome"], payment["reason"]) == ("denied", reason) and payment["receipt"] and payment["activity"]
        )
    world.write({"agentbox.toml": "payments.consumer.aproval_threshold_sats = 1"})
    assert "did you mean" in world.abx("check", status=1).stderr
    policy(world, approval_threshold_sats=9)
    for word, status in (("no", 1), ("yes", 0)):
        paying = world.spawn(ABX, "pay", "fetch", seller.report)
        assert answer(world, word)["title"] == f"Pay 10 sats to {seller.url}?" and paying.wait() == status
    assert seller.json("pay", "ledger")["sales"] == 10
    poor = Machine(world, "poor").configure((world.repo / "agentbox.toml").read_text().replace("= 9", "= 99"))
    assert poor.json("pay", "fetch", seller.report, status=1)["payment"]["reason"] == "insufficient-balance"


def test_the_origin_counts_again_after_a_redirect_and_confines_an_agent(world, seller):
    class Redirect(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(f"HTTP/1.0 302 Found\r\nLocation: {seller.report}\r\n\r\n".encode())

    front = f"http://127.0.0.1:{start(world, http.server.HTTPServer(('127.0.0.1', 0), Redirect)).port}"
    assert "pay_fetch" not in world.abx("mcp", "--list").stdout
    policy(world, allow_origins=[front])
    assert buy(world, front)["payment"]["reason"] == "origin-not-allowed"
    assert "not in payments.consumer.allow_origins" in world.call(*agent(world, call("pay_fetch", url=front))).stderr
    policy(world, allow_origins=[front, seller.url])
    assert "the goods" in world.call(*agent(world, call("pay_fetch", url=front))).stderr
    assert [event["data"]["outcome"] for event in world.events("payment")] == ["pending", "paid"]


def test_an_unknown_outcome_stays_pending_and_is_looked_up(world):
    terms = {"cost_sats": 10, "deposit_endpoint": "/debit", "accepts": [{"scheme": "agentbox-ledger", "amount": 10}]}
    known = threading.Event()

    def reply(_method, path, _body):
        if path.startswith("/v1/pay/debits/") and known.is_set():
            return 200, {"debited": True}
        return (402, terms) if path == "/" else (503, {})

    server = serve_json(world, reply)
    policy(world, daily_budget_sats=10)
    first, second = (buy(world, server.url)["payment"] for _ in range(2))
    assert first["outcome"] == "pending" and second["key"] == first["key"]
    assert buy(world, server.url, "--key", "another")["payment"]["reason"] == "daily-budget-exceeded"
    known.set()
    assert [each["outcome"] for each in world.json("pay", "reconcile")] == ["paid"]
    assert {each["headers"]["Idempotency-Key"] for each in server.seen if each["path"] == "/debit"} == {first["key"]}


def test_payers_killed_at_random_never_overspend_or_pay_twice(world, seller):
    def crowd():
        return [world.spawn(ABX, "pay", "fetch", seller.report, "--key", f"k{n}") for n in range(64)]

    for _ in range(4):
        payers = crowd()
        for payer in random.sample(payers, len(payers)):
            time.sleep(random.random() / 200)
            payer.kill()
        assert seller.json("pay", "ledger").get("sales", 0) <= 400
    payers = crowd()
    wait_until(lambda: all(payer.poll() is not None for payer in payers), 200)
    assert collections.Counter(each["outcome"] for each in world.json("pay", "list")) == {"paid": 40, "denied": 24}
    assert seller.json("pay", "ledger") == {"operator": -1000, "sales": 400, world.json("id")["did"]: 600}
    world.abx("verify-chain")
