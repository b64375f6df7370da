"""The case for one metric: its checks, its rule, its figures and its verdict."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bestarm.analysis import checks, rules
from bestarm.analysis.beliefs import rank_arms
from bestarm.analysis.classical import ClassicalTests
from bestarm.analysis.comparison import Comparer, Gap
from bestarm.analysis.outlook import still_needed
from bestarm.analysis.results import (
    Analysis,
    Arm,
    Check,
    OtherMetric,
    Rule,
    Segments,
    Status,
    Verdict,
)
from bestarm.analysis.sentences import Findings, verdict_text
from bestarm.analysis.settings import Settings
from bestarm.core.arrays import Floats
from bestarm.core.tally import Tally
from bestarm.policies import GOALS
from bestarm.policies.allocation import offered_arms, split_among
from bestarm.policies.effects import effects_of
from bestarm.reading import Reading
from bestarm.stats.classical import intervals
from bestarm.stats.sequential.evidence import Evidence


class Case:
    def __init__(
        self, reading: Reading, settings: Settings, evidence: Evidence | None = None
    ) -> None:
        self.reading, self.settings, self._evidence = reading, settings, evidence
        tally = self.tally = reading.tally
        self.control = settings.control_among(tally.arms)
        self.visitors = tally.pooled.visitors[0]
        self.retired = np.array([arm in settings.retired for arm in tally.arms])
        self.notes = list(reading.notes)
        self.checks: dict[str, Check] = {}

        over_time = checks.split_over_time(tally) if len(tally.periods) > 1 else None
        self.moved = over_time is not None and not over_time.passed
        self.split_failed = False
        if not (tally.adaptive or settings.platform_split):
            if self.moved and settings.split is None:
                self.notes.append(
                    "The split could not be checked, because it changed. Arms are compared within "
                    "each period."
                )
            else:
                self.checks["split"] = checks.split(
                    self.visitors, settings.planned_shares(tally.arms)
                )
                self.split_failed = self.moved or not self.checks["split"].passed
            if over_time:
                self.checks["split_over_time"] = over_time
        self.trusted = not self.split_failed
        if units := reading.units:
            self.checks |= checks.of_units(units)
            self.trusted &= units.in_several_arms <= checks.MIXED_SHARE * units.kept
        watched = tally.adaptive or settings.sequential or (self.moved and not tally.is_rate)
        self.rule: Rule = "sequential" if watched else "fixed"

    @cached_property
    def evidence(self) -> Evidence:
        periods = self.settings.held_periods, self.settings.closed_periods
        return self._evidence or rules.new_evidence(self.tally, self.settings).through(
            self.tally.moments, *periods
        )

    @cached_property
    def comparer(self) -> Comparer:
        return Comparer(
            self.tally, self.evidence if self.moved or self.rule == "sequential" else None
        )

    @cached_property
    def standing(self) -> rules.Standing:
        if self.rule == "sequential":
            return rules.sequential(self.evidence, self.control, self.retired)
        return rules.fixed(self.tally, self.settings, self.control, self.moved)

    @cached_property
    def next_split(self) -> dict[str, float] | None:
        if self.settings.goal is None:
            return None
        policy = GOALS[self.settings.goal]
        offered = offered_arms(policy, self.standing.left, self.retired)
        shares = split_among(policy, self.tally, offered, self.settings.lower_is_better)
        return dict(zip(self.tally.arms, shares.tolist(), strict=True))

    @cached_property
    def gaps(self) -> dict[int, Gap]:
        """Each other arm against the control."""
        others = (arm for arm in range(len(self.tally.arms)) if arm != self.control)
        return {arm: self.comparer.gap(arm, self.control, self.settings.alpha) for arm in others}

    @property
    def pvalues(self) -> Floats:
        """One-sided, at [i, j], that arm i is better than arm j."""
        if self.rule == "sequential":
            return np.exp(-self.evidence.log_peak)
        return rules.pvalues_of(self.tally, self.settings, self.moved)

    def analysis(
        self,
        totals: Floats,
        metrics: tuple[OtherMetric, ...],
        segments: Segments | None,
        saving: float | None,
    ) -> Analysis:
        tally, settings = self.tally, self.settings
        ranking = rank_arms(tally, settings.lower_is_better, self.moved)
        prob_best, loss = ranking.prob_best, ranking.expected_loss
        merit = (
            -loss
            if self.moved
            else np.where(self.visitors > 0, settings.sign * tally.mean, -np.inf)
        )
        verdict = self._verdict(merit.tolist(), metrics, segments)
        return Analysis(
            verdict,
            self._arms(totals, prob_best.tolist(), loss.tolist()),
            ClassicalTests(tally),
            self.checks,
            len(tally.periods),
            tuple(self.notes),
            tally.columns[0],
            tally.arms[self.control],
            self.moved,
            self.next_split,
            metrics,
            segments,
            saving,
            ranking.prob_beats,
            tally,
            settings,
        )

    def _verdict(
        self, merit: list[float], metrics: tuple[OtherMetric, ...], segments: Segments | None
    ) -> Verdict:
        tally, standing, control = self.tally, self.standing, self.control
        left = standing.left.tolist() if self.trusted else [True] * len(merit)
        order = sorted(range(len(merit)), key=lambda arm: (not left[arm], -merit[arm]))
        status: Status = "undecided" if (standing.left | self.retired).all() else "shortlist"
        if not self.trusted:
            status = "untrusted"
        elif standing.winner is not None:
            status = "winner"
        elif (enough := self._good_enough(order)) is not None:
            status, order = "equivalent", [enough, *(arm for arm in order if arm != enough)]
        leader = order[0]
        rival = control if status == "winner" and leader != control else order[1]
        gap = (
            self.gaps[leader]
            if rival == control
            else self.comparer.gap(leader, rival, self.settings.alpha)
        )
        won = status == "winner"
        safe = won and rules.sequential(self.evidence, control, self.retired).winner == leader
        needed = still_needed(tally, self.settings, self.rule) if status == "undecided" else None
        harms = [
            (metric, change)
            for metric in metrics
            for change, stays in zip(metric.arms, left, strict=False)
            if self.trusted and stays and metric.harmed_by(change)
        ]
        harmful = {change.name for _, change in harms}
        settled = status in ("winner", "equivalent") and tally.arms[leader] not in harmful
        found = Findings(
            tally, self.settings, status, self.rule, standing, control, leader, rival, gap,
            self.moved, safe, self.reading.units, self.split_failed, self.next_split, needed, harms, segments,
        )  # fmt: skip
        return Verdict(
            status,
            tally.arms[leader] if won else None,
            tuple(name for name, stays in zip(tally.arms, left, strict=True) if stays),
            tally.arms[leader],
            tally.arms[leader] if settled else None,
            tuple(dict.fromkeys(metric.name for metric, _ in harms)),
            self.rule,
            safe,
            _lasting_lift(tally, leader, rival) if won else None,
            needed,
            verdict_text(found),
        )

    def _good_enough(self, order: list[int]) -> int | None:
        settings = self.settings
        if settings.margin is None:
            return None
        left = [arm for arm in order if self.standing.left[arm]]
        if self.comparer.evidence is not None:
            return next((arm for arm in left if self.evidence.good_enough[arm]), None)
        level = settings.alpha / len(order)
        close = (
            self.comparer.within_margin(
                left[0], arm, settings.margin, level, settings.lower_is_better
            )
            for arm in left[1:]
        )
        return left[0] if all(close) else None

    def _arms(self, totals: Floats, prob_best: list[float], loss: list[float]) -> tuple[Arm, ...]:
        gaps = self.gaps
        tally, pooled, alpha = self.tally, self.tally.pooled, self.settings.alpha
        if tally.is_rate:
            low, high = intervals.wilson(pooled.total[0], self.visitors, alpha)
        else:
            low, high = intervals.student(self.visitors, tally.mean, pooled.squares[0], alpha)
        beats = (self.standing.beats_control & self.trusted).tolist()
        columns = (
            map(int, self.visitors.tolist()),
            map(int if tally.is_rate else float, totals.tolist()),
            tally.mean.tolist(),
            zip(low.tolist(), high.tolist(), strict=True),
        )
        return tuple(
            Arm(*own, *(_versus(gaps[at], beats[at]) if at in gaps else ()))
            for at, own in enumerate(zip(tally.arms, *columns, prob_best, loss, strict=True))
        )

    def outlier_check(self, is_secondary: bool) -> Check | None:
        if not (extreme := checks.extreme_visitor(self.tally)):
            return None
        arm, value, share = extreme
        decides = False
        if share > checks.DECIDING_SHARE:
            reading = replace(self.reading, tally=checks.without_visitor(self.tally, arm, value))
            decides = bool((Case(reading, self.settings).standing.left != self.standing.left).any())
        return checks.outliers(self.tally, arm, value, share, decides, is_secondary)


def _versus(gap: Gap, beats_control: bool) -> tuple[Any, ...]:
    lift, difference = gap.lift, gap.difference.value
    return (
        lift.value if math.isfinite(lift.value) else None,
        (lift.low, lift.high),
        difference if math.isfinite(difference) else None,
        (gap.difference.low, gap.difference.high) if math.isfinite(gap.difference.low) else None,
        beats_control,
    )


def _lasting_lift(tally: Tally, winner: int, rival: int) -> float | None:
    effects = effects_of(tally)
    return None if effects.shift[0] else float(effects.mean[winner] / effects.mean[rival] - 1)
