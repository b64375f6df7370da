"""CSV files that `bestarm analyze` reads to the service's own figures and verdict."""

import csv
import io
import math
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain, islice
from typing import Any

import sqlalchemy as sa

from bestarm.reading.exported import COLUMN, describe_export
from bestarm.service.records import Record
from bestarm.service.schema import units
from bestarm.service.store import Store


def export(store: Store, key: str, raw: bool) -> Iterator[str]:
    store.tick(key)
    with store.database.transaction(writes=False) as connection:
        record = Record.get(connection, key)
        names, is_rate = record.experiment.names, record.experiment.is_rate
        header, rows = (_rows if raw else _tally)(
            record, [_as_text(name) for name in names], is_rate
        )
        settings = record.experiment.settings
        note = describe_export(names, is_rate, raw, vars(settings))
        first = [[*row, note] for row in islice(rows, 1)]
        lines = chain([[*header, COLUMN]], first, ([*row, ""] for row in rows))
        while chunk := list(islice(lines, 5000)):
            text = io.StringIO()
            csv.writer(text).writerows(chunk)
            yield text.getvalue()


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _tally(
    record: Record, names: list[str], is_rate: bool
) -> tuple[Iterable[str], Iterator[list[Any]]]:
    tally = record.tally()

    def row(period: int, arm: int) -> list[Any]:
        n, total, squares = (
            float(part[period, arm]) for part in (tally.visitors, tally.total, tally.squares)
        )
        outcome = [int(total)] if is_rate else [total / n, math.sqrt(squares / max(n - 1, 1))]
        return [period, names[arm], arm, int(n), *outcome]

    header = [
        "period",
        "arm",
        "arm_id",
        "visitors",
        *(["conversions"] if is_rate else ["mean", "sd"]),
    ]
    return header, map(row, *tally.visitors.nonzero())


def _rows(
    record: Record, names: list[str], is_rate: bool
) -> tuple[Iterable[str], Iterator[list[Any]]]:
    query = sa.select(*units.c["unit", "period", "arm", "exposed", "value"])
    query = query.where(units.c.experiment == record.id, units.c.period.is_not(None))
    rows = (
        [
            _as_text(unit),
            period,
            names[arm],
            arm,
            datetime.fromtimestamp(exposed, UTC).isoformat(),
            int(value) if is_rate else value,
        ]
        for unit, period, arm, exposed, value in record.connection.execute(
            query.execution_options(yield_per=5000)
        )
    )
    return [
        "unit",
        "period",
        "arm",
        "arm_id",
        "exposed_at",
        "conversions" if is_rate else "value",
    ], rows
