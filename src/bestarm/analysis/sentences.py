"""The verdict in plain words."""

import math
from dataclasses import dataclass

import numpy as np

from bestarm.analysis.comparison import Gap
from bestarm.analysis.results import Change, OtherMetric, Rule, Segments, Status, StillNeeded
from bestarm.analysis.rules import Standing
from bestarm.analysis.settings import Settings
from bestarm.core.tally import Tally
from bestarm.core.wording import decimals, level, listing, number, percent, plural, rounded, shorten
from bestarm.reading import Units
from bestarm.reading import vocabulary as v


@dataclass(frozen=True)
class Findings:
    """What the sentences are made from. `gap` compares the `leader` with its `rival`."""

    tally: Tally
    settings: Settings
    status: Status
    rule: Rule
    standing: Standing
    control: int
    leader: int
    rival: int
    gap: Gap
    moved: bool
    safe_to_stop: bool
    units: Units | None
    split_failed: bool
    next_split: dict[str, float] | None
    needed: StillNeeded | None
    harms: list[tuple[OtherMetric, Change]]
    segments: Segments | None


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
        self.found, self.tally, self.settings = found, found.tally, found.settings
        self.names = [shorten(name) for name in found.tally.arms]
        self.leader, self.rival = self.names[found.leader], self.names[found.rival]
        self.visitors = found.tally.pooled.visitors[0]
        metric = found.tally.columns[0]
        vague = metric.casefold() in v.YES or metric == "value" or metric.startswith("field ")
        self.on = "" if vague else f" on {shorten(metric)}"

    def text(self) -> str:
        sentences: list[str] = getattr(self, f"_{self.found.status}")()
        sentences = self._guarded(sentences)
        if (segments := self.found.segments) and segments.differ:
            sentences.append(
                f"The lift differs by {shorten(segments.column)}, so see the segments first."
            )
        metric = self.tally.columns[0]
        if v.mentions(metric, v.UNWANTED) and not self.settings.lower_is_better:
            sentences.insert(
                0,
                f"This takes higher {shorten(metric)} as better; if it is worse, add --lower-is-better.",
            )
        if self.settings.platform_split:
            sentences.insert(
                len(sentences) - 1,
                "This ranks the arms as delivered: the platform chose who saw what, so their "
                "audiences may differ.",
            )
        if self.found.next_split and self.found.status not in ("winner", "equivalent", "untrusted"):
            shares = sorted(self.found.next_split.items(), key=lambda pair: -pair[1])
            split = listing(
                (f"{percent(share)} to {shorten(arm, 40)}" for arm, share in shares), most=8
            )
            sentences.append(
                f"Next, send {split}. From now on export a row per arm and day, change the split "
                "only between days, and keep --goal."
            )
        return " ".join(sentences)

    def _guarded(self, sentences: list[str]) -> list[str]:
        """Harm to a guardrail comes first, and takes the place of advice to ship."""
        harms: dict[str, list[str]] = {}
        for metric, change in self.found.harms:
            size = (
                number(abs(change.difference or 0), 3)
                if change.lift is None
                else percent(abs(change.lift))
            )
            way = "higher" if metric.lower_is_better else "lower"
            harms.setdefault(shorten(change.name), []).append(
                f"{shorten(metric.name)} ({size} {way})"
            )
        warnings = [
            f"Do not ship {arm} as it is: it harms the guardrail{'s' * (len(own) > 1)} {listing(own)}."
            for arm, own in list(harms.items())[:3]
        ]
        if self.leader in harms and self.found.status in ("winner", "equivalent"):
            control = self.names[self.found.control]
            sentences = [*sentences[:-1], f"Keep {control}, unless that gain is worth the harm."]
        return warnings + sentences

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
        left = self.found.standing.left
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
                f"{opening}: {'no' if total == 0 else 'every'} visitor converted, in any arm.",
                f"An arm's true rate could still be {state}.",
                "Check that conversions are recorded, then collect more data.",
            ]
        if not self.tally.is_rate and not self.tally.pooled.squares.any():
            return [
                f"{opening}: within each arm every visitor has the same value, so chance cannot be "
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
            f"visitors{days} to settle: {self._keep_running()}"
        )

    def _untrusted(self) -> list[str]:
        found, lead = self.found, f"{self._lead()}, but"
        if not found.split_failed and found.units:
            share = found.units.in_several_arms / (found.units.in_several_arms + found.units.kept)
            return [
                f"Do not trust this result: {share:.0%} of visitors saw several arms.",
                f"{lead} leaving out so many could cause that.",
                "Check that a visitor keeps one arm. If the ID is not the visitor's, pass --unit none.",
            ]
        if found.moved:
            return [
                "Do not trust this result: the split changed between periods, against the plan.",
                f"{lead} the fault behind the change could cause that.",
                "Check for outages and for changes to targeting. If the change was on purpose, run "
                "again without --split.",
            ]
        due = self.settings.planned_shares(self.tally.arms) * self.visitors.sum()
        arm = int((np.abs(self.visitors - due) / np.sqrt(due)).argmax())
        gap = self.visitors[arm] / due[arm] - 1
        plan = "an even split" if self.settings.split is None else "the planned split"
        example = "90/10" if len(due) == 2 else "/".join(["2"] + ["1"] * (min(len(due), 8) - 1))
        return [
            f"Do not trust this result yet: {self.names[arm]} got {plural(self.visitors[arm], 'visitor')}, "
            f"{percent(abs(gap))} {'more' if gap > 0 else 'fewer'} than {plan} would give it.",
            f"{lead} the arms may have reached different people.",
            "Check for lost tracking, redirects and bots. If an ad or mail platform chose the split, "
            f"add --split platform; if you planned it, give it, as in --split {example}.",
        ]

    def _arms(self, chosen: np.ndarray) -> list[str]:
        return [name for name, flag in zip(self.names, chosen.tolist(), strict=True) if flag]

    def _totals_mislead(self) -> bool:
        found, mean = self.found, self.tally.mean
        pooled, within = mean[found.leader] - mean[found.rival], found.gap.difference.value
        return found.moved and not abs(pooled - within) <= 0.1 * abs(within)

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
        (lift, difference), sign = self.found.gap, self.settings.sign
        higher, more = (
            ("higher", "more")
            if sign > 0
            else ("lower", "fewer" if self.tally.in_percent else "less")
        )
        amount = abs(difference.value)
        if self.tally.in_percent:
            per = 1000 * 10 ** max(decimals(amount * 1000, 1), 0)
            absolute = f"{amount * per:,.0f} {more} per {per:,} visitors"
        else:
            absolute = f"{number(amount, 3)} {more}{' per visitor' * (self.tally.per == 'visitor')}"
        if self._totals_mislead():
            absolute += "; the totals mislead, because the split changed"
        ranged = lift if math.isfinite(lift.value) and math.isfinite(lift.high) else difference
        low, high = sorted((sign * ranged.low, sign * ranged.high))
        write = percent if ranged is lift else number
        kind = f"{level(self.settings.alpha)} range" if low > 0 else "a cautious range is"
        span = f" ({kind} {write(low, 2)} to {write(high, 2)})" if math.isfinite(high) else ""
        if ranged is lift:
            return f"That is {percent(abs(lift.value))} {higher}{span}, or {absolute}."
        return f"That is {absolute}{span}."

    def _allowed(self) -> str:
        lift, difference = self.found.gap
        ranged = lift if math.isfinite(lift.high) or self.tally.is_rate else difference
        if not math.isfinite(ranged.low) or (ranged.low <= -1 and math.isinf(ranged.high)):
            return "the data still allow a difference of any size"

        def bound(value: float) -> str:
            size = percent(abs(value)) if ranged is lift else number(abs(value), 3)
            return f"{'many times' if math.isinf(value) else size} {'lower' if value < 0 else 'higher'}"

        span = f"from {bound(ranged.low)} to {bound(ranged.high)}"
        return f"the data still allow {self.leader} to be anywhere {span} than {self.rival}"

    def _ship(self) -> str | None:
        standing, control = self.found.standing, self.names[self.found.control]
        harmful = {shorten(change.name) for _, change in self.found.harms}
        better = [
            arm for arm in self._arms(standing.beats_control & standing.left) if arm not in harmful
        ]
        if not better:
            return None
        verb, which = {1: ("beats", "it"), 2: ("both beat", "either")}.get(
            len(better), ("all beat", "any")
        )
        return f"{listing(better)} {verb} the control, {control}: ship {which}, or {self._keep_running()}"

    def _keep_running(self) -> str:
        if self.tally.adaptive:
            return "keep the test running."
        if self.found.rule == "sequential":
            return "keep running with the split as it is."
        return "keep running with the split as it is, and check back with --sequential."
