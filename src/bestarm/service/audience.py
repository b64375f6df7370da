"""Who may enter an experiment: by their attributes, and by their slot of the traffic."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from bestarm.core.wording import percent, shorten
from bestarm.service.experiment import Condition, Plan, Span
from bestarm.service.refusals import Refusal

SLOTS = 10_000
Stretches: TypeAlias = list[tuple[int, int]]  # of slots: the first, and the one after the last
_KINDS = {str: "text", int: "a number", float: "a number", bool: "true or false"}


def is_targeted(when: Mapping[str, Condition], attributes: Mapping[str, Any]) -> bool | Refusal:
    """A missing attribute meets no condition. One of another type would silently never meet it."""
    for name, condition in when.items():
        if (value := attributes.get(name)) is None:
            return False
        kind = "a number" if isinstance(condition, Span) else kind_of(condition[0])
        if kind_of(value) != kind:
            text = f"The attribute {name} is {shorten(repr(value))}. Send {kind}."
            return Refusal(422, text, "INVALID_CONTEXT")
        if not _meets(value, condition):
            return False
    return True


def kind_of(value: Any) -> str | None:
    return _KINDS.get(type(value))


def _meets(value: Any, condition: Condition) -> bool:
    if isinstance(condition, Span):
        is_too_low = condition.min is not None and value < condition.min
        is_too_high = condition.max is not None and value > condition.max
        return not (is_too_low or is_too_high)
    if isinstance(value, str):
        return value.casefold() in (str(own).casefold() for own in condition)
    return value in condition


def open_slots(plan: Plan, held: Stretches) -> Stretches:
    """More traffic only ever adds slots to these."""
    return _first(round(plan.traffic * SLOTS), held if plan.layer else [(0, SLOTS)])


def claimed(plan: Plan, held: Stretches, taken: Iterable[tuple[int, int]]) -> Stretches:
    """Add free slots of the layer to those that are `held`, until the traffic fits.

    None is given back when the traffic is lowered, since the units in it keep their arms.
    """
    taken = list(taken)
    if any(start < end and first < stop for start, stop in held for first, end in taken):
        raise Refusal(
            409,
            f"Another experiment has taken this one's place in the layer {plan.layer}. Finish that "
            "one first, or create a new one.",
        )
    free, reached = [], 0
    for start, stop in sorted([*held, *taken, (SLOTS, SLOTS)]):
        free.append((reached, start))
        reached = stop
    wanted = round(plan.traffic * SLOTS) - _size(held)
    if wanted > _size(free):
        room = percent((_size(held) + _size(free)) / SLOTS, 4)
        raise Refusal(
            409,
            f"The layer {plan.layer} has room for {room} of the traffic. Give less traffic, or "
            "finish another of its experiments.",
        )
    return held + _first(wanted, free)


def _first(count: int, stretches: Stretches) -> Stretches:
    found = []
    for start, stop in stretches:
        size = min(count, stop - start)
        if size > 0:
            found.append((start, start + size))
            count -= size
    return found


def _size(stretches: Stretches) -> int:
    return sum(stop - start for start, stop in stretches)
