"""Give each experiment its share of the waiting requests. What befalls one does not touch another."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from bestarm.service.refusals import Busy, Outcome, Refusal, unknown_experiment
from bestarm.service.routing import Assigned, Router, Visit
from bestarm.service.storage import aliases, experiments, locks, units
from bestarm.service.storage.database import Database
from bestarm.service.storage.experiments import Head
from bestarm.service.traffic.enrolling import enrol, identified, look_up
from bestarm.service.traffic.merging import Alias, join
from bestarm.service.traffic.routers import Routers
from bestarm.service.traffic.streaming import Events, Streaming


class Visits(NamedTuple):
    """One request's. Only a trusted caller reaches a private experiment."""

    key: str
    items: Sequence[Visit]
    is_trusted: bool


class Keep(NamedTuple):
    """A unit was shown its arms at this time, and was not counted."""

    unit: str
    time: float


class Flag(NamedTuple):
    key: str
    reply: Assigned | Refusal


class Dispatcher:
    """Each method that takes many works does them in one transaction."""

    def __init__(self, database: Database, clock: Callable[[], float]) -> None:
        self._database, self._clock = database, clock
        self._routers = Routers()

    def look_up(self, works: Sequence[Visits]) -> list[Outcome]:
        """Answer the visits that change nothing. The others' reply is None."""
        with self._database.transaction(writes=False) as connection:
            heads = experiments.heads(connection, {work.key for work in works})
            return self._each(
                connection, heads, works, lambda router, _, own: look_up(connection, router, own)
            )

    def enrol(self, works: Sequence[Visits]) -> list[Outcome]:
        keys = {work.key for work in works}
        with self._database.transaction(writes=True) as connection:

            def apply(router: Router, head: Head, visits: list[Visit]) -> list[Any]:
                return enrol(connection, router, head, visits, self._clock())

            locks.the_identities(connection, shared=True)
            heads = experiments.heads(connection, keys, lock=True)
            outcomes = self._each(connection, heads, works, apply)
            if missing := keys - {head.key for head in heads}:
                held = {head.key for head in experiments.heads(connection, missing)}
                both = zip(works, outcomes, strict=True)
                outcomes = [Busy() if work.key in held else outcome for work, outcome in both]
        return outcomes

    def record(self, works: Sequence[Events]) -> list[Outcome]:
        with self._database.transaction(writes=True) as connection:
            locks.the_stream(connection)
            return Streaming(connection, self._routers, works, self._clock()).outcomes()

    def join(self, works: Sequence[Alias]) -> list[Outcome]:
        with self._database.transaction(writes=True) as connection:
            locks.everything(connection)
            return [[join(connection, self._routers, alias, self._clock())] for alias in works]

    def keep(self, keeps: Sequence[Keep]) -> list[Outcome]:
        with self._database.transaction(writes=True) as connection:
            locks.the_identities(connection, shared=True)
            units.keep(connection, dict(keeps))
        return [[] for _ in keeps]

    def flags(self, visit: Visit, is_trusted: bool) -> tuple[list[Flag], str | None]:
        """Give the unit's arm in every experiment, and the ID to keep them under, if any was drawn."""
        flags, to_keep = [], None
        with self._database.transaction(writes=False) as connection:
            people = aliases.people(connection, [visit.unit])
            unit = people[visit.unit].unit if people else visit.unit
            known = units.enrolments_everywhere(connection, unit)
            for router in self._routers.sound(connection, experiments.all_heads(connection)):
                if router.experiment.plan.private and not is_trusted:
                    continue
                (own,) = identified(connection, router, [visit], people)
                reply = router.without_a_draw(own, known.get(router.id))
                if reply is None:
                    drawn, to_keep = router.drawn(own, known.get(router.id)), own.seed
                    reply = router.reply(drawn.seen, "assigned", drawn.probability)
                flags.append(Flag(router.key, reply))
        return flags, to_keep

    def _each(
        self,
        connection: sa.Connection,
        heads: list[Head],
        works: Sequence[Visits],
        apply: Callable[[Router, Head, list[Visit]], list[Any]],
    ) -> list[Outcome]:
        """Call `apply` once for each experiment, and part its replies by work."""
        places: dict[str, list[int]] = defaultdict(list)
        for at, work in enumerate(works):
            places[work.key].append(at)
        outcomes: dict[int, Outcome] = {}
        for head in heads:
            own = places[head.key]
            try:
                router = self._routers.get(connection, head)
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
