"""A test's design, and the power of the verdict that it will get."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from bestarm.core.arrays import Floats
from bestarm.core.moments import Magnitudes
from bestarm.planning.boxes import Box
from bestarm.stats.classical import power as formulas
from bestarm.stats.classical.pairwise import value_pvalues
from bestarm.stats.rare_values import awaited
from bestarm.stats.resampling.draws import in_blocks

Method = Literal["formula", "exact", "simulated"]
MOST_PER_ARM = 1e15
_ALLOWED_ERROR = 0.0075  # in power, before the formula gives way
_EXACT_VARIANCE = 2500  # of the smallest arm's count; above it the formula is within that error
_SAFE_SKEW = 0.05  # of the smallest arm's mean, likewise
_SAFE_SIZE = 40
_FEWEST_CLUSTERS = 1.5


class ClusterShape(NamedTuple):
    """How past units came in clusters.

    Attributes:
        size: The units of an average cluster.
        evenness: The share of the clusters that they are worth, as they differ in size.
        design_effect: How many times the variance of independent units their mean has.
    """

    noun: str
    size: float
    evenness: float
    design_effect: float


@dataclass(frozen=True)
class Design:
    """One variant, the smallest, is at `target`; every other arm is at `baseline`.

    Attributes:
        limit: If the question is whether it is no worse, the lift that it must be shown to clear.
        awaits: Whether the verdict's gap must survive a large value that has not come yet.
    """

    baseline: float
    target: float
    per_arm: float  # on average
    alpha: float
    sides: int
    shares: Floats  # the control's first
    sd: float | None = None
    box: Box | None = None
    saving: float = 0.0
    clusters: ClusterShape | None = None
    limit: float | None = None
    awaits: bool = True
    seed: int = 0

    @property
    def sizes(self) -> Floats:
        return np.maximum(np.ceil(self.per_arm * self.shares.size * self.shares - 1e-6), 2)

    @property
    def _better_first(self) -> Floats:
        at = 1 + int(self.shares[1:].argmin())
        worth = np.rint(
            self.sizes / (1 - self.saving)
        )  # with less variance, each visitor counts for more
        return np.append(worth[at], np.delete(worth, at))

    def power(self, method: Method) -> float:
        sizes, level, ratio = self._better_first, self.alpha / self.sides, 1.0
        if self.limit is not None:  # against the control alone; the variants share α
            sizes, level = sizes[:2], level / (sizes.size - 1)
            ratio = 1 + self.limit * math.copysign(1, self.baseline)
        if self.sd is None and not self.clusters:
            if self.limit is not None:
                return formulas.no_worse_rate_power(self.baseline, self.target, ratio, sizes, level)
            formula = formulas.exact_rate_power if method == "exact" else formulas.rate_power
            return formula(self.baseline, self.target, sizes, level)
        if method == "simulated":
            return self._simulated_power(sizes, level)
        sd, own_sd = self._sd_at(self.baseline), self._sd_at(self.target)
        gap = self.target - ratio * self.baseline
        credit = self._expected_awaited(sizes, own_is_higher=gap > 0)
        if self.clusters:
            worth = self.clusters.evenness / self.clusters.size
            narrowing = math.sqrt(worth * self.clusters.design_effect * (1 - self.saving))
            sizes = np.maximum(sizes * (1 - self.saving) * worth, _FEWEST_CLUSTERS)
            sd, own_sd = narrowing * sd, narrowing * own_sd
        return formulas.mean_power(gap, ratio * sd, own_sd, sizes, level, credit)

    def _sd_at(self, mean: float) -> float:
        if self.sd is None:
            return math.sqrt(mean * (1 - mean))
        return self.sd * (mean / self.baseline if self.box and self.box.scales else 1)

    def _expected_awaited(self, sizes: Floats, own_is_higher: bool) -> Any:
        """What it adds to the lower arm's mean. Values known only by mean and sd are taken as sales."""
        if (
            self.sd is None
            or not self.awaits
            or (self.box is None and min(self.baseline, self.target) <= 0)
        ):
            return 0.0

        def expected(mean: float, size: Any) -> Magnitudes:
            absolute = self.box.absolute if self.box and not self.box.scales else mean
            return Magnitudes(size * absolute, size * (mean**2 + self._sd_at(mean) ** 2), 0 * size)

        own, others = expected(self.target, sizes[0]), expected(self.baseline, sizes[1:])
        if own_is_higher:
            return awaited(own, others, sizes[0] + sizes[1:]) / sizes[1:]
        return awaited(others, own, sizes[0] + sizes[1:]) / sizes[0]

    def best_method(self) -> Method:
        """Keep the formula unless the real rule's power is known to differ from it."""
        if self.clusters or self.limit is not None:
            return "formula"
        smallest, rates = self.sizes.min(), (self.baseline, self.target)
        if self.sd is None:
            variances = [rate * (1 - rate) for rate in rates]
            affordable = self.sizes.max() * max(variances) < 400 * _EXACT_VARIANCE
            doubtful = smallest * min(variances) < _EXACT_VARIANCE and affordable
        elif self.box is None:
            doubtful = smallest < _SAFE_SIZE and (
                self.sizes.size > 2 or np.ptp(self.sizes) > 0 or smallest < 10
            )
        else:
            doubtful = smallest < _SAFE_SIZE or abs(self.box.moment(3)) > _SAFE_SKEW * math.sqrt(
                smallest
            )
        method: Method = "exact" if self.sd is None else "simulated"
        return (
            method
            if doubtful and abs(self.power(method) - self.power("formula")) > _ALLOWED_ERROR
            else "formula"
        )

    def solved(
        self, unknown: str, power: float, method: Method, lower: bool = False
    ) -> "Design | None":
        """Set `per_arm`, `target` or `alpha` so that the power is reached; None if it cannot be."""
        sign = -1 if lower else 1
        room = (self.baseline if lower else 1 - self.baseline) if self.sd is None else math.inf
        room = min(room, self.baseline) if lower and self.box and self.box.scales else room
        highest = {
            "per_arm": MOST_PER_ARM,
            "target": min(room * (1 - 1e-9), 1e9 * (self.sd or 1)),
            "alpha": 0.5,
        }

        def with_value(value: float) -> Design:
            changed = {unknown: self.baseline + sign * value if unknown == "target" else value}
            return replace(self, **changed)  # type: ignore[arg-type]

        guess = abs(self.target - self.baseline) if unknown == "target" else getattr(self, unknown)
        found = formulas.least(
            lambda value: with_value(value).power(method),
            power,
            guess,
            2 if unknown == "per_arm" else 1e-100,
            highest[unknown],
            {"formula": 1e-10, "exact": 1e-3, "simulated": 0.01}[method],
            whole=unknown == "per_arm",
        )
        return None if found is None else with_value(found)

    def _simulated_power(self, sizes: Floats, level: float) -> float:
        normal = self.baseline + (self.sd or 0) * ndtri((np.arange(20_000) + 0.5) / 20_000)
        box = self.box or Box(self.baseline, normal)
        better = box.moved_to(self.target, scale=self.box is not None and box.scales)
        sign, steps = math.copysign(1, self.target - self.baseline), sum(map(box.steps, sizes))

        def draw(count: int, rng: "np.random.Generator") -> Floats:
            own, wins = better.drawn(int(sizes[0]), count, rng), np.ones(count)
            for size in sizes[1:]:
                other = box.drawn(int(size), count, rng)
                higher, lower = (own, other) if sign > 0 else (other, own)
                credit = awaited(higher.magnitudes, lower.magnitudes, sizes[0] + size)
                wins *= value_pvalues(higher.moments, lower.moments, credit) < level
            return wins

        runs = int(min(max(4e9 / steps, 6000), 40_000))
        return float(in_blocks(draw, runs, steps + 200 * sizes.size, self.seed, None).mean())
