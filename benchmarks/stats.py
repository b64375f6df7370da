"""`ba.stats` against the fastest peer of each job, with the answers compared."""

import os
from functools import partial

import exact_tests
import fexact
import fisher
import numpy as np
import perm_test
import scipy.stats
from bayesian_testing.experiments import BinaryDataTest
from foostrap import foostrap
from harness import best_time, heading, row

from bestarm import stats

CORES = len(os.sched_getaffinity(0))  # each peer uses them all too; taskset limits both sides
rng = np.random.default_rng(0)


def compare(job, ours, peers, tolerance):
    """Each call gives one or two numbers, which must agree."""
    seconds, mine = best_time(ours, 0.3)
    timed = {name: best_time(call, 0.2, 1) for name, call in peers.items()}
    peer = min(timed, key=lambda name: timed[name][0])
    theirs = timed[peer][1]
    np.testing.assert_allclose(mine, theirs, atol=tolerance, rtol=0, err_msg=job)
    row(
        job, seconds, peer, timed[peer][0], f"{np.ravel(mine)[0]:.4g} and {np.ravel(theirs)[0]:.4g}"
    )


def arms(count, visitors, rate):
    clicks = rng.binomial(visitors, rate * rng.lognormal(0, (visitors * rate) ** -0.5, count))
    return [clicks.tolist(), (visitors - clicks).tolist()]


def table(rows, columns, total):
    return (
        rng.multinomial(total, [1 / (rows * columns)] * (rows * columns))
        .reshape(rows, columns)
        .tolist()
    )


def chance_best(conversions, visitors):
    test = BinaryDataTest()
    for arm, count in enumerate(conversions):
        test.add_variant_data_agg(str(arm), visitors, int(count), 1, 1)
    return list(test.probabs_of_being_best(seed=0).values())


heading(f"Tests and posteriors ({CORES} cores for each side)")
HEADLINES = [[14, 8, 12], [986, 992, 988]]
for label, counts in {
    "2×6, 10,000 an arm": arms(6, 10_000, 0.02),
    "14, 8 and 12 of 1,000": HEADLINES,
    "2×4, 10,000 an arm": arms(4, 10_000, 0.05),
    "2×4, a million an arm": arms(4, 10**6, 0.05),
    "3×3, n = 500": table(3, 3, 500),
    "3×5, n = 200": table(3, 5, 200),
    "5×5, n = 50": table(5, 5, 50),
}.items():
    peers = (
        {"exact-tests": lambda counts=counts: exact_tests.fisher_exact(counts)}
        if len(counts[0]) == 3 or len(counts) == 2
        else {}
    )
    if len(counts) > 2:
        peers["fisher-rxc"] = partial(fisher.exact, counts, 20_000_000)
    compare(
        f"Fisher, {label}", lambda counts=counts: stats.fisher_exact(counts).pvalue, peers, 1e-6
    )

for label, counts in {
    "2×3": HEADLINES,
    "4×4, n = 200": table(4, 4, 200),
    "2×8, 10,000 an arm": arms(8, 10_000, 0.05),
}.items():
    ours = partial(stats.fisher_exact, counts, n_resamples=10**6, workers=CORES)
    peers = {
        "fexact": partial(
            fexact.fexact_simulate, np.array(counts), samples=10**6, seed=1, threads=CORES
        )
    }
    compare(f"A million random tables, {label}", lambda ours=ours: ours().pvalue, peers, 0.003)

for size in (18, 1000, 45_000):
    for kind, (a, b) in {
        "values": rng.lognormal(size=(2, size)),
        "0/1": 1.0 * (rng.random((2, size)) < 0.2),
    }.items():
        job, error = f"2 × {size:,} {kind}", np.sqrt((a.var() + b.var()) / size)
        ours = partial(stats.permutation_test, a, b, rng=0, workers=CORES)
        peer = partial(perm_test.test, 9999, a.tolist(), b.tolist())

        def upper_tail(peer=peer, a=a, b=b):
            return np.mean(
                np.array(peer()[1]) >= perm_test.calc_tstat(a.tolist(), b.tolist()) - 1e-9
            )

        compare(
            f"Permutation, {job}",
            lambda ours=ours: ours(alternative="greater").pvalue,
            {"perm-test-rust": upper_tail},
            0.03,
        )
        ours = partial(stats.bootstrap, a, b, rng=0, workers=CORES)
        peer = partial(foostrap, a, b, boot_samples=9999, random_state=0, parallel=CORES > 1)
        compare(
            f"BCa bootstrap, {job}",
            lambda ours=ours: [(r := ours()).low, r.high],
            {"foostrap": lambda peer=peer: peer().ci},
            0.5 * error,
        )

a, b = rng.lognormal(size=(2, 1000))
compare(
    "Permutation of medians, 2 × 1,000",
    lambda: stats.permutation_test(a, b, statistic="median", rng=0, workers=CORES).pvalue,
    {
        "scipy": lambda: (
            scipy.stats.permutation_test(
                (a, b), lambda a, b, axis: np.median(a, axis) - np.median(b, axis), rng=0
            ).pvalue
        )
    },
    0.04,
)
for count in (2, 8, 100):
    conversions = rng.binomial(5000, 0.05, count)
    ours = partial(stats.posterior, conversions, [5000] * count)
    compare(
        f"P(best), {count} arms",
        lambda ours=ours: ours().prob_best,
        {"bayesian-testing": partial(chance_best, conversions, 5000)},
        0.02,
    )
