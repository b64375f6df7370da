"""Experiments as the admin sees them."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import sqlalchemy as sa
from msgspec import Struct

from bestarm.analysis import Analysis
from bestarm.core.wording import plural
from bestarm.live.ledger import VISITORS
from bestarm.service.backroom.personalized import learned_by
from bestarm.service.backroom.restoring import restore, settings_of
from bestarm.service.experiment import PERSONALIZED, Arm, Experiment, Plan, State
from bestarm.service.refusals import Refusal
from bestarm.service.storage import experiments, history, tallies
from bestarm.service.storage.experiments import Record
from bestarm.service.storage.history import Entry, moment
from bestarm.targeting.results import Learned

_log = logging.getLogger("bestarm")


class CountedArm(Arm, kw_only=True):
    retired: bool
    visitors: int
    total: float


class Summary(Plan, kw_only=True):
    """An experiment's settings, state and counts. `expect` says what its goal will do.

    `max_value` and `lower_is_better` are the first metric's. `stopped` has the guardrails that
    each arm was retired for.
    """

    arms: list[CountedArm]  # type: ignore[assignment]
    max_value: float | None
    lower_is_better: bool
    state: State
    weights: dict[str, float]
    rolled_out: str | None
    stopped: dict[str, list[str]]
    has_a_verdict: bool
    expect: str
    period: int
    created: str
    period_ends: str
    earliest_verdict: str


class Details(Summary, kw_only=True):
    """`analysis` is the JSON of `bestarm analyze`, or null if it failed.

    `learned` says who gets what, and the gain, once the goal personalize has begun to choose.
    """

    open_visitors: int
    saw_two_arms: int
    webhook_secret: str
    analysis: dict[str, Any] | None = None
    learned: dict[str, Any] | None = None


class Inspected(NamedTuple):
    details: Details
    analysis: Analysis | None = None
    learned: Learned | None = None


class Overview(Struct):
    """`damaged` has the keys of those that cannot be read."""

    experiments: list[Summary]
    damaged: list[str]


class History(Struct):
    """The latest entries, the oldest of them first."""

    history: list[Entry]


def overview(connection: sa.Connection, now: float) -> Overview:
    visitors, totals = tallies.sums(connection)
    found = Overview([], [])
    for head in experiments.all_heads(connection):
        try:
            record = experiments.get(connection, head.key)
            places = [(head.id, arm) for arm in range(len(record.experiment.names))]
            counts = [(visitors.get(place, 0), totals.get(place, 0)) for place in places]
            found.experiments.append(Summary(**_fields(record, counts, now)))
        except (Refusal, ValueError):
            found.damaged.append(head.key)
    return found


def inspect(connection: sa.Connection, key: str, now: float) -> Inspected:
    """The state is shown though the analysis fails, so that the experiment can still be stopped."""
    record = experiments.get(connection, key)
    restored, mixed = restore(connection, record), tallies.saw_two_arms(connection, record.id)
    tally = restored.tally(0)
    counts = list(zip(tally.arm_visitors.tolist(), tally.arm_total.tolist(), strict=True))
    details = Details(
        **_fields(record, counts, now),
        open_visitors=int(restored.waiting[0, :, VISITORS].sum()),
        saw_two_arms=mixed,
        webhook_secret=record.experiment.webhook_secret,
    )
    note = f"{plural(mixed, 'visitor')} saw two arms, under two IDs. Each counts in the first."
    try:
        analysis = restored.analyze([note] if mixed else [])
        return Inspected(details, analysis, learned_by(connection, record, analysis))
    except Exception:
        _log.exception("The analysis of %s failed.", key)
        return Inspected(details)


def details_json(connection: sa.Connection, key: str, now: float) -> bytes:
    details, analysis, learned = inspect(connection, key, now)
    details.learned = learned.to_dict() if learned else None
    details.analysis = analysis.to_dict() if analysis else None
    return msgspec.json.encode(details)


def history_of(connection: sa.Connection, key: str) -> History:
    return History(history.entries(connection, experiments.get(connection, key).id))


def overview_json(connection: sa.Connection, now: float) -> bytes:
    return msgspec.json.encode(overview(connection, now))


def _fields(record: Record, counts: Sequence[tuple[float, float]], now: float) -> dict[str, Any]:
    experiment, plan = record.experiment, record.experiment.plan
    weights = dict(zip(experiment.names, experiment.weights, strict=True))
    if experiment.state in ("finished", "rolled_back"):
        weights = {name: float(name == (experiment.rolled_out or plan.control)) for name in weights}
    arms = [
        CountedArm(
            arm.name,
            arm.payload,
            arm.weight,
            retired=arm.name in experiment.retired,
            visitors=int(visitors),
            total=int(total) if experiment.primary.is_rate else total,
        )
        for arm, (visitors, total) in zip(plan.arms, counts, strict=True)
    ]
    end_of_the_hold = experiment.period_end_after((record.started or now) + plan.hold_seconds)
    return msgspec.structs.asdict(plan) | {
        "arms": arms,
        "max_value": experiment.primary.max_value,
        "lower_is_better": experiment.primary.lower_is_better,
        "stopped": dict(settings_of(experiment).stopped),
        "has_a_verdict": experiment.announced is not None,
        "state": experiment.state,
        "weights": weights,
        "rolled_out": experiment.rolled_out,
        "expect": _expectation(experiment),
        "period": experiment.period,
        "created": moment(experiment.created),
        "period_ends": moment(record.period_end or experiment.period_end_after(now)),
        "earliest_verdict": moment(end_of_the_hold + plan.window_seconds),
    }


def _expectation(experiment: Experiment) -> str:
    if experiment.plan.personalizes:
        return (
            f"Arms are given at random until a few hundred visitors have had their window. Then those "
            f"of {PERSONALIZED} each get the arm that suits their attributes, and the others show "
            "what that gains."
        )
    if experiment.plan.goal == "earn":
        return (
            "Traffic moves to the arm that looks best, which earns the most. Expect no verdict: "
            "the other arms get too little traffic to prove it."
        )
    if len({arm.weight for arm in experiment.plan.arms}) > 1:
        return (
            "Traffic keeps to the weights that you gave. You may look at the verdict at any time."
        )
    if experiment.plan.goal == "even":
        return (
            "Traffic stays even, which measures every arm alike. You may look at the "
            "verdict at any time."
        )
    if len(experiment.names) == 2:
        return "With two arms, decide stays at 50/50 until one wins: no other split decides sooner."
    return (
        "Traffic favours the two best arms and leaves those that are dropped, for an early verdict."
    )
