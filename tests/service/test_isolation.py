"""Whatever else goes on, traffic is served."""

import json
import socket
from contextlib import ExitStack

import numpy as np
import pytest
from services import ADMIN, CLIENT, eventually

import bestarm as ba
from bestarm.service import periods
from bestarm.service.backroom import exports, restoring
from bestarm.service.backroom.pool import database_at
from bestarm.service.http import deadlines
from bestarm.service.storage import experiments, threads
from bestarm.service.traffic import dispatching

HOUR = 3600


def sent(server, text, stack):
    """Send these bytes from a client that then neither sends nor reads."""
    client = stack.enter_context(socket.socket())
    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
    client.settimeout(30)
    client.connect(("127.0.0.1", int(server.url.rpartition(":")[2])))
    client.sendall(text.encode())
    return client


def request(line, token, body="", length=None):
    headers = f"Host: x\r\nAuthorization: Bearer {token}\r\nContent-Length: {length or len(body)}"
    return f"{line} HTTP/1.1\r\n{headers}\r\n\r\n{body}"


def test_downloads_that_are_dropped_or_stall_hold_no_transaction(service, monkeypatch):
    monkeypatch.setattr(exports, "_ROWS_A_PART", 300)
    service.create()
    for batch in range(3):
        service.arms_of([f"{batch}-{n}-{'x' * 150}" for n in range(1000)])
    with ExitStack() as stack:
        for at in range(30):
            client = sent(service, request("GET /api/experiments/hero/rows.csv", ADMIN), stack)
            assert client.recv(12) == b"HTTP/1.1 200"
            if at % 2:
                client.close()
        assert service.post("assign", unit="new")["reason"] == "assigned"
        eventually(lambda: database_at(service.address).engine.pool.checkedout() == 0)
    assert len(service.get("/rows.csv").text.splitlines()) == 3002


def test_what_needs_no_write_is_answered_while_the_lock_is_held(service):
    service.create(key="over")
    service.admin.post("/api/experiments/over/finish", json={"arm": "B"})
    service.create(key="other")
    service.create()
    known = service.post("assign", unit="known")
    with service.database.transaction(writes=True) as connection:
        experiments.get(connection, "hero", lock=True)
        with ExitStack() as stack:
            sent(
                service,
                request("POST /api/experiments/hero/assign", CLIENT, '{"unit": "new"}'),
                stack,
            )
            assert service.post("assign", unit="known") == known
            assert (
                service.client.post("/api/experiments/over/assign", json={"unit": "u"}).json()[
                    "arm"
                ]
                == "B"
            )
            if not service.database.file:  # there each experiment has a lock of its own
                service.client.post(
                    "/api/experiments/other/assign", json={"unit": "u"}
                ).raise_for_status()
    eventually(lambda: service.counts() == (0, 2))


def test_a_damaged_experiment_touches_no_other(service):
    service.create(key="bad")
    service.create()
    service.sql(
        "UPDATE bestarm_experiments SET document = '{', revision = 9, due = 0 WHERE key = 'bad'"
    )
    listed = service.admin.get("/api/experiments").json()
    assert ([own["key"] for own in listed["experiments"]], listed["damaged"]) == (["hero"], ["bad"])
    assert "damaged" in service.admin.get("/api/experiments/bad").json()["error"]
    for path in ("/dashboard", "/metrics", "/health"):
        service.admin.get(path).raise_for_status()
    bulk = service.client.post("/ofrep/v1/evaluate/flags", json={"context": {"targetingKey": "u"}})
    assert [flag["key"] for flag in bulk.json()["flags"]] == ["hero"]


def test_a_request_that_fails_spares_the_others_of_its_batch(service, monkeypatch):
    enrol = dispatching.enrol

    def failing(connection, router, head, visits, now):
        replies = enrol(connection, router, head, visits, now)
        assert all(visit.unit != "u7" for visit in visits)
        return replies

    monkeypatch.setattr(dispatching, "enrol", failing)
    service.create()
    with ExitStack() as stack:
        with service.database.transaction(writes=True):  # so that they wait, and share a batch
            bodies = [json.dumps({"unit": f"u{n}"}) for n in range(20)]
            line = "POST /api/experiments/hero/assign"
            clients = [sent(service, request(line, CLIENT, body), stack) for body in bodies]
        statuses = [int(client.recv(12)[-3:]) for client in clients]
    assert statuses == [500 if n == 7 else 200 for n in range(20)]
    assert service.counts() == (0, 19)


