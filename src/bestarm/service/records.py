"""One stored experiment inside a transaction: its tally, its evidence, and its period clock."""

import json
import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import sqlalchemy as sa

from bestarm.analysis import Analysis
from bestarm.analysis.decide import decide
from bestarm.analysis.rules import new_evidence
from bestarm.core.cells import Cells
from bestarm.core.tally import Tally
from bestarm.policies import GOALS
from bestarm.policies.allocation import offered_arms, split_among
from bestarm.reading import Reading
from bestarm.service.experiment import Experiment
from bestarm.service.models import unknown_experiment
from bestarm.service.schema import cells, experiments, periods
from bestarm.stats.sequential.evidence import Evidence

_DOCUMENTS = sa.select(experiments.c.id, experiments.c.document).order_by(experiments.c.id)


@dataclass
class Record:
    connection: sa.Connection
    id: int
    experiment: Experiment

    @classmethod
    def find(
        cls, connection: sa.Connection, keys: Collection[str] | None, *, lock: bool = False
    ) -> list[Self]:
        """Writers lock an experiment's row, so they take turns, whatever machine they are on."""
        query = _DOCUMENTS if keys is None else _DOCUMENTS.where(experiments.c.key.in_(keys))
        rows = connection.execute(query.with_for_update() if lock else query)
        return [
            cls(connection, row.id, Experiment.model_validate_json(row.document)) for row in rows
        ]

    @classmethod
    def get(cls, connection: sa.Connection, key: str, *, lock: bool = False) -> Self:
        if not (found := cls.find(connection, [key], lock=lock)):
            raise unknown_experiment(key)
        return found[0]

    def save(self, **more: Any) -> None:
        changes = {
            "document": self.experiment.model_dump_json(),
            "revision": experiments.c.revision + 1,
        }
        self.connection.execute(
            experiments.update().where(experiments.c.id == self.id).values(changes | more)
        )

    def tally(self) -> Tally:
        query = sa.select(*cells.c["period", "arm", "visitors", "total", "squares"]).where(
            cells.c.experiment == self.id
        )
        rows = np.array(
            [tuple(row) for row in self.connection.execute(query)], dtype=np.float64
        ).reshape(-1, 5)
        period, arm = rows[:, :2].astype(np.int64).T
        names, is_rate = tuple(self.experiment.names), self.experiment.is_rate
        visitors, total, squares = parts = np.zeros((3, period.max(initial=0) + 1, len(names)))
        parts[:, period, arm] = rows[:, 2:].T
        found = Cells.of_one_column(visitors, total, None if is_rate else np.maximum(squares, 0))
        labels = tuple(map(str, range(len(visitors))))
        return Tally(
            names,
            labels,
            found,
            ("conversions" if is_rate else "value",),
            (is_rate,),
            adaptive=True,
        )

    def evidence(self, tally: Tally) -> Evidence:
        stored = self.connection.scalar(
            sa.select(experiments.c.evidence).where(experiments.c.id == self.id)
        )
        state = json.loads(stored) if stored else None
        known = len(state["dropped"]) if state else len(tally.arms)
        evidence = new_evidence(tally.select_arms(slice(known)), self.experiment.settings)
        if state:
            evidence.restore(state)
        for _ in range(known, len(tally.arms)):
            evidence.add_arm()
        return evidence

    def analysis(self) -> Analysis:
        tally, experiment = self.tally(), self.experiment
        waiting = tally.visitors[experiment.closed :].sum()
        notes = []
        if waiting:
            notes.append(
                f"The verdict leaves out the latest {waiting:,.0f} visitors, who may still convert."
            )
        reading = Reading.of_tally(tally, experiment.plan.lower_is_better, *notes)
        return decide(reading, experiment.settings, self.evidence(tally))

    def advance(self, now: float, *, end_period: bool = False) -> None:
        """End the period if it is over, close those whose window has passed, and set new weights."""
        experiment, plan, tally = self.experiment, self.experiment.plan, self.tally()
        overdue = now >= experiment.period_end
        if (overdue or end_period) and tally.visitors[experiment.period :].any():
            row = {
                "experiment": self.id,
                "period": experiment.period,
                "ended": min(now, experiment.period_end),
            }
            self.connection.execute(periods.insert(), row)
            experiment.period += 1
        if overdue:
            missed = math.floor((now - experiment.period_end) / plan.period_seconds) + 1
            experiment.period_end += missed * plan.period_seconds

        evidence, before, experiment.next_closing = self.evidence(tally), experiment.closed, None
        waiting = sa.select(periods.c.ended).where(
            periods.c.experiment == self.id, periods.c.period >= before
        )
        for ended in self.connection.scalars(waiting.order_by(periods.c.period)).all():
            if now < ended + plan.window_seconds:
                experiment.next_closing = ended + plan.window_seconds
                break
            may_drop = (
                experiment.held < experiment.closed
                or ended >= (experiment.started or 0) + plan.hold_seconds
            )
            closing = experiment.closed
            evidence.advance(
                tally.moments.at(closing), tally.magnitudes.at(closing), may_drop=may_drop
            )
            experiment.closed, experiment.held = (
                experiment.closed + 1,
                experiment.held + (not may_drop),
            )

        if overdue or end_period:  # never within a period: the evidence counts on that
            policy, retired = (
                GOALS[plan.goal],
                np.array([name in experiment.retired for name in tally.arms]),
            )
            offered = offered_arms(policy, evidence.left(retired), retired)
            experiment.weights = split_among(policy, tally, offered, plan.lower_is_better).tolist()
        self.save(
            **({"evidence": json.dumps(evidence.state())} if experiment.closed > before else {})
        )
