"""Exposures and events, and a quantile, as whole processes."""

import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BESTARM, duration, heading, process_row, python, run_process

WRITE = """
import sys, numpy as np, polars as pl
folder, users, part = sys.argv[1], 2_000_000, 20_000_000
rng = np.random.default_rng(0)
def times(size):
    return pl.Series(1_772_409_600_000_000 + rng.integers(0, 28 * 86_400_000_000, size)).cast(pl.Datetime("us"))
def arms(size):
    return pl.Series(["A", "B"]).gather(rng.integers(0, 2, size))
pl.DataFrame({"user_id": rng.permutation(users), "variant": arms(users), "exposed_at": times(users)}).write_parquet(f"{folder}/exposures.parquet")
kind = rng.choice(3, part, p=[0.8, 0.15, 0.05])
events = pl.DataFrame({"user_id": rng.integers(0, users, part), "event": pl.Series(["view", "cart", "purchase"]).gather(kind),
    "timestamp": times(part), "amount": pl.Series(np.where(kind == 2, rng.lognormal(3, 1, part).round(2), np.nan)).fill_nan(None)})
for at in range(10):
    events.with_columns(pl.col("user_id").add(at * 199_999).mod(users)).write_parquet(f"{folder}/events{at}.parquet")
for name in ("exposures", "events0"):
    pl.scan_parquet(f"{folder}/{name}.parquet").with_columns(pl.format("user-{}", "user_id").alias("user_id")).sink_parquet(f"{folder}/text_{name}.parquet")
pl.DataFrame({"variant": arms(200_000), "load_ms": rng.lognormal(5, 0.6, 200_000)}).write_parquet(f"{folder}/loads.parquet")
"""
JOIN_THEN_TEA = """
import sys, polars as pl, tea_tasting as tt
exposures, events = map(pl.scan_parquet, sys.argv[1:])
window, start, at = pl.duration(days=7), pl.col("exposed_at"), pl.col("timestamp")
end = events.select(at.max()).collect().item()
exposures = exposures.filter(start + window <= end)
each = events.join(exposures, on="user_id").filter(at >= start, at < start + window).group_by("user_id").agg(
    bought=(pl.col("event") == "purchase").any().cast(pl.Int8), amount=pl.col("amount").sum(), views=(pl.col("event") == "view").sum())
users = exposures.join(each, on="user_id", how="left").fill_null(0).collect(engine="streaming")
print(tt.Experiment({name: tt.Mean(name) for name in ("bought", "amount", "views")}).analyze(users))
"""
EAGER_JOIN_THEN_TEA = (
    JOIN_THEN_TEA.replace("scan_parquet", "read_parquet")
    .replace(".collect().item()", ".item()")
    .replace('.collect(engine="streaming")', "")
)
BY_HAND = """
import sys, duckdb
print(duckdb.execute('''
WITH x AS (FROM read_parquet($1) WHERE exposed_at + INTERVAL 7 DAY <= (SELECT max(timestamp) FROM read_parquet($2))),
each AS (SELECT user_id, max((event = 'purchase')::int) b, sum(amount) a, count(*) FILTER (event = 'view') v
  FROM read_parquet($2) JOIN x USING (user_id) WHERE timestamp >= exposed_at AND timestamp < exposed_at + INTERVAL 7 DAY GROUP BY 1),
u AS (SELECT variant, coalesce(b, 0) b, coalesce(a, 0) a, coalesce(v, 0) v FROM x LEFT JOIN each USING (user_id))
SELECT variant, count(*), avg(b), avg(a), var_samp(a), avg(v), var_samp(v) FROM u GROUP BY 1''', sys.argv[1:]).fetchall())
"""
TEA_QUANTILE = """
import sys, polars as pl, tea_tasting as tt
print(tt.Experiment(p95=tt.Quantile("load_ms", 0.95, n_resamples=2000)).analyze(pl.read_parquet(sys.argv[1])))
"""
PEERS = {
    "polars join, tea-tasting": EAGER_JOIN_THEN_TEA,
    "the same, streamed": JOIN_THEN_TEA,
    "DuckDB by hand": BY_HAND,
}
METRICS = ["--window", "7d", "--conversions", "purchase", "--metric", "amount,count(view)"]

heading("Events and quantiles, whole process")
with tempfile.TemporaryDirectory() as folder:
    subprocess.run([sys.executable, "-c", WRITE, folder], check=True)
    files = {path.stem: path for path in Path(folder).iterdir()}
    for prefix, ids in (("", "whole IDs"), ("text_", "text IDs")):
        exposures, events = files[f"{prefix}exposures"], files[f"{prefix}events0"]
        ours = [BESTARM, "analyze", exposures, *METRICS, "--events", events]
        for peer, code in PEERS.items():
            theirs = python(code, exposures, events)
            process_row(f"2M exposures, 20M events, {ids}", ours, peer, theirs)
    loads, every_part = files["loads"], Path(folder) / "events*.parquet"
    ours = [BESTARM, "analyze", files["exposures"], *METRICS, "--events"]
    quantile = [BESTARM, "analyze", loads, "--value", "p95(load_ms)"]
    process_row("p95 of 200,000 rows", quantile, "tea-tasting", python(TEA_QUANTILE, loads), 1)
    seconds, peak = run_process(["prlimit", f"--data={2 << 30}", *ours, every_part])
    print(f"| 200M events, under a cap of 2 GB | {duration(seconds)} | | | | {peak:,.0f} MB |")
