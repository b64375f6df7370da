"""Give new units their arms."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache

import sqlalchemy as sa

from bestarm.service.refusals import Refusal
from bestarm.service.routing import Assigned, Enrolment, Router, Split, Visit
from bestarm.service.storage import aliases, experiments, tallies, units
from bestarm.service.storage.aliases import Person
from bestarm.service.storage.experiments import Head


def identified(
    connection: sa.Connection,
    router: Router,
    visits: Sequence[Visit],
    people: Mapping[str, Person] | None = None,
) -> Sequence[Visit]:
    """Put each person in the place of their alias. Only they can be in two experiments of a layer."""
    if people is None:
        people = aliases.people(connection, {visit.unit for visit in visits})
    if not people:
        return visits
    first, layer = {}, router.experiment.plan.layer
    if layer:
        first = units.first_in_layer(connection, layer, {own.unit for own in people.values()})

    def as_person(visit: Visit) -> Visit:
        unit, luck = people[visit.unit]
        return visit._replace(
            unit=unit, luck=luck, is_taken=first.get(unit, router.id) != router.id
        )

    return [as_person(visit) if visit.unit in people else visit for visit in visits]


def look_up(
    connection: sa.Connection, router: Router, visits: Sequence[Visit]
) -> list[Assigned | Refusal | None]:
    """Answer those that change nothing, which takes no lock."""
    visits = identified(connection, router, visits)
    known = units.enrolments(connection, router.id, {visit.unit for visit in visits})
    return [router.without_a_draw(visit, known.get(visit.unit)) for visit in visits]


def enrol(
    connection: sa.Connection, router: Router, head: Head, visits: Sequence[Visit], now: float
) -> list[Assigned | Refusal]:
    """The caller holds the experiment's lock, so what is read here stays true until the commit."""
    experiment, visits = router.experiment, identified(connection, router, visits)
    known = units.enrolments(connection, router.id, {visit.unit for visit in visits})
    kept_at = units.kept_at(connection, {own.seed for own in visits if own.unit not in known})

    @cache
    def split_at(moment: float) -> Split | None:
        return experiments.split_at(connection, router.id, experiment.closed, moment)

    new: dict[str, Enrolment] = {}
    replies = []
    for visit in visits:
        unit, seed, kept = visit.unit, visit.seed, known.get(visit.unit)
        reply = router.without_a_draw(visit, kept)
        if reply is None:
            if seed in kept_at and (then := split_at(kept_at[seed])):
                kept = router.drawn_in(then, visit)
            known[unit] = new[unit] = drawn = router.drawn(visit, kept)._replace(exposed=now)
            reply = router.reply(drawn.seen, "assigned", drawn.probability)
        replies.append(reply)

    units.enrol(connection, router.id, new)
    counts = Counter((own.period, own.arm) for own in new.values())
    tallies.add_visitors(connection, router.id, counts)
    if new and head.period_end is None:
        experiments.note_first_visitor(connection, router.id, now, experiment.period_end_after(now))
    return replies
