"""Resampled power against numpy across simulations, and a plan against a small analysis."""

from functools import partial

import numpy as np
from harness import BESTARM, best_processes, best_time, heading, row
from scipy.special import stdtr

import bestarm as ba


def numpy_power(a, b, n, simulations):
    rng, rejected, block = np.random.default_rng(0), 0, max(2_000_000 // n, 1)
    for start in range(0, simulations, block):
        x, y = (rng.choice(box, (min(block, simulations - start), n)) for box in (a, b))
        u, v = x.var(axis=1, ddof=1) / n, y.var(axis=1, ddof=1) / n
        t = abs(x.mean(axis=1) - y.mean(axis=1)) / np.sqrt(u + v + 1e-300)
        rejected += (2 * stdtr((n - 1) * (u + v) ** 2 / (u * u + v * v + 1e-300), -t) <= 0.05).sum()
    return rejected / simulations


heading("Planning (one core)")
values = np.random.default_rng(0).lognormal(size=2000)
for n, simulations in ((25, 10_000), (500, 10_000), (50_000, 1000)):
    step = 3 / np.sqrt(n)
    boxes = {
        "values": (values, values + 2 * step),
        "0/1": [1.0 * (np.arange(5000) < 5000 * rate) for rate in (0.2, 0.2 + 0.4 * step)],
    }
    for kind, (a, b) in boxes.items():
        ours, found = best_time(
            partial(ba.power, a, b, n, test="welch", n_simulations=simulations, rng=0, workers=1),
            0.3,
        )
        theirs, share = best_time(partial(numpy_power, a, b, n, simulations), 0.3, 1)
        row(
            f"Power, {simulations:,} Welch tests of {n:,} {kind}",
            ours,
            "numpy across simulations",
            theirs,
            f"{found.power:.3f} and {share:.3f}",
        )
for arms in (2, 8):
    plan = [BESTARM, "plan", "--baseline", "2%", "--lift", "20%", "--daily", "4000", "--arms", arms]
    (ours, _), (theirs, _) = best_processes(
        plan, [BESTARM, "analyze", "examples/data/headlines.csv"]
    )
    row(f"`bestarm plan`, {arms} arms", ours, "our `analyze` of three lines", theirs)
