"""The metrics that do not decide, with p-values corrected for their number."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bestarm.analysis.arms import gap_fields
from bestarm.analysis.comparison import Comparison
from bestarm.analysis.design import Design
from bestarm.analysis.judges.judge import Gap
from bestarm.analysis.results import Change, OtherMetric
from bestarm.analysis.settings import Settings
from bestarm.analysis.values import values_of
from bestarm.core.errors import InputError
from bestarm.core.metrics import Metric
from bestarm.core.tally import Tally
from bestarm.stats.classical.pairwise import holm


def other_metrics(
    metrics: Sequence[Metric], tally: Tally, design: Design, settings: Settings
) -> tuple[OtherMetric, ...]:
    if not metrics:
        return ()
    results = [_uncorrected(metric, tally, design, settings) for metric in metrics]
    families = corrected([result.arms for result in results], settings.alpha)
    return tuple(replace(result, arms=arms) for result, arms in zip(results, families, strict=True))


def _uncorrected(metric: Metric, tally: Tally, design: Design, settings: Settings) -> OtherMetric:
    result = OtherMetric(metric.name, metric.guardrail, metric.lower_is_better, metric.tolerance)
    try:
        values = values_of(metric, tally, design)
    except InputError as error:
        return replace(result, error=str(error))
    if not values.tally.grand_variance[0] > 1e-24 * values.tally.grand_mean[0] ** 2:
        same = "in every arm" if values.tally.is_quantile else f"for every {tally.noun}"
        reason = f"{metric.name} is the same {same}, so there is nothing to compare."
        return replace(result, error=reason, is_constant=True)
    if metric.guardrail:
        arms = _guardrail_changes(metric, values.tally, design, settings)
    else:
        arms = changes_of(values.tally, design, settings)
    return replace(
        result,
        is_rate=values.tally.in_percent,
        arms=arms,
        variance_saved=values.variance_saved,
    )


def changes_of(tally: Tally, design: Design, settings: Settings) -> tuple[Change, ...]:
    """Compare each arm with the control. The p-values are two-sided, and not yet corrected."""
    comparison = Comparison(tally, design, replace(settings, margin=None))
    changes = []
    for arm, change in enumerate(_own_figures(tally)):
        if arm != design.control:
            pvalue, gap = (
                comparison.pvalue(arm, design.control),
                comparison.gap(arm, design.control),
            )
            change = replace(change, pvalue=pvalue, **gap_fields(gap))
        changes.append(change)
    return tuple(changes)


def _own_figures(tally: Tally) -> list[Change]:
    arms = zip(tally.arms, tally.arm_visitors.tolist(), tally.mean.tolist(), strict=True)
    return [Change(name, int(visitors), mean) for name, visitors, mean in arms]


def _guardrail_changes(
    metric: Metric, tally: Tally, design: Design, settings: Settings
) -> tuple[Change, ...]:
    """A large value that has not come yet counts against safety, and never hides a harm.

    Nor does a live experiment's hold, which is for gains that may reverse.
    """
    is_lower = bool(metric.lower_is_better)
    settings = replace(settings, margin=None, lower_is_better=is_lower, held_periods=0)
    for_harm = for_safety = Comparison(tally, design, settings, awaits=False)
    if metric.lower_is_better is not None and not tally.in_percent:
        for_safety = Comparison(tally, design, settings)
    control, changes = design.control, _own_figures(tally)
    for arm in range(len(changes)):
        if arm == control:
            continue
        harm, safety = for_harm.gap(arm, control), for_safety.gap(arm, control)
        gap = _between(harm, safety) if metric.lower_is_better else _between(safety, harm)
        one_sided = float(min(for_harm.pvalues[control, arm], for_safety.pvalues[arm, control]))
        worst = None
        if metric.lower_is_better is not None:
            alpha = settings.alpha / 2 if metric.tolerance is None else settings.alpha
            worst = for_safety.worst(arm, control, alpha)
        changes[arm] = replace(
            changes[arm], pvalue=min(2 * one_sided, 1.0), worst=worst, **gap_fields(gap)
        )
    return tuple(changes)


def _between(lowest: Gap, highest: Gap) -> Gap:
    return Gap(
        lowest.lift._replace(high=highest.lift.high),
        lowest.difference._replace(high=highest.difference.high),
    )


def corrected(families: Sequence[Sequence[Change]], alpha: float) -> list[tuple[Change, ...]]:
    """Correct all the p-values together, by Holm's method."""
    pvalues = [change.pvalue for own in families for change in own if change.pvalue is not None]
    adjusted = iter(holm(np.array(pvalues)).tolist())

    def correct(change: Change) -> Change:
        if change.pvalue is None:
            return change
        pvalue = next(adjusted)
        return replace(change, adjusted_pvalue=pvalue, significant=pvalue < alpha)

    return [tuple(map(correct, own)) for own in families]
