"""The command under load, crashes and outages."""

import csv
import io
import itertools
import json
import os
import random
import re
import resource
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

GUIDE = (Path(__file__).parents[2] / "docs/service.md").read_text(encoding="utf-8")


def test_nothing_acknowledged_is_lost_in_twenty_crashes(launch, address):
    server = launch("--database", address)
    server.create(goal="earn", arms=list("ABC"), period_seconds=0.1, max_value=100)
    arms, paid, numbers, chance = {}, set(), itertools.count(), random.Random(0)

    def load(ready):
        try:
            for _ in range(5000):
                unit = f"u{next(numbers) // 2}"  # each comes twice, from different threads
                arm = server.post("assign", unit=unit)["arm"]
                assert arms.setdefault(unit, arm) == arm
                server.post("convert", unit=unit, value=7, event_id="order")
                paid.add(unit)
                ready.set()
        except httpx.TransportError:
            return

    for crash in range(20):
        with ThreadPoolExecutor(6) as pool:
            ready = threading.Event()
            loads = [pool.submit(load, ready) for _ in range(6)]
            ready.wait(30)
            if crash % 7 == 0:  # periods end only once the backroom has started
                server.get()
            time.sleep(chance.uniform(0, 0.15))
            server.kill()
        for finished in loads:
            finished.result()
        server.start()
    rows = {row["unit"]: row for row in csv.DictReader(io.StringIO(server.get("/rows.csv").text))}
    assert len(paid) >= 20 and len({row["period"] for row in rows.values()}) > 2
    assert all(rows[unit]["arm"] == arm for unit, arm in arms.items())
    assert all(rows[unit]["value"] == "7.0" for unit in paid)
    assert server.counts() == (7 * sum(row["value"] == "7.0" for row in rows.values()), len(rows))


def test_two_servers_agree_on_racing_first_requests_and_on_periods(launch, address):
    servers = [launch("--database", address), launch("--database", address, "--workers", "2")]
    servers[0].create(goal="earn", arms=list("ABCDEFGH"), period_seconds=0.05, window_seconds=0.05)
    with ThreadPoolExecutor(8) as pool:
        arms = list(
            pool.map(lambda n: servers[n % 2].post("assign", unit=f"u{n // 4}")["arm"], range(800))
        )
    assert all(len(set(arms[at : at + 4])) == 1 for at in range(0, 800, 4))
    assert servers[1].counts() == (0, 200)
    periods = {
        int(row["period"]) for row in csv.DictReader(io.StringIO(servers[0].get("/tally.csv").text))
    }
    assert len(periods) > 1


def assign_status(server, unit):
    return server.client.post("/api/experiments/hero/assign", json={"unit": unit}).status_code


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_or_a_lost_file_gives_503_and_then_recovers(launch, tmp_path):
    server = launch()
    server.create()
    server.post("assign", unit="before")
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    assert assign_status(server, "full") == server.admin.get("/health").status_code == 503
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    moved = (tmp_path / "bestarm.db").rename(tmp_path / "elsewhere")
    assert assign_status(server, "lost") == server.admin.get("/health").status_code == 503
    moved.rename(tmp_path / "bestarm.db")
    assert assign_status(server, "after") == 200
    assert server.counts() == (0, 2)


def test_a_lost_postgres_gives_503_and_then_recovers(launch, postgres):
    server = launch("--database", postgres.new_database())
    server.create()
    server.post("assign", unit="before")
    postgres.stop()
    try:
        assert assign_status(server, "lost") == server.admin.get("/health").status_code == 503
        assert "bestarm_database_up 0" in server.admin.get("/metrics").text
    finally:
        postgres.start()
    assert assign_status(server, "after") == 200
    assert server.counts() == (0, 2)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_backroom_that_is_killed_is_replaced(launch):
    server = launch()
    server.create()
    children = Path(f"/proc/{server.process.pid}/task").glob("*/children")
    for pid in " ".join(path.read_text() for path in children).split():
        if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes():
            os.kill(int(pid), signal.SIGKILL)
            break
    else:
        pytest.fail("there is no backroom")
    server.post("assign", unit="u1")
    assert server.counts() == (0, 1)


def test_workers_end_with_their_parent(launch):
    server = launch("--workers", "2")
    server.process.kill()
    with pytest.raises(httpx.TransportError):
        for _ in range(300):
            httpx.get(f"{server.url}/health", trust_env=False)
            time.sleep(0.1)


def test_generated_tokens_are_private_and_sigterm_is_clean(launch, tmp_path):
    server = launch(tokens=False)
    file = tmp_path / "bestarm.tokens.json"
    tokens = json.loads(file.read_text())
    assert file.stat().st_mode & 0o077 == 0
    server.process.terminate()
    assert server.process.wait(30) == 0
    server.start()
    assert server.admin.get("/api/experiments").status_code == 401
    assert (
        server.admin.get(
            "/api/experiments", headers={"Authorization": f"Bearer {tokens['admin']}"}
        ).status_code
        == 200
    )
    assert not any(token in server.log.read_text() for token in tokens.values())


def test_the_guides_curl_and_openfeature_examples(launch):
    server = launch()

    def run(program, language, start):
        code = re.search(rf"```{language}\n({start}.*?)```", GUIDE, re.DOTALL)[1].replace(
            "http://127.0.0.1:8000", server.url
        )
        return subprocess.run(
            [*program, code], env=server.environment, check=True, capture_output=True, text=True
        ).stdout

    run(["bash", "-ec"], "sh", "api=")
    assert (
        run([sys.executable, "-c"], "python", "import os").strip()
        == server.post("assign", unit="u1")["arm"]
    )
    assert server.counts() == (1, 1)


def test_the_guides_to_roll_outs_and_to_personalizing(launch):
    server = launch()
    for page in ("targeting", "rollouts"):
        guide = (Path(__file__).parents[2] / f"docs/{page}.md").read_text(encoding="utf-8")
        code = re.search(r"```sh\n(.*?)```", guide, re.DOTALL)[1]
        subprocess.run(
            ["bash", "-ec", code.replace("http://127.0.0.1:8000", server.url)],
            env=server.environment,
            check=True,
        )
    assert server.admin.get("/api/experiments/banner/rows.csv").text.count("u1") == 1
    row = server.admin.get("/api/experiments/checkout/rows.csv").text.splitlines()[1].split(",")
    assert row[0].startswith("nameless") and [row[5], *row[7:9]] == ["1", "50.0", "1"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--database", "mysql://x/y"], "--database must be"),
        (["--allow-origin", "example.com"], "scheme"),
        (["--keep-days", "0"], "--keep-days"),
    ],
)
def test_bad_flags(command, flags, cause):
    status, _, err = command("serve", "--port", 28_731, *flags)
    assert status == 2 and cause in err
