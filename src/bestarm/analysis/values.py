"""Turn a metric into a tally of one column, adjusted for the covariates, for the one verdict."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bestarm.analysis.design import Design
from bestarm.core.arrays import Floats, divide
from bestarm.core.errors import InputError
from bestarm.core.metrics import Metric
from bestarm.core.tally import Cells, Tally
from bestarm.core.wording import listing
from bestarm.reading import Reading


class MetricValues(NamedTuple):
    tally: Tally
    variance_saved: float | None  # the share that the covariates removed


def values_of(metric: Metric, tally: Tally, design: Design) -> MetricValues:
    return derive(metric, tally, design.covariates, design.split_moved)


def primary_values(reading: Reading, design: Design) -> MetricValues:
    """A covariate that is the outcome itself fails its check too, but that is the user's to mend."""
    if reading.covariates and not design.covariates:
        derive(reading.metrics[0], reading.tally, reading.covariates)
    return values_of(reading.metrics[0], reading.tally, design)


def derive(
    metric: Metric, tally: Tally, covariates: tuple[int, ...] = (), split_moved: bool = False
) -> MetricValues:
    metric.check(tally)
    own = len(metric.columns)
    if own == 1 and not covariates:
        return MetricValues(tally.column(metric.column), None)
    used = [*metric.columns, *covariates]
    cells = tally.cells.columns(used)
    arms = tally.pooled.cells.columns(used).select(0)
    everyone = arms.combine(np.zeros(len(tally.arms), dtype=np.int64), (1,))

    # Where the split moved, an arm's own ratio reflects its periods, so all use the common one.
    centre = _means(everyone if split_moved else arms)
    level, own_slopes = metric.tangent(centre[:, :own])
    plain_slopes = np.pad(own_slopes, [(0, 0), (0, len(covariates))])
    slopes = plain_slopes.copy()
    if covariates:
        names = [tally.columns[at] for at in covariates]
        slopes[:, own:] = -_regression(metric, everyone, names, tally.noun)
        centre[:, own:] = _means(everyone)[:, own:]

    means = level + np.vecdot(_means(cells) - centre, slopes)
    values = Cells.of_one_column(cells.visitors, cells.visitors * means, _squares(slopes, cells))
    derived = metric.labelled(replace(tally, cells=values, rates=(False,)), tally)
    if not covariates:
        return MetricValues(derived, None)
    before = float(_squares(plain_slopes, arms).sum())
    after = float(_squares(slopes, arms).sum())
    return MetricValues(derived, 1 - after / before if before else 0.0)


def _means(groups: Cells) -> Floats:
    return divide(groups.sums, groups.visitors[..., None])


def _squares(slopes: Floats, groups: Cells) -> Floats:
    """Return each group's sum of squares of the linear function with these slopes."""
    squares: Floats = np.vecdot(slopes, np.vecdot(groups.comoments, slopes[:, None, :]))
    return np.maximum(squares, 0)


def _regression(metric: Metric, everyone: Cells, names: list[str], noun: str) -> Floats:
    """CUPED's θ: the slopes of the metric on the covariates, over all arms."""
    own, comoments = len(metric.columns), everyone.comoments[0]
    slopes = metric.tangent(_means(everyone)[:, :own]).slopes[0]
    scales = np.sqrt(comoments.diagonal()[own:])
    if not scales.any():
        raise InputError(
            f"The covariate {listing(names)} is the same for every {noun}. Choose one that varies."
        )
    shared = comoments[own:, :own] @ slopes
    correlations = divide(comoments[own:, own:], np.outer(scales, scales))
    standardized = np.linalg.pinv(correlations, 1e-10, hermitian=True) @ divide(shared, scales)
    theta = divide(standardized, scales)
    if theta @ shared > (1 - 1e-9) * (slopes @ comoments[:own, :own] @ slopes) > 0:
        raise InputError(
            f"The covariate {listing(names)} is {metric.name} itself, so it would remove the "
            "effect too. Choose a column that was measured before the test."
        )
    return theta
