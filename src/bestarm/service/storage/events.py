"""The one stream of events. A unit's outcome in an experiment is the sum of those that count there."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import msgspec
import sqlalchemy as sa
from msgspec import Struct

from bestarm.service.experiment import Metric
from bestarm.service.storage.prepared import Among, rows, upsert
from bestarm.service.storage.tables import events


class Event(Struct):
    """`number` tells it from its unit's others, and `counted` has the IDs of its experiments.

    One from `convert` is `only_for` that experiment.
    Revision 0001 kept no time, and of a unit's several values only their sum.
    """

    unit: str
    number: int
    name: str
    id: str | None
    value: float | None
    time: float | None
    is_trusted: bool
    only_for: int | None
    counted: list[int]


_OF_UNITS = sa.select(events).where(Among(events.c.unit))
_IDS = msgspec.json.Decoder(list[int])


def of_units(connection: sa.Connection, names: Collection[str]) -> defaultdict[str, list[Event]]:
    found = defaultdict(list)
    for row in rows(connection, _OF_UNITS, names):
        found[row[0]].append(Event(*row[:-1], _IDS.decode(row[-1])))  # type: ignore[call-arg]
    return found


def store(connection: sa.Connection, changed: Iterable[Event]) -> None:
    """Of several with the same unit and number, the last stays."""
    new = {
        (event.unit, event.number): (
            *msgspec.structs.astuple(event)[:-1],
            msgspec.json.encode(event.counted).decode(),
        )
        for event in changed
    }
    upsert(connection, events, list(new.values()))


def remove(connection: sa.Connection, gone: Sequence[Event]) -> None:
    if gone:
        key = events.c.unit == sa.bindparam("of"), events.c.number == sa.bindparam("at")
        keys = [{"of": event.unit, "at": event.number} for event in gone]
        connection.execute(events.delete().where(*key), keys)


def next_number(own: Iterable[Event]) -> int:
    return max((event.number for event in own), default=-1) + 1


def counted_in(experiment: int, own: Iterable[Event]) -> list[Event]:
    return [event for event in own if experiment in event.counted]


def total_of(metric: Metric, counted: Iterable[Event]) -> float:
    names = metric.events
    return metric.total(
        (event.name, event.value or 0.0) for event in counted if event.name in names
    )


def outcomes_of(metrics: Sequence[Metric], counted: Sequence[Event]) -> list[float]:
    return [metric.capped(total_of(metric, counted)) for metric in metrics]
