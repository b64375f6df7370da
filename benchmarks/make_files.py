"""Write the benchmarks' input files. It runs as its own process, so that its memory is not theirs."""

import sys
from pathlib import Path

import numpy as np
import polars as pl

folder, rows = Path(sys.argv[1]), int(sys.argv[2])
rng = np.random.default_rng(0)
ids = rng.permutation(rows) + 10**9
arms = pl.Series(["control", "treatment"])
visitors = pl.DataFrame(
    {"user_id": ids, "variant": arms.gather(ids % 2), "converted": rng.binomial(1, 0.05, rows)}
)
frames = {
    "plain": visitors.drop("user_id"),
    "ids": visitors,
    "repeats": pl.concat([visitors.head(rows * 9 // 10), visitors.head(rows // 10)]),
}
for name, frame in frames.items():
    frame.write_csv(folder / f"{name}.csv")
    frame.write_parquet(folder / f"{name}.parquet")

account = rng.choice(20_000, rows, p=rng.dirichlet(np.full(20_000, 0.5)))
by_account = visitors.with_columns(variant=arms.gather(account % 2), account_id=account)
by_account.write_parquet(folder / "accounts.parquet")
by_account.write_csv(folder / "accounts.csv")

past = rng.lognormal(size=rows)
metrics = {f"m{at}": (past * rng.lognormal(size=rows)).round(2) for at in range(5)}
wide = frames["plain"].drop("converted").with_columns(past=past.round(2), **metrics)
wide.write_csv(folder / "metrics.csv")
wide.write_parquet(folder / "metrics.parquet")

(folder / "small.csv").write_text("variant,visitors,conversions\nA,2400,120\nB,2380,150\n")
sizes = rng.integers(2, 8, 4873)
test = np.repeat(np.arange(sizes.size), sizes)
impressions = rng.poisson(rng.integers(2000, 6000, sizes.size)[test])
rates = rng.lognormal(-4.4, 0.7, sizes.size)[test] * rng.lognormal(0, 0.25, test.size)
pl.DataFrame(
    {
        "test": test,
        "arm": [chr(65 + arm) for size in sizes for arm in range(size)],
        "impressions": impressions,
        "clicks": rng.binomial(impressions, rates),
    }
).write_parquet(folder / "many.parquet")
