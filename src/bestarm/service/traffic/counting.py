"""Whether an event counts in an experiment, and what that does to its tally."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, TypeAlias

import sqlalchemy as sa

from bestarm.service.routing import Enrolment, Router, Rules
from bestarm.service.storage import events, tallies
from bestarm.service.storage.events import Event
from bestarm.service.storage.tallies import Cell, CellKey
from bestarm.service.storage.units import Exposure

Reason: TypeAlias = Literal[
    "counted", "capped", "duplicate", "never_assigned", "before_exposure", "window_closed",
    "too_many_events", "finished", "no_value", "needs_server_token", "preview", "unknown_event",
]  # fmt: skip
_WHENEVER_IT_CAME = ("needs_server_token", "duplicate")
_SLACK = 1.0  # seconds, as clocks differ, and a time may have been cut to whole ones


class Effect(NamedTuple):
    """What an event does if it is in time. Each change has a metric, and its old and new outcome."""

    reason: Reason
    changes: Sequence[tuple[int, tuple[float, float]]] = ()


class Counting:
    """The changes to the tallies in one transaction, whose caller has locked the stream."""

    def __init__(self) -> None:
        self._changes: dict[CellKey, list[tuple[float, float]]] = defaultdict(list)

    def offer(
        self, event: Event, others: Sequence[Event], places: Iterable[tuple[Router, Exposure]]
    ) -> dict[str, Reason]:
        """Count an event in each experiment that takes it, and mark it so.

        `others` are those of its unit. Experiments that measure it alike share the work.
        """
        counted: dict[int, tuple[int, ...]] = {}
        for at, other in enumerate(others):
            for id in other.counted:
                counted[id] = (*counted.get(id, ()), at)
        effects: dict[tuple[Rules, tuple[int, ...]], Effect] = {}
        reasons, time = {}, event.time or 0
        for router, (arm, period, exposed) in places:
            id, rules = router.id, router.rules[event.name]
            case = rules, counted.get(id, ())
            if (effect := effects.get(case)) is None:
                effect = effects[case] = _effect(rules, event, [others[at] for at in case[1]])
            reason, changes = effect
            experiment = router.experiment
            if reason in _WHENEVER_IT_CAME:
                pass
            elif experiment.state == "finished":
                reason = "finished"
            elif time < exposed - _SLACK:
                reason = "before_exposure"
            elif time > exposed + experiment.plan.window_seconds or period < experiment.closed:
                reason = "window_closed"
            elif changes:
                event.counted.append(id)
                for metric, change in changes:
                    self._changes[id, period, arm, metric].append(change)
            reasons[router.key] = reason
        return reasons

    def withdraw(self, router: Router, enrolment: Enrolment, own: Sequence[Event]) -> None:
        """Take a unit's outcomes out of the tally, and the mark off its events."""
        counted = events.counted_in(router.id, own)
        for at, outcome in enumerate(events.outcomes_of(router.experiment.plan.metrics, counted)):
            if outcome:
                self._changes[router.id, enrolment.period, enrolment.arm, at].append((outcome, 0))
        for event in counted:
            event.counted.remove(router.id)

    def save(self, connection: sa.Connection) -> None:
        cells = tallies.cells_at(connection, self._changes)
        new = {key: cells.get(key, Cell()).changed(own) for key, own in self._changes.items()}
        tallies.set_cells(connection, new)


def _effect(rules: Rules, event: Event, counted: Sequence[Event]) -> Effect:
    if rules.is_guarded and not event.is_trusted:
        return Effect("needs_server_token")
    if alike := [other for other in counted if other.name == event.name]:
        if rules.has_only_rates or any(_repeats(event, other) for other in alike):
            return Effect("duplicate")
        # Refunds have a limit of their own, or a busy buyer's would be lost.
        if sum(_is_negative(own) == _is_negative(event) for own in alike) >= rules.max_events:
            return Effect("too_many_events")
    changes, is_capped = [], False
    for at, metric in rules.metrics:
        old = events.total_of(metric, counted) if counted else 0.0
        new = events.total_of(metric, [*counted, event])
        if new != old:
            outcome = metric.capped(new)
            changes.append((at, (metric.capped(old), outcome)))
            is_capped |= outcome != new
    if not changes:
        return Effect("duplicate" if (event.value or 0) > 0 else "no_value")
    return Effect("capped" if is_capped else "counted", changes)


def _is_negative(event: Event) -> bool:
    return (event.value or 0) < 0


def _repeats(event: Event, other: Event) -> bool:
    """An order and its refund may share an ID.

    For `convert` with no ID, only the value tells a second purchase from one that was sent again.
    If the stored value is not known, it is taken to be the same.
    """
    if event.id is not None or other.id is not None:
        return event.id == other.id and _is_negative(event) == _is_negative(other)
    return event.only_for is not None and other.value in (event.value, None)
