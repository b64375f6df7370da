"""A contextual bandit's latest decisions: those that it has yet to learn from, and its log."""

from collections import deque
from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np
import polars as pl

from bestarm.core.arrays import Floats
from bestarm.targeting.labels import label_of, plain

ARM, PROBABILITY, REWARD, FEATURES = range(4)  # the parts of a row; the features take the rest
ID = "\0id"  # the name of the column of the decisions' numbers, which no feature has
MOST_LOGGED, _MOST_VALUES = 100_000, 2_000_000


class Tape:
    """Decisions are numbered from 0. That numbered `first` is in the first of the `rows`.

    Attributes:
        count: How many have been made.
        learned: How many of those are in the model.
        given: The latest ones' features as they came: a dict for one, or a frame for many.
    """

    def __init__(self) -> None:
        self.rows: Floats = np.zeros((64, FEATURES + 1))
        self.first = self.learned = self.count = 0
        self.given: deque[Mapping[str, Any] | pl.DataFrame] = deque()
        self._outcomes: Floats = np.zeros((0, FEATURES))  # of the decisions just before `first`

    def make_room(self, more: int, columns: int) -> None:
        """Move what has been learned to the log, and forget the log's oldest."""
        done, waiting = self.learned - self.first, self.count - self.learned
        most = min(MOST_LOGGED, _MOST_VALUES // columns)
        self._outcomes = np.concatenate([self._outcomes, self.rows[:done, :FEATURES]])[-most:]
        rows = np.zeros((max(2 * waiting + more, 4096), FEATURES + columns))
        rows[:waiting, : self.rows.shape[1]] = self.rows[done : done + waiting]
        self.rows, self.first = rows, self.learned
        excess = self._given_count() - len(self._outcomes) - waiting
        while excess > 0:
            oldest = self.given.popleft()
            if _size(oldest) > excess:
                self.given.appendleft(oldest[excess:])  # type: ignore[index]
            excess -= _size(oldest)

    def outcomes(self) -> Floats:
        """Give the arm, the probability and the reward of each decision in the log."""
        return np.concatenate([self._outcomes, self.rows[: self.count - self.first, :FEATURES]])

    def features(self) -> pl.DataFrame:
        """Give the features of the same decisions, after a column of their numbers."""
        frames: list[pl.DataFrame] = []
        start = self.count - self._given_count()
        for is_a_frame, run in groupby(self.given, lambda own: isinstance(own, pl.DataFrame)):
            parts: list[Any] = list(run)
            frames += parts if is_a_frame else [_frame_of(parts)]
        numbered = []
        for frame in frames:
            ids = pl.DataFrame({ID: np.arange(start, start + frame.height)})
            numbered.append(ids.hstack(frame.get_columns()))
            start += frame.height
        return pl.concat(numbered, how="diagonal_relaxed") if frames else pl.DataFrame({ID: []})

    def state(self) -> dict[str, Any]:
        features = self.features().drop(ID).to_dict(as_series=False)
        rows = self.rows[: self.count - self.first]
        is_waiting = np.isnan(rows[:, REWARD])  # JSON has no NaN
        return {
            "first": self.first,
            "learned": self.learned,
            "rows": np.nan_to_num(rows),
            "waiting": is_waiting.nonzero()[0],
            "outcomes": self._outcomes,
            "features": features,
        }

    def restore(self, state: dict[str, Any], columns: int, arms: int) -> None:
        self.rows = np.array(state["rows"], dtype=float).reshape(-1, FEATURES + columns)
        self.rows[np.array(state["waiting"], dtype=int), REWARD] = np.nan
        self._outcomes = np.reshape(state["outcomes"], (-1, FEATURES))
        self.first, self.learned = int(state["first"]), int(state["learned"])
        self.count = self.first + len(self.rows)
        # The kernels check no index.
        if not (
            self.first <= self.learned <= self.count and set(self.rows[:, ARM]) <= set(range(arms))
        ):
            raise ValueError("the decisions do not fit")
        if state["features"]:
            self.given.append(pl.DataFrame(state["features"], strict=False))
        else:
            self.given.extend([{}] * (len(self._outcomes) + len(self.rows)))

    def _given_count(self) -> int:
        return sum(map(_size, self.given))


def _size(given: Mapping[str, Any] | pl.DataFrame) -> int:
    return 1 if type(given) is dict else len(given)


def _frame_of(rows: list[Mapping[str, Any]]) -> pl.DataFrame:
    """A feature that was a number at times, and a label at others, is text."""
    columns = [pl.Series(ID, [None] * len(rows))]
    for name in {name: None for row in rows for name in row}:
        values = [row.get(name) for row in rows]
        kinds = set(map(type, values)) - {type(None)}
        if not (kinds <= {int, float} or kinds in ({str}, {bool})):
            values = [plain(name, value) for value in values]
            if any(isinstance(value, str) for value in values):
                values = list(map(label_of, values))
        if kinds:
            columns.append(pl.Series(name, values, strict=False))
    return pl.DataFrame(columns).drop(ID)
