"""Make two IDs one person, who keeps their earlier arms and counts once."""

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
    """`saw_two_arms` has the experiments in which the two IDs were shown different arms."""

    reason: Literal["joined", "already_joined"]
    text: str
    saw_two_arms: list[str]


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
        return Joined("already_joined", "These are one unit already, so nothing changed.", [])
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
    mixed = _merge(connection, routers.sound(connection, heads), own, theirs)
    return Joined("joined", "From now on these are one unit, which keeps its earlier arms.", mixed)


def _merge(
    connection: sa.Connection, routers: list[Router], own: _Side, theirs: _Side
) -> list[str]:
    """Move all to `own`. Return the keys of the experiments that showed it two arms."""
    counting, mixed = Counting(), []
    everything = sorted([*own.events, *theirs.events], key=lambda event: event.time or 0)
    events.remove(connection, everything)
    for router in routers:
        sides = [side for side in (own, theirs) if router.id in side.enrolments]
        first, *later = sorted(sides, key=lambda side: side.enrolments[router.id].exposed or 1e99)
        kept = first.enrolments[router.id]
        offered = [event for event in everything if _is_for(router, event)]
        for side in later:
            kept = _without_the_later(connection, router, kept, side, counting)
            if side.enrolments[router.id].arm != kept.arm and kept.saw_two_arms:
                mixed.append(router.key)
        units.remove(connection, router.id, [theirs.unit])
        units.enrol(connection, router.id, {own.unit: kept})
        for event in offered:
            if router.id not in event.counted and kept.exposed is not None:
                counting.offer(event, everything, [(router, (kept.arm, kept.period, kept.exposed))])
    for number, event in enumerate(everything):
        event.unit, event.number = own.unit, number
    events.store(connection, everything)
    counting.save(connection)
    return mixed


def _is_for(router: Router, event: Event) -> bool:
    """Only its mark says which experiment a conversion was sent to."""
    if event.sender == "convert" or (event.sender == "client" and router.experiment.plan.private):
        return router.id in event.counted
    return event.name in router.rules


def _without_the_later(
    connection: sa.Connection, router: Router, kept: Enrolment, side: _Side, counting: Counting
) -> Enrolment:
    """Take the later enrolment out of the tally, unless that is settled, and mark the kept one.

    To leave out both would favour the larger arm, whose units less often see another.
    """
    later, experiment = side.enrolments[router.id], router.experiment
    if later.exposed is None:
        return kept
    if later.period < experiment.closed or experiment.state == "finished":
        leave_nameless(connection, router.id, later, side.events)
    else:
        counting.withdraw(router, later, side.events)
        tallies.add_visitors(connection, router.id, {(later.period, later.arm): -1})
    if later.arm == kept.arm or kept.saw_two_arms:
        return kept
    tallies.add_one_who_saw_two_arms(connection, router.id)
    return kept._replace(saw_two_arms=True)
