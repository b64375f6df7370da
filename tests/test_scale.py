"""Data that stays in its engine or in many files, and simulations on a cluster."""

import io
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from twins import same

import bestarm as ba


def visits(rows=6000):
    rng = np.random.default_rng(0)
    user = rng.integers(0, 5000, rows)
    orders = rng.poisson(0.3 + 0.1 * (user % 2))
    return pl.DataFrame(
        {
            "user_id": pl.Series(user).scatter([3, 4], None),
            "variant": np.where(user % 2, "B", np.where(user % 10, "control", "Control ")),
            "seen": [
                datetime(2025, 3, 1) + timedelta(hours=int(hour))
                for hour in rng.integers(0, 96, rows)
            ],
            "bought": np.where(orders > 0, "Yes", "no"),
            "orders": orders,
            "revenue": (orders * rng.lognormal(3, 1, rows)).round(2),
            "price": [f"${amount:,.2f}" for amount in rng.lognormal(7, 1, rows)],
            "past": pl.Series((user % 13) * 1.0).scatter(np.flatnonzero(user % 7 == 0), None),
            "device": np.where(user % 3, "phone", "desk"),
        }
    )


@pytest.mark.parametrize("engine", ["polars", "duckdb", "spark"])
def test_an_engine_gives_the_files_result_and_returns_only_summaries(
    engine, request, needs, tmp_path, monkeypatch
):
    visits().write_parquet(path := tmp_path / "visits.parquet")
    visits().write_csv(text := tmp_path / "visits.csv")
    frame = {
        "polars": lambda: pl.scan_parquet(path),
        "duckdb": lambda: needs("duckdb").read_parquet(str(path)),
        "spark": lambda: request.getfixturevalue("spark").read.parquet(str(path)),
    }[engine]()
    import narwhals

    sizes, collect = [], narwhals.LazyFrame.collect
    monkeypatch.setattr(
        narwhals.LazyFrame,
        "collect",
        lambda *a, **k: (sizes.append(len(found := collect(*a, **k))), found)[1],
    )
    for keywords in (
        {"conversions": "bought"},
        {"value": "price", "unit": "none", "cluster": "none"},
        {
            "value": "revenue",
            "cap": "99%",
            "metrics": "revenue/orders",
            "covariate": "past",
            "segment": "device",
        },
    ):
        assert same(ba.analyze(frame, **keywords).to_dict(), ba.analyze(text, **keywords).to_dict())
    found, expected = (
        ba.analyze_each(source, by="device", value="revenue").to_dict() for source in (frame, text)
    )
    assert same(found, expected)
    assert max(sizes) <= 2000  # the sample that names the columns
    with pytest.raises(ba.InputError, match="neither 0 nor 1"):
        ba.analyze(frame, conversions="price")


@pytest.mark.parametrize(("kind", "rows"), [("csv", 6000), ("csv", 300_000), ("parquet", 6000)])
def test_a_folder_or_a_glob_reads_as_one_file(command, tmp_path, kind, rows):
    frame = (
        visits(rows)
        .select("user_id", "variant", "bought", "orders")
        .with_columns(pl.col("variant").str.strip_chars().str.to_uppercase())
    )
    for (arm,), part in frame.partition_by("variant", as_dict=True).items():
        (folder := tmp_path / f"variant={arm}").mkdir()
        for at, piece in enumerate(
            [
                part.drop("variant")[:100],
                part.select("orders", "bought", "user_id")[100:],
                part.drop("variant")[:0],
            ]
        ):
            getattr(piece, f"write_{kind}")(folder / f"part-{at}.{kind}")
    (tmp_path / "_SUCCESS").touch()
    expected = ba.analyze(frame, value="orders").verdict.text
    assert ba.analyze(tmp_path, value="orders").verdict.text == expected
    assert ba.analyze(tmp_path / f"*/part-*.{kind}", value="orders").verdict.text == expected
    assert command("analyze", *tmp_path.glob("*/*"), "--value", "orders").text.startswith(expected)
    (tmp_path / "other.csv").write_text("a,b\n1,2\n")
    with pytest.raises(ba.InputError, match="differ in the column"):
        ba.analyze(tmp_path)


def test_units_merged_in_steps_give_the_same_result(monkeypatch):
    frame = visits(300_000)
    whole = ba.analyze(frame, value="revenue", covariate="past").to_dict()
    monkeypatch.setattr("bestarm.reading.units.merging._STEP_ROWS", 1)
    assert same(ba.analyze(frame, value="revenue", covariate="past").to_dict(), whole)


def test_a_dask_cluster_gives_the_result_of_one_thread(needs):
    distributed = needs("distributed")
    policies, box = (
        [ba.policies.Thompson(), ba.policies.Earn()],
        np.random.default_rng(0).lognormal(size=500),
    )

    def results(**where):
        return [
            ba.simulate([0.1, 0.2], policies[0], trials=500, runs=1200, rng=0, **where).to_dict(),
            ba.simulate(
                [0.1, 0.2], policies, trials=500, runs=100, refresh=50, rng=0, **where
            ).to_dict(),
            ba.power(box, effect=0.2, per_arm=400, test="welch", rng=0, **where).to_dict(),
        ]

    local = results(workers=1)
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        cluster.get_client() as client,
    ):
        assert results(executor=client.get_executor()) == local
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 6


@pytest.mark.parametrize("engine", ["polars", "duckdb", "spark"])
def test_engines_agree_on_days_first_exposures_and_odd_columns(engine, request, needs, tmp_path):
    seen = pl.col("seen").dt.replace_time_zone("America/Los_Angeles")
    frame = visits().select(
        "user_id",
        "variant",
        "revenue",
        (pl.col("orders") > 0).alias("event.converted"),
        seen=seen + pl.duration(seconds=pl.int_range(pl.len()) % 3600),
        device=pl.when(pl.col("orders") > 0).then(pl.lit("desk")).otherwise("device"),
    )
    frame.write_parquet(path := tmp_path / "visits.parquet")
    if engine == "duckdb":
        connection = needs("duckdb").connect(config={"threads": 1})
        connection.sql("SET timezone = 'Asia/Tokyo'")
        source = connection.read_parquet(str(path))
    elif engine == "spark":
        source = request.getfixturevalue("spark").read.parquet(str(path))
    else:
        source = io.StringIO(frame.write_csv())
    keywords = {"conversions": "event.converted", "segment": "device", "metrics": "avg(revenue)"}
    found = ba.analyze(source, **keywords)
    days = frame["seen"].dt.convert_time_zone("UTC").dt.date().unique().sort()
    assert found.tally.periods == tuple(map(str, days))
    assert same(found.to_dict(), ba.analyze(frame, **keywords).to_dict())


def test_duckdb_reads_true_and_false_from_a_csv(needs, write):
    path = write("variant,retained\n" + "A,TRUE\nA,FALSE\nB,FALSE\nB,FALSE\n" * 50)
    result = ba.analyze(needs("duckdb").read_csv(str(path)), conversions="retained")
    assert [(arm.total, arm.visitors) for arm in result.arms] == [(50, 100), (0, 100)]
