"""A stored experiment as a live one: its checkpoint, then the periods since."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from bestarm.analysis import Analysis
from bestarm.analysis.settings import Settings
from bestarm.core.arrays import Floats
from bestarm.core.tally import Tally
from bestarm.live.experiment import LiveExperiment
from bestarm.live.ledger import VISITORS
from bestarm.policies import GOALS
from bestarm.reading import Reading
from bestarm.service.backroom.packing import UNREADABLE, packed, unpacked
from bestarm.service.experiment import CONVERSION, Experiment
from bestarm.service.storage import experiments, tallies
from bestarm.service.storage.experiments import Record
from bestarm.stats.sequential.alarms import Draws

_CHECKPOINT_VERSION = 2  # raise it when the evidence is worked out otherwise
_PERIODS_A_CHECKPOINT = 8
_PERIODS_AT_ONCE = 2000
_MOST_CELLS = 12_000  # periods times arms; older periods are then merged


@dataclass
class Restored:
    """Each metric has its closed periods in one of the `lives`, and its others in `waiting`.

    `draws` are of the closed periods, and `new` counts those that were not in the checkpoint.
    """

    experiment: Experiment
    lives: list[LiveExperiment]
    draws: Draws
    waiting: Floats
    waiting_draws: Draws
    new: int

    @property
    def live(self) -> LiveExperiment:
        return self.lives[0]

    @property
    def settled(self) -> int:
        return len(self.live.ledger.rows)

    def tally(self, metric: int) -> Tally:
        """Of all periods."""
        return self.lives[metric].tally(self.waiting[metric])

    def analyze(self, notes: Sequence[str] = ()) -> Analysis:
        self.live.settings = settings_of(self.experiment)
        further = [
            Reading.of_tally(
                self.tally(at),
                metric.lower_is_better,
                guardrail=metric.guardrail,
                tolerance=metric.tolerance,
            )
            for at, metric in enumerate(self.experiment.plan.metrics)
            if at
        ]
        return self.live.analyze(self.settled, self.waiting[0], notes, further)

    def checkpoint(self) -> bytes | None:
        """Give one if enough periods have closed since the last."""
        if self.new < _PERIODS_A_CHECKPOINT:
            return None
        ledgers = [live.ledger.state() for live in self.lives]
        state = [_CHECKPOINT_VERSION, self.live.period, np.array(self.draws), ledgers]
        return packed(state)


def restore(connection: sa.Connection, record: Record) -> Restored:
    experiment = record.experiment

    def read(span: range) -> tuple[Floats, Draws]:
        rows = tallies.ledger_rows(connection, record.id, span, experiment.plan)
        # A period with no stored weights keeps these zeros, and adds nothing.
        visitors, weights = np.zeros((2, len(span), len(experiment.names)))
        for period, own in experiments.weights_in(connection, record.id, span).items():
            at = period - span.start
            visitors[at], weights[at, : len(own)] = rows[0, at, VISITORS], own
        return rows, Draws.of(visitors, weights)

    lives, draws = _from_checkpoint(tallies.checkpoint(connection, record.id), experiment)
    new = experiment.closed - lives[0].period
    for first in range(lives[0].period, experiment.closed, _PERIODS_AT_ONCE):
        rows, more = read(range(first, min(first + _PERIODS_AT_ONCE, experiment.closed)))
        draws = draws.plus(more)
        for live, own in zip(lives, rows, strict=True):
            for row in own:
                may_drop = live.period >= experiment.held
                live.close_period(row)
                live.settle(may_drop=may_drop)
    for name in experiment.retired:
        lives[0].retire_arm(experiment.position(name))
    waiting, waiting_draws = read(range(experiment.closed, experiment.period + 1))
    waiting = waiting[:, waiting[0, :, VISITORS].any(axis=1)]
    return Restored(experiment, lives, draws, waiting, waiting_draws, new)


def settings_of(experiment: Experiment) -> Settings:
    plan = experiment.plan
    return Settings(
        control=plan.control,
        alpha=plan.alpha,
        margin=plan.margin,
        lower_is_better=experiment.primary.lower_is_better,
        retired=tuple(experiment.retired),
        rolled_out=experiment.rolled_out,
        held_periods=experiment.held,
        closed_periods=experiment.closed,
        stopped={arm: own for arm, own in experiment.stopped.items() if arm in experiment.retired},
        rolled_back=experiment.state == "rolled_back",
        split_fault=experiment.split_fault,
        personalized_since=experiment.chooses_since if plan.personalizes else None,
    )


def outcome_name(experiment: Experiment) -> str | None:
    """None if the first metric has no name of its own."""
    return None if experiment.primary.name == CONVERSION else experiment.primary.name


def _new(experiment: Experiment, arms: int) -> list[LiveExperiment]:
    """Only the first metric drops arms, so only its evidence is kept up."""
    return [
        LiveExperiment(
            experiment.names[:arms],
            GOALS["even" if experiment.plan.personalizes else experiment.plan.goal],
            settings_of(experiment),
            is_rate=metric.is_rate,
            gives_evidence=at == 0,
            outcome=metric.name if at else outcome_name(experiment),
            most_rows=_MOST_CELLS // len(experiment.names),
        )
        for at, metric in enumerate(experiment.plan.metrics)
    ]


def _from_checkpoint(
    stored: bytes | None, experiment: Experiment
) -> tuple[list[LiveExperiment], Draws]:
    names = experiment.names
    with suppress(*UNREADABLE):
        version, period, draws, ledgers = unpacked(stored)
        arms = draws.shape[1]
        # Another worker may have stored one that is ahead of this record.
        if version == _CHECKPOINT_VERSION and period <= experiment.closed and arms <= len(names):
            lives = _new(experiment, arms)
            for live, ledger in zip(lives, ledgers, strict=True):
                live.period = period
                live.ledger.restore(ledger)
                for name in names[arms:]:
                    live.add_arm(name)
            return lives, Draws(*np.pad(draws, [(0, 0), (0, len(names) - arms)]))
    return _new(experiment, len(names)), Draws(*np.zeros((3, len(names))))
