"""Add events to the stream, and offer each to the experiments that measure it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from bestarm.service.routing import Router
from bestarm.service.storage import aliases, events, units
from bestarm.service.storage.events import Event
from bestarm.service.storage.units import Exposure
from bestarm.service.traffic.counting import Counting, Reason

MOST_UNCOUNTED = 20  # of one name and unit; they are kept in case an alias comes


class Sent(NamedTuple):
    """An event as it came. That of `convert` has no name, as its experiment's first metric gives one."""

    unit: str
    name: str = ""
    value: float = 1.0
    id: str | None = None
    time: float | None = None
    is_preview: bool = False


class Offer(NamedTuple):
    sent: Sent
    is_trusted: bool
    routers: tuple[Router, ...]
    only_for: int | None = None


def record(
    connection: sa.Connection, offers: Sequence[Offer], now: float
) -> list[dict[str, Reason]]:
    """For each event, say what each experiment that its unit is in made of it."""
    people = aliases.people(connection, {offer.sent.unit for offer in offers})
    names = [people[own].unit if (own := offer.sent.unit) in people else own for offer in offers]
    asked = defaultdict(set)
    for name, offer in zip(names, offers, strict=True):
        asked[offer.routers].add(name)
    places = {routers: _places(connection, routers, own) for routers, own in asked.items()}
    stream = events.of_units(connection, set(names))

    counting, new, replies = Counting(), [], []
    for name, (sent, is_trusted, routers, only_for) in zip(names, offers, strict=True):
        others = stream[name]
        first_copy = None if only_for else _first_copy(sent, is_trusted, others)
        time = first_copy.time if first_copy else min(sent.time or now, now)
        event = Event(name, 0, sent.name, sent.id, sent.value, time, is_trusted, only_for, [])
        reasons = counting.offer(event, others, places[routers][name])
        if event.counted or not (first_copy or (only_for and reasons)):
            _place(event, others)
            new.append(event)
        replies.append(reasons)
    events.store(connection, new)
    counting.save(connection)
    return replies


def _places(
    connection: sa.Connection, routers: Sequence[Router], names: set[str]
) -> defaultdict[str, list[tuple[Router, Exposure]]]:
    """Give the experiments that each unit is in."""
    router_of, places = {router.id: router for router in routers}, defaultdict(list)
    for name, experiment, exposure in units.exposures(connection, router_of, names):
        places[name].append((router_of[experiment], exposure))
    return places


def _first_copy(sent: Sent, is_trusted: bool, others: Sequence[Event]) -> Event | None:
    """An event that is sent again keeps its first time, so it enters no experiment that came later."""
    if sent.id is None:
        return None
    same = sent.id, sent.name, sent.value, is_trusted
    return next(
        (own for own in others if (own.id, own.name, own.value, own.is_trusted) == same), None
    )


def _place(event: Event, others: list[Event]) -> None:
    """Give it a new number, or that of the oldest of too many that count nowhere."""
    idle = [own for own in others if own.name == event.name and not own.counted]
    if len(idle) >= MOST_UNCOUNTED:
        oldest = min(idle, key=lambda own: own.time or 0)
        others.remove(oldest)
        event.number = oldest.number
    else:
        event.number = events.next_number(others)
    others.append(event)
