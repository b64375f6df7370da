"""Experiments, and their periods."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa

from bestarm.service.experiment import Experiment
from bestarm.service.refusals import Busy, damaged_experiment, unknown_experiment
from bestarm.service.routing import Split
from bestarm.service.storage import prepared, tables
from bestarm.service.storage.prepared import Among
from bestarm.service.storage.tables import experiments, listeners, periods
from bestarm.targeting.scorecard import Scorecard


class Head(NamedTuple):
    """The little that traffic reads of an experiment, to see whether it has changed."""

    id: int
    key: str
    revision: int
    period_end: float | None


@dataclass
class Record:
    """`period_end` is None until the period under way has had a visitor."""

    id: int
    revision: int
    started: float | None
    period_end: float | None
    experiment: Experiment


_HEADS = sa.select(*experiments.c[Head._fields]).where(experiments.c.deleted.is_(None))
_HEADS_BY_ID = _HEADS.where(Among(experiments.c.id))
_LISTENING = _HEADS.where(
    experiments.c.id.in_(sa.select(listeners.c.experiment).where(Among(listeners.c.event)))
)
_SOME_HEADS = _HEADS.where(Among(experiments.c.key))
# A writer never waits for one experiment's lock, since the traffic of others would wait with it.
_FREE_HEADS = _SOME_HEADS.with_for_update(skip_locked=True)


def heads(connection: sa.Connection, keys: Collection[str], *, lock: bool = False) -> list[Head]:
    """With `lock`, those that another writer holds are left out."""
    rows = prepared.rows(connection, _FREE_HEADS if lock else _SOME_HEADS, keys)
    return list(map(Head._make, rows))


def heads_by_id(connection: sa.Connection, ids: Collection[int]) -> list[Head]:
    return list(map(Head._make, prepared.rows(connection, _HEADS_BY_ID, ids)))


def listening(connection: sa.Connection, events: Collection[str]) -> list[Head]:
    """List those that measure any of these events."""
    return list(map(Head._make, prepared.rows(connection, _LISTENING, events)))


def event_names(connection: sa.Connection) -> list[str]:
    return list(connection.scalars(sa.select(listeners.c.event).distinct()))


def all_heads(connection: sa.Connection) -> list[Head]:
    return list(map(Head._make, connection.execute(_HEADS.order_by(experiments.c.id))))


def count(connection: sa.Connection) -> int:
    return connection.scalar(sa.select(sa.func.count()).select_from(_HEADS.subquery())) or 0


def due(connection: sa.Connection, now: float) -> list[str]:
    query = sa.select(experiments.c.key).where(experiments.c.due <= now)
    return list(connection.scalars(query.order_by(experiments.c.due)))


_BY_KEY = sa.select(*experiments.c["id", "revision", "started", "period_end", "document"]).where(
    experiments.c.key == sa.bindparam("key")
)


def get(connection: sa.Connection, key: str, *, lock: bool = False) -> Record:
    is_free = not lock or heads(connection, [key], lock=True)
    row = connection.execute(_BY_KEY, {"key": key}).first()
    if row is None:
        raise unknown_experiment(key)
    if not is_free:
        raise Busy
    try:
        experiment = msgspec.json.decode(row.document, type=Experiment)
    except msgspec.DecodeError:
        raise damaged_experiment(key) from None
    return Record(row.id, row.revision, row.started, row.period_end, experiment)


def in_layer(connection: sa.Connection, layer: str) -> list[Record]:
    keys = connection.scalars(sa.select(experiments.c.key).where(experiments.c.layer == layer))
    return [get(connection, key) for key in keys.all()]


def add(connection: sa.Connection, experiment: Experiment) -> Record:
    row = {"key": experiment.plan.key, "revision": 0, "document": _document(experiment)}
    id = connection.execute(experiments.insert().returning(experiments.c.id), row).scalar_one()
    begin_period(connection, id, experiment, experiment.created)
    return Record(id, revision=0, started=None, period_end=None, experiment=experiment)


def index(connection: sa.Connection, record: Record) -> None:
    """Let its events and its layer find an experiment, unless it is finished."""
    plan, is_over = record.experiment.plan, record.experiment.state == "finished"
    layer = None if is_over else plan.layer
    connection.execute(experiments.update().where(experiments.c.id == record.id), {"layer": layer})
    connection.execute(listeners.delete().where(listeners.c.experiment == record.id))
    if not is_over:
        events = {event for metric in plan.metrics for event in metric.events}
        connection.execute(
            listeners.insert(), [{"event": event, "experiment": record.id} for event in events]
        )


def delete(connection: sa.Connection, key: str, now: float) -> None:
    """Its key is free at once. Its units, which may be many, are left for the janitor."""
    found = heads(connection, [key], lock=True)
    if not found:
        raise Busy if heads(connection, [key]) else unknown_experiment(key)
    id = found[0].id
    emptied = {"key": f"#{id}", "document": "", "due": None, "layer": None, "deleted": now}
    connection.execute(experiments.update().where(experiments.c.id == id), emptied)
    for table in tables.metadata.sorted_tables:
        if "experiment" in table.c and table is not tables.units:
            connection.execute(table.delete().where(table.c.experiment == id))


def deleted_with_units(connection: sa.Connection) -> list[int]:
    has_units = sa.exists().where(tables.units.c.experiment == experiments.c.id)
    query = sa.select(experiments.c.id).where(experiments.c.deleted.is_not(None), has_units)
    return list(connection.scalars(query))


def save(connection: sa.Connection, record: Record) -> None:
    moments = [at for at in (record.period_end, record.experiment.next_closing) if at is not None]
    record.revision += 1
    changes = {
        "revision": record.revision,
        "period_end": record.period_end,
        "due": min(moments, default=None),
        "document": _document(record.experiment),
    }
    connection.execute(experiments.update().where(experiments.c.id == record.id), changes)


def note_first_visitor(connection: sa.Connection, id: int, now: float, period_end: float) -> None:
    """A period's time runs from its first visitor, so an idle experiment costs nothing."""
    own = experiments.c
    changes = {
        "started": sa.func.coalesce(own.started, now),
        "period_end": period_end,
        "due": sa.case((own.due < period_end, own.due), else_=period_end),
    }
    connection.execute(experiments.update().where(own.id == id).values(changes))