def test_an_experiment_whose_weights_fail_goes_on_and_can_be_stopped(service, monkeypatch):
    service.create()
    service.post("assign", unit="first")
    monkeypatch.setattr(periods, "reweigh", None)
    monkeypatch.setattr(restoring.LiveExperiment, "analyze", None)
    service.now += 2 * HOUR
    assert service.get().json()["analysis"] is None
    assert service.post("assign", unit="second")["reason"] == "assigned"
    assert service.post("finish", arm="A")["state"] == "finished"


def test_old_periods_are_read_once_and_a_lost_checkpoint_is_made_again(service, monkeypatch):
    monkeypatch.setattr(restoring, "_MOST_CELLS", 36)
    service.create(arms=["A", "B", "C"], hold_seconds=5 * HOUR, window_seconds=HOUR, goal="decide")
    rng, rates = np.random.default_rng(0), {"A": 0.1, "B": 0.3, "C": 0.1}
    for period in range(30):
        units = [f"{period}-{n}" for n in range(60)]
        pairs = zip(units, service.arms_of(units), strict=True)
        service.post(
            "convert/batch",
            conversions=[{"unit": unit} for unit, arm in pairs if rng.random() < rates[arm]],
        )
        service.wait(HOUR)
    record = service.database.run(experiments.get, "hero", writes=False)
    restored = service.database.run(restoring.restore, record, writes=False)
    assert restored.new < 8 and len(restored.live.ledger.rows) <= 12

    analysis = service.get().json()["analysis"]
    exported = ba.analyze(service.get("/tally.csv").content).verdict
    assert analysis["verdict"]["winner"] == exported.winner == "B"
    assert analysis["verdict"]["pvalue"] == pytest.approx(exported.pvalue)
    service.sql("UPDATE bestarm_checkpoints SET state = substr(state, 1, 500)")
    assert service.get().json()["analysis"] == analysis


@pytest.fixture
def impatient(service, monkeypatch):
    monkeypatch.setattr(deadlines, "SECONDS_TO_SEND", 0.3)
    monkeypatch.setattr(deadlines, "SECONDS_TO_READ", 0.3)
    return service


@pytest.mark.parametrize("address", ["sqlite"], indirect=True)
class TestSlowClients:
    @pytest.mark.parametrize(
        "text",
        [
            "POST /dashboard/login HTTP/1.1\r\nHo",
            request("POST /api/experiments/hero/assign", CLIENT, "{", 99),
        ],
    )
    def test_a_request_has_a_deadline(self, impatient, text):
        with ExitStack() as stack:
            assert sent(impatient, text, stack).recv(12) == b"HTTP/1.1 408"

    def test_a_reply_is_made_as_it_is_read_and_has_a_deadline(self, impatient):
        impatient.create(arms=[{"name": name, "payload": "x" * 16_000} for name in "AB"])
        units = list(map(str, range(1000)))
        held, most = deadlines.WithDeadlines._held, []
        with ExitStack() as stack:
            sent(
                impatient,
                request(
                    "POST /api/experiments/hero/assign/batch", CLIENT, json.dumps({"units": units})
                ),
                stack,
            )
            eventually(lambda: most.extend(list(held.values())) or most)
            eventually(lambda: not held)
        assert max(most) < 200_000
        assert len(impatient.arms_of(units)) == 1000

    def test_stalled_uploads_share_a_bound_on_memory(self, service, monkeypatch):
        monkeypatch.setattr(deadlines, "MOST_HELD", 200_000)
        service.create()
        text = request("POST /api/experiments/hero/assign", CLIENT, " " * 50_000, 60_000)
        with ExitStack() as stack:
            first, *_ = [sent(service, text, stack) for _ in range(10)]
            assert first.recv(12) == b""
            assert deadlines.WithDeadlines._all_held <= 200_000
            assert service.post("assign", unit="u1")["reason"] == "assigned"


def test_a_database_that_is_silent_gives_503_in_time(service, monkeypatch):
    service.create()
    monkeypatch.setattr(threads, "DEADLINE_SECONDS", 0.2)
    with service.database.transaction(writes=True) as connection:
        if not service.database.file:
            connection.exec_driver_sql("LOCK bestarm_units, bestarm_heartbeat IN EXCLUSIVE MODE")
        reply = service.client.post("/api/experiments/hero/assign", json={"unit": "u1"})
        assert reply.status_code == service.admin.get("/health").status_code == 503
    monkeypatch.undo()
    service.post("assign", unit="u1")
    assert service.counts() == (0, 1)
