"""Exposures and events in every engine, against a plain loop."""

import itertools
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import psycopg
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import bestarm as ba

START, HOUR, DAY = datetime(2026, 3, 2), timedelta(hours=1), timedelta(days=1)
STEPS = ["view", "cart", "purchase"]
TYPES = {pl.Int64: "bigint", pl.String: "text", pl.Float64: "float8", pl.Date: "date"}


def random_log(seed, by_days):
    """Units return, some in another arm. Events are early, late, repeated, and of strangers."""
    rng = np.random.default_rng(seed)

    def moment():
        at = START + int(rng.integers(0, 24 * 9)) * HOUR + timedelta(minutes=1)
        return at.date() if by_days else at

    units = [*range(30), *rng.integers(0, 30, 8).tolist()]
    exposures = [
        {
            "user_id": unit,
            "variant": "AB"[(unit + (at >= 36)) % 2],
            "exposed_at": moment(),
            "country": ["US", "DE", None][unit % 5 % 3],
        }
        for at, unit in enumerate(units)
    ]
    events = [
        {
            "event_id": at,
            "user_id": int(rng.integers(0, 34)),
            "event": STEPS[at % 3],
            "timestamp": moment(),
            "amount": float(rng.integers(1, 50)) if at % 3 == 2 else None,
            "load_ms": float(rng.lognormal(5, 0.5)),
        }
        for at in range(900)
    ]
    return exposures, events + events[: int(rng.integers(0, 30))]


def by_plain_loop(exposures, events, window, where):
    end = max([row["exposed_at"] for row in exposures] + [row["timestamp"] for row in events])
    end += DAY * (not isinstance(end, datetime))
    distinct = list({row["event_id"]: row for row in events}.values())
    counts = dict.fromkeys(("counted", "early", "late", "unknown", "too_new"), 0)
    counts["repeated"] = len(events) - len(distinct)
    counts["unknown"] = sum(row["user_id"] >= 30 for row in distinct)
    arms = {"A": [], "B": []}
    for unit in range(30):
        seen = [row for row in exposures if row["user_id"] == unit]
        start = min(row["exposed_at"] for row in seen)
        own = [row for row in distinct if row["user_id"] == unit]
        since = [row for row in own if row["timestamp"] >= start]
        within = [row for row in since if window is None or row["timestamp"] < start + window]
        counts["early"] += len(own) - len(since)
        counts["late"] += len(since) - len(within)
        counts["counted"] += len(within)
        if len({row["variant"] for row in seen}) > 1:
            continue
        if window and start + window > end:
            counts["too_new"] += 1
        elif where is None or seen[0]["country"] == "US":
            arms[seen[0]["variant"]].append(of_one_unit(within, since, start, end))
    return {arm: of_one_arm(units) for arm, units in arms.items()}, counts


def of_one_unit(within, since, start, end):
    steps, at = 0, start
    for step in STEPS:
        times = [
            row["timestamp"] for row in within if row["event"] == step and row["timestamp"] >= at
        ]
        if not times:
            break
        steps, at = steps + 1, min(times)
    amounts = [row["amount"] for row in within if row["event"] == "purchase"]
    is_active = any(start + DAY <= row["timestamp"] < start + 2 * DAY for row in since)
    return {
        "amounts": amounts,
        "loads": [row["load_ms"] for row in within],
        "steps": steps,
        "day 1": [is_active] if start + 2 * DAY <= end else [],
    }


def of_one_arm(units):
    def everything(name):
        return list(itertools.chain(*(unit[name] for unit in units)))

    return {
        "visitors": len(units),
        "amount": np.mean([sum(unit["amounts"]) for unit in units]),
        "amount > 25": np.mean([any(x > 25 for x in unit["amounts"]) for unit in units]),
        "count(*) filter (where event = 'purchase') >= 2": np.mean(
            [len(unit["amounts"]) > 1 for unit in units]
        ),
        "amount/purchase": np.mean(everything("amounts")),
        "avg(load_ms)": np.mean(everything("loads")),
        "p75(load_ms)": np.quantile(everything("loads"), 0.75),
        "funnel": [np.mean([unit["steps"] > at for unit in units]) for at in range(3)],
        "day 1": np.mean(everything("day 1")),
    }


