"""Decide which conversions count, and add them to their units' periods."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import sqlalchemy as sa
from msgspec import Struct

from bestarm.service.experiment import Experiment
from bestarm.service.refusals import Refusal
from bestarm.service.routing import Enrolment, Router
from bestarm.service.storage import tallies, units
from bestarm.service.storage.tallies import Cell
from bestarm.service.storage.units import Event

Reason: TypeAlias = Literal[
    "counted", "capped", "duplicate", "never_assigned", "window_closed", "too_many_events",
    "finished", "no_value", "preview",
]  # fmt: skip
_TEXTS: dict[Reason, str] = {
    "counted": "The conversion counts.",
    "capped": "The conversion counts, up to the experiment's max_value.",
    "duplicate": "This was counted before, so nothing changed.",
    "never_assigned": "The unit was never assigned an arm here, so nothing changed. Call assign first.",
    "window_closed": "The unit's conversion window has closed, so nothing changed.",
    "too_many_events": "The unit has had the experiment's max_events, so nothing changed.",
    "finished": "The experiment is finished, so nothing changed.",
    "no_value": "A value of 0 is no conversion, so nothing changed.",
    "preview": "The unit was shown a preview, so nothing changed.",
}


class Conversion(NamedTuple):
    unit: str
    value: float = 1.0
    event_id: str | None = None
    is_preview: bool = False


class Converted(Struct):
    """Whether the conversion counts, and why."""

    counted: bool
    reason: Reason
    text: str


def convert(
    connection: sa.Connection, router: Router, conversions: Sequence[Conversion], now: float
) -> list[Converted | Refusal]:
    """The caller holds the experiment's lock."""
    id, experiment = router.id, router.experiment
    known = units.enrolments(connection, id, {own.unit for own in conversions})
    totals = units.totals_of(connection, id, known)
    events = units.events_of(connection, id, totals)
    cells = tallies.cells_in(connection, id, {own.period for own in known.values()})

    replies: list[Converted | Refusal] = []
    new_events: list[tuple[str, int, Event]] = []
    for conversion in conversions:
        unit, value = conversion.unit, conversion.value
        if experiment.is_rate and value not in (0, 1):
            text = "This experiment measures a rate, so a value is 1."
            replies.append(Refusal(422, f"{text} For values, create it with max_value."))
            continue
        earlier = events.setdefault(unit, [])
        reason = _why_not(conversion, experiment, known.get(unit), earlier, now)
        if reason is None:
            old = totals.get(unit, 0.0)
            new = totals[unit] = min(old + value, experiment.plan.max_value or 1)
            place = known[unit].period, known[unit].arm
            cells[place] = cells.get(place, Cell()).changed(old, new)
            earlier.append(Event(conversion.event_id, value, now))
            new_events.append((unit, len(earlier) - 1, earlier[-1]))
            reason = "capped" if new < old + value else "counted"
        replies.append(Converted(reason in ("counted", "capped"), reason, _TEXTS[reason]))

    changed = {unit for unit, _, _ in new_events}
    places = {(known[unit].period, known[unit].arm) for unit in changed}
    units.add_events(connection, id, new_events)
    units.set_totals(connection, id, {unit: (totals[unit], len(events[unit])) for unit in changed})
    tallies.set_cells(connection, id, {place: cells[place] for place in places})
    return replies


def _why_not(
    conversion: Conversion,
    experiment: Experiment,
    enrolment: Enrolment | None,
    earlier: list[Event],
    now: float,
) -> Reason | None:
    plan = experiment.plan
    if conversion.is_preview:
        return "preview"
    if enrolment is None or enrolment.exposed is None:
        return "never_assigned"
    if any(experiment.is_rate or _is_the_same(conversion, event) for event in earlier):
        return "duplicate"
    if experiment.state == "finished":
        return "finished"
    if now > enrolment.exposed + plan.window_seconds or enrolment.period < experiment.closed:
        return "window_closed"
    if len(earlier) >= plan.max_events:
        return "too_many_events"
    return None if conversion.value else "no_value"


def _is_the_same(conversion: Conversion, event: Event) -> bool:
    """With no ID, only the value tells a second purchase from a request that was sent again.

    If the stored value is not known, it is taken to be the same.
    """
    has_its_id = conversion.event_id == event.id
    return has_its_id and (event.id is not None or event.value in (conversion.value, None))
