"""The verdict's text: warnings, what was found, caveats, and then the advice."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from bestarm.analysis.findings import Findings
from bestarm.analysis.results import Check, Segments
from bestarm.analysis.sentences import caveats
from bestarm.analysis.sentences.faults import untrusted
from bestarm.analysis.sentences.figures import Figures
from bestarm.core.arrays import Flags
from bestarm.core.options import option
from bestarm.core.wording import listing, percent, plural, plural_of, rounded, shorten
from bestarm.reading import Reading
from bestarm.reading import vocabulary as v


class Context(NamedTuple):
    """What the text mentions beside the findings."""

    reading: Reading
    checks: Mapping[str, Check]
    segments: Segments | None
    next_split: dict[str, float] | None


def verdict_text(found: Findings, context: Context) -> str:
    return _Writer(found, context).text()


class _Writer:
    """Each status has a method that returns its sentences. The last of them is the advice."""

    def __init__(self, found: Findings, context: Context) -> None:
        comparison = found.comparison
        self.found, self.context, self.figures = found, context, Figures(found)
        self.tally = comparison.tally
        self.design = comparison.design
        self.settings = comparison.settings
        self.standing = comparison.standing
        self.visitors = self.tally.arm_visitors
        self.leader, self.control = self.figures.leader, self.figures.control
        self.noun = self.tally.noun
        metric = self.tally.columns[0]
        is_vague = metric.casefold() in v.YES or metric == "value" or metric.startswith("field ")
        self.on = "" if is_vague else f" on {shorten(metric)}"

    def text(self) -> str:
        found, figures, objections = self.found, self.figures, self.found.objections
        writers = {
            "winner": self._winner,
            "shortlist": self._shortlist,
            "equivalent": self._no_worse if found.worst else self._good_enough,
            "undecided": self._undecided,
            "untrusted": self._untrusted,
        }
        opening, *details, advice = writers[found.status]()
        sentences = [
            *objections.warnings(),
            *caveats.not_shown_no_worse(figures),
            opening,
            *details,
            *caveats.fading(figures),
            *self._of_other_choices(),
            *self._of_a_retired_leader(),
            *objections.doubts(found.leader),
            *caveats.rare_values(figures),
            *caveats.clustered(figures),
            *caveats.varying(figures, self.context.checks),
            *objections.assurances(found.leader),
            *self._assumptions(),
            self._instead() or advice,
        ]
        if (segments := self.context.segments) and segments.differ:
            column = shorten(segments.column)
            sentences.append(f"The lift differs by {column}, so see the segments first.")
        if self.context.next_split and found.status in ("shortlist", "undecided"):
            sentences.append(self._next(self.context.next_split))
        return " ".join(sentences)

    def _of_other_choices(self) -> list[str]:
        if not (since := self.settings.personalized_since):
            return []
        return [
            f"The arms that it personalizes among changed in period {since}, so these figures are "
            "partly of choices that it no longer makes."
        ]

    def _of_a_retired_leader(self) -> list[str]:
        """A retired arm is out of the running, so the rest of the text would pass over it."""
        if not self.design.retired.any():
            return []
        leader, comparison = self.found.leader, self.found.comparison
        level = self.settings.alpha / len(self.tally.arms)
        ahead = self.design.retired & (comparison.pvalues[:, leader] < level)
        ahead &= [name not in self.settings.stopped for name in self.tally.arms]
        if not ahead.any():
            return []
        return [
            f"This leaves out what is retired, though {listing(self.figures.arms(ahead))} did better."
        ]

    def _instead(self) -> str | None:
        """The advice where a guardrail, the later periods or the test's state speak against it."""
        found, objections = self.found, self.found.objections
        is_settled = found.status in ("winner", "equivalent")
        if self.settings.rolled_out is not None:
            return f"The test is finished, and everyone sees {self.settings.rolled_out}."
        if self.settings.rolled_back:
            return f"The test is rolled back, and everyone sees {self.control}."
        is_stopped = self.tally.arms[found.leader] in self.settings.stopped
        if is_settled and self.design.retired[found.leader] and not is_stopped:
            return f"But {self.leader} is retired: bring it back, or choose another."
        if objections.block(found.leader) and (is_settled or objections.block_all):
            return " ".join([objections.advice(found.leader), *self._other_ways_to_gain()])
        if objections.block_all and not is_settled:
            return f"Keep {self.control}."
        if found.gain_is_gone:
            return f"Do not count on a gain from {self.leader}: go by the later periods."
        if found.fade and found.status == "winner":
            return f"Use {self.leader}, but expect no more than the later lift."
        return None

    def _other_ways_to_gain(self) -> list[str]:
        if not (better := self._shippable(self.standing.beats_control)):
            return []
        return [f"Or ship {listing(better, 'or')}, for a gain that no guardrail blocks."]

    def _shippable(self, chosen: Flags) -> list[str]:
        arms = (chosen & ~self.design.retired).nonzero()[0].tolist()
        return [self.figures.names[arm] for arm in arms if not self.found.objections.block(arm)]

    def _assumptions(self) -> list[str]:
        sentences = []
        assumed = self.context.reading.assumed
        if any(own.about == "direction" and not own.has_evidence for own in assumed):
            sentences.append(
                f"This takes higher {shorten(self.tally.columns[0])} as better; if it is worse, "
                f"add {option('lower_is_better', True)}."
            )
        if self.settings.platform_split:
            sentences.append(
                "This ranks the arms as delivered: the platform chose who saw what, so their "
                "audiences may differ."
            )
        return sentences

    def _next(self, split: dict[str, float]) -> str:
        largest_first = sorted(split, key=lambda arm: -split[arm])
        shares = [
            f"{percent(split[arm])} to {self.figures.names[self.tally.arms.index(arm)]}"
            for arm in largest_first
        ]
        return (
            f"Next, send {listing(shares, most=8, longest=80)}. From now on export a row per arm and day, "
            f"change the split only between days, and keep {option('goal', self.settings.goal)}."
        )

    def _winner(self) -> list[str]:
        figures = self.figures
        opening = f"{self.leader} wins{self.on}: {figures.against()}."
        if figures.totals_mislead:
            opening = (
                f"{self.leader} wins{self.on}: it beats {figures.rival} within the same periods."
            )
        if self.found.is_overtaken:
            opening = f"{self.leader} won{self.on} early, but no longer leads {figures.rival}."
        if self.found.safe_to_stop:
            advice = f"Use {self.leader}: the evidence holds even if you stopped the test early."
        else:
            advice = (
                f"If the test ended as planned, use {self.leader}. If you stopped because it looked "
                "good, keep running: the evidence is too weak for an early stop."
            )
        return [opening, figures.size(), advice]

    def _shortlist(self) -> list[str]:
        left = self.standing.left
        kept, dropped = self.figures.arms(left), self.figures.arms(~left)
        opening = f"No single winner{self.on} yet: {listing(kept)} are still in the running"
        # An arm that is not the best for all may be the best for some.
        if self.settings.personalized_since is None and not self.found.objections.block_all:
            opening += f", and you can drop {listing(dropped)}"
        return [
            f"{opening}.",
            self._with_range(self.figures.lead()),
            self._ship() or f"To choose among them, {self._keep_running()}",
        ]

    def _good_enough(self) -> list[str]:
        margin = percent(self.settings.margin or 0)
        return [
            f"{self.leader} is good enough{self.on}: no other arm beats it by more than {margin}.",
            self._with_range(f"It has {self.figures.against()}"),
            f"You can stop the test and use {self.leader}.",
        ]

    def _no_worse(self) -> list[str]:
        found, margin = self.found, percent(self.settings.not_worse_than or 0)
        worst = found.worst[found.leader]
        sentences = [
            f"{self.leader} is no worse than {self.control}{self.on} by more than {margin}.",
            f"It has {self.figures.against()}, and at worst it is "
            f"{f'{percent(worst)} worse' if worst > 0 else 'as good'}.",
        ]
        if self.standing.loses_to_control[found.leader]:
            sentences.append(f"{self.control} does beat it, but by less than you allow.")
        if others := [self.figures.names[arm] for arm in found.not_worse if arm != found.leader]:
            sentences.append(f"The same is shown for {listing(others)}.")
        planned = (
            "You can"
            if found.comparison.rule == "sequential"
            else "If the test ended as planned, you can"
        )
        return [*sentences, f"{planned} use {self.leader}."]

    def _untrusted(self) -> list[str]:
        reading = self.context.reading
        *findings, advice = untrusted(self.figures, reading)
        if reading.where and self.design.fault == "split":
            cause = f"If the arm itself can change whether {shorten(reading.where)}"
            advice = f"{cause}, drop that filter. {advice}"
        return [*findings, advice]

    def _with_range(self, clause: str) -> str:
        allowed = self.figures.allowed()
        return f"{clause}; {allowed}." if allowed else f"{clause}."

    def _undecided(self) -> list[str]:
        opening, total = f"No clear winner{self.on}", self.tally.total.sum()
        if self.settings.closed_periods == 0:
            return [
                f"No verdict{self.on} yet: no period's conversion window has closed.",
                "Keep the test running.",
            ]
        if thin := self.figures.arms(self.found.comparison.scale.arms.visitors <= 1):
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
        if self.tally.is_quantile and not self.tally.pooled.squares.any():
            return [
                f"{opening}: so many rows have that very value that the quantile cannot move.",
                "Use another quantile, or the mean.",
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
                f"No verdict{self.on} yet: {self.figures.lead()}.",
                "No arm is dropped until the first periods are in and their conversion windows have "
                "closed.",
            ]
        allowed = self.figures.allowed()
        is_chance = allowed and self.found.withheld is None
        doubt = "which could be chance" if is_chance else "but that is not yet firm"
        sentences = [f"{opening}: {self.figures.lead()}, {doubt}."]
        if allowed:
            sentences.append(f"{allowed[0].upper()}{allowed[1:]}.")
        return [*sentences, self._ship() or self._settle()]

    def _settle(self) -> str:
        if self.tally.clusters:
            return f"To settle it, add more {plural_of(self.tally.clusters.noun)}."
        if (needed := self.found.needed) is None:
            return f"To settle it, {self._keep_running()}"
        days = f" ({plural(needed.days, 'day')})" if needed.days else ""
        more = f"{rounded(needed.visitors)} more {plural_of(self.noun)}{days}"
        if needed.days and self.noun == "day":  # each arm has a row a day
            more = f"{rounded(needed.days)} more days"
        size = f"{100 * needed.lift:g}%"
        question = f"Whether it is within {size}" if self.found.worst else f"A lift of {size}"
        return f"{question} would take about {more} to settle: {self._keep_running()}"

    def _ship(self) -> str | None:
        better = self._shippable(self.standing.beats_control & self.standing.left)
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