def stored_in_postgres(address, **frames):
    with psycopg.connect(address) as connection:
        for name, frame in frames.items():
            columns = ", ".join(
                f'"{key}" {TYPES.get(kind.base_type(), "timestamp")}'
                for key, kind in frame.schema.items()
            )
            connection.execute(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} ({columns})")
            with connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
                for row in frame.rows():
                    copy.write_row(row)


@pytest.fixture
def sources(request, needs, tmp_path):
    """Return a function that puts two frames in an engine, and gives the keywords that name them."""
    engine, numbers = request.param, itertools.count()

    def put(exposures, events):
        folder = tmp_path / str(next(numbers))
        folder.mkdir()
        paths = [str(folder / name) for name in ("exposures", "events")]
        for path, frame in zip(paths, (exposures, events), strict=True):
            frame.write_csv(path) if engine == "csv" else frame.write_parquet(path)
        if engine == "postgres":
            needs("ibis")
            address = request.getfixturevalue("postgres").new_database()
            stored_in_postgres(address, exposures=exposures, events=events)
            return {"data": "exposures", "events": "SELECT * FROM events", "connect": address}
        if engine == "duckdb file":
            with needs("duckdb").connect(folder / "w.duckdb") as connection:
                for path in paths:
                    connection.read_parquet(path).create(path.rpartition("/")[2])
            return {
                "data": "exposures",
                "events": "events",
                "connect": f"duckdb://{folder}/w.duckdb",
            }
        opened = {
            "csv": str,
            "polars": pl.scan_parquet,
            "duckdb": lambda path: needs("duckdb").read_parquet(path),
            "spark": lambda path: request.getfixturevalue("spark").read.parquet(path),
        }[engine]
        return dict(zip(("data", "events"), map(opened, paths), strict=True))

    return put


def check(sources, seed, by_days, days, where):
    exposures, events = random_log(seed, by_days)
    expected, counts = by_plain_loop(exposures, events, days and days * DAY, where)
    names = [name for name in expected["A"] if name not in ("visitors", "funnel", "day 1")]
    result = ba.analyze(
        **sources(pl.DataFrame(exposures), pl.DataFrame(events)),
        value=names[0],
        metrics=names[1:],
        window=days and f"{days}d",
        where=where,
        funnel=STEPS,
        retention=[1],
        split="platform",
    )
    assert vars(result.events) == counts
    for at, arm in enumerate(result.arms):
        found = {"visitors": arm.visitors, "amount": arm.mean}
        for metric in result.metrics:
            found[metric.name] = (
                expected[arm.name][metric.name] if metric.is_constant else metric.arms[at].mean
            )
        found["day 1"] = result.retention[0].arms[at].mean
        assert [step.from_start[at].mean for step in result.funnel.steps] == pytest.approx(
            expected[arm.name].pop("funnel")
        )
        assert found == pytest.approx(expected[arm.name])


NO_SHRINKING = settings(
    phases=[Phase.generate], suppress_health_check=[HealthCheck.function_scoped_fixture]
)
CASES = (
    st.integers(0, 10**6),
    st.booleans(),
    st.sampled_from([None, 2, 3]),
    st.sampled_from([None, "country = 'us'"]),
)


@pytest.mark.parametrize("sources", ["csv", "polars"], indirect=True)
@settings(NO_SHRINKING, max_examples=25)
@given(*CASES)
def test_files_and_frames_agree_with_a_plain_loop(sources, seed, by_days, days, where):
    check(sources, seed, by_days, days, where)


@pytest.mark.parametrize("sources", ["duckdb", "duckdb file", "postgres"], indirect=True)
@settings(NO_SHRINKING, max_examples=3)
@given(*CASES)
def test_databases_agree_with_a_plain_loop(sources, seed, by_days, days, where):
    check(sources, seed, by_days, days, where)


@pytest.mark.parametrize("sources", ["spark"], indirect=True)
def test_spark_agrees_with_a_plain_loop(sources):
    check(sources, seed=1, by_days=False, days=3, where="country = 'us'")
