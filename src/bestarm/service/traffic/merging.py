"""Make two IDs one person, who keeps their earlier arms and counts once."""

import math
from typing import Literal, NamedTuple

import sqlalchemy as sa
from msgspec import Struct

from bestarm.service.refusals import Refusal
from bestarm.service.routing import Enrolment, Router, unless_an_id
from bestarm.service.storage import aliases, events, experiments, tallies, units
from bestarm.service.storage.aliases import Person
from bestarm.service.storage.events import Event
from bestarm.service.traffic.counting import Counting
from bestarm.service.traffic.erasing import leave_nameless
from bestarm.service.traffic.routers import Routers

MAX_IDS = 1000


class Alias(NamedTuple):
    unit: str
    same_as: str


class Joined(Struct):
    """`saw_two_arms` has the experiments in which the two IDs were shown different arms.

    `left` has those that the unit is no longer in, since it was in another of their layer first.
    """

    reason: Literal["joined", "already_joined"]
    text: str
    saw_two_arms: list[str] = []
    left: list[str] = []


class _Side(NamedTuple):
    """What is stored under one of the IDs."""

    unit: str
    enrolments: dict[int, Enrolment]
    events: list[Event]


def join(connection: sa.Connection, routers: Routers, alias: Alias, now: float) -> Joined | Refusal:
    """The caller has locked everything."""
    if refusal := unless_an_id(alias.unit) or unless_an_id(alias.same_as):
        return refusal
    known = aliases.people(connection, alias)
    person, other = (known.get(id, Person(id, id)) for id in alias)
    if person.unit == other.unit:
        return Joined("already_joined", "These are one unit already, so nothing changed.")
    if other.unit != alias.same_as:  # a shared computer would chain all its users into one
        return Refusal(
            409,
            "same_as belongs to another unit already. Send the account as unit and the anonymous "
            "ID as same_as, and give a visitor a new anonymous ID when they log out.",
        )
    ids = [*aliases.ids_of(connection, person.unit), *aliases.ids_of(connection, other.unit)]
    if len(ids) > MAX_IDS:
        return Refusal(409, f"A unit may have {MAX_IDS:,} IDs. Check that it is one person's.")

    stream = events.of_units(connection, [person.unit, other.unit])
    own, theirs = (
        _Side(unit, units.enrolments_everywhere(connection, unit), stream[unit])
        for unit in (person.unit, other.unit)
    )
    is_new = alias.unit not in known and not own.enrolments
    aliases.join(connection, ids, Person(person.unit, other.luck if is_new else person.luck), now)
    heads = experiments.heads_by_id(connection, own.enrolments | theirs.enrolments)
    return _merge(connection, routers.sound(connection, heads), own, theirs)


def _merge(connection: sa.Connection, routers: list[Router], own: _Side, theirs: _Side) -> Joined:
    """Move all to `own`."""
    joined = Joined("joined", "From now on these are one unit, which keeps its earlier arms.")
    counting, layers = Counting(), set[str]()
    everything = sorted([*own.events, *theirs.events], key=lambda event: event.time or 0)
    events.remove(connection, everything)
    sides_of = {router: _earlier_first(router, own, theirs) for router in routers}
    for router in sorted(routers, key=lambda router: _when(router, sides_of[router][0])):
        sides, experiment = sides_of[router], router.experiment
        layer = None if experiment.state == "finished" else experiment.plan.layer
        units.remove(connection, router.id, [own.unit, theirs.unit])
        if layer in layers:
            for side in sides:
                _take_out(connection, router, side, counting)
            joined.left.append(router.key)
            joined.text += f" It leaves {router.key}, as it was in another of that layer first."
            continue
        layers |= {layer} if layer else set()
        kept, *later = (side.enrolments[router.id] for side in sides)
        if later and later[0].exposed is not None:
            _take_out(connection, router, sides[1], counting)
            if later[0].seen != kept.seen:
                joined.saw_two_arms.append(router.key)
            kept = _after_both(connection, router, kept, later[0])
        units.enrol(connection, router.id, {own.unit: kept})
        for event in everything:
            if kept.exposed is not None and _may_yet_count(router, event):
                counting.offer(event, everything, [(router, (kept.arm, kept.period, kept.exposed))])
    for number, event in enumerate(everything):
        event.unit, event.number = own.unit, number
    events.store(connection, everything)
    counting.save(connection)
    return joined


def _after_both(
    connection: sa.Connection, router: Router, kept: Enrolment, later: Enrolment
) -> Enrolment:
    """Mark and count, once, a unit that has seen two arms."""
    if kept.saw_two_arms or not (later.seen != kept.seen or later.saw_two_arms):
        return kept
    tallies.add_mixed(connection, router.id, 1)
    return kept._replace(saw_two_arms=True)


def _earlier_first(router: Router, *sides: _Side) -> list[_Side]:
    enrolled = [side for side in sides if router.id in side.enrolments]
    return sorted(enrolled, key=lambda side: _when(router, side))


def _when(router: Router, side: _Side) -> float:
    return side.enrolments[router.id].exposed or math.inf


def _may_yet_count(router: Router, event: Event) -> bool:
    is_allowed = event.is_trusted or not router.experiment.plan.private
    is_meant = event.name in router.rules and event.only_for in (None, router.id)
    return is_allowed and is_meant and router.id not in event.counted


def _take_out(connection: sa.Connection, router: Router, side: _Side, counting: Counting) -> None:
    """Take an enrolment out of the tally. If that is settled, it stays under no name.

    Of two enrolments only the later goes. To leave out both would favour the larger arm, whose
    units less often see another.
    """
    enrolment, experiment = side.enrolments[router.id], router.experiment
    if enrolment.saw_two_arms:
        tallies.add_mixed(connection, router.id, -1)
    if enrolment.exposed is None:
        return
    if enrolment.period < experiment.closed or experiment.state == "finished":
        leave_nameless(connection, router.id, enrolment._replace(saw_two_arms=None), side.events)
    else:
        counting.withdraw(router, enrolment, side.events)
        tallies.add_visitors(connection, router.id, {(enrolment.period, enrolment.arm): -1})
