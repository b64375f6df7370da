"""The arms of one metric against each other, by the rule that the design calls for."""

import math
from functools import cached_property

import numpy as np

from bestarm.analysis import rules
from bestarm.analysis.beliefs import scale_in_noise
from bestarm.analysis.design import Design
from bestarm.analysis.judges.bets import Bets
from bestarm.analysis.judges.judge import NO_GAP, Gap, Judge
from bestarm.analysis.judges.means import Means
from bestarm.analysis.judges.rates import PooledRates, RatesWithinPeriods
from bestarm.analysis.periods import Periods
from bestarm.analysis.results import Rule
from bestarm.analysis.scales import Scale, scale_of
from bestarm.analysis.settings import Settings
from bestarm.core.arrays import Floats, divide
from bestarm.core.tally import Tally
from bestarm.stats.classical.yardsticks import PLAIN, AnyLook, OneLook, Yardstick
from bestarm.stats.rare_values import awaited_by_pair
from bestarm.stats.sequential.evidence import Evidence

# Looking after every visitor, equal arms reach a p-value this far under α about 3% of α times.
_BEYOND_ANY_LOOK = 1e-4


class Comparison:
    """Compares the arms of a tally of one column. Each figure is worked out when first read.

    `awaits` says whether a gap must survive a large value that has not come yet.
    """

    def __init__(
        self,
        tally: Tally,
        design: Design,
        settings: Settings,
        evidence: Evidence | None = None,
        *,
        awaits: bool = True,
    ) -> None:
        self.tally = tally
        self.design = design
        self.settings = settings
        self.scale = scale_of(tally, design.split_moved)
        self.periods = Periods(tally)
        # A period of running totals has earlier visitors' outcomes, so they are one bet, if they can be.
        self._by_period = tally.pooled if design.is_cumulative and not design.split_moved else tally
        self.magnitudes = self._by_period.magnitudes if awaits and not tally.in_percent else None
        self._kept_evidence = evidence
        self._gaps: dict[tuple[int, int, float], Gap] = {}
        # Only the bets can compare independent values within periods.
        needs_bets = design.split_moved and not (tally.is_rate or tally.clusters)
        self.rule: Rule = "sequential" if design.is_watched or needs_bets else "fixed"
        self.by_bets = self.rule == "sequential" and not tally.clusters

    @property
    def has_rare_values(self) -> bool:
        if self.magnitudes is None:
            return False
        return bool(awaited_by_pair(self.magnitudes.summed(), self.tally.arm_visitors).any())

    @cached_property
    def noise(self) -> OneLook:
        """How many times the variance of chance each pair's periods have, where that counts."""
        return self.periods.noise() if self.design.counts_noise else PLAIN

    @cached_property
    def most_noise(self) -> float:
        return 1.0 if self.noise is PLAIN else float(self.noise.factor.max())

    @cached_property
    def shown_scale(self) -> Scale:
        """The scale of each arm's own range and posterior."""
        if self.noise is PLAIN:
            return self.scale
        return scale_in_noise(self.tally, self.design.split_moved, self.most_noise)

    @cached_property
    def evidence(self) -> Evidence:
        if self._kept_evidence:
            return self._kept_evidence
        settings = self.settings
        evidence = rules.new_evidence(self.tally, settings, self.noise.factor)
        return evidence.through(self._by_period.moments, self.magnitudes, settings.held_periods)

    @cached_property
    def judge(self) -> Judge:
        tally = self.tally
        if self.by_bets:
            return Bets(self._by_period, self.evidence, self.settings, self.noise, self.magnitudes)
        if tally.is_rate and not tally.clusters:
            kind = RatesWithinPeriods if self.design.split_moved else PooledRates
            return kind(tally, self.noise)
        return self._means(AnyLook() if self.rule == "sequential" else self.noise)

    def _means(self, yardstick: Yardstick) -> Means:
        return Means(self.tally, self.scale.arms, yardstick, self.magnitudes)

    def _better(self, judge: Judge) -> Floats:
        return judge.above.T if self.settings.lower_is_better else judge.above

    @cached_property
    def pvalues(self) -> Floats:
        """One-sided, at [i, j], that arm i is better than arm j."""
        return self._better(self.judge)

    def pvalue(self, i: int, j: int) -> float:
        """Two-sided."""
        return min(2 * float(min(self.pvalues[i, j], self.pvalues[j, i])), 1.0)

    @cached_property
    def standing(self) -> rules.Standing:
        if self.by_bets:
            return rules.sequential(self.evidence, self.design.control, self.design.retired)
        return rules.fixed(self.pvalues, self.settings.alpha, self.design.control)

    def holds_at_any_look(self, winner: int) -> bool:
        """Say whether the win would stand, had the test been stopped because it looked good."""
        alpha, control = self.settings.alpha, self.design.control
        if self.rule == "sequential":
            return True
        if np.delete(self.pvalues[winner], winner).max() < _BEYOND_ANY_LOOK * alpha:
            return True
        if self.tally.clusters:
            watched = rules.fixed(self._better(self._means(AnyLook())), alpha, control)
        else:
            watched = rules.sequential(self.evidence, control, self.design.retired)
        return watched.winner == winner

    def gap(self, arm: int, base: int, alpha: float | None = None) -> Gap:
        key = arm, base, self.settings.alpha if alpha is None else alpha
        if key not in self._gaps:
            are_seen = self.tally.arm_visitors[arm] and self.tally.arm_visitors[base]
            self._gaps[key] = self.judge.gap(*key) if are_seen else NO_GAP
        return self._gaps[key]

    def worst(self, arm: int, base: int, alpha: float) -> float:
        """The most that the arm could be worse than the base, as a share of it, at a one-sided α."""
        gap = self.gap(arm, base, 2 * alpha)
        return gap.worst(self.settings.sign, float(self.tally.mean[base]))

    def lift_error(self, arm: int, base: int) -> float | None:
        """The standard error of the log of a ratio of two means, if both are positive."""
        (own, theirs), (own_variance, their_variance) = self._means_and_variances(arm, base)
        if not (own > 0 and theirs > 0):
            return None
        variance = own_variance / own / own + their_variance / theirs / theirs
        variance *= self.noise.at(arm, base).factor
        if self.design.split_moved and not self.tally.clusters:
            pair = self.tally.visitors[:, [arm, base]]
            variance *= float(divide(_harmonic(pair.sum(axis=0)), _harmonic(pair).sum()))
        return math.sqrt(variance) or None

    def _means_and_variances(self, *arms: int) -> tuple[list[float], list[float]]:
        means, variances = self.tally.mean, self.scale.variances
        return [float(means[arm]) for arm in arms], [float(variances[arm]) for arm in arms]

    def good_enough(self, order: list[int]) -> int | None:
        """Find an arm that no other beats by more than the margin. `order` has the best first."""
        margin = self.settings.margin
        if margin is None:
            return None
        first, *rest = [arm for arm in order if self.standing.left[arm]]
        if self.by_bets:
            return next((arm for arm in (first, *rest) if self.evidence.good_enough[arm]), None)
        two_sided = 2 * self.settings.alpha / len(order)
        for arm in rest:
            higher, lower = (first, arm) if self.settings.lower_is_better else (arm, first)
            if not self.gap(higher, lower, two_sided).lift.high < margin:
                return None
        return first


def _harmonic(pair: Floats) -> Floats:
    """What two arms of these sizes are worth to their comparison."""
    return divide(pair.prod(axis=-1), pair.sum(axis=-1))
