"""The verdict in plain words."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bestarm.analysis.comparison import Comparison
from bestarm.analysis.guardrails import Objections
from bestarm.analysis.results import Segments, Status, StillNeeded
from bestarm.analysis.scales import Gap
from bestarm.core.arrays import Flags
from bestarm.core.options import option
from bestarm.core.tally import Tally
from bestarm.core.wording import (
    decimals,
    level,
    listing,
    number,
    percent,
    plural,
    plural_of,
    rounded,
    shorten,
)
from bestarm.reading import Reading
from bestarm.reading import vocabulary as v
from bestarm.stats.classical.intervals import Estimate


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What the sentences are made from. `gap` compares the `leader` with its `rival`."""

    reading: Reading
    comparison: Comparison
    status: Status
    leader: int
    rival: int
    gap: Gap
    safe_to_stop: bool
    needed: StillNeeded | None
    objections: Objections
    segments: Segments | None
    next_split: dict[str, float] | None


def verdict_text(found: Findings) -> str:
    return _Writer(found).text()


def mean_texts(tally: Tally) -> list[str]:
    """Write the arms' means with one number of decimals, enough to tell them apart."""
    means = tally.mean.tolist()
    largest, spread = max(map(abs, means)), max(means) - min(means)
    if tally.in_percent:
        places = max(2, decimals(100 * largest, 3))
        return [f"{100 * mean:.{places}f}%" for mean in means]
    places = max(decimals(largest, 4), min(decimals(spread, 2), decimals(largest, 12)))
    return [f"{mean:,.{places}f}" if largest < 1e15 else number(mean) for mean in means]


