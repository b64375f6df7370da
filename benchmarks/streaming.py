"""A hundred million rows in a folder, with the process's memory capped at 2 GB."""

import subprocess
import sys
import tempfile
from pathlib import Path

from harness import BESTARM, duration, run_process

WRITE = """
import sys, numpy as np, polars as pl
rng = np.random.default_rng(0)
for part in range(50):
    user = rng.integers(0, 2_000_000, 2_000_000)
    frame = pl.DataFrame({"user_id": user, "variant": pl.Series(["A", "B"]).gather(user % 2), "revenue": rng.poisson(3, user.size)})
    frame.write_csv(f"{sys.argv[1]}/{part:02}.csv"), frame.write_parquet(f"{sys.argv[1]}/{part:02}.parquet")
"""

print(
    "\n### A folder of files, under a cap of 2 GB\n\n| Job | 10M rows | 100M rows |\n|---|--:|--:|"
)
with tempfile.TemporaryDirectory() as folder:
    subprocess.run([sys.executable, "-c", WRITE, folder], check=True)
    for suffix in ("csv", "parquet"):
        for label, flags in (("no ID", ["--unit", "none"]), ("2M IDs that repeat", [])):
            runs = (
                run_process(
                    [
                        "prlimit",
                        f"--data={2 << 30}",
                        BESTARM,
                        "analyze",
                        Path(folder) / f"{parts}.{suffix}",
                        "--value",
                        "revenue",
                        *flags,
                    ]
                )
                for parts in ("0[0-4]", "*")
            )
            print(
                f"| {suffix}, {label} | {' | '.join(f'{duration(seconds)}, {peak:,.0f} MB' for seconds, peak in runs)} |",
                flush=True,
            )
