"""The arms of one metric against each other, by the rule that the design calls for."""

import math
from functools import cached_property

import numpy as np

from bestarm.analysis import rules
from bestarm.analysis.design import Design
from bestarm.analysis.results import Rule
from bestarm.analysis.scales import Gap, scale_of
from bestarm.analysis.settings import Settings
from bestarm.core.arrays import Floats
from bestarm.core.tally import Tally
from bestarm.stats.classical.intervals import UNKNOWN, Estimate
from bestarm.stats.sequential import intervals as any_look
from bestarm.stats.sequential.evidence import Evidence


class Comparison:
    """Compares the arms of a tally of one column. Each figure is worked out when first read."""

    def __init__(
        self, tally: Tally, design: Design, settings: Settings, evidence: Evidence | None = None
    ) -> None:
        self.tally = tally
        self.design = design
        self.settings = settings
        self.scale = scale_of(tally)
        self._kept_evidence = evidence
        needs_periods = design.split_moved and not self.scale.has_test_by_period
        self.rule: Rule = "sequential" if design.is_watched or needs_periods else "fixed"
        self._is_by_period = design.split_moved or self.rule == "sequential"

    @cached_property
    def evidence(self) -> Evidence:
        if self._kept_evidence:
            return self._kept_evidence
        settings = self.settings
        evidence = rules.new_evidence(self.tally, settings)
        return evidence.through(self.tally.moments, settings.held_periods, settings.closed_periods)

    @cached_property
    def pvalues(self) -> Floats:
        """One-sided, at [i, j], that arm i is better than arm j."""
        if self.rule == "sequential":
            return np.exp(-self.evidence.log_peak)
        above = self.scale.pvalues(by_period=self.design.split_moved)
        return above.T if self.settings.lower_is_better else above

    @cached_property
    def standing(self) -> rules.Standing:
        if self.rule == "sequential":
            return self.sequential_standing
        return rules.fixed(self.pvalues, self.settings.alpha, self.design.control)

    @property
    def sequential_standing(self) -> rules.Standing:
        return rules.sequential(self.evidence, self.design.control, self.design.retired)

    @cached_property
    def against_control(self) -> dict[int, Gap]:
        control = self.design.control
        variants = (arm for arm in range(len(self.tally.arms)) if arm != control)
        return {arm: self._gap(arm, control, self.settings.alpha) for arm in variants}

    def gap(self, arm: int, other: int) -> Gap:
        if other == self.design.control:
            return self.against_control[arm]
        return self._gap(arm, other, self.settings.alpha)

    def good_enough(self, order: list[int]) -> int | None:
        """Find an arm that no other beats by more than the margin. `order` has the best first."""
        margin = self.settings.margin
        if margin is None:
            return None
        first, *rest = [arm for arm in order if self.standing.left[arm]]
        if self._is_by_period:
            return next((arm for arm in (first, *rest) if self.evidence.good_enough[arm]), None)
        two_sided = 2 * self.settings.alpha / len(order)
        for arm in rest:
            higher, lower = (first, arm) if self.settings.lower_is_better else (arm, first)
            if not self._gap(higher, lower, two_sided).lift.high < margin:
                return None
        return first

    def _gap(self, i: int, j: int, alpha: float) -> Gap:
        if not (self.scale.visitors[i] and self.scale.visitors[j]):
            return Gap(UNKNOWN, UNKNOWN)
        return (
            self._gap_by_period(i, j, alpha) if self._is_by_period else self.scale.gap(i, j, alpha)
        )

    def _gap_by_period(self, i: int, j: int, alpha: float) -> Gap:
        """These intervals compare arms within each period, and hold at every look."""
        periods, mean = self.tally.moments, self.tally.mean
        pair = periods.at((..., i)), periods.at((..., j))
        if self.evidence.by_values:
            difference, base = any_look.mean_difference(*pair, alpha, self.evidence.lift)
            if base <= 0:
                return Gap(UNKNOWN, difference)
            value, low, high = (part / base for part in difference)
            return Gap(Estimate(value, max(low, self.scale.least_lift), high), difference)
        lift = any_look.rate_lift(*pair, alpha, self.evidence.lift) if mean[j] else UNKNOWN
        amount = lift.value * mean[j] if math.isfinite(lift.value) else mean[i] - mean[j]
        return Gap(lift, UNKNOWN._replace(value=float(amount)))
