"""Power by resampling: two batters, and time on a site."""

import numpy as np

import bestarm as ba

weaker, stronger = [1] * 200 + [0] * 800, [1] * 330 + [0] * 670
batting = ba.power(weaker, stronger, per_arm=25, test="z", n_simulations=200_000, rng=0)
print(batting)
needed = ba.power(weaker, stronger, power=0.75, test="z", n_simulations=200_000, rng=0)
print(f"\nA power of 75% takes about {needed.per_arm} at-bats each.\n")

seconds = np.random.default_rng(0).gamma(2, 60, 2000)  # stands in for past visits
longer = ba.power(seconds, effect=25, power=0.8, test="permutation", rng=0)
print(longer)
ba.charts.power(longer).save("time-power.svg")
