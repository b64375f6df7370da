"""Turn running totals into figures for each period."""

from dataclasses import replace

import numpy as np

from bestarm.core.cells import Cells
from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.core.tally import Tally


def per_period(tally: Tally) -> Tally:
    """Take differences. A period whose totals were later corrected joins the next."""
    present = tally.visitors > 0
    latest = np.maximum.accumulate(np.where(present, np.arange(len(present))[:, None], 0))
    cells = tally.cells.select((latest, np.arange(len(tally.arms))))
    visitors, total = cells.visitors, cells.sums[..., 0]
    if (fell := visitors[-1] < 0.9 * visitors.max(axis=0)).any():
        raise InputError(
            f"The visitors of arm {tally.arms[fell.argmax()]} fall over time, so they are not "
            f"running totals. Drop {option('cumulative')}."
        )
    kept = [len(visitors) - 1]
    for period in range(len(visitors) - 2, -1, -1):
        arrived, gained = visitors[kept[-1]] - visitors[period], total[kept[-1]] - total[period]
        possible = (gained >= 0) & (gained <= arrived) if tally.is_rate else arrived > 0
        if possible.all():
            kept.append(period)
    kept.reverse()
    visitors, total = (np.diff(part[kept], axis=0, prepend=0) for part in (visitors, total))
    steps = Cells.of_one_column(visitors, total)
    if not tally.is_rate:
        before = cells.visitors[kept] - visitors
        gap = (cells.sums[kept, :, 0] - total) / np.maximum(before, 1) - total / np.maximum(
            visitors, 1
        )
        between = gap**2 * before * visitors / np.maximum(before + visitors, 1)
        squares = np.diff(cells.comoments[kept, :, 0, 0], axis=0, prepend=0) - between
        steps = Cells.of_one_column(visitors, total, np.maximum(squares, 0))
    return replace(tally, periods=tuple(tally.periods[period] for period in kept), cells=steps)
