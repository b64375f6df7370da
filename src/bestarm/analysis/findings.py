"""From a comparison to what was found: the status, the leader, and the pair to speak of."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bestarm.analysis.comparison import Comparison
from bestarm.analysis.guardrails import Objections
from bestarm.analysis.judges.judge import Gap
from bestarm.analysis.outlook import still_needed
from bestarm.analysis.periods import Shift
from bestarm.analysis.results import OtherMetric, Status, StillNeeded
from bestarm.stats.bayes.ranking import Ranking
from bestarm.stats.classical.pairwise import value_pvalues


class Pair(NamedTuple):
    """The leader and its rival, as a table shows them: `base` is the control, if either is.

    `agrees` says whether the gap's range excludes zero just as the status says it does. Among
    many arms it may not, since an arm can be dropped by several others together.
    """

    arm: int
    base: int
    gap: Gap
    agrees: bool


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What a verdict is made from.

    Attributes:
        running: The arms still in the running.
        worst: With `not_worse_than`, the most that each variant could be worse than the control.
        shift: How the lift of the pair's variant over the control changed with time, if it did.
        withheld: The arm that would win, but for a large value that has not come yet.
    """

    comparison: Comparison
    status: Status
    running: list[int]
    leader: int
    rival: int
    pair: Pair
    worst: dict[int, float]
    shift: Shift | None
    withheld: int | None
    safe_to_stop: bool
    needed: StillNeeded | None
    objections: Objections

    @property
    def not_worse(self) -> list[int]:
        return _within(self.worst, self.comparison)

    @property
    def fade(self) -> Shift | None:
        return self.shift if self.shift and self.shift.fades else None

    @property
    def is_overtaken(self) -> bool:
        """Whether the bets named a winner that all the data together no longer favour."""
        return self.status == "winner" and self._is_against_leader(self.pair.gap.difference.value)

    @property
    def gain_is_gone(self) -> bool:
        """Whether the later periods do not clearly favour a leader that is shown to gain."""
        has_turned = self.fade is not None and self._is_against_leader(self.fade.later_side)
        has_a_gain = self.status == "winner" or self.comparison.standing.beats_control[self.leader]
        return self.is_overtaken or bool(has_a_gain and has_turned)

    def _is_against_leader(self, lift: float) -> bool:
        gain = self.comparison.settings.sign * lift
        return gain <= 0 if self.pair.arm == self.leader else gain >= 0


def find(comparison: Comparison, ranking: Ranking, metrics: tuple[OtherMetric, ...]) -> Findings:
    tally, design = comparison.tally, comparison.design
    left = comparison.standing.left.tolist()
    running = [arm for arm, stays in enumerate(left) if stays or not design.is_trusted]
    worst = _worst_of_each(comparison)
    not_worse = _within(worst, comparison)
    running = sorted({*running, *not_worse}) if left[design.control] else running
    shippable = running if design.is_trusted else []
    objections = Objections.of(
        metrics, tally.arms, design.control, shippable, comparison.settings.stopped
    )

    order = _best_first(comparison, ranking, running)
    acceptable = sorted((arm for arm in order if arm in not_worse), key=objections.block)
    status, leader = _status(comparison, order, acceptable)
    rivals = [arm for arm in order if arm != leader]
    if leader != design.control and (status == "winner" or (status == "equivalent" and worst)):
        rivals = [_base_for(comparison, leader, rivals)]
    rival, pair = _pair_of(comparison, status, leader, rivals)
    has_a_course = design.has_own_periods and design.is_trusted
    return Findings(
        comparison=comparison,
        status=status,
        running=running,
        leader=leader,
        rival=rival,
        pair=pair,
        worst=worst,
        shift=comparison.periods.shift(pair.arm, design.control) if has_a_course else None,
        withheld=_withheld(comparison) if status in ("undecided", "shortlist") else None,
        safe_to_stop=status == "winner" and comparison.holds_at_any_look(leader),
        needed=still_needed(comparison) if status == "undecided" else None,
        objections=objections,
    )


def _worst_of_each(comparison: Comparison) -> dict[int, float]:
    """The variants share α, since any one of them may be shipped."""
    design, settings = comparison.design, comparison.settings
    if settings.not_worse_than is None or not design.is_trusted:
        return {}
    variants = [arm for arm in range(len(comparison.tally.arms)) if arm != design.control]
    alpha = settings.alpha / len(variants)
    return {arm: comparison.worst(arm, design.control, alpha) for arm in variants}


def _within(worst: dict[int, float], comparison: Comparison) -> list[int]:
    return [arm for arm, harm in worst.items() if harm < (comparison.settings.not_worse_than or 0)]


def _best_first(comparison: Comparison, ranking: Ranking, running: list[int]) -> list[int]:
    tally = comparison.tally
    if comparison.design.split_moved:
        merits = (-ranking.expected_loss).tolist()
    else:
        arms = zip(tally.mean.tolist(), tally.arm_visitors.tolist(), strict=True)
        merits = [comparison.settings.sign * mean if seen else -math.inf for mean, seen in arms]
    return sorted(range(len(merits)), key=lambda arm: (arm not in running, -merits[arm]))


def _status(comparison: Comparison, order: list[int], acceptable: list[int]) -> tuple[Status, int]:
    """Return the status and the leader. `acceptable` variants are no worse than the control."""
    standing, design = comparison.standing, comparison.design
    if not design.is_trusted:
        return "untrusted", order[0]
    if standing.winner is not None and not (acceptable and standing.winner == design.control):
        return "winner", standing.winner
    enough = acceptable[0] if acceptable else comparison.good_enough(order)
    if enough is not None:
        return "equivalent", enough
    none_dropped = (standing.left | design.retired).all()
    return "undecided" if none_dropped else "shortlist", order[0]


def _base_for(comparison: Comparison, leader: int, rivals: list[int]) -> int:
    """A bandit's late arm may never have run beside the control, and has then no lift over it."""
    control = comparison.design.control
    if not comparison.design.is_adaptive:
        return control
    seen = comparison.tally.visitors > 0
    beside = (arm for arm in (control, *rivals) if (seen[:, arm] & seen[:, leader]).any())
    return next(beside, control)


def _pair_of(
    comparison: Comparison, status: Status, leader: int, rivals: list[int]
) -> tuple[int, Pair]:
    """Short of a win, speak of the best rival that the leader has not beaten."""
    control, settings = comparison.design.control, comparison.settings
    alpha = settings.alpha
    if status != "winner":
        if comparison.by_bets:  # the level at which the bets drop an arm
            alpha = min(alpha, 2 * alpha / max(int(comparison.evidence.joined.sum()), 1))
        left = [arm for arm in rivals if comparison.standing.left[arm]]
        rivals = [arm for arm in left if comparison.pvalue(leader, arm) >= alpha] or rivals
    rival = rivals[0]
    arm, base = (rival, leader) if leader == control else (leader, rival)
    gap = comparison.gap(arm, base, alpha)
    claimed = 0
    if status == "winner":
        claimed = settings.sign if arm == leader else -settings.sign
    return rival, Pair(arm, base, gap, agrees=gap.side == claimed and not gap.has_changed)


def _withheld(comparison: Comparison) -> int | None:
    if not comparison.has_rare_values:
        return None
    arms = comparison.scale.arms
    if value_pvalues(arms.at(np.s_[:, None]), arms).min() >= comparison.settings.alpha:
        return None  # no rule would name a winner, and the bets take long to place again
    plain = Comparison(comparison.tally, comparison.design, comparison.settings, awaits=False)
    return plain.standing.winner