class _Writer:
    def __init__(self, found: Findings) -> None:
        comparison = found.comparison
        self.found = found
        self.tally = comparison.tally
        self.design = comparison.design
        self.settings = comparison.settings
        self.standing = comparison.standing
        self.visitors = self.tally.arm_visitors
        self.names = [shorten(name) for name in self.tally.arms]
        self.leader = self.names[found.leader]
        self.rival = self.names[found.rival]
        self.control = self.names[self.design.control]
        self.noun = self.tally.noun
        metric = self.tally.columns[0]
        is_vague = metric.casefold() in v.YES or metric == "value" or metric.startswith("field ")
        self.on = "" if is_vague else f" on {shorten(metric)}"

    def text(self) -> str:
        writers = {
            "winner": self._winner,
            "shortlist": self._shortlist,
            "equivalent": self._equivalent,
            "undecided": self._undecided,
            "untrusted": self._untrusted,
        }
        *findings, advice = writers[self.found.status]()
        objections = self.found.objections
        is_settled = self.found.status in ("winner", "equivalent")
        if is_settled and objections.block(self.found.leader):
            advice = objections.advice(self.found.leader)
        sentences = [*objections.warnings(), *findings, *self._caveats(), advice]
        if self.found.segments and self.found.segments.differ:
            column = shorten(self.found.segments.column)
            sentences.append(f"The lift differs by {column}, so see the segments first.")
        if self.found.next_split and not is_settled and self.found.status != "untrusted":
            sentences.append(self._next(self.found.next_split))
        return " ".join(sentences)

    def _caveats(self) -> list[str]:
        caveats = []
        assumed = self.found.reading.assumed
        if any(own.about == "direction" and not own.has_evidence for own in assumed):
            caveats.append(
                f"This takes higher {shorten(self.tally.columns[0])} as better; if it is worse, "
                f"add {option('lower_is_better', True)}."
            )
        if self.settings.platform_split:
            caveats.append(
                "This ranks the arms as delivered: the platform chose who saw what, so their "
                "audiences may differ."
            )
        return caveats

    def _next(self, split: dict[str, float]) -> str:
        largest_first = sorted(split, key=lambda arm: -split[arm])
        shares = [f"{percent(split[arm])} to {shorten(arm, 40)}" for arm in largest_first]
        return (
            f"Next, send {listing(shares, most=8)}. From now on export a row per arm and day, "
            f"change the split only between days, and keep {option('goal', self.settings.goal)}."
        )

    def _winner(self) -> list[str]:
        found = self.found
        if self._totals_mislead():
            opening = f"{self.leader} wins{self.on}: it beats {self.rival} within the same periods."
        else:
            opening = f"{self.leader} wins{self.on}: {self._against()}."
        if found.safe_to_stop:
            advice = f"Use {self.leader}: the evidence holds even if you stopped the test early."
        else:
            advice = (
                f"If the test ended as planned, use {self.leader}. If you stopped because it looked "
                "good, keep running: the evidence is too weak for an early stop."
            )
        return [opening, self._size(), advice]

    def _shortlist(self) -> list[str]:
        left = self.standing.left
        kept, dropped = self._arms(left), self._arms(~left)
        return [
            f"No single winner{self.on} yet: {listing(kept)} are still in the running, and you "
            f"can drop {listing(dropped)}.",
            f"{self._lead()}; {self._allowed()}.",
            self._ship() or f"To choose among them, {self._keep_running()}",
        ]

    def _equivalent(self) -> list[str]:
        margin = percent(self.settings.margin or 0)
        return [
            f"{self.leader} is good enough{self.on}: no other arm beats it by more than {margin}.",
            f"It has {self._against()}; {self._allowed()}.",
            f"You can stop the test and use {self.leader}.",
        ]

    def _undecided(self) -> list[str]:
        opening, total = f"No clear winner{self.on}", self.tally.total.sum()
        if thin := self._arms(self.visitors < 2):
            verb = "has" if len(thin) == 1 else "have"
            return [
                f"{opening}: {listing(thin)} {verb} too little data to compare.",
                "Collect more.",
            ]
        if self.tally.is_rate and total in (0, self.visitors.sum()):
            z_squared = -math.log(self.settings.alpha / 2)
            room = percent(1 - math.exp(-z_squared / self.visitors.min()))
            state = f"as high as {room}" if total == 0 else f"{room} short of that"
            return [
                f"{opening}: {'no' if total == 0 else 'every'} {self.noun} converted, in any arm.",
                f"An arm's true rate could still be {state}.",
                "Check that conversions are recorded, then collect more data.",
            ]
        if not self.tally.is_rate and not self.tally.pooled.squares.any():
            return [
                f"{opening}: within each arm every {self.noun} has the same value, so chance cannot be "
                "measured.",
                "Check that this column is the outcome.",
            ]
        if (
            self.settings.closed_periods is not None
            and self.settings.closed_periods <= self.settings.held_periods
        ):
            return [
                f"No verdict{self.on} yet: {self._lead()}.",
                "No arm is dropped until the first periods are in and their conversion windows have closed.",
            ]
        lift = self.found.gap.lift
        alone = lift.low > 0 or lift.high < 0
        doubt = "but that is not yet firm" if alone else "which could be chance"
        allowed = self._allowed()
        return [
            f"{opening}: {self._lead()}, {doubt}.",
            f"{allowed[0].upper()}{allowed[1:]}.",
            self._ship() or self._settle(),
        ]

    def _settle(self) -> str:
        if (needed := self.found.needed) is None:
            return f"To settle it, {self._keep_running()}"
        days = f" ({plural(needed.days, 'day')})" if needed.days else ""
        return (
            f"A lift of {100 * needed.lift:g}% would take about {rounded(needed.visitors)} more "
            f"{plural_of(self.noun)}{days} to settle: {self._keep_running()}"
        )

    def _untrusted(self) -> list[str]:
        units, lead = self.found.reading.units, f"{self._lead()}, but"
        if not self.design.split_failed and units:
            share = units.in_several_arms / (units.in_several_arms + units.kept)
            return [
                f"Do not trust this result: {share:.0%} of {plural_of(self.noun)} saw several arms.",
                f"{lead} leaving out so many could cause that.",
                f"Check that each {self.noun} keeps one arm. If {units.column} is not what was "
                f"randomized, pass {option('unit', 'none')}.",
            ]
        if self.design.split_moved:
            return [
                "Do not trust this result: the split changed between periods, against the plan.",
                f"{lead} the fault behind the change could cause that.",
                "Check for outages and for changes to targeting. If the change was on purpose, run "
                f"again without {option('split')}.",
            ]
        if empty := self._arms(self.visitors == 0):
            return [
                f"Do not trust this result yet: {listing(empty)} got no {plural_of(self.noun)}.",
                f"{lead} whatever kept them from there may have sent them elsewhere.",
                f"Find out why. If it was never shown, pass {option('exclude', empty[0])}.",
            ]
        due = self.settings.planned_shares(self.tally.arms) * self.visitors.sum()
        arm = int((np.abs(self.visitors - due) / np.sqrt(due)).argmax())
        gap = self.visitors[arm] / due[arm] - 1
        size = f"{percent(abs(gap))} {'more' if gap > 0 else 'fewer'}"
        plan = "an even split" if self.settings.split is None else "the planned split"
        example = "90/10" if len(due) == 2 else "/".join(["2"] + ["1"] * (min(len(due), 8) - 1))
        advice = (
            "Check for lost tracking, redirects and bots. If an ad or mail platform chose the "
            f"split, add {option('split', 'platform')}"
        )
        if self.settings.split is None:
            advice += f"; if you planned it, give it, as in {option('split', example)}"
        return [
            f"Do not trust this result yet: {self.names[arm]} got "
            f"{plural(self.visitors[arm], self.noun)}, {size} than {plan} would give it.",
            f"{lead} the arms may have reached different people.",
            f"{advice}.",
        ]

    def _arms(self, chosen: Flags) -> list[str]:
        return [name for name, flag in zip(self.names, chosen.tolist(), strict=True) if flag]

    def _totals_mislead(self) -> bool:
        if not self.design.split_moved:
            return False
        pooled = self.tally.mean[self.found.leader] - self.tally.mean[self.found.rival]
        within = self.found.gap.difference.value
        return not abs(pooled - within) <= 0.1 * abs(within)

    def _against(self) -> str:
        means = mean_texts(self.tally)
        return f"{means[self.found.leader]} against {means[self.found.rival]} for {self.rival}"

    def _lead(self) -> str:
        found = self.found
        if self._totals_mislead():
            return f"{self.leader} leads {self.rival} within the same periods"
        if self.tally.mean[found.leader] == self.tally.mean[found.rival]:
            return f"{self.leader} ties with {self.rival} at {mean_texts(self.tally)[found.leader]}"
        return f"{self.leader} leads with {self._against()}"

    def _size(self) -> str:
        lift, difference = self.found.gap
        absolute = self._amount(abs(difference.value), self.settings.sign > 0)
        if self._totals_mislead():
            absolute += "; the totals mislead, because the split changed"
        if not (math.isfinite(lift.value) and math.isfinite(lift.high)):
            return f"That is {absolute}{self._range(difference, self._difference)}."
        way = "higher" if self.settings.sign > 0 else "lower"
        return (
            f"That is {percent(abs(lift.value))} {way}{self._range(lift, percent)}, or {absolute}."
        )

    def _amount(self, amount: float, is_more: bool) -> str:
        denominator = self.tally.denominator
        if self.tally.in_percent:
            among = 1000 * 10 ** max(decimals(amount * 1000, 1), 0)
            things = denominator or plural_of(self.noun)
            return f"{amount * among:,.0f} {'more' if is_more else 'fewer'} per {among:,} {things}"
        each = "" if denominator else f" per {self.noun}"
        return f"{number(amount, 3)} {'more' if is_more else 'less'}{each}"

    def _difference(self, value: float) -> str:
        return f"{number(100 * value, 2)} points" if self.tally.in_percent else number(value, 3)

    def _range(self, estimate: Estimate, write: Callable[[float], str]) -> str:
        sign = self.settings.sign
        low, high = sorted((sign * estimate.low, sign * estimate.high))
        if not math.isfinite(high):
            return ""
        kind = f"{level(self.settings.alpha)} range" if low > 0 else "a cautious range is"
        return f" ({kind} {write(low)} to {write(high)})"

    def _allowed(self) -> str:
        lift, difference = self.found.gap
        is_relative = math.isfinite(lift.high) or not math.isfinite(difference.low)
        _, low, high = lift if is_relative else difference
        if not math.isfinite(low) or (low <= -1 and math.isinf(high)):
            return "the data still allow a difference of any size"

        def bound(value: float) -> str:
            way = "lower" if value < 0 else "higher"
            if math.isinf(value):
                return f"many times {way}"
            return f"{percent(abs(value)) if is_relative else self._difference(abs(value))} {way}"

        span = f"from {bound(low)} to {bound(high)}"
        return f"the data still allow {self.leader} to be anywhere {span} than {self.rival}"

    def _ship(self) -> str | None:
        beating = (self.standing.beats_control & self.standing.left).nonzero()[0].tolist()
        better = [self.names[arm] for arm in beating if not self.found.objections.block(arm)]
        if not better:
            return None
        wordings = {1: ("beats", "it"), 2: ("both beat", "either")}
        verb, which = wordings.get(len(better), ("all beat", "any"))
        return (
            f"{listing(better)} {verb} the control, {self.control}: ship {which}, or "
            f"{self._keep_running()}"
        )

    def _keep_running(self) -> str:
        if self.design.is_adaptive:
            return "keep the test running."
        if self.found.comparison.rule == "sequential":
            return "keep running with the split as it is."
        return f"keep running with the split as it is, and check back with {option('sequential', True)}."
