"""Guardrails that stop an arm, the check of the split, and the webhook that tells of them."""

import itertools
import json
import queue
import random
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from services import InAThread, eventually
from standardwebhooks import Webhook
from twins import at_most

import bestarm as ba
from bestarm.service import addresses, webhooks
from bestarm.service.backroom.reviewing import harms
from bestarm.service.experiment import Metric
from bestarm.service.routing import Router, Visit
from bestarm.service.storage import experiments
from bestarm.stats.sequential.alarms import Draws
from bestarm.stats.sequential.evidence import Evidence

HOUR = 3600
METRICS = [{"event": "purchase"}, {"event": "refund", "guardrail": True}]
RATES = (0.02, 0.005, 0.1, 0.4)


def ramp(rng, periods, most):
    """The traffic goes from 1% to all, and the variant's weight from a tenth to a half."""
    traffic = np.repeat([0.01, 0.1, 0.5, 1], periods // 4)
    visitors, share = rng.poisson(most * traffic), np.where(traffic < 0.5, 0.1, 0.5)
    in_variant = rng.binomial(visitors, share)
    return np.column_stack([visitors - in_variant, in_variant]), np.column_stack([1 - share, share])


def five_guardrails(rng, visitors, refunds=(1, 1), drift=1.0):
    """Four rates, and an amount that few have. Return each one's counts, by period and arm."""
    factors = [np.array(refunds), 1, 1, 1]
    counts = [
        rng.binomial(visitors, rate * own * drift) for rate, own in zip(RATES, factors, strict=True)
    ]
    amounts = [
        [rng.lognormal(3, 1, n) for n in row] for row in rng.binomial(visitors, 0.03 * drift)
    ]
    total, raw = (
        np.array([[(own**power).sum() for own in row] for row in amounts]) for power in (1, 2)
    )
    squares = np.maximum(raw - total**2 / np.maximum(visitors, 1), 0)
    metrics = [Metric(f"rate {rate}", "", lower_is_better=rate < 0.2) for rate in RATES]
    tallies = [ba.Tally.from_counts(own, visitors) for own in counts]
    amount = (
        Metric("amount", "", max_value=1e6, lower_is_better=True),
        ba.Tally.from_values(total, squares, visitors),
    )
    return [*zip(metrics, tallies, strict=True), amount]


def first_stop(guardrails):
    """Return the period after which the variant is stopped, looking after every one."""
    for stop in range(1, len(guardrails[0][1].periods) + 1):
        so_far = [
            (metric, ba.Tally(own.arms, own.periods[:stop], own.cells.select(slice(stop))))
            for metric, own in guardrails
        ]
        if harms(so_far, arm=1, control=0, alpha=0.05):
            return stop
    return None


def test_identical_arms_are_seldom_stopped_named_or_doubted_under_ramps():
    rng, runs, stops, winners, doubts = np.random.default_rng(0), 300, 0, 0, 0
    for _ in range(runs):
        visitors, weights = ramp(rng, 40, 2000)
        drift = rng.uniform(0.5, 1.5, (40, 1))
        stops += first_stop(five_guardrails(rng, visitors, drift=drift)) is not None
        purchases = ba.Tally.from_counts(rng.binomial(visitors, 0.05 * drift), visitors)
        winners += Evidence(2, is_rate=True).through(purchases.moments).dropped.any()
        doubts += any(
            Draws.of(visitors[:at], weights[:at]).stray_arm(0.001) is not None
            for at in range(1, 41)
        )
    assert stops / runs <= 0.05 and winners / runs <= 0.05
    assert at_most(doubts / runs, 0.001, runs)


def test_a_doubled_refund_rate_is_stopped_within_twice_a_fixed_test():
    rng, visitors = np.random.default_rng(1), np.full((60, 2), 100)
    stops = [first_stop(five_guardrails(rng, visitors, refunds=(1, 2))) or 99 for _ in range(200)]
    assert 200 * np.median(stops) <= 2 * 2 * ba.plan(baseline="2%", lift="100%").per_arm


@pytest.mark.parametrize(
    ("lower_is_better", "max_value"), list(itertools.product([True, False], [None, 1.0]))
)
def test_a_harm_within_the_tolerance_stops_nothing(lower_is_better, max_value):
    rates = [0.1, 0.12] if lower_is_better else [0.1, 0.08]
    visitors = np.full((10, 2), 20_000)
    tally = ba.Tally.from_counts(np.random.default_rng(2).binomial(visitors, rates), visitors)
    for tolerance, expected in ((None, ["m"]), (0.1, ["m"]), (0.25, [])):
        metric = Metric("m", "", max_value, lower_is_better, tolerance=tolerance)
        assert harms([(metric, tally)], 1, 0, 0.05) == expected
        assert harms([(metric, tally)], 0, 1, 0.05) == []


class Receiver(BaseHTTPRequestHandler):
    """Gives the server's `answers` in turn, and then 200. None is an answer that never comes."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.calls.put((self.path, dict(self.headers), body))
        status = self.server.answers.pop(0) if self.server.answers else 200
        if status is None:
            time.sleep(3)
            return
        self.send_response(status)
        self.send_header("location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.calls, server.answers = queue.Queue(), []
        server.url = f"http://localhost:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def calling(address):
    random.seed(0)
    server = InAThread(address, allow_private_webhooks=True)
    yield server
    server.stop()


def an_hour(service, name, event, rates, visitors=600):
    units, rng = [f"{name}-{n}" for n in range(visitors)], np.random.default_rng(0)
    pairs = list(zip(units, service.arms_of(units), strict=True))
    service.track_many(
        [{"unit": unit, "event": event} for unit, arm in pairs if rng.random() < rates[arm]]
    )
    service.wait(HOUR)
    return pairs


def test_a_harmful_arm_is_stopped_at_once_and_can_be_brought_back(calling, receiver):
    secret = calling.create(arms=list("ABC"), metrics=METRICS, webhook=receiver.url)[
        "webhook_secret"
    ]
    pairs = an_hour(calling, "first", "refund", {"A": 0.02, "B": 0.4, "C": 0.02})
    shown = calling.get().json()
    assert shown["stopped"] == {"B": ["refund"]} and shown["weights"] == {
        "A": 0.5,
        "B": 0,
        "C": 0.5,
    }
    assert set(calling.arms_of([unit for unit, arm in pairs if arm == "B"])) == {"A"}
    verdict = calling.assert_exports_agree()["verdict"]
    assert verdict["text"].startswith("B was stopped, as it harms the guardrail refund.")
    assert verdict["guardrails_harmed"] == ["refund"]

    _, headers, body = receiver.calls.get(timeout=20)
    call = Webhook(secret).verify(body, headers)
    assert headers["host"] == receiver.url.split("/")[2]
    assert call["type"] == "guardrail_harmed"
    assert call["data"] == {"experiment": "hero", "arm": "B", "guardrails": ["refund"]}

    renamed = [METRICS[0], METRICS[1] | {"name": "refunds"}]
    assert calling.edit(metrics=renamed).json()["stopped"] == {"B": ["refunds"]}
    assert calling.admin.post("/api/experiments/hero/finish", json={"arm": "B"}).status_code == 409
    calling.post("restore", arm="B")
    an_hour(calling, "second", "refund", {"A": 0.02, "B": 0.4, "C": 0.02})
    assert calling.get().json()["weights"]["B"] > 0
    calling.wait(30 * HOUR)
    assert "Do not ship B as it is" in calling.assert_exports_agree()["verdict"]["text"]
    assert [entry["kind"] for entry in calling.history()].count("guardrail_harmed") == 1


def test_a_verdict_is_told_once_through_hangs_redirects_errors_and_a_restart(
    calling, receiver, monkeypatch
):
    monkeypatch.setattr(webhooks, "SECONDS_A_CALL", 1)
    receiver.answers = [None, 307, 500]
    calling.create(metrics=METRICS, webhook=receiver.url, hold_seconds=0, window_seconds=HOUR)
    for hour in range(4):
        an_hour(calling, hour, "purchase", {"A": 0.05, "B": 0.5})

    def attempts():
        return [entry["text"] for entry in calling.history() if entry["kind"] == "webhook"]

    calls = []
    for count in range(1, 5):
        calls.append(receiver.calls.get(timeout=20))
        assert calling.post("assign", unit=f"meanwhile-{count}")["reason"] == "assigned"
        eventually(lambda count=count: len(attempts()) >= count)
        if count == 2:
            calling.stop()
            calling.start()
        calling.now += HOUR
    assert len({(path, headers["webhook-id"], body) for path, headers, body in calls}) == 1
    assert json.loads(calls[0][2])["data"]["recommended"] == "B"
    for cause in ("did not answer", "not followed", "answered 500", "took the call"):
        assert sum(cause in text for text in attempts()) == 1
    assert calling.sql("SELECT * FROM bestarm_calls") == []
    assert [entry["kind"] for entry in calling.history()].count("verdict") == 1


def test_a_split_that_fails_is_told_and_not_trusted(calling, receiver):
    calling.create(webhook=receiver.url)
    record = calling.database.run(experiments.get, "hero", writes=False)
    router = Router(record.id, 0, record.experiment)
    # A page that is shown a bulk evaluation, and whose variant often fails before it calls assign.
    calling.arms_of(
        [unit for n in range(1000) if router.drawn(Visit(unit := f"u{n}")).arm == 0 or n % 2]
    )
    calling.wait(30 * HOUR)
    verdict = calling.assert_exports_agree()["verdict"]
    assert verdict["status"] == "untrusted" and "The split fails: B got" in verdict["text"]
    assert json.loads(receiver.calls.get(timeout=20)[2])["type"] == "split_failed"
    assert [entry["kind"] for entry in calling.history()].count("split_failed") == 1


@pytest.mark.parametrize("address", ["sqlite"], indirect=True)
def test_a_private_address_is_not_called_by_default(service, receiver):
    service.create(metrics=METRICS)
    for host in ("localhost", "127.0.0.1", "[::ffff:127.0.0.1]"):
        reply = service.edit(webhook=receiver.url.replace("localhost", host))
        assert reply.status_code == 422 and "allow-private-webhooks" in reply.json()["error"]
    # Only a lookup shows that this is the machine itself.
    service.edit(webhook=receiver.url.replace("localhost", "2130706433")).raise_for_status()
    an_hour(service, "first", "refund", {"A": 0.02, "B": 0.4})
    eventually(lambda: "private address" in service.history()[-1]["text"])
    assert receiver.calls.empty() and "/hook" not in str(service.history())


def test_which_addresses_are_public():
    private = "10.1.2.3 172.16.0.1 192.168.1.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1 :: ::1 fd00::1 fe80::1 ff0e::1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1::"
    assert not any(map(addresses.is_public, private.split()))
    assert all(
        map(addresses.is_public, ["93.184.215.14", "2606:2800::1", "64:ff9b::93.184.215.14"])
    )


def test_a_guardrail_keeps_a_trailing_control_in_the_traffic(service):
    metrics = [{"event": "buy"}, {"event": "refund", "guardrail": True}]
    service.create(goal="earn", metrics=metrics, window_seconds=60)
    units = list(map(str, range(600)))
    arms = zip(units, service.arms_of(units), strict=True)
    service.track_many([{"unit": unit, "event": "buy"} for unit, arm in arms if arm == "B"])
    service.wait(2 * HOUR)
    assert service.get().json()["weights"] == pytest.approx({"A": 0.1, "B": 0.9})
