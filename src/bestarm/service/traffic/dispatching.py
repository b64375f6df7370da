"""Give each experiment its share of the waiting requests. What befalls one does not touch another."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import sqlalchemy as sa

from bestarm.service.refusals import Busy, Refusal, damaged_experiment, unknown_experiment
from bestarm.service.routing import Assigned, Router, Visit
from bestarm.service.storage import experiments, units
from bestarm.service.storage.database import Database
from bestarm.service.storage.experiments import Head
from bestarm.service.traffic.converting import Conversion, convert
from bestarm.service.traffic.enrolling import enrol, look_up

_log = logging.getLogger("bestarm")


class Work(NamedTuple):
    """One request's items, all of one kind. Only a trusted caller reaches a private experiment."""

    key: str
    items: Sequence[Visit] | Sequence[Conversion]
    is_trusted: bool


class Keep(NamedTuple):
    """A unit was shown its arms at this time, and was not counted."""

    unit: str
    time: float


class Flag(NamedTuple):
    key: str
    reply: Assigned | Refusal


Outcome: TypeAlias = list[Any] | Exception  # a reply for each item, or why there is none


class Dispatcher:
    def __init__(self, database: Database, clock: Callable[[], float]) -> None:
        self._database, self._clock = database, clock
        self._routers: dict[str, Router] = {}
        self._damaged: set[str] = set()  # those that are in the log

    def read(self, works: Sequence[Work]) -> list[Outcome]:
        """Answer the visits that change nothing. The others' reply is None."""
        with self._database.transaction(writes=False) as connection:
            heads = experiments.heads(connection, {work.key for work in works})
            return self._each(
                connection, heads, works, lambda router, _, own: look_up(connection, router, own)
            )

    def write(self, works: Sequence[Work]) -> list[Outcome]:
        """Apply the works, and commit them together."""
        keys = {work.key for work in works}
        with self._database.transaction(writes=True) as connection:

            def apply(router: Router, head: Head, items: list[Any]) -> list[Any]:
                now = self._clock()
                if isinstance(items[0], Visit):
                    return enrol(connection, router, head, items, now)
                return convert(connection, router, items, now)

            heads = experiments.heads(connection, keys, lock=True)
            outcomes = self._each(connection, heads, works, apply)
            if missing := keys - {head.key for head in heads}:
                held = {head.key for head in experiments.heads(connection, missing)}
                both = zip(works, outcomes, strict=True)
                outcomes = [Busy() if work.key in held else outcome for work, outcome in both]
        return outcomes

    def keep(self, keeps: Sequence[Keep]) -> list[Outcome]:
        self._database.run(units.keep, dict(keeps), writes=True)
        return [[] for _ in keeps]

    def flags(self, visit: Visit, is_trusted: bool) -> tuple[list[Flag], bool]:
        """Give the unit's arm in every experiment, and whether any of them is yet to be kept."""
        flags, has_drawn = [], False
        with self._database.transaction(writes=False) as connection:
            known = units.enrolments_everywhere(connection, visit.unit)
            for head in experiments.all_heads(connection):
                try:
                    router = self._router(connection, head)
                except Refusal:
                    continue  # it may be private
                if router.experiment.plan.private and not is_trusted:
                    continue
                reply = router.without_a_draw(visit, known.get(head.id))
                if reply is None:
                    drawn, has_drawn = router.drawn(visit.unit, known.get(head.id)), True
                    reply = router.reply(drawn.arm, "assigned", drawn.probability)
                flags.append(Flag(head.key, reply))
        return flags, has_drawn

    def _each(
        self,
        connection: sa.Connection,
        heads: list[Head],
        works: Sequence[Work],
        apply: Callable[[Router, Head, list[Any]], list[Any]],
    ) -> list[Outcome]:
        """Call `apply` once for each experiment and kind of item, and part its replies by work."""
        places: dict[tuple[str, type], list[int]] = defaultdict(list)
        for at, work in enumerate(works):
            places[work.key, type(work.items[0] if work.items else None)].append(at)
        head_of = {head.key: head for head in heads}
        outcomes: dict[int, Outcome] = {}
        for (key, _), own in places.items():
            if (head := head_of.get(key)) is None:
                continue
            try:
                router = self._router(connection, head)
            except Refusal as refusal:
                outcomes |= {at: refusal for at in own if works[at].is_trusted}
                continue
            if router.experiment.plan.private:
                own = [at for at in own if works[at].is_trusted]
            items = [item for at in own for item in works[at].items]
            replies = iter(apply(router, head, items) if items else ())
            outcomes |= {at: [next(replies) for _ in works[at].items] for at in own}
        return [
            outcomes[at] if at in outcomes else unknown_experiment(work.key)
            for at, work in enumerate(works)
        ]

    def _router(self, connection: sa.Connection, head: Head) -> Router:
        router = self._routers.get(head.key)
        if router and (router.id, router.revision) == (head.id, head.revision):
            return router
        try:
            record = experiments.get(connection, head.key)
            router = Router(record.id, record.revision, record.experiment)
        except (Refusal, ValueError):
            if head.key not in self._damaged:
                self._damaged.add(head.key)
                _log.error("The stored experiment %s is damaged.", head.key)
            raise damaged_experiment(head.key) from None
        self._routers[head.key] = router
        return router
