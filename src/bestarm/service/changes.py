"""What the admin and the clock do to an experiment. Each is a short write, with no statistics."""

import random
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy.exc import IntegrityError

from bestarm.service.experiment import MAX_ARMS, Arm, Experiment, Plan, State
from bestarm.service.refusals import Busy, Refusal
from bestarm.service.storage import experiments, tallies
from bestarm.service.storage.experiments import Record

MAX_EXPERIMENTS = 10_000


class Reweighing(NamedTuple):
    """What the backroom worked out for one revision of an experiment."""

    weights: list[float]
    checkpoint: bytes | None


def create(connection: sa.Connection, plan: Plan, now: float) -> None:
    if experiments.count(connection) >= MAX_EXPERIMENTS:
        raise Refusal(
            409, f"A database holds at most {MAX_EXPERIMENTS:,} experiments. Start another."
        )
    even = [1 / len(plan.arms)] * len(plan.arms)
    experiment = Experiment(plan=plan, salt=random.randbytes(16).hex(), created=now, weights=even)
    try:
        experiments.add(connection, experiment)
    except IntegrityError:
        raise Refusal(
            409, f"The experiment {plan.key} exists already. Choose another key."
        ) from None


def set_state(connection: sa.Connection, key: str, state: State, rolled_out: str | None) -> None:
    record = experiments.get(connection, key, lock=True)
    experiment = _unfinished(record.experiment)
    if rolled_out is not None:
        experiment.position(rolled_out)
    experiment.state, experiment.rolled_out = state, rolled_out
    experiments.save(connection, record)


def add_arm(arm: Arm, experiment: Experiment) -> None:
    if arm.name in _unfinished(experiment).names:
        state = (
            "is retired, and keeps its name" if arm.name in experiment.retired else "exists already"
        )
        raise Refusal(409, f"The arm {arm.name} {state}. Choose another name.")
    if len(experiment.names) == MAX_ARMS:
        raise Refusal(409, f"An experiment may have {MAX_ARMS} arms. Create a new one.")
    experiment.plan.arms.append(arm)


def retire_arm(name: str, experiment: Experiment) -> None:
    _unfinished(experiment).position(name)
    if name == experiment.plan.control:
        raise Refusal(
            409, "The control cannot be retired, as retired arms fall back on it. Finish instead."
        )
    if name not in experiment.retired:
        experiment.retired.append(name)


def close_windows(connection: sa.Connection, key: str, now: float) -> Record:
    """Close the periods whose visitors can convert no more. Their tally then never changes."""
    record = experiments.get(connection, key, lock=True)
    experiment, plan = record.experiment, record.experiment.plan
    if experiment.next_closing is None or now < experiment.next_closing:
        return record
    experiment.next_closing = None
    for ended in experiments.ends_from(connection, record.id, experiment.closed):
        if now < ended + plan.window_seconds:
            experiment.next_closing = ended + plan.window_seconds
            break
        is_in_the_hold = record.started is None or ended < record.started + plan.hold_seconds
        if is_in_the_hold and experiment.held == experiment.closed:
            experiment.held += 1
        experiment.closed += 1
    experiments.save(connection, record)
    return record


def reweigh(
    connection: sa.Connection, changed: Record, found: Reweighing, is_edited: bool, now: float
) -> None:
    """Store an experiment with its new weights. They never change within a period."""
    experiment = changed.experiment
    record = experiments.get(connection, experiment.plan.key, lock=True)
    if record.revision != changed.revision:
        raise Busy
    if found.checkpoint:
        tallies.set_checkpoint(connection, record.id, found.checkpoint)
    is_over = found.weights != experiment.weights
    if record.period_end is not None:  # it has visitors, so it runs its time
        is_over = is_edited or now >= record.period_end
    if is_over:
        experiment.period, experiment.weights = experiment.period + 1, found.weights
        experiment.next_closing = experiment.next_closing or now + experiment.plan.window_seconds
        experiments.begin_period(connection, record.id, experiment, now)
        record.period_end = None
    if is_over or is_edited:
        record.experiment = experiment
        experiments.save(connection, record)


def _unfinished(experiment: Experiment) -> Experiment:
    if experiment.state == "finished":
        raise Refusal(409, f"The experiment {experiment.plan.key} is finished. Create a new one.")
    return experiment
