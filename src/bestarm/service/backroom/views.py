"""Experiments as the admin sees them."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
import sqlalchemy as sa
from msgspec import Struct

from bestarm.analysis import Analysis
from bestarm.live.ledger import VISITORS
from bestarm.service.backroom.restoring import restore
from bestarm.service.experiment import Arm, Experiment, Plan, State
from bestarm.service.refusals import Refusal
from bestarm.service.storage import experiments, tallies
from bestarm.service.storage.experiments import Record

_log = logging.getLogger("bestarm")


class CountedArm(Arm, kw_only=True):
    retired: bool
    visitors: int
    total: float


class Summary(Plan):
    """An experiment's settings, state and counts. `expect` says what its goal will do."""

    arms: list[CountedArm]  # type: ignore[assignment]
    state: State
    weights: dict[str, float]
    rolled_out: str | None
    expect: str
    period: int
    created: str
    period_ends: str
    earliest_verdict: str


class Details(Summary):
    """`analysis` is the JSON of `bestarm analyze`, or null if it failed."""

    open_visitors: int
    analysis: dict[str, Any] | None


class Overview(Struct):
    """`damaged` has the keys of those that cannot be read."""

    experiments: list[Summary]
    damaged: list[str]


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


def inspect(connection: sa.Connection, key: str, now: float) -> tuple[Details, Analysis | None]:
    """The state is shown though the analysis fails, so that the experiment can still be stopped."""
    record = experiments.get(connection, key)
    live, waiting, _ = restore(connection, record)
    tally = live.tally(waiting)
    counts = list(zip(tally.arm_visitors.tolist(), tally.arm_total.tolist(), strict=True))
    details = Details(
        **_fields(record, counts, now),
        open_visitors=int(waiting[:, VISITORS].sum()),
        analysis=None,
    )
    try:
        return details, live.analyze(len(live.ledger.rows), waiting)
    except Exception:
        _log.exception("The analysis of %s failed.", key)
        return details, None


def details_json(connection: sa.Connection, key: str, now: float) -> bytes:
    details, analysis = inspect(connection, key, now)
    details.analysis = analysis.to_dict() if analysis else None
    return msgspec.json.encode(details)


def overview_json(connection: sa.Connection, now: float) -> bytes:
    return msgspec.json.encode(overview(connection, now))


def _fields(record: Record, counts: Sequence[tuple[float, float]], now: float) -> dict[str, Any]:
    experiment, plan = record.experiment, record.experiment.plan
    weights = dict(zip(experiment.names, experiment.weights, strict=True))
    if experiment.state == "finished":
        weights = {name: float(name == experiment.rolled_out) for name in weights}
    arms = [
        CountedArm(
            arm.name,
            arm.payload,
            retired=arm.name in experiment.retired,
            visitors=int(visitors),
            total=int(total) if experiment.is_rate else total,
        )
        for arm, (visitors, total) in zip(plan.arms, counts, strict=True)
    ]
    end_of_the_hold = experiment.period_end_after((record.started or now) + plan.hold_seconds)
    return msgspec.structs.asdict(plan) | {
        "arms": arms,
        "state": experiment.state,
        "weights": weights,
        "rolled_out": experiment.rolled_out,
        "expect": _expectation(experiment),
        "period": experiment.period,
        "created": _moment(experiment.created),
        "period_ends": _moment(record.period_end or experiment.period_end_after(now)),
        "earliest_verdict": _moment(end_of_the_hold + plan.window_seconds),
    }


def _expectation(experiment: Experiment) -> str:
    if experiment.plan.goal == "earn":
        return (
            "Traffic moves to the arm that looks best, which earns the most. Expect no verdict: "
            "the other arms get too little traffic to prove it."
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


def _moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")
