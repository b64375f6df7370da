"""New durable assignments and events over loopback HTTP, from 64 connections."""

import asyncio
import json
import os
import random
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import uvloop
from harness import BESTARM, HEAD, duration, heading, row, running

SECONDS, CONNECTIONS, UNITS = 6, 64, 100_000


def an_assignment():
    return b"/api/experiments/hero/assign", b'{"unit": "%s"}' % os.urandom(8).hex().encode()


def an_event(route):
    """A purchase with an ID of its own, by any of the units."""
    number = random.randrange(UNITS)
    fields = 2654435761 * number % 2**32, number % 90 + 5, random.getrandbits(64)
    return route, b'{"unit": "%08x", "event": "purchase", "value": %d.5, "event_id": "%x"}' % fields


async def load(port, beside=None, request=an_assignment, expected=b""):
    """Return the seconds per request, and the 99th percentile of the latency."""
    latencies, end = [], time.perf_counter() + SECONDS

    async def visitor():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (start := time.perf_counter()) < end:
            route, body = request()
            writer.write(HEAD % (route, len(body), body))
            reply = await reader.readuntil(b"}")
            if b'"experiments"' in reply:
                await reader.readexactly(1)
            assert reply.startswith(b"HTTP/1.1 200") and expected in reply, reply
            latencies.append(time.perf_counter() - start)
        writer.close()

    await asyncio.gather(
        *(visitor() for _ in range(CONNECTIONS)), *(beside(port, end) if beside else ())
    )
    return SECONDS / len(latencies), np.quantile(latencies, 0.99)


def measure(command, folder):
    with running(command, folder) as port:
        return uvloop.run(load(port))


async def call(port, path, body=None, whole=True):
    """Return the seconds that a request takes. Unless `whole`, it is cancelled at its first bytes."""
    start = time.perf_counter()
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    text = (HEAD % (path, len(body or b""), body or b"")).replace(
        b"Host", b"Connection: close\r\nHost"
    )
    writer.write(text if body else text.replace(b"POST", b"GET"))
    assert (await reader.read(-1 if whole else 100)).startswith(b"HTTP/1.1 20")
    writer.transport.abort()
    return time.perf_counter() - start


def disturbances(port, end):
    async def again(pause, request):
        while time.perf_counter() < end:
            await request()
            await asyncio.sleep(pause)

    def visit():
        return call(port, b"/api/experiments/old/assign", b'{"unit": "%d"}' % time.time_ns())

    return [
        again(0.1, visit),
        again(0.2, lambda: call(port, b"/api/experiments/hero/rows.csv", whole=False)),
        again(0.2, lambda: call(port, b"/api/experiments/old/tally.csv", whole=False)),
        again(0.2, lambda: call(port, b"/dashboard/experiments/old")),
    ]


def sql(folder, script, file="bestarm.db"):
    with closing(sqlite3.connect(Path(folder) / file, timeout=30)) as database, database:
        return [database.execute(statement).fetchall() for statement in script.split(";")][-1]


def add_an_old_experiment(port, folder):
    """It has had a year of hourly periods. From now on one ends every second."""
    plan = {
        "key": "old",
        "arms": list(range(50)),
        "goal": "decide",
        "period_seconds": 1,
        "window_seconds": 1,
    }
    uvloop.run(call(port, b"/api/experiments", json.dumps(plan).encode()))
    sql(
        folder,
        """WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 8760 * 50 - 1)
        INSERT INTO bestarm_visitors SELECT 2, i / 50, i % 50, 90 + abs(random() % 20) FROM n;
        INSERT INTO bestarm_outcomes SELECT 2, period, arm, 0, 3 + abs(random() % 5), 0, 0, 0
        FROM bestarm_visitors WHERE experiment = 2;
        UPDATE bestarm_outcomes SET total = nonzero;
        UPDATE bestarm_periods SET period = 8760 WHERE experiment = 2;
        UPDATE bestarm_experiments SET revision = 1, started = 0, period_end = 0, due = 0,
        document = json_set(document, '$.period', 8760, '$.closed', 8760, '$.held', 168) WHERE id = 2""",
    )
    while not sql(folder, "SELECT 1 FROM bestarm_checkpoints"):
        time.sleep(0.5)


