"""A stored experiment as a live one: its checkpoint, then the periods since."""

import io
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
import numpy as np
import sqlalchemy as sa

from bestarm.analysis.settings import Settings
from bestarm.core.arrays import Floats
from bestarm.live.experiment import LiveExperiment
from bestarm.live.ledger import VISITORS
from bestarm.policies import GOALS
from bestarm.service.changes import Reweighing
from bestarm.service.experiment import Experiment
from bestarm.service.storage import tallies
from bestarm.service.storage.experiments import Record

_CHECKPOINT_VERSION = 1  # raise it when the evidence is worked out otherwise
_PERIODS_A_CHECKPOINT = 8
_PERIODS_AT_ONCE = 2000
_MOST_CELLS = 12_000  # periods times arms; older periods are then merged


class Restored(NamedTuple):
    """`live` has the closed periods, and `waiting` the others. `new` were not in the checkpoint."""

    live: LiveExperiment
    waiting: Floats
    new: int


def restore(connection: sa.Connection, record: Record) -> Restored:
    experiment, arms = record.experiment, len(record.experiment.names)
    live = _from_checkpoint(tallies.checkpoint(connection, record.id), experiment)
    new = experiment.closed - live.period
    for first in range(live.period, experiment.closed, _PERIODS_AT_ONCE):
        span = range(first, min(first + _PERIODS_AT_ONCE, experiment.closed))
        for row in tallies.ledger_rows(connection, record.id, span, arms):
            may_drop = live.period >= experiment.held
            live.close_period(row)
            live.settle(may_drop=may_drop)
    for name in experiment.retired:
        live.retire_arm(experiment.position(name))
    span = range(experiment.closed, experiment.period + 1)
    waiting = tallies.ledger_rows(connection, record.id, span, arms)
    return Restored(live, waiting[waiting[:, VISITORS].any(axis=1)], new)


def reweighing(connection: sa.Connection, record: Record) -> Reweighing:
    live, waiting, new = restore(connection, record)
    weights = live.weights(len(live.ledger.rows), waiting).tolist()
    return Reweighing(weights, _checkpoint(live) if new >= _PERIODS_A_CHECKPOINT else None)


def settings_of(experiment: Experiment) -> Settings:
    plan = experiment.plan
    return Settings(
        control=plan.control,
        alpha=plan.alpha,
        margin=plan.margin,
        lower_is_better=plan.lower_is_better,
        retired=tuple(experiment.retired),
        rolled_out=experiment.rolled_out,
        held_periods=experiment.held,
        closed_periods=experiment.closed,
    )


def _new(experiment: Experiment, arms: int) -> LiveExperiment:
    return LiveExperiment(
        experiment.names[:arms],
        GOALS[experiment.plan.goal],
        settings_of(experiment),
        is_rate=experiment.is_rate,
        most_rows=_MOST_CELLS // len(experiment.names),
    )


def _from_checkpoint(stored: bytes | None, experiment: Experiment) -> LiveExperiment:
    with suppress(ValueError, TypeError, LookupError, EOFError):
        version, arms, period, state = msgspec.msgpack.decode(stored or b"", ext_hook=_array_of)
        # Another worker may have stored one that is ahead of this record.
        is_usable = period <= experiment.closed and arms <= len(experiment.names)
        if version == _CHECKPOINT_VERSION and is_usable:
            live = _new(experiment, arms)
            live.period = period
            live.ledger.restore(state)
            for name in experiment.names[arms:]:
                live.add_arm(name)
            return live
    return _new(experiment, len(experiment.names))


def _checkpoint(live: LiveExperiment) -> bytes:
    state = [_CHECKPOINT_VERSION, len(live.arms), live.period, live.ledger.state()]
    return msgspec.msgpack.encode(state, enc_hook=_bytes_of)


def _bytes_of(array: Any) -> msgspec.msgpack.Ext:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return msgspec.msgpack.Ext(0, file.getvalue())


def _array_of(code: int, data: memoryview) -> Any:
    return np.load(io.BytesIO(data), allow_pickle=False)
