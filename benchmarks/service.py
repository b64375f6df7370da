"""New durable assignments over loopback HTTP, from 64 connections."""

import asyncio
import os
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import uvloop
from harness import BESTARM, HEAD, heading, row, running

SECONDS, CONNECTIONS = 6, 64


async def load(port):
    """Return the seconds per assignment, and the 99th percentile of the latency."""
    latencies, end = [], time.perf_counter() + SECONDS

    async def visitor():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (start := time.perf_counter()) < end:
            body = b'{"unit": "%s"}' % os.urandom(8).hex().encode()
            writer.write(HEAD % (b"/api/experiments/hero/assign", len(body), body))
            assert (await reader.readuntil(b"}")).startswith(b"HTTP/1.1 200")
            latencies.append(time.perf_counter() - start)
        writer.close()

    await asyncio.gather(*(visitor() for _ in range(CONNECTIONS)))
    return SECONDS / len(latencies), np.quantile(latencies, 0.99)


def measure(command, folder):
    with running(command, folder) as port:
        return uvloop.run(load(port))


def report(job, ours, peer, theirs):
    rates = f"{1 / ours[0]:,.0f} against {1 / theirs[0]:,.0f} a second"
    row(
        job,
        ours[0],
        peer,
        theirs[0],
        f"{rates}; p99 {1000 * ours[1]:.0f} against {1000 * theirs[1]:.0f} ms",
    )


heading("The service (a new durable assignment; the load shares the two cores)")
with tempfile.TemporaryDirectory() as folder:
    baseline = measure(
        [sys.executable, "-m", "uvicorn", "baseline_service:app", "--no-access-log"], folder
    )
    empty = measure([BESTARM, "serve"], folder)
    report("Empty database", empty, "FastAPI, a transaction a request", baseline)
    with closing(sqlite3.connect(Path(folder) / "bestarm.db")) as database, database:
        database.execute(
            """WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 9999999)
            INSERT INTO units SELECT 1, printf('%08x%08x', i * 429, i), i % 2, 0, 1.8e9, 0, 0 FROM n"""
        )
    report("Ten million stored units", measure([BESTARM, "serve"], folder), "ours, empty", empty)
