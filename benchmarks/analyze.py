"""`bestarm analyze`, as a whole process. An argument names another file of many tests."""

import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BESTARM, best_processes, heading, process_row, python, row, run_process

SCIPY = """
import sys, pandas, scipy.stats
d = pandas.read_csv(sys.argv[1])
print(scipy.stats.chi2_contingency([d.conversions, d.visitors - d.conversions], False).pvalue)
"""
TEA_TASTING = """
import sys, polars as pl, tea_tasting as tt
d = (pl.read_csv if sys.argv[1].endswith("csv") else pl.read_parquet)(sys.argv[1])
d = d.unique("user_id") if "user_id" in d.columns else d
print(tt.Experiment(converted=tt.Mean("converted")).analyze(d))
"""
ACCOUNTS = """
import sys, polars as pl, tea_tasting as tt
d = (pl.read_csv if sys.argv[1].endswith("csv") else pl.read_parquet)(sys.argv[1])
d = d.unique("user_id").group_by("variant", "account_id").agg(pl.sum("converted"), users=pl.len())
print(tt.Experiment(converted=tt.RatioOfMeans("converted", "users")).analyze(d))
"""
METRICS = """
import sys, polars as pl, tea_tasting as tt
d = (pl.read_csv if sys.argv[1].endswith("csv") else pl.read_parquet)(sys.argv[1])
print(tt.Experiment({f"m{at}": tt.Mean(f"m{at}", "past") for at in range(5)}).analyze(d))
"""

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    subprocess.run(
        [sys.executable, Path(__file__).with_name("make_files.py"), folder, "10000000"], check=True
    )
    heading("Analyzing a file (whole process)")
    small = [BESTARM, "analyze", folder / "small.csv"]
    script = python(SCIPY, folder / "small.csv")
    process_row("Three lines", small, "pandas and scipy", script, rounds=7)
    cold = run_process(small, NUMBA_CACHE_DIR=str(folder / "empty"))[0]
    row("Three lines, empty kernel cache", cold, "pandas and scipy", run_process(script)[0])
    (report, _), (plain, _) = best_processes(
        *(
            [BESTARM, "analyze", "examples/data/checkout.csv", *more]
            for more in (["--report", folder / "r.html"], [])
        )
    )
    row("A report of 14 days", report, "four runs of our own without one", 4 * plain)
    for kind, label in (("plain", ""), ("ids", ", unique IDs"), ("repeats", ", 10% repeated IDs")):
        for suffix in ("csv", "parquet"):
            path = folder / f"{kind}.{suffix}"
            ours, theirs = [BESTARM, "analyze", path], python(TEA_TASTING, path)
            process_row(f"10M rows, {suffix}{label}", ours, "tea-tasting", theirs)
    for suffix in ("csv", "parquet"):
        path = folder / f"metrics.{suffix}"
        ours = [BESTARM, "analyze", path, "--metric", "m0,m1,m2,m3,m4", "--covariate", "past"]
        process_row(
            f"10M rows, {suffix}, five metrics and a covariate",
            ours,
            "tea-tasting",
            python(METRICS, path),
        )
    for suffix in ("csv", "parquet"):
        path = folder / f"accounts.{suffix}"
        ours, theirs = [BESTARM, "analyze", path], python(ACCOUNTS, path)
        process_row(
            f"10M rows, {suffix}, 20,000 accounts", ours, "polars, then tea-tasting", theirs
        )
    many = [BESTARM, "analyze", *(sys.argv[1:] or [folder / "many.parquet"]), "--by", "test"]
    for label, command in (("4,873 tests", many), ("4,873 tests, as JSON", [*many, "--json"])):
        (ours, _), (one, _) = best_processes(command, small)
        row(label, ours, "ten runs of our own on three lines", 10 * one)
