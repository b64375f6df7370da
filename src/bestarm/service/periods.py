"""What the clock does to an experiment. Each is a short write, with no statistics."""

from typing import NamedTuple

import sqlalchemy as sa

from bestarm.service.experiment import Experiment
from bestarm.service.refusals import Busy
from bestarm.service.storage import experiments, history, locks, models, tallies
from bestarm.service.storage.experiments import Record
from bestarm.service.storage.history import News
from bestarm.targeting.scorecard import Scorecard


class Review(NamedTuple):
    """What the backroom made of one revision. `experiment` has the arms that it stopped."""

    experiment: Experiment
    weights: list[float]
    news: list[News]
    checkpoint: bytes | None
    scorecard: Scorecard | None
    model: bytes | None


def close_windows(connection: sa.Connection, key: str, now: float) -> Record:
    """Close the periods whose visitors can convert no more. Their tally then never changes."""
    locks.the_stream(connection)
    record = experiments.get(connection, key, lock=True)
    experiment, plan = record.experiment, record.experiment.plan
    if experiment.next_closing is None or now < experiment.next_closing:
        return record
    experiment.next_closing, closed_before = None, experiment.closed
    for ended in experiments.ends_from(connection, record.id, experiment.closed):
        if now < ended + plan.window_seconds:
            experiment.next_closing = ended + plan.window_seconds
            break
        is_in_the_hold = record.started is None or ended < record.started + plan.hold_seconds
        if is_in_the_hold and experiment.held == experiment.closed:
            experiment.held += 1
        experiment.closed += 1
    if plan.personalizes:
        experiments.forget_scorecards(
            connection, record.id, range(closed_before, experiment.closed)
        )
    experiments.save(connection, record)
    return record


def reweigh(
    connection: sa.Connection, reviewed: Record, review: Review, edit: str | None, now: float
) -> None:
    """Store an experiment with its new weights. They never change within a period.

    `edit` says what the admin did to its arms, if anything.
    """
    experiment = review.experiment
    record = experiments.get(connection, experiment.plan.key, lock=True)
    if (record.id, record.revision) != (reviewed.id, reviewed.revision):
        raise Busy
    if review.checkpoint:
        tallies.set_checkpoint(connection, record.id, review.checkpoint)
    if review.model:
        models.store(connection, record.id, review.model)
    is_over = (review.weights, review.scorecard) != (experiment.weights, experiment.scorecard)
    if record.period_end is not None:  # it has visitors, so it runs its time
        is_over = now >= record.period_end or experiment.plan.arms != record.experiment.plan.arms
        is_over |= experiment.retired != record.experiment.retired
    if is_over:
        experiment.scorecard = review.scorecard
        begin_period(connection, record, experiment, review.weights, now)
        if record.experiment.choices not in ([], experiment.choices):
            experiment.chooses_since = experiment.period
    if is_over or experiment != record.experiment:
        record.experiment = experiment
        experiments.save(connection, record)
    if edit:
        history.note(connection, record.id, "arms", edit, now)
    for news in review.news:
        history.announce(connection, record, news, now)


def begin_period(
    connection: sa.Connection,
    record: Record,
    experiment: Experiment,
    weights: list[float],
    now: float,
) -> None:
    experiment.period, experiment.weights = experiment.period + 1, weights
    experiment.next_closing = experiment.next_closing or now + experiment.plan.window_seconds
    experiments.begin_period(connection, record.id, experiment, now)
    record.period_end = None
