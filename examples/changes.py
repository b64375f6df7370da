"""The Thompson run goes on: a better intervention joins, and then behaviour changes."""

import numpy as np

import bestarm as ba
from bestarm.policies import Thompson

RATES = dict(zip("ABCDEFGH", [0.10, 0.15, 0.20, 0.25, 0.30, 0.35, 0.45, 0.60], strict=True))
first = ba.simulate(RATES, Thompson(), trials=240, runs=1000, history=True, rng=1).one().history

bandit = ba.Bandit(RATES, Thompson(), start=first.tally, cost=1, rng=0)
bandit.add_arm("I")
rates, world = RATES | {"I": 0.75}, np.random.default_rng(0)
for _ in range(360):
    arm = bandit.choose()
    bandit.update(arm, world.random() < rates[arm])
print(f"After I joins: {bandit.reward:.0f} successes for a cost of {bandit.cost:.0f}.")
print(f"I now gets {bandit.weights['I']:.0%} of the trials.\n")
ba.charts.traffic(bandit).save("ninth-traffic.svg")

# From trial 600, I stops working well and F becomes the best.
changing = ba.Environment(rates, joins={"I": 240}, switch={600: rates | {"I": 0.5, "F": 0.8}})
policies = {"remembers": Thompson(), "forgets": Thompson(half_life=400)}
sim = ba.simulate(changing, policies, trials=3000, runs=1000, rng=0)
print(sim)
ba.charts.regret(sim).save("change-regret.svg")
