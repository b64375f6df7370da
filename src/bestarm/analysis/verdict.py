"""From the findings to the decision."""

import math

from bestarm.analysis.comparison import Comparison
from bestarm.analysis.findings import Findings
from bestarm.analysis.results import Verdict
from bestarm.policies import GOALS, traits_of
from bestarm.policies.allocation import offered_arms, split_among
from bestarm.stats.bayes.shrinkage import DEFAULT_SPREAD, lasting_lift


def verdict_of(found: Findings, text: str) -> Verdict:
    comparison, (arm, base, gap, agrees) = found.comparison, found.pair
    names, has_won = comparison.tally.arms, found.status == "winner"
    is_held_back = found.objections.block(found.leader) or found.gain_is_gone
    is_held_back |= bool(comparison.design.retired[found.leader])
    may_ship = found.status in ("winner", "equivalent") and not is_held_back
    lift = gap.lift.value if math.isfinite(gap.lift.value) else None
    can_last = has_won and not (found.fade or gap.has_changed or found.is_overtaken)
    error = comparison.lift_error(arm, base) if can_last else None
    return Verdict(
        status=found.status,
        winner=names[found.leader] if has_won else None,
        shortlist=tuple(names[at] for at in found.running),
        leader=names[found.leader],
        recommended=names[found.leader] if may_ship else None,
        guardrails_harmed=found.objections.harmed_names,
        guardrails_unclear=found.objections.unclear_names,
        rule=comparison.rule,
        safe_to_stop=found.safe_to_stop,
        compared=(names[arm], names[base]),
        lift=lift,
        lift_interval=(gap.lift.low, gap.lift.high) if agrees and lift is not None else None,
        pvalue=comparison.pvalue(arm, base),
        lasting_lift=lasting_lift(lift, error, DEFAULT_SPREAD),
        later_lift=found.fade.later if found.fade and found.fade.is_relative else None,
        not_worse=tuple(names[at] for at in found.not_worse),
        lift_error=error,
        still_needed=found.needed,
        text=text,
    )


def next_split_of(comparison: Comparison) -> dict[str, float] | None:
    """With a goal, give each arm's share of the traffic to come."""
    tally, settings = comparison.tally, comparison.settings
    if settings.goal is None:
        return None
    policy = GOALS[settings.goal]
    offered = offered_arms(traits_of(policy), comparison.standing.left, comparison.design.retired)
    shares = split_among(policy, tally, offered, settings.lower_is_better)
    return dict(zip(tally.arms, shares.tolist(), strict=True))
