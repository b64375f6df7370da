"""The phrases that give the figures of the leader and its rival."""

import math
from collections.abc import Callable

from bestarm.analysis.findings import Findings
from bestarm.core.arrays import Flags
from bestarm.core.tally import Tally
from bestarm.core.wording import decimals, level, number, percent, plural_of
from bestarm.stats.classical.intervals import Estimate


def mean_texts(tally: Tally) -> list[str]:
    """Write the arms' means with one number of decimals, enough to tell them apart."""
    means = tally.mean.tolist()
    largest, spread = max(map(abs, means)), max(means) - min(means)
    if tally.in_percent:
        places = max(2, decimals(100 * largest, 3))
        return [f"{100 * mean:.{places}f}%" for mean in means]
    places = max(decimals(largest, 4), min(decimals(spread, 2), decimals(largest, 12)))
    return [f"{mean:,.{places}f}" if largest < 1e15 else number(mean) for mean in means]


class Figures:
    """Lifts are worded as the table has them: a variant's over the control, whichever leads."""

    def __init__(self, found: Findings) -> None:
        self.found = found
        self.tally = found.comparison.tally
        self.gap = found.pair.gap
        self.names = self.tally.short_arms
        self.leader, self.rival = self.names[found.leader], self.names[found.rival]
        self.arm, self.base = self.names[found.pair.arm], self.names[found.pair.base]
        self.control = self.names[found.comparison.design.control]

    def arms(self, chosen: Flags) -> list[str]:
        return [name for name, flag in zip(self.names, chosen.tolist(), strict=True) if flag]

    @property
    def totals_mislead(self) -> bool:
        return self._differs_from_the_totals(by=0.1)

    def _differs_from_the_totals(self, by: float) -> bool:
        if not self.found.comparison.design.split_moved:
            return False
        pooled = self.tally.mean[self.found.pair.arm] - self.tally.mean[self.found.pair.base]
        within = self.gap.difference.value
        return not abs(pooled - within) <= by * abs(within)

    def against(self) -> str:
        means = mean_texts(self.tally)
        return f"{means[self.found.leader]} against {means[self.found.rival]} for {self.rival}"

    def lead(self) -> str:
        found = self.found
        if self.totals_mislead and math.isfinite(self.gap.difference.value):
            is_ahead = found.comparison.settings.sign * self.gap.difference.value > 0
            first, second = (self.arm, self.base) if is_ahead else (self.base, self.arm)
            return f"{first} leads {second} within the same periods"
        if self.tally.arm_visitors[found.leader] and not self.tally.arm_visitors[found.rival]:
            return f"{self.leader} leads, and {self.rival} has no figures yet"
        if self.tally.mean[found.leader] == self.tally.mean[found.rival]:
            return f"{self.leader} ties with {self.rival} at {mean_texts(self.tally)[found.leader]}"
        return f"{self.leader} leads with {self.against()}"

    def size(self) -> str:
        """The sentence that sizes a win."""
        lift, difference = self.gap.lift, self.gap.difference
        subject = (
            "That is" if self.found.pair.arm == self.found.leader else f"That makes {self.arm}"
        )
        absolute = self.amount(difference.value)
        if self.totals_mislead:
            absolute += "; the totals mislead, because the split changed"
        elif self._differs_from_the_totals(by=0.02):
            absolute += ", within the same periods"
        if not (math.isfinite(lift.value) and math.isfinite(lift.high)):
            return f"{subject} {absolute}{self._range(difference, self._difference)}."
        return f"{subject} {_moved(lift.value)}{self._range(lift, percent)}, or {absolute}."

    def amount(self, difference: float) -> str:
        amount, denominator = abs(difference), self.tally.denominator
        if self.tally.in_percent:
            among = 1000 * 10 ** max(decimals(amount * 1000, 1), 0)
            things = denominator or plural_of(self.tally.noun)
            way = "more" if difference > 0 else "fewer"
            return f"{amount * among:,.0f} {way} per {among:,} {things}"
        each = "" if denominator else f" per {self.tally.noun}"
        return f"{number(amount, 3)} {'more' if difference > 0 else 'less'}{each}"

    def allowed(self) -> str | None:
        """What the range still allows, short of a win. None if it would claim one."""
        if not self.found.pair.agrees:
            return None
        lift, difference = self.gap.lift, self.gap.difference
        is_relative = math.isfinite(lift.high) or not math.isfinite(difference.low)
        _, low, high = lift if is_relative else difference
        if not math.isfinite(low) or (is_relative and low <= -1 and math.isinf(high)):
            return "the data still allow a difference of any size"

        def bound(value: float) -> str:
            way = "lower" if value < 0 else "higher"
            if math.isinf(value):
                return f"many times {way}"
            return _moved(value) if is_relative else f"{self._difference(abs(value))} {way}"

        span = f"from {bound(low)} to {bound(high)}"
        return f"the data still allow {self.arm} to be anywhere {span} than {self.base}"

    def _difference(self, value: float) -> str:
        return f"{number(100 * value, 2)} points" if self.tally.in_percent else number(value, 3)

    def _range(self, estimate: Estimate, write: Callable[[float], str]) -> str:
        low, high = sorted((abs(estimate.low), abs(estimate.high)))
        if not (self.found.pair.agrees and math.isfinite(high)):
            return ""
        alpha = self.found.comparison.settings.alpha
        return f" ({level(alpha)} range {write(low)} to {write(high)})"


def _moved(lift: float) -> str:
    return f"{percent(abs(lift))} {'lower' if lift < 0 else 'higher'}"
