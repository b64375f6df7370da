"""The visitors and the outcomes of each period and arm."""

from collections.abc import Collection, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
import sqlalchemy as sa

from bestarm.core.arrays import Floats
from bestarm.live import ledger
from bestarm.service.experiment import METRIC
from bestarm.service.storage import prepared
from bestarm.service.storage.prepared import Among, upsert
from bestarm.service.storage.tables import cells, checkpoints, visitors

Place: TypeAlias = tuple[int, int]  # a period, and an arm


class Cell(NamedTuple):
    """Of the units whose value is not zero."""

    nonzero: int = 0
    total: float = 0.0
    squares: float = 0.0

    def changed(self, old: float, new: float) -> "Cell":
        """Welford's update, for a unit whose value has gone up."""
        nonzero, total, squares = self
        if not old:
            return Cell(
                nonzero + 1, total + new, squares + ledger.added_squares(nonzero, total, new)
            )
        gain = new - old
        return Cell(
            nonzero, total + gain, squares + gain * (new + old - (2 * total + gain) / nonzero)
        )


_CELLS = sa.select(*cells.c[("period", "arm", *Cell._fields)]).where(
    cells.c.experiment == sa.bindparam("id"), cells.c.metric == METRIC
)
_SOME_CELLS = _CELLS.where(Among(cells.c.period))


def add_visitors(connection: sa.Connection, id: int, new: Mapping[Place, int]) -> None:
    upsert(connection, visitors, [(id, *place, count) for place, count in new.items()], adds=True)


def cells_in(connection: sa.Connection, id: int, periods: Collection[int]) -> dict[Place, Cell]:
    rows = prepared.rows(connection, _SOME_CELLS, periods, id=id)
    return {(period, arm): Cell(*cell) for period, arm, *cell in rows}


def set_cells(connection: sa.Connection, id: int, new: Mapping[Place, Cell]) -> None:
    upsert(connection, cells, [(id, *place, METRIC, *cell) for place, cell in new.items()])


def ledger_rows(connection: sa.Connection, id: int, span: range, arms: int) -> Floats:
    """Give a row of the ledger for each period in the `span`, though it had no visitor."""
    rows = np.zeros((len(span), ledger.PARTS, arms))
    counts = sa.select(*visitors.c["period", "arm", "count"]).where(visitors.c.experiment == id)
    for query, parts in (
        (counts, [ledger.VISITORS]),
        (_CELLS.params(id=id), [ledger.NONZERO, ledger.TOTAL, ledger.SQUARES]),
    ):
        period, arm = query.selected_columns[:2]
        query = query.where(period.between(span.start, span.stop - 1), arm < arms)
        found = np.array(list(map(tuple, connection.execute(query)))).reshape(-1, 2 + len(parts))
        at, of_arm = found[:, :2].astype(np.int64).T
        rows[at[:, None] - span.start, parts, of_arm[:, None]] = found[:, 2:]
    rows[:, ledger.SQUARES] = rows[:, ledger.SQUARES].clip(0)
    rows[:, ledger.REPORTED], rows[:, ledger.ABSOLUTE] = (
        rows[:, ledger.NONZERO],
        rows[:, ledger.TOTAL],
    )
    return rows


def sums(connection: sa.Connection) -> tuple[dict[Place, float], dict[Place, float]]:
    """Give the visitors, and the totals, by the experiment's ID and the arm."""

    def by_arm(column: sa.Column[float], *conditions: sa.ColumnElement[bool]) -> dict[Place, float]:
        keys = column.table.c["experiment", "arm"]
        query = sa.select(*keys, sa.func.sum(column)).where(*conditions).group_by(*keys)
        return {(row[0], row[1]): float(row[2]) for row in connection.execute(query)}

    return by_arm(visitors.c["count"]), by_arm(cells.c.total, cells.c.metric == METRIC)


def checkpoint(connection: sa.Connection, id: int) -> bytes | None:
    query = sa.select(checkpoints.c.state).where(checkpoints.c.experiment == id)
    state: bytes | None = connection.scalar(query)
    return state


def set_checkpoint(connection: sa.Connection, id: int, state: bytes) -> None:
    upsert(connection, checkpoints, [(id, state)])
