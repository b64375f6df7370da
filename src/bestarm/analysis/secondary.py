"""The metrics that do not decide, with p-values corrected for their number."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bestarm.analysis.case import Case
from bestarm.analysis.metrics import derive
from bestarm.analysis.results import Change, OtherMetric
from bestarm.analysis.settings import Settings
from bestarm.core.errors import InputError
from bestarm.core.tally import Tally
from bestarm.reading import Metric, Reading
from bestarm.stats.classical.pairwise import holm


def changes_of(case: Case) -> list[Change]:
    """Compare each arm with the control. The p-values are two-sided, and not yet corrected."""
    pvalues, control, changes = case.pvalues, case.control, []
    for arm, name in enumerate(case.tally.arms):
        change = Change(name, int(case.visitors[arm]), float(case.tally.mean[arm]))
        if arm != control:
            (lift, difference), p = (
                case.gaps[arm],
                min(2 * min(pvalues[arm, control], pvalues[control, arm]), 1),
            )
            change = replace(
                change,
                lift=lift.value if math.isfinite(lift.value) else None,
                lift_interval=(lift.low, lift.high),
                difference=difference.value if math.isfinite(difference.value) else None,
                difference_interval=(difference.low, difference.high),
                pvalue=float(p),
            )
        changes.append(change)
    return changes


def corrected(families: Sequence[Sequence[Change]], alpha: float) -> list[tuple[Change, ...]]:
    """Correct all the p-values together, by Holm's method."""
    pvalues = np.array(
        [change.pvalue for own in families for change in own if change.pvalue is not None]
    )
    adjusted = iter(holm(pvalues).tolist())
    return [
        tuple(
            c
            if c.pvalue is None
            else replace(c, adjusted_pvalue=(p := next(adjusted)), significant=p < alpha)
            for c in own
        )
        for own in families
    ]


def other_metrics(
    tally: Tally,
    metrics: Sequence[Metric],
    covariates: tuple[int, ...],
    settings: Settings,
    moved: bool,
) -> tuple[OtherMetric, ...]:
    results, families = [], []
    for metric in metrics:
        result, changes = OtherMetric(metric.name, metric.guardrail, metric.lower_is_better), []
        try:
            if metric.error:
                raise InputError(metric.error)
            derived, saving = derive(tally, metric, covariates, moved)
            if not derived.grand_variance[0] > 1e-24 * derived.grand_mean[0] ** 2:
                raise InputError(
                    f"{metric.name} is the same for every visitor, so there is nothing to compare."
                )
            changes = changes_of(Case(Reading(derived), replace(settings, margin=None)))
            result = replace(result, is_rate=derived.in_percent, variance_saved=saving)
        except InputError as error:
            result = replace(result, error=str(error))
        results.append(result)
        families.append(changes)
    return tuple(
        replace(result, arms=arms)
        for result, arms in zip(results, corrected(families, settings.alpha), strict=True)
    )
