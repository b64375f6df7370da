"""CSV files that `bestarm analyze` reads to the service's own figures and verdict.

Each part is read in a transaction of its own, so a download that stalls holds nothing. The closed
periods never change, so the parts agree on all that the verdict uses.
"""

import csv
import io
import re
from datetime import UTC, datetime
from itertools import chain
from typing import Any, Literal, NamedTuple, TypeAlias

import msgspec
import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from bestarm.core.arrays import Floats
from bestarm.live import ledger
from bestarm.reading.exported import COLUMN, SHOWN, SUMMARIES, Export, Further
from bestarm.service.backroom.restoring import outcome_name, settings_of
from bestarm.service.experiment import Experiment, Metric
from bestarm.service.refusals import unknown_experiment
from bestarm.service.routing import Enrolment
from bestarm.service.storage import events, experiments, tallies, units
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
        return _csv([[*_header(start), _export(start).text()]]), None
    lines[0][-1] = _export(start).text()
    return _csv([_header(start), *lines]), bookmark


def next_part(connection: sa.Connection, bookmark: Bookmark) -> tuple[bytes, Bookmark | None]:
    if not experiments.heads_by_id(connection, [bookmark.record.id]):
        raise unknown_experiment(bookmark.record.experiment.plan.key)  # the download breaks off
    lines, following = _lines(connection, bookmark)
    return _csv(lines), following


def _lines(
    connection: sa.Connection, bookmark: Bookmark
) -> tuple[list[list[Any]], Bookmark | None]:
    read = _of_units if bookmark.kind == "rows" else _of_periods
    rows, last = read(connection, bookmark.record, bookmark.last)
    return [[*row, ""] for row in rows], None if last is None else bookmark._replace(last=last)


def _header(bookmark: Bookmark) -> list[str]:
    experiment, export = bookmark.record.experiment, _export(bookmark)
    if export.raw:
        outcomes = ["conversions" if export.is_rate else "value"]
        further = [own.column for own in export.further]
        keys = ["unit", "period", "arm", "arm_id", "exposed_at"]
        names = [*keys, *outcomes, "probability", *further, "saw_two_arms"]
        if experiment.plan.personalizes:
            names += ["shown", SHOWN]
            taken = {*names, COLUMN}
            for name in _features(experiment):
                names.append(f"attribute {name}" if name.lower() in taken else _as_text(name))
        return [*names, COLUMN]
    outcomes = ["conversions"] if experiment.primary.is_rate else list(SUMMARIES)
    further = [name for own in export.further for name in own.summary_columns]
    return ["period", "arm", "arm_id", "visitors", *outcomes, "probability", *further, COLUMN]


def _export(bookmark: Bookmark) -> Export:
    experiment, is_raw = bookmark.record.experiment, bookmark.kind == "rows"
    further = [
        Further(
            column=Further.column_for(number, metric.name),
            name=metric.name,
            is_rate=metric.is_rate,
            lower_is_better=metric.lower_is_better,
            guardrail=metric.guardrail,
            tolerance=metric.tolerance,
        )
        for number, metric in enumerate(experiment.plan.metrics[1:], 2)
    ]
    return Export(
        arms=tuple(experiment.names),
        is_rate=experiment.primary.is_rate,
        raw=is_raw,
        settings=vars(settings_of(experiment)),
        outcome=outcome_name(experiment),
        further=tuple(further),
        dropped=experiment.dropped if is_raw else 0,
    )


def _of_units(
    connection: sa.Connection, record: Record, last: str | None
) -> tuple[list[list[Any]], str | None]:
    """Those of periods that began after the export did are left out: their arm may be new."""
    experiment, metrics = record.experiment, record.experiment.plan.metrics
    names = list(map(_as_text, experiment.names))
    found = units.after(connection, record.id, last or "", _ROWS_A_PART)
    stream, rows = events.of_units(connection, found), []
    for unit, own in found.items():
        if own.exposed is None or not experiment.dropped <= own.period <= experiment.period:
            continue
        outcomes = [0.0] * len(metrics)
        if unit in stream:
            outcomes = events.outcomes_of(metrics, events.counted_in(record.id, stream[unit]))
        first, *further = [
            int(value) if metric.is_rate else value
            for metric, value in zip(metrics, outcomes, strict=True)
        ]
        exposed = datetime.fromtimestamp(own.exposed, UTC).isoformat()
        keys = [_as_text(unit), own.period, names[own.arm], own.arm, exposed]
        rows.append([*keys, first, own.probability, *further, int(own.saw_two_arms or 0)])
        if own.shown is not None:
            rows[-1] += [names[own.shown], own.shown, *_attributes(own, _features(experiment))]
    return rows, next(reversed(found)) if len(found) == _ROWS_A_PART else None


def _features(experiment: Experiment) -> list[str]:
    return experiment.scorecard.features if experiment.scorecard else []


def _attributes(enrolment: Enrolment, names: list[str]) -> list[Any]:
    given = msgspec.json.decode(enrolment.attributes or "{}")
    return [_as_text(own) if isinstance(own, str) else own for own in map(given.get, names)]


def _of_periods(
    connection: sa.Connection, record: Record, last: int | None
) -> tuple[list[list[Any]], int | None]:
    experiment = record.experiment
    names, first = list(map(_as_text, experiment.names)), 0 if last is None else last + 1
    span = range(first, min(first + _ROWS_A_PART // len(names), experiment.period + 1))
    found = tallies.ledger_rows(connection, record.id, span, experiment.plan)
    summaries = list(map(_summaries, experiment.plan.metrics, found))
    weights = experiments.weights_in(connection, record.id, span)
    visitors, rows = found[0, :, ledger.VISITORS], []
    for at, arm in np.argwhere(visitors).tolist():
        outcome, *further = ([column.item(at, arm) for column in own] for own in summaries)
        probability = weights[span[at]][arm] if span[at] in weights else None
        keys = [span[at], names[arm], arm, int(visitors[at, arm])]
        rows.append([*keys, *outcome, probability, *chain(*further)])
    return rows, span[-1] if span[-1] < experiment.period else None


def _summaries(metric: Metric, rows: Floats) -> list[NDArray[Any]]:
    """Give a rate's conversions, or a value's `SUMMARIES`, by period and arm."""
    moments, nonzero = ledger.moments_of(rows, metric.is_rate), rows[:, ledger.NONZERO]
    if metric.is_rate:
        return [nonzero.astype(np.int64)]
    sd = np.sqrt(moments.squares / np.maximum(moments.visitors - 1, 1))
    return [moments.mean, sd, nonzero.astype(np.int64), rows[:, ledger.ABSOLUTE]]


def _as_text(cell: str) -> str:
    return _FORMULA.sub(r"\1'", cell)


def _csv(lines: list[list[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(lines)
    return text.getvalue().encode()
