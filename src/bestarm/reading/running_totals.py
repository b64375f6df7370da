"""Recognise running totals, and turn them into figures for each period."""

from dataclasses import replace

import numpy as np

from bestarm.core.errors import InputError
from bestarm.core.tally import Cells, Tally


def look_cumulative(tally: Tally) -> bool:
    """Say whether every arm's figures only grow, and by more than daily traffic would."""
    growing = 0
    for visitors, total in zip(tally.visitors.T, tally.total.T, strict=True):
        visitors, total = visitors[visitors > 0], total[visitors > 0]
        if (steps := len(visitors) - 1) < 1:
            continue
        falls = (np.diff(visitors) < 0) | ((np.diff(total) < 0) & tally.is_rate)
        growth = visitors[-1] / visitors[0]
        if falls.sum() > (steps // 8 if growth > 3 else 0):  # long series get small corrections
            return False
        growing += growth >= (1.5 if steps == 1 else 1.2) or (np.diff(visitors) > 0).sum() > 5
    return 2 * growing > len(tally.arms)


def per_period(tally: Tally) -> Tally:
    """Take differences. A period whose totals were later corrected joins the next."""
    present = tally.visitors > 0
    latest = np.maximum.accumulate(np.where(present, np.arange(len(present))[:, None], 0))
    cells = tally.cells.select((latest, np.arange(len(tally.arms))))
    visitors, total = cells.visitors, cells.sums[..., 0]
    if (fell := visitors[-1] < 0.9 * visitors.max(axis=0)).any():
        raise InputError(
            f"The visitors of arm {tally.arms[fell.argmax()]} fall over time, so they are not "
            "running totals. Drop --cumulative."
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
