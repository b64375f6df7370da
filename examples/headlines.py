"""Three headlines with 14, 8 and 12 clicks of 1,000."""

import bestarm as ba

clicks = {"A": [14, 986], "B": [8, 992], "C": [12, 988]}
by_formula = ba.stats.chi_square(clicks)
resampled = ba.stats.chi_square(clicks, n_resamples=99_999)
print(by_formula)
print(f"\nFrom random tables: p = {resampled.pvalue:.2f}")
print(f"Fisher's exact test: p = {ba.stats.fisher_exact(clicks).pvalue:.4f}\n")
ba.charts.distribution(resampled).save("headlines-distribution.svg")
ba.charts.residuals(by_formula).save("headlines-residuals.svg")

policies = {f"ε = {epsilon}": ba.policies.EpsilonGreedy(epsilon) for epsilon in (1, 0.3, 0.1, 0)}
sim = ba.simulate([0.014, 0.008, 0.012], policies, trials=30_000, runs=1000, rng=0)
print(sim)
ba.charts.regret(sim).save("headlines-regret.svg")
