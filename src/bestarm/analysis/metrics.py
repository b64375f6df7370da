"""Turn any metric into a tally of one column, so that the one verdict can judge it.

Near their means, a ratio and a covariate-adjusted mean are both linear in a visitor's columns. That
linear function, taken as each visitor's value, has the metric as its mean and the right variance.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bestarm.analysis.checks import SPLIT_LEVEL
from bestarm.analysis.results import Check
from bestarm.core.arrays import Floats, divide
from bestarm.core.errors import InputError
from bestarm.core.tally import Cells, Tally
from bestarm.core.wording import listing, pvalue
from bestarm.reading import Metric
from bestarm.stats.classical.means import welch_anova


class Derived(NamedTuple):
    tally: Tally
    saving: float | None  # the share of the variance that the covariates removed


def derive(tally: Tally, metric: Metric, covariates: tuple[int, ...], moved: bool) -> Derived:
    if metric.denominator is None and not covariates:
        return Derived(tally.column(metric.column), None)
    own = [metric.column, *([] if metric.denominator is None else [metric.denominator])]
    used, name = [*own, *covariates], metric.name or tally.columns[0]
    cells = tally.cells.columns(used)
    arms = tally.pooled.cells.columns(used).select(0)
    everyone = arms.combine(np.zeros(len(tally.arms), dtype=np.int64), (1,))
    if len(own) == 2 and (empty := (arms.sums[:, 1] <= 0) & (arms.visitors > 0)).any():
        raise InputError(
            f"{name} is undefined for arm {tally.arms[empty.argmax()]}: its denominator, "
            f"{tally.columns[own[1]]}, does not add up to more than zero. Check that column."
        )

    def linear(groups: Cells) -> tuple[Floats, Floats, Floats]:
        """Return the metric at each group's means, the means, and its slopes there."""
        means, slopes = divide(groups.sums, groups.visitors[:, None]), np.zeros_like(groups.sums)
        if len(own) == 1:
            slopes[:, 0] = 1
            return means[:, 0].copy(), means, slopes
        ratio = divide(means[:, 0] - metric.offset, means[:, 1])
        slopes[:, 0], slopes[:, 1] = divide(1.0, means[:, 1]), -divide(ratio, means[:, 1])
        return metric.offset + ratio, means, slopes

    # Where the split moved, an arm's own ratio reflects its periods, so all use the common one.
    level, centre, slopes = linear(everyone if moved else arms)
    plain = slopes.copy()
    if covariates:
        _, overall, common = linear(everyone)
        past = slice(len(own), None)
        slopes[:, past] = -_regression(
            everyone.comoments[0], common[0], past, tally, name, covariates
        )
        centre[:, past] = overall[:, past]

    def spread(slopes: Floats, groups: Cells) -> Floats:
        squares: Floats = np.maximum(
            np.vecdot(slopes, np.vecdot(groups.comoments, slopes[:, None, :])), 0
        )
        return squares

    means = level + np.vecdot(divide(cells.sums, cells.visitors[..., None]) - centre, slopes)
    derived = Cells.of_one_column(cells.visitors, cells.visitors * means, spread(slopes, cells))
    is_ratio = len(own) == 2 and not tally.rates[own[1]]
    shown = replace(
        tally,
        cells=derived,
        columns=(name,),
        rates=(False,),
        is_share=tally.rates[metric.column],
        denominator=tally.columns[own[1]] if is_ratio else None,
    )
    before, after = (float(spread(part, arms).sum()) for part in (plain, slopes))
    return Derived(shown, (1 - after / before if before else 0.0) if covariates else None)


def _regression(
    comoments: Floats,
    slopes: Floats,
    past: slice,
    tally: Tally,
    name: str,
    covariates: tuple[int, ...],
) -> Floats:
    """CUPED's θ: the slopes of the metric on the covariates, over all arms."""
    scales, shared = np.sqrt(comoments.diagonal()[past]), (comoments @ slopes)[past]
    names = [tally.columns[at] for at in covariates]
    if not scales.any():
        raise InputError(
            f"The covariate {listing(names)} is the same for every visitor. Choose one that varies."
        )
    correlations = divide(comoments[past, past], np.outer(scales, scales))
    theta = divide(
        np.linalg.pinv(correlations, 1e-10, hermitian=True) @ divide(shared, scales), scales
    )
    if theta @ shared > (1 - 1e-9) * (slopes @ comoments @ slopes) > 0:
        raise InputError(
            f"The covariate {listing(names)} is {name} itself, so it would remove the effect too. "
            "Choose a column that was measured before the test."
        )
    return theta


def covariate_check(tally: Tally, covariates: tuple[int, ...], moved: bool) -> Check:
    """What was measured before the test differs between arms by chance alone."""
    pvalues = [_balance(tally.column(at), moved) for at in covariates]
    p = min(min(pvalues) * len(pvalues), 1.0)
    if p >= SPLIT_LEVEL:
        return Check(True, "The covariate is alike in all arms.", p)
    name = tally.columns[covariates[int(np.argmin(pvalues))]]
    return Check(
        False,
        f"{name} differs between the arms ({pvalue(p)}), so the test probably affected it. It was not used.",
        p,
    )


def _balance(past: Tally, moved: bool) -> float:
    if moved:  # compare within periods, whose visitors may differ
        period_means = divide(past.total.sum(axis=1), past.visitors.sum(axis=1))[:, None]
        centred = past.total - past.visitors * period_means
        past = replace(past, cells=Cells.of_one_column(past.visitors, centred, past.squares))
    n, squares = past.arm_visitors, past.pooled.squares[0]
    # With no effect the arms share one variance, which a small arm would often understate.
    common = divide(squares.sum(), n.sum() - n.size) * (n - 1)
    if not common.any():
        return float(np.ptp(past.mean[n > 0]) == 0)
    return welch_anova(n, past.mean, common).pvalue
