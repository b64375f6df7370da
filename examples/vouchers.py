"""A made-up win-back test of two offers: who should get which, and what would that have earned?"""

import numpy as np
import polars as pl

import bestarm as ba

OFFERS = ["nothing", "free shipping", "voucher"]
rng = np.random.default_rng(0)


def a_campaign(size: int) -> pl.DataFrame:
    """Free shipping works in the country, and a voucher on those who have been away for long."""
    days_away, region = rng.integers(30, 365, size), rng.choice(["city", "country"], size)
    offer = rng.choice(OFFERS, size)
    chance = np.full(size, 0.10)
    chance += 0.06 * (offer == "free shipping") * (region == "country")
    chance += 0.10 * (offer == "voucher") * (days_away > 240)
    bought = rng.random(size) < chance
    return pl.DataFrame({"days_away": days_away, "region": region, "arm": offer, "bought": bought})


found = ba.target(a_campaign(60_000), costs={"free shipping": 0.02, "voucher": 0.03})
print(found)
print(f"\n{found.rule.to_sql()}\n")
ba.charts.groups(found).save("vouchers-groups.svg")

later = ba.evaluate(a_campaign(30_000), found.rule, reward="bought", probability=1 / 3)
print(later.text)
ba.charts.worths(later).save("vouchers-worths.svg")
