"""The visitors and the outcomes of each period and arm."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
import sqlalchemy as sa

from bestarm.core.arrays import Floats
from bestarm.live import ledger
from bestarm.service.experiment import Plan
from bestarm.service.storage import prepared
from bestarm.service.storage.prepared import AlsoAmong, Among, upsert
from bestarm.service.storage.tables import cells, checkpoints, mixed, visitors

Place: TypeAlias = tuple[int, int]  # a period, and an arm
CellKey: TypeAlias = tuple[int, int, int, int]  # an experiment, a period, an arm, and a metric


class Cell(NamedTuple):
    """Of the units whose value is not zero."""

    nonzero: int = 0
    total: float = 0.0
    squares: float = 0.0
    absolute: float = 0.0

    def changed(self, changes: Iterable[tuple[float, float]]) -> "Cell":
        """Take some units' old values out and put their new ones in, by Chan's formula."""
        olds, news = zip(*changes, strict=True)
        return self._with(news, 1)._with(olds, -1)

    def _with(self, values: Iterable[float], sign: int) -> "Cell":
        values = list(filter(None, values))
        if not values:
            return self
        count, total = sign * len(values), sign * sum(values)
        nonzero, mean = self.nonzero + count, total / count
        if not nonzero:
            return Cell()  # no rounding is left behind
        squares = sign * math.dist(values, [mean] * len(values)) ** 2
        if self.nonzero:
            squares += (mean - self.total / self.nonzero) ** 2 * self.nonzero * count / nonzero
        absolute = self.absolute + sign * sum(map(abs, values))
        return Cell(nonzero, self.total + total, self.squares + squares, absolute)


_CELLS = sa.select(cells).where(Among(cells.c.experiment), AlsoAmong(cells.c.period))


def add_visitors(connection: sa.Connection, id: int, new: Mapping[Place, int]) -> None:
    upsert(connection, visitors, [(id, *place, count) for place, count in new.items()], adds=True)


def cells_at(connection: sa.Connection, keys: Collection[CellKey]) -> dict[CellKey, Cell]:
    """Others of the same experiments and periods may come with them."""
    ids, periods = {key[0] for key in keys}, {key[1] for key in keys}
    found = prepared.rows(connection, _CELLS, ids, periods)
    return {tuple(row[:4]): Cell(*row[4:]) for row in found}


def set_cells(connection: sa.Connection, new: Mapping[CellKey, Cell]) -> None:
    upsert(connection, cells, [(*key, *cell) for key, cell in new.items()])


def ledger_rows(connection: sa.Connection, id: int, span: range, plan: Plan) -> Floats:
    """For each metric, give a row of the ledger for each period in the `span`, though it was empty."""
    rows = np.zeros((len(plan.metrics), len(span), ledger.PARTS, len(plan.arms)))

    def read(table: sa.Table) -> Floats:
        query = sa.select(*list(table.c)[1:]).where(
            table.c.experiment == id,
            table.c.period.between(span.start, span.stop - 1),
            table.c.arm < len(plan.arms),
        )
        found = np.array(list(map(tuple, connection.execute(query))), dtype=np.float64)
        return found.reshape(-1, len(table.c) - 1).T

    found = read(visitors)
    period, arm = found[:2].astype(np.int64)
    rows[:, period - span.start, ledger.VISITORS, arm] = found[2]

    found = read(cells)
    period, arm, metric = found[:3].astype(np.int64)
    nonzero, total, squares, absolute = found[3:]
    parts = {
        ledger.REPORTED: nonzero,
        ledger.NONZERO: nonzero,
        ledger.TOTAL: total,
        ledger.SQUARES: squares.clip(0),
        ledger.ABSOLUTE: absolute.clip(0),
    }
    for part, values in parts.items():
        rows[metric, period - span.start, part, arm] = values
    return rows


def sums(connection: sa.Connection) -> tuple[dict[Place, float], dict[Place, float]]:
    """Give the visitors, and the first metric's totals, by the experiment's ID and the arm."""

    def by_arm(column: sa.Column[float], *conditions: sa.ColumnElement[bool]) -> dict[Place, float]:
        keys = column.table.c["experiment", "arm"]
        query = sa.select(*keys, sa.func.sum(column)).where(*conditions).group_by(*keys)
        return {(row[0], row[1]): float(row[2]) for row in connection.execute(query)}

    return by_arm(visitors.c["count"]), by_arm(cells.c.total, cells.c.metric == 0)


def add_mixed(connection: sa.Connection, id: int, count: int) -> None:
    upsert(connection, mixed, [(id, count)], adds=True)


def saw_two_arms(connection: sa.Connection, id: int) -> int:
    return connection.scalar(sa.select(mixed.c["count"]).where(mixed.c.experiment == id)) or 0


def checkpoint(connection: sa.Connection, id: int) -> bytes | None:
    query = sa.select(checkpoints.c.state).where(checkpoints.c.experiment == id)
    state: bytes | None = connection.scalar(query)
    return state


def set_checkpoint(connection: sa.Connection, id: int, state: bytes | None) -> None:
    upsert(connection, checkpoints, [(id, state)])
