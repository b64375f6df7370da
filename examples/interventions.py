"""Eight interventions and 240 trials: an even split against Thompson sampling."""

import bestarm as ba

RATES = [0.10, 0.15, 0.20, 0.25, 0.30, 0.35, 0.45, 0.60]
POLICIES = {"even": ba.policies.RoundRobin(), "thompson": ba.policies.Thompson()}
sim = ba.simulate(RATES, POLICIES, trials=240, runs=1000, cost=1, history=True, rng=1)

even = sim["even"].history.tally.pooled
beliefs = ba.stats.posterior(even.arm_total, even.arm_visitors)
print("One run of the even split, 30 trials apiece:", beliefs, sep="\n\n")
ba.charts.estimates(ba.analyze(even), true_rates=RATES).save("even-estimates.svg")
ba.charts.posteriors(beliefs).save("even-posteriors.svg")
ba.charts.pairwise(beliefs).save("even-pairwise.svg")

try:
    sampled = ba.stats.posterior(even.arm_total, even.arm_visitors, method="mcmc", rng=0)
    print("\nMCMC is within a point of each mean:", abs(sampled.mean - beliefs.mean).max() < 0.01)
except ImportError as error:
    print(error)

print("", sim, sep="\n")
ba.charts.trials(sim, "thompson").save("thompson-trials.svg")
ba.animate(sim, "thompson.gif", "thompson")
