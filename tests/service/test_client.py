"""The Python client, with a service that works, hangs and dies."""

import datetime
import decimal
import logging
import os
import re
import signal
import subprocess
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from services import CLIENT, SERVER, eventually

import bestarm as ba
from bestarm.client import client as module
from bestarm.client import outbox
from bestarm.client.transport import Transport, Unavailable

ROOT = Path(__file__).parents[2]
REVENUE = [{"event": "purchase", "max_value": 1e6}]
on_sqlite = pytest.mark.parametrize("address", ["sqlite"], indirect=True)


@pytest.fixture(autouse=True)
def short_rests(monkeypatch):
    monkeypatch.setattr(module, "_SECONDS_OF_REST", 0.05)
    monkeypatch.setattr(outbox, "_LONGEST_PAUSE", 0.2)


@on_sqlite
def test_assign_track_and_alias_take_what_programs_have(service):
    service.create(
        arms=["A", {"name": "B", "payload": [1]}], metrics=REVENUE, when={"age": {"min": 18}}
    )
    service.now, visitor = time.time() - 5, uuid.uuid4()
    with ba.Client(service.url + "/", SERVER, timeout=20) as client:
        assert client.assign("hero", visitor, attributes={"age": 9}).reason == "not_targeted"
        shown = client.assign("hero", visitor, attributes={"age": np.int64(30)})
        assert (shown.reason, shown.probability) == ("assigned", 0.5)
        assert (
            client.assign("hero", 8, attributes={"age": 30}, user_agent="Googlebot/2.1").reason
            == "crawler"
        )
        client.alias(7, visitor)
        assert client.assign("hero", 7) == shown
        client.track(7, "purchase", decimal.Decimal("12.50"), time=datetime.datetime.now())
        client.track(visitor, "purchase", np.float32(2))
        for _ in range(2):
            client.track(7, "purchase", 100, event_id=1)
    assert service.counts() == (114.5, 1)


@on_sqlite
def test_an_arm_is_cached_for_a_while_and_then_a_roll_back_shows(service):
    service.create()
    with ba.Client(service.url, CLIENT, timeout=20, cache_seconds=3600) as slow:
        first = slow.assign("hero", "u1")
        service.post("rollback")
        assert slow.assign("hero", "u1") == first
    with ba.Client(service.url, CLIENT, timeout=20, cache_seconds=0.01) as quick:
        assert quick.assign("hero", "u1").reason == "rolled_back"
        service.post("resume")
        eventually(lambda: quick.assign("hero", "u1") == first)


@on_sqlite
def test_what_is_refused_is_logged_and_takes_nothing_else_with_it(service, caplog):
    service.create(metrics=REVENUE)
    with ba.Client(service.url, CLIENT, timeout=20) as client, caplog.at_level(logging.WARNING):
        assert client.assign("no/such", "u1", "A") == module.Assignment("A")
        assert client.assign("hero", None, "A").reason == "fallback"
        assert client.assign("hero", "u1").reason == "assigned"
        client.alias("user", "u1")
        for unit, event, value in [
            ("u1", "purchase", 1),
            ("x" * 999, "purchase", 1),
            ("u1", "purchase", "lots"),
            ("u1", "purchase", np.nan),
            ("u1", "purchase", -1),
            ("u1", "typo", 1),
        ] * 5:
            client.track(unit, event, value)
    assert service.counts() == (5, 1)
    for cause in ("not an ID", "server token", "measures 'typo'", "lots", "cannot be sent"):
        assert cause in caplog.text
    assert CLIENT not in caplog.text


@on_sqlite
def test_an_event_whose_reply_is_lost_counts_once(service, monkeypatch):
    service.create(metrics=REVENUE)
    service.post("assign", unit="u1")
    post, failures = Transport.post, [Unavailable(), Unavailable()]

    def losing(*arguments):
        reply = post(*arguments)
        if failures:
            raise failures.pop()
        return reply

    monkeypatch.setattr(Transport, "post", losing)
    with ba.Client(service.url, SERVER) as client:
        client.track("u1", "purchase", 5)
        assert client.flush(20)
    assert not failures and service.counts() == (5, 1)


def test_a_service_that_hangs_or_dies_costs_no_arm_and_no_event(launch):
    server = launch()
    server.create(metrics=REVENUE)
    with ba.Client(server.url, SERVER, timeout=0.3, cache_seconds=0) as client:
        eventually(lambda: client.assign("hero", "anonymous").reason == "assigned")
        arm = server.post("assign", unit="anonymous")["arm"]
        os.kill(server.process.pid, signal.SIGSTOP)
        assert client.assign("hero", "newcomer", "A") == module.Assignment("A")
        client.track("anonymous", "purchase", 1)
        server.kill()
        client.alias("user", "anonymous")
        known = client.assign("hero", "user", "neither")
        assert (known.arm, known.reason) == (arm, "cached")
        client.track("user", "purchase", 20)
        assert not client.flush(0.1)
        server.start()
        assert client.flush(30)
        eventually(lambda: client.assign("hero", "user").reason == "assigned")
    assert server.counts() == (21, 1)


def test_the_deadline_holds_against_a_reply_that_trickles():
    is_over = threading.Event()

    class Trickling(BaseHTTPRequestHandler):
        def do_POST(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
            while not is_over.wait(0.02):
                self.wfile.write(b" ")

    with ThreadingHTTPServer(("127.0.0.1", 0), Trickling) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        with ba.Client(f"http://127.0.0.1:{server.server_port}", "token", timeout=0.2) as client:
            assert client.assign("hero", "u1", "A").arm == "A"
        is_over.set()
        server.shutdown()


@on_sqlite
def test_it_needs_no_other_package_and_survives_a_fork_and_an_exit(service):
    service.create(metrics=REVENUE)
    script = f"""
import os, sys
import bestarm as ba
client = ba.Client({service.url!r}, {SERVER!r}, timeout=20)
client.assign("hero", "parent")
client.track("parent", "purchase", 1)
unit = "parent" if (child := os.fork()) else "child"
assert client.assign("hero", unit).reason == "assigned"
client.track(unit, "purchase", 10)
assert not child or os.waitpid(child, 0)[1] == 0
assert not {{"litestar", "msgspec", "sqlalchemy", "httpx", "uvicorn", "numpy", "polars"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    assert service.counts() == (21, 2)


def test_the_manuals_python(launch):
    server = launch()
    guide = (ROOT / "docs/clients.md").read_text(encoding="utf-8")
    code = re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1]
    server.create(metrics=REVENUE)
    code = code.replace("http://127.0.0.1:8000", server.url).replace('"])', '"], timeout=20)')
    subprocess.run([sys.executable, "-c", code], env=server.environment, check=True)
    assert server.counts() == (39.9, 1)


def test_the_example_shop():
    run = subprocess.run(
        [sys.executable, ROOT / "examples/shop/run.py"], capture_output=True, text=True
    )
    told = " ".join(run.stdout.split())
    assert run.returncode == 0, run.stderr
    assert "The webhook says: A shorter checkout: one click was stopped" in told
    assert "Finished: everyone sees one page." in told
