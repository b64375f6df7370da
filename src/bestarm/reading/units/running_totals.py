"""Turn running totals into figures for each period."""

from dataclasses import replace

import numpy as np

from bestarm.core.arrays import divide
from bestarm.core.cells import Cells
from bestarm.core.errors import InputError
from bestarm.core.moments import Moments
from bestarm.core.options import option
from bestarm.core.tally import Tally

_ROUNDING = 1e-9


def per_period(tally: Tally) -> Tally:
    """Take differences. A period joins the next if no new visitors could make up the difference.

    That happens when totals are corrected, or when earlier visitors convert. So the periods
    always add up to the last totals.
    """
    present = tally.visitors > 0
    latest = np.maximum.accumulate(np.where(present, np.arange(len(present))[:, None], 0))
    so_far = tally.moments.at((latest, np.arange(len(tally.arms))))
    if (fell := so_far.visitors[-1] < 0.9 * so_far.visitors.max(axis=0)).any():
        raise InputError(
            f"The visitors of arm {tally.arms[fell.argmax()]} fall over time, so they are not "
            f"running totals. Drop {option('cumulative')}."
        )
    kept = [len(tally.periods) - 1]
    for period in reversed(range(kept[0])):
        if _can_follow(so_far.at(kept[-1]), so_far.at(period), tally.is_rate):
            kept.append(period)
    kept.reverse()
    after = so_far.at(kept)
    before = Moments(*(np.vstack([0 * part[:1], part[:-1]]) for part in after))
    visitors, total, squares = _added(after, before)
    cells = Cells.of_one_column(visitors, total, None if tally.is_rate else np.maximum(squares, 0))
    return replace(tally, periods=tuple(tally.periods[period] for period in kept), cells=cells)


def _added(after: Moments, before: Moments) -> Moments:
    visitors, total = after.visitors - before.visitors, after.total - before.total
    gap = before.mean - divide(total, visitors)
    between = gap**2 * divide(before.visitors * visitors, after.visitors)
    return Moments(visitors, total, after.squares - before.squares - between)


def _can_follow(after: Moments, before: Moments, is_rate: bool) -> bool:
    visitors, total, squares = _added(after, before)
    if is_rate:
        return bool(((total >= 0) & (total <= visitors)).all())
    return bool(((visitors > 0) & (squares >= -_ROUNDING * after.squares)).all())
