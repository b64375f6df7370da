"""CSV files that `bestarm analyze` reads to the service's own figures and verdict.

Each part is read in a transaction of its own, so a download that stalls holds nothing. The closed
periods never change, so the parts agree on all that the verdict uses.
"""

import csv
import io
import math
import re
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, TypeAlias

import sqlalchemy as sa

from bestarm.live import ledger
from bestarm.reading.exported import COLUMN, describe_export
from bestarm.service.backroom.restoring import settings_of
from bestarm.service.storage import experiments, tallies, units
from bestarm.service.storage.experiments import Record

Kind: TypeAlias = Literal["tally", "rows"]
_ROWS_A_PART = 4000
# A spreadsheet runs a cell that begins so, and some part a line at its semicolons.
_FORMULA = re.compile(r'(^|;)(?=[\s"]*[=+\-@])')


class Bookmark(NamedTuple):
    """How far an export has come: the last unit or period that was read."""

    kind: Kind
    record: Record
    last: Any = None


def first_part(connection: sa.Connection, key: str, kind: Kind) -> tuple[bytes, Bookmark | None]:
    """The last cell of the first row has the settings. With no visitors, the header has them."""
    start = Bookmark(kind, experiments.get(connection, key))
    lines, bookmark = _lines(connection, start)
    while bookmark and not lines:
        lines, bookmark = _lines(connection, bookmark)
    if not lines:
        return _csv([[*_header(start), _settings(start)]]), None
    lines[0][-1] = _settings(start)
    return _csv([_header(start), *lines]), bookmark


def next_part(connection: sa.Connection, bookmark: Bookmark) -> tuple[bytes, Bookmark | None]:
    lines, following = _lines(connection, bookmark)
    return _csv(lines), following


def _lines(
    connection: sa.Connection, bookmark: Bookmark
) -> tuple[list[list[Any]], Bookmark | None]:
    read = _of_units if bookmark.kind == "rows" else _of_periods
    rows, last = read(connection, bookmark.record, bookmark.last)
    return [[*row, ""] for row in rows], None if last is None else bookmark._replace(last=last)


def _header(bookmark: Bookmark) -> list[str]:
    is_rate = bookmark.record.experiment.is_rate
    if bookmark.kind == "rows":
        outcome = ["conversions" if is_rate else "value"]
        return ["unit", "period", "arm", "arm_id", "exposed_at", *outcome, "probability", COLUMN]
    outcome = ["conversions"] if is_rate else ["mean", "sd", "nonzero"]
    return ["period", "arm", "arm_id", "visitors", *outcome, "probability", COLUMN]


def _settings(bookmark: Bookmark) -> str:
    experiment = bookmark.record.experiment
    settings = vars(settings_of(experiment))
    return describe_export(experiment.names, experiment.is_rate, bookmark.kind == "rows", settings)


def _of_units(
    connection: sa.Connection, record: Record, last: str | None
) -> tuple[list[list[Any]], str | None]:
    """Those of periods that began after the export did are left out: their arm may be new."""
    experiment = record.experiment
    names = list(map(_as_text, experiment.names))
    found = units.exposed_after(connection, record.id, last or "", _ROWS_A_PART)
    rows = [
        [
            _as_text(row.unit),
            row.period,
            names[row.arm],
            row.arm,
            datetime.fromtimestamp(row.exposed, UTC).isoformat(),
            int(row.value) if experiment.is_rate else row.value,
            row.probability,
        ]
        for row in found
        if row.period <= experiment.period
    ]
    return rows, found[-1].unit if len(found) == _ROWS_A_PART else None


def _of_periods(
    connection: sa.Connection, record: Record, last: int | None
) -> tuple[list[list[Any]], int | None]:
    experiment = record.experiment
    names, first = list(map(_as_text, experiment.names)), 0 if last is None else last + 1
    span = range(first, min(first + _ROWS_A_PART // len(names), experiment.period + 1))
    found = tallies.ledger_rows(connection, record.id, span, len(names))
    moments = ledger.moments_of(found, experiment.is_rate)
    weights = experiments.weights_in(connection, record.id, span)
    rows = []
    for at, arm in zip(*(index.tolist() for index in moments.visitors.nonzero()), strict=True):
        visitors, total, squares = (part.item(at, arm) for part in moments)
        outcome: list[float] = [int(total)]
        if not experiment.is_rate:
            sd = math.sqrt(squares / max(visitors - 1, 1))
            outcome = [total / visitors, sd, int(found[at, ledger.NONZERO, arm])]
        probability = weights[span[at]][arm] if span[at] in weights else None
        rows.append([span[at], names[arm], arm, int(visitors), *outcome, probability])
    return rows, span[-1] if span[-1] < experiment.period else None


def _as_text(cell: str) -> str:
    return _FORMULA.sub(r"\1'", cell)


def _csv(lines: list[list[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(lines)
    return text.getvalue().encode()
