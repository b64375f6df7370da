"""A contextual bandit without names, checks or a lock: features in, decisions out, rewards in."""

import math
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from bestarm.core.arrays import Flags, Floats, Ints
from bestarm.targeting import kernels
from bestarm.targeting.encoding import Encoder
from bestarm.targeting.model import Model
from bestarm.targeting.scorecard import Scorecard, Slope
from bestarm.targeting.tape import ARM, FEATURES, PROBABILITY, REWARD, Tape

_FADES_A_HALF_LIFE, _LUCK_AT_ONCE, _ROWS_AT_ONCE = 8, 256, 50_000


class Learner:
    """It learns in the order of the decisions, each once it has its reward or its window is over.

    To learn conversions early and misses late would favour the busiest arm.
    """

    def __init__(
        self, arms: int, values: bool, window: int, half_life: float | None, sign: float, seed: int
    ) -> None:
        self.arms, self.values, self.window = arms, values, window
        self.half_life, self.sign = half_life, sign
        self.tape, self.encoder, self._model = Tape(), Encoder(), Model(arms)
        self._amounts = np.zeros(3 if values else 0)  # their running figures
        self._running = np.zeros((4, 1))  # each column's
        self._make_the_row(1)
        self._unfaded = 0  # the decisions learned since the last fading
        self.reseed(seed)

    def reseed(self, seed: int) -> None:
        self._generator = np.random.default_rng(seed)
        self._luck: list[float] = []

    def add_arm(self) -> None:
        self.arms += 1
        self._model.grow(self.arms, self._running.shape[1])

    def choose(self, features: dict[str, Any], offered: Flags) -> tuple[int, float]:
        """Return the arm, and its chance."""
        row, tape = self.encoder.row(features), self.tape
        has_room = tape.count < tape.first + len(tape.rows) and len(row) == len(self._raw)
        if self.half_life or not has_room:
            self._prepare(1)
        self._packing.pack_into(self._raw_bytes, 0, *row)  # thrice as fast as making an array
        if not self._luck:
            self._luck = self._generator.random(_LUCK_AT_ONCE).tolist()
        first, stop = tape.first, tape.count - tape.first
        reached, arm, chance = kernels.learn_and_choose(
            self._model.arrays,
            self._running,
            self._amounts,
            tape.rows,
            tape.learned - first,
            stop - self.window,
            stop,
            self.sign,
            self._raw,
            offered,
            self._luck.pop(),
        )
        tape.given.append(features)
        tape.learned, tape.count = first + reached, tape.count + 1
        return arm, chance

    def choose_many(self, frame: pl.DataFrame, offered: Flags) -> tuple[Ints, Floats]:
        raw, tape = self.encoder.rows(frame), self.tape
        self._prepare(len(raw))
        entries = tape.rows[tape.count - tape.first :][: len(raw)]
        luck = self._generator.random(len(raw))
        kernels.choose_each(self._model.arrays, self._running, raw, offered, luck, entries)
        tape.given.append(frame)
        tape.count += len(raw)
        return entries[:, ARM].astype(np.int64), entries[:, PROBABILITY]

    def chances(self, features: Mapping[str, Any] | pl.DataFrame, offered: Flags) -> Floats:
        """Give a row for each visitor, and make no decision."""
        self.learn()
        if isinstance(features, pl.DataFrame):
            raw = self.encoder.rows(features, learns=False)
        else:
            raw = np.array([self.encoder.row(features, learns=False)])
        return kernels.chances(self._model.arrays, self._running, raw, offered)

    def scorecard(self, arms: list[int]) -> Scorecard:
        """Give what it expects of these arms, with no optimism and no exploring."""
        slopes, means = self._model.slopes()[arms].T, self._running[kernels.MEAN]
        base, levels, numbers = slopes[0], {}, {}
        for name, category in self.encoder.categories.items():
            columns = list(category.columns.values())
            base = base - means[columns] @ slopes[columns]
            levels[name] = dict(zip(category.columns, slopes[columns].tolist(), strict=True))
        for name, column in self.encoder.numbers.items():
            count, mean, squares, _ = self._running[:, column].tolist()
            if squares:
                points = kernels.NUMBER_SCALE * slopes[column]
                numbers[name] = Slope(mean, math.sqrt(squares / count), points.tolist())
        return Scorecard(arms, base.tolist(), numbers, levels)

    def learn(self, due: int = 0) -> None:
        """Learn all that can be. Decisions before the one numbered `due` wait no longer."""
        tape, first = self.tape, self.tape.first
        tape.learned = first + self._learn(
            tape.rows, tape.learned - first, due - first, tape.count - first
        )

    def learn_from(self, frame: pl.DataFrame, arms: Ints, rewards: Floats) -> None:
        """Learn decisions that were made elsewhere. They enter no log."""
        for start in range(0, len(arms), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            raw = self.encoder.rows(frame[part]) if frame.width else np.ones((len(arms[part]), 1))
            self._prepare(0)
            rows = np.zeros((len(raw), FEATURES + raw.shape[1]))
            rows[:, ARM], rows[:, REWARD] = arms[part], rewards[part]
            kernels.standardize_each(raw, self._running, rows)
            self._learn(rows, 0, len(rows), len(rows))

    def _learn(self, rows: Floats, first: int, due: int, stop: int) -> int:
        """Return the first row that was not learned."""
        if self.half_life is None:
            return kernels.learn(
                self._model.arrays, self._amounts, rows, first, due, stop, self.sign
            )
        stride = max(int(self.half_life / _FADES_A_HALF_LIFE), 1)
        while True:
            end = min(stop, first + stride - self._unfaded)
            reached = kernels.learn(
                self._model.arrays, self._amounts, rows, first, due, end, self.sign
            )
            self._unfaded, first = self._unfaded + reached - first, reached
            if self._unfaded < stride:
                return reached
            self._model.fade(0.5 ** (stride / self.half_life))
            self._unfaded = 0

    def _prepare(self, more: int) -> None:
        """Make room for new columns and for more decisions, and stop waiting for the oldest."""
        tape, columns = self.tape, len(self.encoder.blank)
        self.learn(due=tape.count - self.window)
        has_grown = columns > self._running.shape[1]
        if has_grown:
            self._running = np.pad(self._running, [(0, 0), (0, columns - self._running.shape[1])])
            self._running[kernels.IS_NUMBER] = np.isnan(self.encoder.blank)
            self._model.grow(self.arms, columns)
            self._make_the_row(columns)
        if has_grown or tape.count + more > tape.first + len(tape.rows):
            tape.make_room(more, columns)

    def _make_the_row(self, columns: int) -> None:
        self._raw, self._packing = np.zeros(columns), struct.Struct(f"{columns}d")
        self._raw_bytes = self._raw.data

    def knowledge(self) -> dict[str, Any]:
        """Give what it has learned, without its decisions."""
        return {
            "encoder": self.encoder.state(),
            "model": self._model.state(),
            "running": self._running,
            "amounts": self._amounts,
            "unfaded": self._unfaded,
        }

    def restore_knowledge(self, state: dict[str, Any]) -> None:
        self.encoder.restore(state["encoder"])
        self._prepare(0)
        self._model.restore(state["model"])
        self._running = np.array(state["running"], dtype=float).reshape(self._running.shape)
        self._amounts = np.array(state["amounts"], dtype=float).reshape(self._amounts.shape)
        self._unfaded = int(state["unfaded"])

    def state(self) -> dict[str, Any]:
        return self.knowledge() | {
            "tape": self.tape.state(),
            "generator": self._generator.bit_generator.state,
            "luck": self._luck,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.restore_knowledge(state)
        self.tape.restore(state["tape"], len(self.encoder.blank), self.arms)
        self._luck = list(map(float, state["luck"]))
        self._generator.bit_generator.state = state["generator"]
