"""What the policies earn, and how soon they decide. These figures are seeded, not timed."""

import numpy as np
from scipy.stats import norm

import bestarm as ba
from bestarm.policies import Decide, Earn, Thompson, Uniform

print(
    "\n| Eight rates, uniform in | Trials | Even split | Thompson | Earn | Earn / Thompson | The same, worst 1% of runs |"
)
print("|---|--:|--:|--:|--:|--:|--:|")
for low, high, trials in (
    (0.01, 0.02, 200_000),
    (0.01, 0.1, 200_000),
    (0.1, 0.9, 20_000),
    (0.8, 0.95, 20_000),
):
    rates = np.random.default_rng(0).uniform(low, high, (1000, 8))
    sim = ba.simulate(
        rates, [Uniform(), Thompson(), Earn()], trials=trials, refresh=trials // 200, rng=0
    )
    even, thompson, earn = (runs.regret.mean() for runs in sim.values())
    worst = np.quantile(sim["Earn"].regret, 0.99) / np.quantile(sim["Thompson"].regret, 0.99)
    print(
        f"| {low:.0%} to {high:.0%} | {trials:,} | {even:,.0f} | {thompson:,.0f} | {earn:,.0f} | {earn / thompson:.2f} | {worst:.2f} |"
    )

print("\n| Rates | Fixed test | Even split, sequential | Decide | Decide / fixed | Wrong winners |")
print("|---|--:|--:|--:|--:|--:|")
for label, rates in {
    "eight graded, 1.0% to 2.0%": np.linspace(0.01, 0.02, 8),
    "eight graded, 3% to 6.5%": np.linspace(0.03, 0.065, 8),
    "one at 6% among seven at 5%": np.array([0.05] * 7 + [0.06]),
    "two, 5% and 6%": np.array([0.05, 0.06]),
}.items():
    a, b = rates[-2:]
    spreads = np.sqrt([(a + b) * (1 - (a + b) / 2), a * (1 - a) + b * (1 - b)])
    fixed = int(len(rates) * (norm.ppf([0.975, 0.8]) @ spreads / (b - a)) ** 2)
    sim = ba.simulate(
        rates, [Uniform(), Decide()], trials=8 * fixed, runs=400, refresh=fixed // 50, rng=0
    )
    even, decide = (np.nan_to_num(runs.verdict_at, nan=8 * fixed).mean() for runs in sim.values())
    wrong = sim["Decide"].summary["wrong_verdict"].mean
    print(
        f"| {label} | {fixed:,} | {even:,.0f} | {decide:,.0f} | {decide / fixed:.2f} | {wrong:.1%} |"
    )
