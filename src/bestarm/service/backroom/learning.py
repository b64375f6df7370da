"""The model of the goal personalize, which learns from each period once its window has closed."""

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np
import sqlalchemy as sa

from bestarm.core.arrays import Ints
from bestarm.service.backroom.features import features_of
from bestarm.service.backroom.packing import UNREADABLE, packed, unpacked
from bestarm.service.experiment import Experiment
from bestarm.service.storage import events, models, units
from bestarm.service.storage.experiments import Record
from bestarm.targeting.learner import Learner
from bestarm.targeting.scorecard import Scorecard

FEWEST_A_LESSON, FEWEST_AN_ARM = 200, 50  # visitors
_MOST_A_LESSON, _UNITS_A_READ = 200_000, 5000
_VERSION = 1


class Lesson(NamedTuple):
    """`model` is what to store, if anything new was learned."""

    scorecard: Scorecard | None = None
    model: bytes | None = None


@dataclass
class _Model:
    """It has learned from so many `periods`, and from so many `visitors` of each arm."""

    learner: Learner
    periods: int
    visitors: Ints


def learn(connection: sa.Connection, record: Record) -> Lesson:
    experiment = record.experiment
    model, state = _restored(models.get(connection, record.id), experiment), None
    span = range(model.periods, experiment.closed)
    found = units.latest_described(connection, record.id, span, _MOST_A_LESSON)
    if len(found) >= FEWEST_A_LESSON:
        names = list(reversed(found))
        described = [msgspec.json.decode(found[unit].attributes) for unit in names]
        shown = np.array([found[unit].shown for unit in names])
        outcomes = np.array(_outcomes(connection, record, names))
        model.learner.learn_from(features_of(described, model.learner.encoder), shown, outcomes)
        model.visitors += np.bincount(shown, minlength=len(model.visitors))
        state = packed([_VERSION, experiment.closed, model.visitors, model.learner.knowledge()])

    # Of an arm that few have seen, the model knows little but its prior.
    known = np.flatnonzero(model.visitors >= FEWEST_AN_ARM).tolist()
    if experiment.position(experiment.plan.control) not in known:
        return Lesson(experiment.scorecard, state)
    return Lesson(model.learner.scorecard(known), state)


def _outcomes(connection: sa.Connection, record: Record, names: list[str]) -> list[float]:
    metric, outcomes = record.experiment.primary, []
    for first in range(0, len(names), _UNITS_A_READ):
        part = names[first : first + _UNITS_A_READ]
        stream = events.of_units(connection, part)
        for unit in part:
            counted = events.counted_in(record.id, stream[unit])
            outcomes.append(metric.capped(events.total_of(metric, counted)))
    return outcomes


def _restored(stored: bytes | None, experiment: Experiment) -> _Model:
    """One that cannot be read is learned again, from the rows that are still kept."""
    arms = len(experiment.names)
    with suppress(*UNREADABLE):
        version, periods, visitors, state = unpacked(stored)
        if version == _VERSION and len(visitors) <= arms:
            learner = _new_learner(experiment, len(visitors))
            learner.restore_knowledge(state)
            for _ in range(len(visitors), arms):
                learner.add_arm()
            return _Model(learner, periods, np.pad(visitors, (0, arms - len(visitors))))
    return _Model(_new_learner(experiment, arms), 0, np.zeros(arms, dtype=np.int64))


def _new_learner(experiment: Experiment, arms: int) -> Learner:
    metric = experiment.primary
    sign = -1.0 if metric.lower_is_better else 1.0
    return Learner(arms, values=not metric.is_rate, window=0, half_life=None, sign=sign, seed=0)