def measure_events(command, folder, experiments, route=b"/api/events"):
    """Every unit is in every experiment, and each of those measures the event, in one of three ways."""
    numbers = (
        f"WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < {UNITS - 1})"
    )
    unit = "printf('%08x', 2654435761 * i % 4294967296)"
    with running(command, folder) as port:
        for id in range(2, experiments + 2):
            if BESTARM not in command:
                rows = f"units SELECT 'test-{id}', {unit}, 'A', 0 FROM n"
                sql(folder, f"{numbers} INSERT INTO {rows}", "baseline.db")
                continue
            metric = {"event": "purchase", "max_value": (500, 1000, None)[id % 3 - 1]}
            plan = {"key": f"test-{id}", "arms": ["A", "B"], "goal": "even", "metrics": [metric]}
            uvloop.run(call(port, b"/api/experiments", json.dumps(plan).encode()))
            rows = f"bestarm_units SELECT {id}, {unit}, abs(random() % 2), 0, 0.5, {time.time() - 1}, NULL, NULL, NULL FROM n"
            sql(folder, f"{numbers} INSERT INTO {rows}")
        return uvloop.run(load(port, request=partial(an_event, route), expected=b'"counted":true'))


def report(job, ours, peer, theirs):
    rates = f"{1 / ours[0]:,.0f} against {1 / theirs[0]:,.0f} a second"
    row(
        job,
        ours[0],
        peer,
        theirs[0],
        f"{rates}; p99 {1000 * ours[1]:.0f} against {1000 * theirs[1]:.0f} ms",
    )


heading("The service (a durable write a request; the load shares the two cores)")
with tempfile.TemporaryDirectory() as folder:
    peer = [sys.executable, "-m", "uvicorn", "baseline_service:app", "--no-access-log"]
    rounds = [
        [measure(command, tempfile.mkdtemp(dir=folder)) for command in (peer, [BESTARM, "serve"])]
        for _ in range(4)
    ]
    baseline, empty = map(min, zip(*rounds, strict=True))
    report("A new assignment", empty, "FastAPI, a transaction a request", baseline)
    for count, job in ((1, "An event, one experiment"), (20, "An event, in all of twenty")):
        sides = [(peer, b"/api/events"), (peer, b"/api/log"), ([BESTARM, "serve"], b"/api/events")]
        rounds = [
            [
                measure_events(own, tempfile.mkdtemp(dir=folder), count, route)
                for own, route in sides
            ]
            for _ in range(3)
        ]
        feeding, logging, ours = map(min, zip(*rounds, strict=True))
        report(job, ours, "FastAPI, a transaction a request", feeding)
        report(job, ours, "the same, only storing it", logging)
    with running([BESTARM, "serve"], folder) as port:
        add_an_old_experiment(port, folder)
        pages = [uvloop.run(call(port, b"/dashboard/experiments/old")) for _ in range(4)]
        calm, busy = uvloop.run(load(port)), uvloop.run(load(port, disturbances))
        ((ended,),) = sql(folder, "SELECT count(*) - 2 FROM bestarm_periods WHERE experiment = 2")
    report(
        f"Assignments beside cancelled exports, pages and {ended} period ends",
        busy,
        "ours, alone",
        calm,
    )
    print(
        f"| The page of a year-old experiment of 50 arms | {duration(min(pages))} | | | | slowest of four: {duration(max(pages))} |"
    )
    sql(
        folder,
        """WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 9999999)
        INSERT INTO bestarm_units SELECT 1, printf('%08x%08x', i * 429, i), i % 2, 0, 0.5, 1.8e9, NULL, NULL, NULL FROM n""",
    )
    report(
        "Assignments, with ten million stored",
        measure([BESTARM, "serve"], folder),
        "ours, empty",
        empty,
    )