def begin_period(connection: sa.Connection, id: int, experiment: Experiment, now: float) -> None:
    """End the period before the experiment's own, if there is one."""
    before = periods.c.experiment == id, periods.c.period == experiment.period - 1
    connection.execute(periods.update().where(*before).values(ended=now))
    row: dict[str, Any] = {"experiment": id, "period": experiment.period, "began": now}
    row["weights"] = json.dumps(experiment.weights)
    row["scorecard"] = experiment.scorecard and msgspec.json.encode(experiment.scorecard).decode()
    connection.execute(periods.insert(), row)


def forget_scorecards(connection: sa.Connection, id: int, span: range) -> None:
    own = periods.c.experiment == id, periods.c.period.between(span.start, span.stop - 1)
    connection.execute(periods.update().where(*own).values(scorecard=None))


def ends_from(connection: sa.Connection, id: int, first: int) -> list[float]:
    """List when each period ended, from the `first` to the last that has."""
    query = sa.select(periods.c.ended).where(
        periods.c.experiment == id, periods.c.period >= first, periods.c.ended.is_not(None)
    )
    return list(connection.scalars(query.order_by(periods.c.period)))


def split_at(connection: sa.Connection, id: int, first: int, moment: float) -> Split | None:
    """Give that of the period that was under way at a moment, unless it is before `first`."""
    query = sa.select(*periods.c[Split._fields]).where(
        periods.c.experiment == id, periods.c.period >= first, periods.c.began <= moment
    )
    row = connection.execute(query.order_by(periods.c.period.desc()).limit(1)).first()
    if row is None:
        return None
    scorecard = row.scorecard and msgspec.json.decode(row.scorecard, type=Scorecard)
    return Split(row.period, json.loads(row.weights), scorecard)


def weights_in(connection: sa.Connection, id: int, span: range) -> dict[int, list[float]]:
    query = sa.select(periods.c.period, periods.c.weights).where(
        periods.c.experiment == id, periods.c.period.between(span.start, span.stop - 1)
    )
    return {period: json.loads(text) for period, text in connection.execute(query) if text}


def _document(experiment: Experiment) -> str:
    return msgspec.json.encode(experiment).decode()
