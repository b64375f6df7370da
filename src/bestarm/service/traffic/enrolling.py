"""Give new units their arms."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

import sqlalchemy as sa

from bestarm.service.refusals import Refusal
from bestarm.service.routing import Assigned, Enrolment, Router, Visit
from bestarm.service.storage import experiments, tallies, units
from bestarm.service.storage.experiments import Head


def look_up(
    connection: sa.Connection, router: Router, visits: Sequence[Visit]
) -> list[Assigned | Refusal | None]:
    """Answer those that change nothing, which takes no lock."""
    known = units.enrolments(connection, router.id, {visit.unit for visit in visits})
    return [router.without_a_draw(visit, known.get(visit.unit)) for visit in visits]


def enrol(
    connection: sa.Connection, router: Router, head: Head, visits: Sequence[Visit], now: float
) -> list[Assigned | Refusal]:
    """The caller holds the experiment's lock, so what is read here stays true until the commit."""
    experiment, names = router.experiment, {visit.unit for visit in visits}
    known = units.enrolments(connection, router.id, names)
    kept_at = units.kept_at(connection, names - known.keys())

    @cache
    def period_at(moment: float) -> tuple[int, list[float]] | None:
        return experiments.period_at(connection, router.id, experiment.closed, moment)

    new: dict[str, Enrolment] = {}
    replies = []
    for visit in visits:
        unit, kept = visit.unit, known.get(visit.unit)
        reply = router.without_a_draw(visit, kept)
        if reply is None:
            if unit in kept_at and (then := period_at(kept_at[unit])):
                kept = router.drawn_in(unit, *then)
            arm, period, probability, _ = router.drawn(unit, kept)
            known[unit] = new[unit] = Enrolment(arm, period, probability, exposed=now)
            reply = router.reply(arm, "assigned", probability)
        replies.append(reply)

    units.enrol(connection, router.id, new)
    counts = Counter((own.period, own.arm) for own in new.values())
    tallies.add_visitors(connection, router.id, counts)
    if new and head.period_end is None:
        experiments.note_first_visitor(connection, router.id, now, experiment.period_end_after(now))
    return replies
