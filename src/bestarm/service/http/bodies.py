"""What traffic's requests may hold. Litestar checks them by these, and describes them in OpenAPI."""

import math
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any

import msgspec
from litestar.params import PathParameter
from msgspec import Meta, Struct

from bestarm.service.attributes import MAX_ATTRIBUTES
from bestarm.service.http.crawlers import is_crawler
from bestarm.service.refusals import Refusal
from bestarm.service.routing import Visit, unless_an_id
from bestarm.service.traffic.merging import Alias
from bestarm.service.traffic.recording import Sent

MAX_BODY, MAX_BATCH, MAX_NAME = 1 << 20, 1000, 200
KEY = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$(?!\n)"
NAME = r"^[^\x00-\x1f\x7f]+$(?!\n)"

Key = Annotated[str, PathParameter(description="The experiment's key.")]
Text = Annotated[str, Meta(max_length=MAX_NAME, pattern=NAME)]
Name = Text | int | float
Amount = float | bool | Annotated[str, Meta(max_length=40)]
UserAgent = Annotated[str, Meta(max_length=2000)]
Attributes = Annotated[dict[str, Any], Meta(max_length=MAX_ATTRIBUTES)]
_LARGEST_EVENT = 1e15


class Body(Struct, forbid_unknown_fields=True):
    pass


class Assignment(Body):
    """`preview` shows that arm, and counts nothing. A server passes its visitor's `user_agent`."""

    unit: Name
    preview: Name | None = None
    user_agent: UserAgent | None = None
    attributes: Attributes | None = None

    def visit(self, own_user_agent: str = "") -> Visit:
        preview = None if self.preview is None else text_of(self.preview)
        crawls = is_crawler(self.user_agent, own_user_agent)
        return Visit(text_of(self.unit), preview, crawls, self.attributes or {})


class Assignments(Body):
    """Each is a unit's ID, or the body for one unit."""

    units: Annotated[list[Name | Assignment], Meta(max_length=MAX_BATCH)]

    def visits(self) -> list[Visit]:
        return [
            own.visit() if isinstance(own, Assignment) else Visit(text_of(own))
            for own in self.units
        ]


class NewConversion(Body):
    """Each `event_id` counts once. With the `preview` that was shown, nothing counts."""

    unit: Name
    value: Amount = 1.0
    event_id: Name | None = None
    preview: Name | None = None

    def sent(self) -> Sent:
        value = _amount(self.value, 0, "from 0")
        id = None if self.event_id is None else text_of(self.event_id)
        return Sent(text_of(self.unit), value=value, id=id, is_preview=self.preview is not None)


class Conversions(Body):
    conversions: Annotated[list[NewConversion], Meta(max_length=MAX_BATCH)]


class NewEvent(Body):
    """Each `event_id` counts once. `time` is in seconds since 1970, or RFC 3339 with its zone."""

    unit: Name
    event: Text
    value: Amount = 1.0
    event_id: Name | None = None
    time: Annotated[datetime, Meta(tz=True)] | Annotated[float, Meta(gt=0)] | None = None

    def sent(self) -> Sent:
        value = _amount(self.value, -_LARGEST_EVENT, "such as 12.5")
        id = None if self.event_id is None else text_of(self.event_id)
        if id is not None and unless_an_id(id):  # all of a unit's would pass for one event
            id = None
        time = self.time.timestamp() if isinstance(self.time, datetime) else self.time
        return Sent(text_of(self.unit), self.event, value, id, time)


class NewEvents(Body):
    events: Annotated[list[NewEvent], Meta(max_length=MAX_BATCH)]


class NewAlias(Body):
    """`unit` is the account's ID, and `same_as` the anonymous one."""

    unit: Name
    same_as: Name

    def alias(self) -> Alias:
        return Alias(text_of(self.unit), text_of(self.same_as))


class Evaluation(Struct):
    """The context's `targetingKey` is the unit. It may have a `user_agent`, and any attributes."""

    context: dict[str, Any]

    def visit(self, own_user_agent: str) -> Visit:
        context = self.context
        unit = msgspec.convert(context, _Targeted).targetingKey
        passed = context.get("user_agent") or context.get("userAgent")
        crawls = is_crawler(passed if isinstance(passed, str) else None, own_user_agent)
        return Visit(text_of(unit), is_crawler=crawls, attributes=context, needs_one_type=True)


class _Targeted(Struct):
    targetingKey: Name


def text_of(name: Name) -> str:
    """A number stands for its digits."""
    if len(text := str(name)) > MAX_NAME:
        raise Refusal(422, f"A name may have {MAX_NAME} characters. Send a shorter one.")
    return text


def _amount(given: Amount, lowest: float, example: str) -> float:
    """A page may send what a field holds, such as "12.50", or whether a box is ticked."""
    with suppress(ValueError):
        if lowest <= (amount := float(given)) < math.inf:
            return min(amount, _LARGEST_EVENT)
    raise Refusal(422, f"value is {given!r}. Give a number {example}.")
