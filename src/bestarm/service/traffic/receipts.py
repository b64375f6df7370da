"""What the sender of an event is told."""

from collections.abc import Mapping

from msgspec import Struct

from bestarm.service.traffic.counting import Reason

_COUNTS = ("counted", "capped")
_TEXTS: dict[Reason, str] = {
    "counted": "The conversion counts.",
    "capped": "The conversion counts, up to the experiment's max_value.",
    "duplicate": "This was counted before, so nothing changed.",
    "needs_server_token": "This counts against an arm, so it needs the server token.",
    "before_exposure": "This is from before the unit was assigned its arm, so it does not count.",
    "window_closed": "The unit's conversion window has closed, so nothing changed.",
    "too_many_events": "The unit has had the experiment's max_events, so nothing changed.",
    "finished": "The experiment is finished, so nothing changed.",
    "no_value": "A value of 0, or a negative one in a rate, is no conversion, so nothing changed.",
    "preview": "The unit was shown a preview, so nothing changed.",
    "never_assigned": "The unit was never assigned an arm here, so this does not count. Call assign first.",
}
_OF_EVENTS = _TEXTS | {
    "counted": "The event counts.",
    "capped": "The event counts, up to the metric's max_value.",
    "never_assigned": "The unit is in no experiment that measures this. It is kept, in case an alias comes.",
}


class Converted(Struct):
    """Whether the conversion counts, and why."""

    counted: bool
    reason: Reason
    text: str


class Recorded(Converted):
    """`experiments` has the reason of each one that measures the event, and that the unit is in."""

    experiments: Mapping[str, Reason]


def converted(reason: Reason) -> Converted:
    return Converted(reason in _COUNTS, reason, _TEXTS[reason])


def recorded(reasons: Mapping[str, Reason]) -> Recorded:
    """The reason is the best that any experiment gave."""
    given = set(reasons.values())
    reason: Reason = next((own for own in _TEXTS if own in given), "never_assigned")
    return Recorded(reason in _COUNTS, reason, _OF_EVENTS[reason], reasons)


def unknown_event(name: str, hint: str) -> Recorded:
    text = f"No experiment under way measures {name!r}, so nothing changed.{hint}"
    return Recorded(False, "unknown_event", text, {})
