"""The simulator against numpy and a plain numba loop, and a live bandit against river."""

from functools import partial

import numba
import numpy as np
import river.bandit
import river.proba
from harness import best_time, heading, row

import bestarm as ba
from bestarm.policies import EpsilonGreedy, Thompson


def numpy_runs(rates, trials, runs, greedy):
    rng, rows = np.random.default_rng(0), np.arange(runs)
    wins, pulls, means = np.zeros((3, runs, rates.size))
    for _ in range(trials):
        if greedy:
            arms = np.where(
                rng.random(runs) < 0.1, rng.integers(rates.size, size=runs), means.argmax(axis=1)
            )
        else:
            arms = rng.beta(1 + wins, 1 + pulls - wins).argmax(axis=1)
        wins[rows, arms] += rng.random(runs) < rates[arms]
        pulls[rows, arms] += 1
        if greedy:
            means[rows, arms] = wins[rows, arms] / pulls[rows, arms]
    return (pulls @ (rates.max() - rates)).mean()


@numba.njit
def numba_loop(rates, trials, runs, greedy, rng):
    regret = 0.0
    for _ in range(runs):
        wins, pulls = np.zeros(rates.size), np.zeros(rates.size)
        for _ in range(trials):
            arm, best = 0, -1.0
            if greedy and rng.random() < 0.1:
                arm = int(rng.random() * rates.size)
            else:
                for at in range(rates.size):
                    score = (
                        wins[at] / max(pulls[at], 1)
                        if greedy
                        else rng.beta(1 + wins[at], 1 + pulls[at] - wins[at])
                    )
                    if score > best:
                        arm, best = at, score
            wins[arm] += rng.random() < rates[arm]
            pulls[arm] += 1
        regret += (pulls * (rates.max() - rates)).sum()
    return regret / runs


def simulated(rates, policy, trials, runs, workers=1):
    return (
        ba.simulate(rates, policy, trials=trials, runs=runs, rng=0, workers=workers)
        .one()
        .regret.mean()
    )


def live(arms, lucks, **options):
    bandit = ba.Bandit(range(arms), Thompson(), rng=0, **options)
    for luck in lucks:
        arm = bandit.choose()
        bandit.update(arm, luck < 0.05 + 0.001 * arm)


def live_river(arms, lucks):
    policy, names = river.bandit.ThompsonSampling(river.proba.Beta(), seed=0), list(range(arms))
    for luck in lucks:
        arm = policy.pull(names)
        policy.update(arm, luck < 0.05 + 0.001 * arm)


heading("Simulating trial by trial (one core unless noted)")
for arms, trials in ((2, 5000), (8, 2000), (100, 2000)):
    rates = np.random.default_rng(arms).uniform(0.02, 0.3, arms)
    for name, policy in (("Thompson", Thompson()), ("ε-greedy", EpsilonGreedy(0.1))):
        greedy, job = name != "Thompson", f"{name}, {arms} arms"
        loop = partial(numba_loop, rates, greedy=greedy, rng=np.random.default_rng(0))
        peers = {
            "numpy across runs": best_time(partial(numpy_runs, rates, trials, 1000, greedy), 0, 1)
        }
        if not greedy:
            peers["numba loop"] = best_time(partial(loop, trials, 1000), 0, 1)
        peer = min(peers, key=peers.get)
        ours, regret = best_time(partial(simulated, rates, policy, trials, 1000), 0.5)
        both = best_time(partial(simulated, rates, policy, trials, 1000, 2), 0.5)[0]
        note = f"{peers[peer][0] / both:.1f}× on two cores; regret {regret:.0f} and {peers[peer][1]:.0f}"
        row(f"{job}, 1,000 runs of {trials:,}", ours, peer, peers[peer][0], note)
        long = 2_000_000 // arms
        alone = best_time(partial(simulated, rates, policy, long, 1), 0.3)[0]
        row(
            f"{job}, one run of {long:,}",
            alone,
            "numba loop",
            best_time(partial(loop, long, 1), 0.3)[0],
        )

heading("A live Thompson bandit (one choice and one update)")
for arms in (2, 8, 100):
    lucks = np.random.default_rng(0).random(50_000).tolist()
    theirs = best_time(partial(live_river, arms, lucks[:5000]), 0.3)[0] / 5000
    for label, options in (("", {}), (", refresh=1", {"refresh": 1})):
        row(
            f"{arms} arms{label}",
            best_time(partial(live, arms, lucks, **options), 0.3)[0] / len(lucks),
            "river",
            theirs,
        )
row(
    "8 arms, a million trials",
    best_time(partial(live, 8, lucks * 20), 0, 1)[0] / 1e6,
    "ours, the first 50,000",
    best_time(partial(live, 8, lucks), 0.3)[0] / len(lucks),
)
