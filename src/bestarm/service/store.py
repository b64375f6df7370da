"""All that the routes can do, each as one transaction."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError

from bestarm.analysis import Analysis
from bestarm.service.database import Database
from bestarm.service.experiment import Experiment, Router
from bestarm.service.models import (
    MAX_ARMS,
    Conversion,
    NewArm,
    NewExperiment,
    Refusal,
    unknown_experiment,
)
from bestarm.service.records import Record
from bestarm.service.schema import cells, experiments
from bestarm.service.traffic import Reply, Traffic, Visit

MAX_EXPERIMENTS = 10_000
_REVISIONS = (
    sa.select(*experiments.c["id", "key", "revision"])
    .where(experiments.c.key.in_(sa.bindparam("keys", expanding=True)))
    .order_by(
        experiments.c.id
    )  # one order for all writers, so that none waits for another in a circle
    .with_for_update()
)


class Work(NamedTuple):
    key: str
    items: Sequence[Visit | Conversion]


class Store:
    def __init__(self, database: Database, clock: Callable[[], float] = time.time) -> None:
        self.database, self.clock = database, clock
        self._routers: dict[int, tuple[int, Router]] = {}

    def serve(self, works: Sequence[Work]) -> list[list[Reply] | Refusal]:
        """Apply many requests, and commit them together."""
        wanted: dict[str, list[Visit | Conversion]] = defaultdict(list)
        for key, items in works:
            wanted[key] += items
        replies, routers = {}, {}
        with self.database.transaction(writes=True) as connection:
            for id, key, revision in connection.execute(_REVISIONS, {"keys": list(wanted)}).all():
                now, (known, router) = self.clock(), self._routers.get(id, (None, None))
                if router is None or known != revision or router.experiment.is_due(now):
                    record = Record.get(connection, key)
                    if record.experiment.is_due(now):
                        record.advance(now)
                    router = Router(record.experiment)
                routers[id] = revision, router
                traffic = Traffic(connection, id, router, now)
                replies[key] = iter(traffic.apply(wanted[key]))
                if traffic.counted_any and router.experiment.started is None:
                    Record(
                        connection, id, router.experiment.model_copy(update={"started": now})
                    ).save()
        self._routers |= routers  # only now: a failed transaction must leave no trace
        return [
            [next(replies[key]) for _ in items] if key in replies else unknown_experiment(key)
            for key, items in works
        ]

    def create(self, plan: NewExperiment) -> None:
        document = Experiment.of(plan, self.clock()).model_dump_json()
        try:
            with self.database.transaction(writes=True) as connection:
                if (
                    connection.scalar(sa.select(sa.func.count()).select_from(experiments)) or 0
                ) >= MAX_EXPERIMENTS:
                    raise Refusal(
                        409,
                        f"A database holds at most {MAX_EXPERIMENTS:,} experiments. Start another.",
                    )
                connection.execute(
                    experiments.insert(), {"key": plan.key, "revision": 0, "document": document}
                )
        except IntegrityError:
            raise Refusal(
                409, f"The experiment {plan.key} exists already. Choose another key."
            ) from None

    def change(self, key: str, action: str, arm: NewArm | None = None) -> None:
        """Do one of "pause", "resume", "arms" (add one), "retire" and "finish". Each ends the period."""
        with self.database.transaction(writes=True) as connection:
            record = Record.get(connection, key, lock=True)
            experiment = record.experiment
            if experiment.state == "finished":
                raise Refusal(409, f"The experiment {key} is finished. Create a new one.")
            if arm is None:
                experiment.state = "paused" if action == "pause" else "running"
            elif action == "arms":
                if arm.name in experiment.names or len(experiment.names) == MAX_ARMS:
                    raise Refusal(
                        409,
                        f"Each arm needs its own name, and there may be {MAX_ARMS}. Choose another.",
                    )
                experiment.plan.arms.append(arm)
            else:
                experiment.position(arm.name)
                if action == "finish":
                    experiment.state, experiment.rolled_out = "finished", arm.name
                elif arm.name == experiment.plan.control:
                    raise Refusal(
                        409,
                        "The control cannot be retired, as retired arms fall back on it. Finish instead.",
                    )
                elif arm.name not in experiment.retired:
                    experiment.retired.append(arm.name)
            record.advance(self.clock(), end_period=True)

    def tick(self, key: str | None = None) -> None:
        """Advance the experiments that are due. The lock makes it happen once, whoever tries."""
        for due in [
            found.plan.key for found in self.experiments(key) if found.is_due(self.clock())
        ]:
            with self.database.transaction(writes=True) as connection:
                record = Record.get(connection, due, lock=True)
                if record.experiment.is_due(now := self.clock()):
                    record.advance(now)

    def experiments(self, key: str | None = None) -> list[Experiment]:
        with self.database.transaction(writes=False) as connection:
            return [
                record.experiment
                for record in Record.find(connection, None if key is None else [key])
            ]

    def keys(self) -> list[str]:
        with self.database.transaction(writes=False) as connection:
            return list(connection.scalars(sa.select(experiments.c.key).order_by(experiments.c.id)))

    def overview(self) -> list[dict[str, Any]]:
        sums = sa.select(
            *cells.c["experiment", "arm"], sa.func.sum(cells.c.visitors), sa.func.sum(cells.c.total)
        )
        with self.database.transaction(writes=False) as connection:
            counts = {
                tuple(row[:2]): row[2:]
                for row in connection.execute(sums.group_by(cells.c.experiment, cells.c.arm))
            }
            return [
                self._described(
                    record.experiment,
                    [
                        counts.get((record.id, at), (0, 0))
                        for at in range(len(record.experiment.names))
                    ],
                )
                for record in Record.find(connection, None)
            ]

    def inspect(self, key: str) -> tuple[dict[str, Any], Analysis]:
        self.tick(key)
        with self.database.transaction(writes=False) as connection:
            record = Record.get(connection, key)
            analysis = record.analysis()
        described = self._described(
            record.experiment, [(arm.visitors, arm.total) for arm in analysis.arms]
        )
        return described | {
            "open_visitors": int(analysis.tally.visitors[record.experiment.closed :].sum())
        }, analysis

    def _described(self, experiment: Experiment, counts: Sequence[Any]) -> dict[str, Any]:
        plan = experiment.plan
        weights = dict(zip(experiment.names, experiment.weights, strict=True))
        if experiment.state == "finished":
            weights = {name: float(name == experiment.rolled_out) for name in weights}
        arms = [
            arm.model_dump()
            | {"retired": arm.name in experiment.retired, "visitors": int(visitors), "total": total}
            for arm, (visitors, total) in zip(plan.arms, counts, strict=True)
        ]
        return plan.model_dump() | {
            "state": experiment.state,
            "arms": arms,
            "weights": weights,
            "rolled_out": experiment.rolled_out,
            "expect": experiment.expectation(),
            "period": experiment.period,
            "created": _moment(experiment.created),
            "period_ends": _moment(experiment.period_end),
            "earliest_verdict": _moment(experiment.earliest_verdict(self.clock())),
        }


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
