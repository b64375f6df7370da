"""Turn a metric into a tally of one column, adjusted for the covariates, for the one verdict."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bestarm.analysis.design import Design
from bestarm.analysis.scales import scale_of
from bestarm.core.arrays import Floats, divide
from bestarm.core.cells import Cells
from bestarm.core.errors import InputError
from bestarm.core.metrics import Metric
from bestarm.core.moments import Moments
from bestarm.core.tally import Tally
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
    arms = tally.pooled.cells.columns(used).select(0)
    everyone = arms.combine(np.zeros(len(tally.arms), dtype=np.int64), (1,))

    # Where the split moved, an arm's own ratio reflects its periods, so all use the common one.
    centre = _means(everyone if split_moved else arms) * np.ones((len(tally.arms), 1))
    level, own_slopes = metric.tangent(centre[:, :own])
    slopes = np.pad(own_slopes, [(0, 0), (0, len(covariates))])
    plain = _as_one_column(metric, tally, used, _Line(level, centre, slopes))
    if not covariates:
        return MetricValues(plain, None)

    names = [tally.columns[at] for at in covariates]
    slopes[:, own:] = -_regression(metric, everyone, names, tally.noun)
    centre[:, own:] = _means(everyone)[:, own:]
    adjusted = _as_one_column(metric, tally, used, _Line(level, centre, slopes))
    before, after = (float(scale_of(own).arms.squares.sum()) for own in (plain, adjusted))
    return MetricValues(adjusted, 1 - after / before if before else 0.0)


class _Line(NamedTuple):
    """For each arm, a linear function of the columns: `level` at `centre`, with these `slopes`."""

    level: Floats
    centre: Floats
    slopes: Floats

    def of(self, groups: Cells, arm: Any) -> Moments:
        """Summarize its values in groups of the arms at the positions `arm`."""
        slopes = self.slopes[arm]
        means = self.level[arm] + np.vecdot(_means(groups) - self.centre[arm], slopes)
        squares = np.vecdot(slopes, np.vecdot(groups.comoments, slopes[:, None, :]))
        return Moments(groups.visitors, groups.visitors * means, np.maximum(squares, 0))


def _as_one_column(metric: Metric, tally: Tally, used: list[int], line: _Line) -> Tally:
    """Whether values are rare and large is a matter of the metric's own column, before any of this."""
    magnitudes = tally.column(metric.column).magnitudes.scaled(
        line.slopes[:, 0] * metric.may_be_rare
    )
    cells = Cells.of_one_column(*line.of(tally.cells.columns(used), slice(None)), magnitudes)
    if clusters := tally.clusters:
        values = line.of(clusters.cells.columns(used), clusters.arm)
        sizes = metric.sizes(clusters.cells)
        clusters = replace(clusters, cells=Cells.of_one_column(*values), sizes=sizes)
    return metric.labelled(replace(tally, cells=cells, rates=(False,), clusters=clusters), tally)


def _means(groups: Cells) -> Floats:
    return divide(groups.sums, groups.visitors[..., None])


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
