"""Print the table of error rates in docs/methods.md: `analyze` on simulated tests of each design."""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from designs import accounts, by_day, noisy_days, prices, shares_won, switchback

RUNS = 2000


def ordinary(rng, days=14, lift=0.0, is_quota=False):
    daily = 28_000 // days
    visitors = (
        np.full((days, 2), daily // 2) if is_quota else rng.multinomial(daily, [0.5] * 2, days)
    )
    return by_day(visitors, rng.binomial(visitors, [0.1, 0.1 * (1 + lift)]))


def without_slots(rng, lift=0.0):
    return switchback(rng, lift).drop("slot")


def cases():
    """Yield each row's label, design, lift for the power, and keywords."""
    sequential = {"sequential": True}
    yield "independent visitors, 14 days", ordinary, 0.103, {}
    yield "the same, with a fixed quota a day", partial(ordinary, is_quota=True), 0.103, {}
    yield "the same, `--sequential`", ordinary, 0.103, sequential
    for per_arm, lift in ((6, 2), (20, 1.5), (50, 1), (200, 0.5)):
        yield (
            f"{per_arm} accounts an arm, very unequal",
            partial(accounts, per_arm=per_arm),
            lift,
            {},
        )
    yield (
        "6 accounts an arm, equal",
        partial(accounts, per_arm=6, size_sd=0, typical_size=50),
        1,
        {},
    )
    yield "switchback, 112 slots", switchback, 0.1, {}
    yield "the same, with only the times", without_slots, 0.1, {}
    for days in (14, 7, 3):
        for noise in (2, 4, 30, 100):
            lift = round(0.045 * np.sqrt(noise * 14 / days), 2)
            design = partial(noisy_days, noise=noise, days=days)
            yield f"{days} days, {noise}× the noise of chance", design, lift, {}
    yield (
        "14 days, 100×, traffic varying twofold",
        partial(noisy_days, noise=100, traffic_sd=0.7),
        0.5,
        {},
    )
    yield "14 days, 30×, `--sequential`", partial(noisy_days, noise=30), 0.3, sequential
    yield "prices 3 times apart, 2,000 an arm", partial(prices, visitors=2000, dearer=3), 1, {}
    yield "prices 10 times apart, 1,000 an arm", partial(prices, visitors=1000), 3, {}
    yield "prices 10 times apart, 20,000 an arm", partial(prices, visitors=20_000), 0.5, {}
    yield "the same, `--sequential`", partial(prices, visitors=20_000, days=30), 0.75, sequential
    long_tail = partial(prices, visitors=3000, dearer=1, log_sds=(1, 2))
    yield "sales of log-sd 1 against 2, 3,000 an arm", long_tail, 3, {}
    yield "the same, `--sequential`", partial(long_tail, days=30), 3, sequential


def row(case):
    label, design, lift, keywords = case
    false_winners, _ = shares_won(design, RUNS, **keywords)
    _, power = shares_won(partial(design, lift=lift), RUNS // 2, **keywords)
    return f"| {label} | {false_winners:.1%} | {power:.0%} at +{100 * lift:.3g}% |"


if __name__ == "__main__":
    print("| Design | Wrong winners | Power |\n|---|--:|--:|")
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        for line in pool.map(row, cases()):
            print(line, flush=True)
