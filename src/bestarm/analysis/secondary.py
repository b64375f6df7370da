"""The metrics that do not decide, with p-values corrected for their number."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bestarm.analysis.arms import gap_fields
from bestarm.analysis.comparison import Comparison
from bestarm.analysis.design import Design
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
    result = OtherMetric(metric.name, metric.guardrail, metric.lower_is_better)
    try:
        values = values_of(metric, tally, design)
    except InputError as error:
        return replace(result, error=str(error))
    if not values.tally.grand_variance[0] > 1e-24 * values.tally.grand_mean[0] ** 2:
        reason = (
            f"{metric.name} is the same for every {tally.noun}, so there is nothing to compare."
        )
        return replace(result, error=reason, is_constant=True)
    return replace(
        result,
        is_rate=values.tally.in_percent,
        arms=changes_of(values.tally, design, settings),
        variance_saved=values.variance_saved,
    )


def changes_of(tally: Tally, design: Design, settings: Settings) -> tuple[Change, ...]:
    """Compare each arm with the control. The p-values are two-sided, and not yet corrected."""
    comparison = Comparison(tally, design, replace(settings, margin=None))
    pvalues, control = comparison.pvalues, design.control
    changes = []
    for arm, name in enumerate(tally.arms):
        change = Change(name, int(tally.arm_visitors[arm]), float(tally.mean[arm]))
        if arm != control:
            one_sided = float(min(pvalues[arm, control], pvalues[control, arm]))
            gap = comparison.against_control[arm]
            change = replace(change, pvalue=min(2 * one_sided, 1.0), **gap_fields(gap))
        changes.append(change)
    return tuple(changes)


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
