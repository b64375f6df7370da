"""Change an experiment's settings, as far as its verdict allows."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any
from urllib.parse import urlsplit

import msgspec
import sqlalchemy as sa

from bestarm.core.wording import percent, shorten
from bestarm.service import changes, periods
from bestarm.service.experiment import Experiment, Metric, Plan
from bestarm.service.refusals import Refusal
from bestarm.service.storage import experiments, history, locks, tallies

_AFTER_THE_FACT = "a rule that is chosen once the data are in finds winners by chance"
WHY_FIXED = {
    "metrics": "earlier visitors were measured otherwise",
    "max_events": "earlier visitors were measured otherwise",
    "window_seconds": "earlier visitors had another time in which to convert",
    "period_seconds": "the evidence so far was gathered by the old periods",
    "layer": "its visitors may be in the other layer's experiments too",
    "goal": "the arms that were dropped or favoured so far follow from it",
    "control": "visitors who were not enrolled have seen it, and guardrails are judged against it",
    "alpha": _AFTER_THE_FACT,
    "margin": _AFTER_THE_FACT,
    "hold_seconds": _AFTER_THE_FACT,
}


def edit(connection: sa.Connection, key: str, revise: Callable[[Plan], Plan], now: float) -> None:
    """`revise` keeps the arms in their places."""
    locks.the_stream(connection)
    record = experiments.get(connection, key, lock=True)
    experiment, old = record.experiment, record.experiment.plan
    new = revise(deepcopy(old))
    if new == old:
        return
    fixed = [name for name in WHY_FIXED if _bearing(old, name) != _bearing(new, name)]
    if fixed and record.started is not None:
        raise Refusal(
            409,
            f"{fixed[0]} cannot change once there are visitors: {WHY_FIXED[fixed[0]]}. Create a "
            "new experiment.",
            setting=fixed[0],
        )
    if fixed:
        tallies.set_checkpoint(connection, record.id, None)
    if new.layer != old.layer:
        experiment.slots = []
    _follow_the_names(experiment, new)
    experiment.plan = new
    if new.control in experiment.retired:
        raise Refusal(409, "A retired arm cannot be the control. Restore it first.")
    if [arm.weight for arm in new.arms] != [arm.weight for arm in old.arms]:
        weights = experiment.weighted(name not in experiment.retired for name in experiment.names)
        periods.begin_period(connection, record, experiment, weights, now)
    changes.settle(connection, record)
    history.note(connection, record.id, "edited", " ".join(differences(old, new)), now)


def _bearing(plan: Plan, name: str) -> Any:
    """Give what bears on the verdict in a setting, which is neither a name nor a token's rights."""
    if name == "control":
        return [arm.name for arm in plan.arms].index(plan.control)
    if name == "metrics":
        return list(map(_measured, plan.metrics))
    return getattr(plan, name)


def _measured(metric: Metric) -> Metric:
    return msgspec.structs.replace(metric, name="", event=metric.events, from_browser=False)


def _follow_the_names(experiment: Experiment, new: Plan) -> None:
    name_of = dict(zip(experiment.names, (arm.name for arm in new.arms), strict=True))
    experiment.retired = [name_of[name] for name in experiment.retired]
    metric_of = {
        old.name: own.name for old, own in zip(experiment.plan.metrics, new.metrics, strict=False)
    }
    experiment.stopped = {
        name_of[arm]: [metric_of.get(name, name) for name in names]
        for arm, names in experiment.stopped.items()
    }
    experiment.rolled_out = experiment.rolled_out and name_of[experiment.rolled_out]


def differences(old: Plan, new: Plan) -> Iterator[str]:
    for name in Plan.__struct_fields__:
        before, after = getattr(old, name), getattr(new, name)
        if name in ("arms", "metrics") and len(before) == len(after):
            yield from _differences_within(before, after)
        elif before != after:
            yield f"Changed {name.replace('_', ' ')} from {_shown(name, before)} to {_shown(name, after)}."


def _differences_within(olds: list[Any], news: list[Any]) -> Iterator[str]:
    for old, new in zip(olds, news, strict=True):
        for name in old.__struct_fields__:
            before, after = getattr(old, name), getattr(new, name)
            if before != after:
                change = f"from {_shown(name, before)} to {_shown(name, after)}"
                yield f"Changed the {name.replace('_', ' ')} of {old.name} {change}."


def _shown(name: str, value: Any) -> str:
    if name == "traffic":
        return percent(value)
    if name == "webhook" and value:  # its path may be a secret
        return f"one at {urlsplit(value).hostname}"
    return shorten(msgspec.json.encode(value).decode(), 300)
