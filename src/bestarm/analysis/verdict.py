"""From a comparison to the decision."""

import math

from bestarm.analysis.comparison import Comparison
from bestarm.analysis.guardrails import Objections
from bestarm.analysis.outlook import still_needed
from bestarm.analysis.results import OtherMetric, Segments, Status, Verdict
from bestarm.analysis.sentences import Findings, verdict_text
from bestarm.core.tally import Tally
from bestarm.policies import GOALS
from bestarm.policies.allocation import offered_arms, split_among
from bestarm.policies.effects import effects_of
from bestarm.reading import Reading
from bestarm.stats.bayes.ranking import Ranking


def reach_verdict(
    comparison: Comparison,
    ranking: Ranking,
    reading: Reading,
    metrics: tuple[OtherMetric, ...],
    segments: Segments | None,
    next_split: dict[str, float] | None,
) -> Verdict:
    tally, design = comparison.tally, comparison.design
    left = comparison.standing.left.tolist()
    running = [arm for arm, stays in enumerate(left) if stays or not design.is_trusted]
    status, order = _status(comparison, _best_first(comparison, ranking, running))
    has_won = status == "winner"
    leader = order[0]
    rival = design.control if has_won and leader != design.control else order[1]
    objections = Objections.of(
        metrics, tally.arms, design.control, running if design.is_trusted else []
    )
    found = Findings(
        reading=reading,
        comparison=comparison,
        status=status,
        leader=leader,
        rival=rival,
        gap=comparison.gap(leader, rival),
        safe_to_stop=has_won and comparison.sequential_standing.winner == leader,
        needed=still_needed(comparison) if status == "undecided" else None,
        objections=objections,
        segments=segments,
        next_split=next_split,
    )
    may_ship = status in ("winner", "equivalent") and not objections.block(leader)
    return Verdict(
        status=status,
        winner=tally.arms[leader] if has_won else None,
        shortlist=tuple(tally.arms[arm] for arm in running),
        leader=tally.arms[leader],
        recommended=tally.arms[leader] if may_ship else None,
        guardrails_harmed=objections.harmed_names,
        guardrails_unclear=objections.unclear_names,
        rule=comparison.rule,
        safe_to_stop=found.safe_to_stop,
        lasting_lift=_lasting_lift(tally, leader, rival) if has_won else None,
        still_needed=found.needed,
        text=verdict_text(found),
    )


def next_split_of(comparison: Comparison) -> dict[str, float] | None:
    """With a goal, give each arm's share of the traffic to come."""
    tally, settings = comparison.tally, comparison.settings
    if settings.goal is None:
        return None
    policy = GOALS[settings.goal]
    offered = offered_arms(policy, comparison.standing.left, comparison.design.retired)
    shares = split_among(policy, tally, offered, settings.lower_is_better)
    return dict(zip(tally.arms, shares.tolist(), strict=True))


def _best_first(comparison: Comparison, ranking: Ranking, running: list[int]) -> list[int]:
    tally = comparison.tally
    if comparison.design.split_moved:
        merits = (-ranking.expected_loss).tolist()
    else:
        arms = zip(tally.mean.tolist(), tally.arm_visitors.tolist(), strict=True)
        merits = [comparison.settings.sign * mean if seen else -math.inf for mean, seen in arms]
    return sorted(range(len(merits)), key=lambda arm: (arm not in running, -merits[arm]))


def _status(comparison: Comparison, order: list[int]) -> tuple[Status, list[int]]:
    """An arm that is good enough moves to the front of the order."""
    standing = comparison.standing
    if not comparison.design.is_trusted:
        return "untrusted", order
    if standing.winner is not None:
        return "winner", order
    enough = comparison.good_enough(order)
    if enough is not None:
        return "equivalent", [enough, *(arm for arm in order if arm != enough)]
    none_dropped = (standing.left | comparison.design.retired).all()
    return "undecided" if none_dropped else "shortlist", order


def _lasting_lift(tally: Tally, winner: int, rival: int) -> float | None:
    """There is no lift over a mean of zero, or over one that may be negative."""
    effects = effects_of(tally)
    if effects.shift[0] or not tally.mean[rival]:
        return None
    return float(effects.mean[winner] / effects.mean[rival] - 1)
