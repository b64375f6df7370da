"""Whether one unit's value holds much of a metric's variance, and decides its result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bestarm.analysis.comparison import Comparison
from bestarm.analysis.results import Check, OtherMetric
from bestarm.core.arrays import Flags
from bestarm.core.cells import Cells
from bestarm.core.options import option
from bestarm.core.tally import Tally
from bestarm.core.wording import number, shorten
from bestarm.reading import Reading

_DOMINATING_SHARE = 0.2  # of all the variance
_DECIDING_SHARE = 0.05  # below this, a changed verdict only shows that it was a close one
_DEVIATIONS = 5


class Extreme(NamedTuple):
    """The unit that is furthest from its arm's mean, and its share of all the variance."""

    arm: int
    value: float
    share: float


def outlier_checks(
    reading: Reading, primary: Comparison, others: Sequence[OtherMetric]
) -> dict[str, Check]:
    first, *further = reading.metrics
    usable = [metric for metric, result in zip(further, others, strict=True) if not result.error]
    columns = {
        reading.tally.columns[at]: at
        for metric in reversed([first, *usable])
        for at in metric.columns_with_outliers
    }
    found = [_check(reading.tally.column(at), primary, at == 0) for at in sorted(columns.values())]
    checks = [check for check in found if check]
    if failures := [check.text for check in checks if not check.passed]:
        return {"outliers": Check(False, " ".join(failures))}
    return {"outliers": checks[0]} if checks else {}


def _check(tally: Tally, primary: Comparison, is_primary: bool) -> Check | None:
    extreme = _extreme(tally)
    if extreme is None:
        return None
    decides = extreme.share > _DECIDING_SHARE and _decides(extreme, tally, primary)
    stands_out = extreme.share * tally.visitors.sum() > _DEVIATIONS**2
    if not (stands_out and (extreme.share > _DOMINATING_SHARE or decides)):
        return Check(True, f"No single {tally.noun} dominates.")
    where = "" if is_primary else f" in {shorten(tally.columns[0])}"
    result = "The verdict" if is_primary else "Its result"
    return Check(
        False,
        f"One {tally.noun} in {tally.short_arms[extreme.arm]} has {number(extreme.value)}{where}, "
        f"which is {extreme.share:.0%} of all the variance. {result} "
        f"{'changes' if decides else 'holds'} without them; {option('cap', '99%')} would tame "
        "such values.",
    )


def _extreme(tally: Tally) -> Extreme | None:
    """Rows of totals have no lowest or highest value."""
    cells = tally.pooled.cells
    ends = np.stack([cells.lowest[0, :, 0], cells.highest[0, :, 0]])
    if not np.isfinite(ends).any():
        return None
    gaps = np.where(np.isfinite(ends), np.abs(ends - tally.mean), 0)
    end, arm = np.unravel_index(gaps.argmax(), gaps.shape)
    squares = float(tally.pooled.squares.sum())
    share = float(gaps.max()) ** 2 / squares if squares else 0.0
    return Extreme(int(arm), float(ends[end, arm]), share)


def _decides(extreme: Extreme, tally: Tally, primary: Comparison) -> bool:
    before = Comparison(tally, primary.design, primary.settings)
    after = Comparison(_without(extreme, tally), primary.design, primary.settings)
    return bool((before.standing.left != after.standing.left).any())


def _without(extreme: Extreme, tally: Tally) -> Tally:
    is_own = np.arange(len(tally.arms)) == extreme.arm
    clusters = tally.clusters
    if clusters:
        cells = _taken_from(clusters.cells, extreme.value, clusters.arm == extreme.arm)
        clusters = replace(clusters, cells=cells, sizes=cells.visitors)
    return replace(tally, cells=_taken_from(tally.cells, extreme.value, is_own), clusters=clusters)


def _taken_from(cells: Cells, value: float, among: Flags) -> Cells:
    """Take one unit from the first of these cells that has the value as its lowest or highest."""
    has_it = among & ((cells.lowest[..., 0] == value) | (cells.highest[..., 0] == value))
    cell: Any = np.unravel_index(has_it.argmax(), has_it.shape)
    visitors, total, squares = (part.copy() for part in cells.moments)
    gap = value - total[cell] / visitors[cell]
    squares[cell] = max(squares[cell] - gap**2 * visitors[cell] / max(visitors[cell] - 1, 1), 0)
    visitors[cell] -= 1
    total[cell] -= value
    magnitudes = cells.magnitudes.copy()
    magnitudes[cell] = np.maximum(magnitudes[cell] - [abs(value), value**2, 1], 0)
    return Cells.of_one_column(visitors, total, squares)._replace(magnitudes=magnitudes)
