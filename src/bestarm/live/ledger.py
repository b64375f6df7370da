"""A live experiment's periods, and the evidence that they add up to."""

from bisect import bisect_right
from copy import deepcopy
from typing import Any

import numpy as np

from bestarm.core.arrays import Floats, divide
from bestarm.core.cells import Cells
from bestarm.core.moments import Magnitudes, Moments
from bestarm.stats.sequential.evidence import Evidence

MOST_ROWS = 1536  # growing periods stay below this for a trillion trials
_ROWS_TO_ONE = 6  # when the older half is merged
PARTS = 6
VISITORS, REPORTED, TOTAL, SQUARES, ABSOLUTE, NONZERO = range(PARTS)


class Ledger:
    """Closed periods, a row each: visitors, rewards reported, their total and their squares.

    For values, a row also sums their sizes and counts those that are not zero.

    The evidence of the first rows may be sealed: a reward that comes later counts in their totals
    alone. So that cost and memory stay level, the older half of `most_rows` is sealed and merged.
    """

    def __init__(self, evidence: Evidence, arms: int, gives_evidence: bool, most_rows: int) -> None:
        self._rows: Floats = np.zeros((16, PARTS, arms))
        self.first_periods: list[int] = []  # of each row
        self.sums: Floats = np.zeros((PARTS, arms))
        self._gives_evidence, self._most_rows = gives_evidence, most_rows
        self._sealed, self._of_sealed = 0, evidence
        self._advanced, self._current = 0, deepcopy(evidence)

    @property
    def rows(self) -> Floats:
        return self._rows[: len(self.first_periods)]

    def append(self, period: int, row: Any) -> None:
        if len(self.first_periods) >= self._most_rows:
            self._merge(self._most_rows // 2)
        if (at := len(self.first_periods)) == len(self._rows):
            self._rows = np.concatenate([self._rows, np.zeros_like(self._rows)])
        self._rows[at] = row
        self.sums += self._rows[at]
        self.first_periods.append(period)

    def add_arm(self) -> None:
        self._rows, self.sums = (
            np.insert(x, x.shape[-1], 0, axis=-1) for x in (self._rows, self.sums)
        )
        self._of_sealed.add_arm()
        self._current.add_arm()

    def row_of(self, period: int) -> int:
        return bisect_right(self.first_periods, period) - 1

    def credit(self, row: int, arm: int, reward: float) -> None:
        cell = self._rows[row, :, arm]
        cell[SQUARES] += added_squares(cell[REPORTED], cell[TOTAL], reward)
        for part in (cell, self.sums[:, arm]):
            part[REPORTED] += 1
            part[TOTAL] += reward
            part[ABSOLUTE] += abs(reward)
            part[NONZERO] += reward != 0
        if reward and self._sealed <= row < self._advanced:
            self._advanced = self._sealed

    def evidence(self, rows: int) -> Evidence:
        """Return the evidence of the first `rows`. Only a late reward makes it look back."""
        if self._advanced <= self._sealed:
            self._advanced, self._current = self._sealed, deepcopy(self._of_sealed)
        self.advance(self._current, self.rows[self._advanced : rows])
        self._advanced = max(self._advanced, rows)
        return self._current

    def advance(self, evidence: Evidence, rows: Floats, may_drop: bool = True) -> None:
        if self._gives_evidence:
            moments = moments_of(rows, evidence.is_rate)
            magnitudes = None if evidence.is_rate else magnitudes_of(rows, moments)
            evidence.through(moments, magnitudes, held=0 if may_drop else len(rows))

    def seal(self, stop: int, may_drop: bool = True) -> None:
        self.advance(self._of_sealed, self.rows[self._sealed : stop], may_drop)
        self._sealed = max(self._sealed, stop)

    def _merge(self, stop: int) -> None:
        """Each merged row has about as many visitors as the others."""
        self.seal(stop)
        old, arms = self.rows[:stop], self.sums.shape[1]
        sizes = old[:, VISITORS].sum(axis=1)
        share = (sizes.cumsum() - sizes) / max(sizes.sum(), 1)
        _, firsts, group = np.unique(
            (share * (stop // _ROWS_TO_ONE)).astype(int), return_index=True, return_inverse=True
        )
        reported = Cells.of_one_column(old[:, REPORTED], old[:, TOTAL], old[:, SQUARES]).combine(
            group[:, None] * arms + np.arange(arms), (len(firsts), arms)
        )
        merged = np.add.reduceat(old, firsts)
        merged[:, SQUARES] = reported.moments.squares
        rows = np.concatenate([merged, self.rows[stop:]])
        self._rows[: len(rows)] = rows
        self.first_periods = [self.first_periods[at] for at in firsts] + self.first_periods[stop:]
        self._sealed -= stop - len(merged)
        self._advanced -= stop - len(merged)

    def state(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "first_periods": self.first_periods,
            "sums": self.sums,
            "archived": self._sealed,
            "archive_evidence": self._of_sealed.state() if self._sealed else None,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.first_periods = [int(period) for period in state["first_periods"]]
        sums = np.array(state["sums"], dtype=np.float64)
        rows = np.array(state["rows"], dtype=np.float64).reshape(
            len(self.first_periods), *sums.shape
        )
        self._rows = np.concatenate([with_all_parts(rows), self._rows])
        self.sums = with_all_parts(sums).reshape(self.sums.shape)
        self._advanced = self._sealed = int(state["archived"])
        if self._sealed:
            self._of_sealed.restore(state["archive_evidence"])


def added_squares(count: float, total: float, reward: float) -> float:
    """Return what one more reward adds to a sum of squares about the mean."""
    return (reward - total / count) ** 2 * count / (count + 1) if count else 0.0


def moments_of(rows: Floats, is_rate: bool) -> Moments:
    """A visitor whose reward was never reported has a reward of 0."""
    visitors, reported, total, squares, *_ = np.moveaxis(rows, -2, 0)
    if is_rate:
        reported, squares = total, 0.0  # the conversions alone have no spread
    silent = total * divide(total, reported) * divide(visitors - reported, visitors)
    return Moments(visitors.copy(), total.copy(), squares + silent)


def magnitudes_of(rows: Floats, moments: Moments) -> Magnitudes:
    about_zero = moments.squares + moments.total * moments.mean
    return Magnitudes(rows[..., ABSOLUTE, :], about_zero, rows[..., NONZERO, :])


def with_all_parts(rows: Floats) -> Floats:
    """Format version 1 has only the first four parts, so the others are estimated from those."""
    if rows.shape[-2] == PARTS:
        return rows
    estimated = Magnitudes.of_totals(moments_of(rows, is_rate=False))
    return np.concatenate([rows, np.stack([estimated.absolute, estimated.nonzero], -2)], -2)
