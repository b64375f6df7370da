"""What a request may hold. Litestar checks it by these, and describes it in the OpenAPI document."""

import math
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from litestar.params import PathParameter
from msgspec import Meta, Struct

from bestarm.core.errors import InputError, as_fraction
from bestarm.reading.guessing.control import control_of
from bestarm.service.experiment import MAX_ARMS, Arm, Goal, Plan
from bestarm.service.http.crawlers import is_crawler
from bestarm.service.refusals import Refusal
from bestarm.service.routing import Visit
from bestarm.service.traffic.converting import Conversion

MAX_BODY, MAX_BATCH, MAX_NAME = 1 << 20, 1000, 200
MAX_PAYLOAD, MAX_DEPTH = 16_384, 32
KEY = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$(?!\n)"
NAME = r"^[^\x00-\x1f\x7f]+$(?!\n)"
HOUR, DAY, YEAR = 3600.0, 86_400.0, 31_622_400.0

Key = Annotated[str, PathParameter(description="The experiment's key.")]
Name = Annotated[str, Meta(max_length=MAX_NAME, pattern=NAME)] | int | float
Share = float | Annotated[str, Meta(max_length=40)]  # 0.02, or "2%"
UserAgent = Annotated[str, Meta(max_length=2000)]


class Body(Struct, forbid_unknown_fields=True):
    pass


class NewArm(Body):
    """An arm. Its payload is any JSON."""

    name: Name
    payload: Any = None

    def arm(self) -> Arm:
        if _depth(self.payload) > MAX_DEPTH or len(_json(self.payload)) > MAX_PAYLOAD:
            raise Refusal(
                422,
                f"A payload may have {MAX_PAYLOAD:,} characters and {MAX_DEPTH} levels. Cut it.",
            )
        return Arm(text_of(self.name), self.payload)


class NewExperiment(Body):
    """An arm may be a bare name. The manual has each setting's meaning."""

    key: Annotated[str, Meta(pattern=KEY)]
    arms: Annotated[list[Name | NewArm], Meta(min_length=2, max_length=MAX_ARMS)]
    goal: Goal
    control: Name | None = None
    margin: Share | None = None
    alpha: Share = 0.05
    lower_is_better: bool = False
    max_value: Annotated[float, Meta(gt=0, le=1e12)] | None = None
    max_events: Annotated[int, Meta(ge=1, le=10_000)] = 20
    period_seconds: Annotated[float, Meta(ge=0.05, le=YEAR)] = HOUR
    window_seconds: Annotated[float, Meta(gt=0, le=YEAR)] = DAY
    hold_seconds: Annotated[float, Meta(ge=0, le=YEAR)] = 7 * DAY
    private: bool = False

    def plan(self) -> Plan:
        arms = [(own if isinstance(own, NewArm) else NewArm(own)).arm() for own in self.arms]
        names = tuple(arm.name for arm in arms)
        if len(set(names)) < len(names):
            raise Refusal(422, "An arm's name is repeated. Give each its own.")
        control = names[control_of(names)] if self.control is None else text_of(self.control)
        if control not in names:
            raise Refusal(422, "The control is not one of the arms. Name one of them.")
        checked: dict[str, Any] = {
            "arms": arms,
            "control": control,
            "margin": None if self.margin is None else _share(self.margin, "margin", 0, 1),
            "alpha": _share(self.alpha, "alpha", 1e-15, 0.5),
        }
        return Plan(**msgspec.structs.asdict(self) | checked)


class ChosenArm(Body):
    arm: Name


class Assignment(Body):
    """`preview` shows that arm, and counts nothing. A server passes its visitor's `user_agent`."""

    unit: Name
    preview: Name | None = None
    user_agent: UserAgent | None = None

    def visit(self, own_user_agent: str) -> Visit:
        preview = None if self.preview is None else text_of(self.preview)
        return Visit(text_of(self.unit), preview, is_crawler(self.user_agent, own_user_agent))


class NewConversion(Body):
    """Each `event_id` counts once. With the `preview` that was shown, nothing counts."""

    unit: Name
    value: float | bool | Annotated[str, Meta(max_length=40)] = 1.0
    event_id: Name | None = None
    preview: Name | None = None

    def conversion(self) -> Conversion:
        event_id = None if self.event_id is None else text_of(self.event_id)
        return Conversion(
            text_of(self.unit), _amount(self.value), event_id, self.preview is not None
        )


class Assignments(Body):
    units: Annotated[list[Name], Meta(max_length=MAX_BATCH)]


class Conversions(Body):
    conversions: Annotated[list[NewConversion], Meta(max_length=MAX_BATCH)]


class Context(Struct):
    """The targeting key is the unit."""

    targetingKey: Name
    user_agent: Any = None
    userAgent: Any = None


class Evaluation(Struct):
    context: Context

    def visit(self, own_user_agent: str) -> Visit:
        context = self.context
        passed = context.user_agent or context.userAgent
        crawls = is_crawler(passed if isinstance(passed, str) else None, own_user_agent)
        return Visit(text_of(context.targetingKey), is_crawler=crawls, needs_one_type=True)


def text_of(name: Name) -> str:
    """A number stands for its digits."""
    if len(text := str(name)) > MAX_NAME:
        raise Refusal(422, f"A name may have {MAX_NAME} characters. Send a shorter one.")
    return text


def _amount(given: float | bool | str) -> float:
    """A page may send what a field holds, such as "12.50", or whether a box is ticked."""
    with suppress(ValueError):
        if 0 <= (amount := float(given)) < math.inf:
            return amount
    raise Refusal(422, f"value is {given!r}. Give a number from 0.")


def _share(given: float | str, name: str, low: float, high: float) -> float:
    try:
        share = as_fraction(given, name)
    except InputError as error:
        raise Refusal(422, str(error)) from None
    if not low < share < high:
        raise Refusal(422, f"{name} is {given}. Give one above {low:g}, and under {high:.0%}.")
    return share


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [own for own in level if isinstance(own, dict | list)]:
        level = [part for own in level for part in (own.values() if isinstance(own, dict) else own)]
        depth += 1
    return depth
