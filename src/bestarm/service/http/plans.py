"""What the admin's requests may hold, and the plan that they amount to."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from bestarm.core.errors import InputError, as_fraction
from bestarm.core.wording import listing
from bestarm.reading.guessing.control import control_of
from bestarm.reading.guessing.leaning import leaning_of, names_a_harm
from bestarm.service import audience, personalizing
from bestarm.service.attributes import MAX_ATTRIBUTES
from bestarm.service.experiment import (
    CONVERSION,
    MAX_ARMS,
    PERSONALIZED,
    WEIGHED_BY_HAND,
    Arm,
    Goal,
    Metric,
    Plan,
    Span,
)
from bestarm.service.http.bodies import KEY, Body, Name, Text, text_of
from bestarm.service.refusals import Refusal, about

MAX_METRICS, MAX_PAYLOAD, MAX_DEPTH = 20, 16_384, 32
HOUR, DAY, YEAR = 3600.0, 86_400.0, 31_622_400.0

Share = float | Annotated[str, Meta(max_length=40)]  # 0.02, or "2%"
MaxValue = Annotated[float, Meta(gt=0, le=1e12)]
MaxEvents = Annotated[int, Meta(ge=1, le=10_000)]
Visitors = Annotated[int, Meta(ge=1, le=10**12)]
Period = Annotated[float, Meta(ge=0.05, le=YEAR)]
Window = Annotated[float, Meta(gt=0, le=YEAR)]
Hold = Annotated[float, Meta(ge=0, le=YEAR)]
Weights = dict[str, Annotated[float, Meta(ge=0, le=1e6)]]
Plain = Text | float | bool
Choices = Annotated[list[Plain], Meta(min_length=1, max_length=1000)]
When = Annotated[dict[Text, Plain | Choices | Span], Meta(max_length=MAX_ATTRIBUTES)]
Address = Annotated[str, Meta(max_length=2000)]


class NewArm(Body):
    """An arm. Its payload is any JSON."""

    name: Name
    payload: Any = None

    def arm(self) -> Arm:
        return Arm(_arm_name(self.name), _checked_payload(self.payload))


class ChosenArm(Body):
    arm: Name


class NewMetric(Body):
    """The share of units that have had the event; or with `max_value`, each unit's total."""

    event: Text | Annotated[list[Text], Meta(min_length=1, max_length=10)]
    name: Text | None = None
    max_value: MaxValue | None = None
    lower_is_better: bool | None = None
    guardrail: bool = False
    tolerance: Share | None = None
    from_browser: bool = False
    subtracts: Any = None  # it is ignored, so that a metric can be sent back as it came

    def metric(self) -> Metric:
        event = self.event if isinstance(self.event, str) else list(dict.fromkeys(self.event))
        name = self.name or (event if isinstance(event, str) else event[0])
        if self.tolerance is not None and not self.guardrail:
            raise Refusal(422, f"Only a guardrail has a tolerance. Make {name} one, or drop it.")
        return Metric(
            name=name,
            event=event,
            max_value=self.max_value,
            lower_is_better=self._is_lower_better(name),
            guardrail=self.guardrail,
            tolerance=None if self.tolerance is None else _share(self.tolerance, "tolerance", 0, 1),
            from_browser=self.from_browser,
        )

    def _is_lower_better(self, name: str) -> bool:
        """As in `analyze`, a name such as refund says it. A guardrail takes nothing for granted."""
        if self.lower_is_better is not None:
            return self.lower_is_better
        higher, lower = leaning_of(name, ())
        if higher == lower and (higher or self.guardrail):
            raise Refusal(422, f"Is less of {name} better? Give it lower_is_better, true or false.")
        return lower > higher


Metrics = Annotated[list[NewMetric], Meta(min_length=1, max_length=MAX_METRICS)]


class NewExperiment(Body):
    """An arm may be a bare name. The manual has each setting's meaning."""

    key: Annotated[str, Meta(pattern=KEY)]
    arms: Annotated[list[Name | NewArm], Meta(min_length=2, max_length=MAX_ARMS)]
    goal: Goal
    name: Text | None = None
    state: Literal["running", "paused"] = "running"
    control: Name | None = None
    metrics: Metrics | None = None
    lower_is_better: bool | None = None
    max_value: MaxValue | None = None
    margin: Share | None = None
    alpha: Share = 0.05
    max_events: MaxEvents = 20
    period_seconds: Period = HOUR
    window_seconds: Window = DAY
    hold_seconds: Hold = 7 * DAY
    traffic: Share = 1.0
    weights: Weights | None = None
    when: When | None = None
    layer: Text | None = None
    webhook: Address | None = None
    private: bool = False
    planned_visitors: Visitors | None = None

    def plan(self) -> Plan:
        arms = [(own if isinstance(own, NewArm) else NewArm(own)).arm() for own in self.arms]
        names = tuple(arm.name for arm in arms)
        if len(set(map(str.strip, names))) < len(names):
            raise Refusal(422, "An arm's name is repeated. Give each its own.", setting="arms")
        if self.goal == "personalize":
            arms.append(personalizing.arm_beside(names))
        given = {name: own for name, own in _fields(self).items() if own is not None}
        first: dict[str, Any] = {
            "arms": arms,
            "control": names[control_of(names)],
            "metrics": [Metric(CONVERSION, CONVERSION)],
            "when": {},
        }
        blank: dict[str, Any] = dict.fromkeys(Plan.__struct_fields__)
        return _with(Plan(**blank | first), given)


class ArmEdit(Body):
    name: Name | UnsetType = UNSET
    payload: Any = UNSET


class Edit(Body):
    """Any of an experiment's settings. `arms` has new names or payloads, by each arm's old name."""

    key: str | UnsetType = UNSET
    state: str | UnsetType = UNSET
    arms: dict[str, ArmEdit] | UnsetType = UNSET
    goal: Goal | UnsetType = UNSET
    name: Text | UnsetType | None = UNSET
    control: Name | UnsetType = UNSET
    metrics: Metrics | UnsetType = UNSET
    lower_is_better: bool | UnsetType = UNSET
    max_value: MaxValue | UnsetType | None = UNSET
    margin: Share | UnsetType | None = UNSET
    alpha: Share | UnsetType = UNSET
    max_events: MaxEvents | UnsetType = UNSET
    period_seconds: Period | UnsetType = UNSET
    window_seconds: Window | UnsetType = UNSET
    hold_seconds: Hold | UnsetType = UNSET
    traffic: Share | UnsetType = UNSET
    weights: Weights | UnsetType | None = UNSET
    when: When | UnsetType | None = UNSET
    layer: Text | UnsetType | None = UNSET
    webhook: Address | UnsetType | None = UNSET
    private: bool | UnsetType = UNSET
    planned_visitors: Visitors | UnsetType | None = UNSET

    def revise(self, plan: Plan) -> Plan:
        if self.key not in (UNSET, plan.key):
            raise Refusal(409, "The key cannot change, as your code asks by it. Change the name.")
        if self.state is not UNSET:
            raise Refusal(
                422, "The state is no setting. Post to /pause, /resume, /rollback or /finish."
            )
        if self.goal not in (UNSET, plan.goal) and "personalize" in (self.goal, plan.goal):
            raise Refusal(
                409, "The goal personalize has an arm of its own. Create a new experiment."
            )
        if self.arms is not UNSET:
            _edit_arms(plan, self.arms)
        return _with(plan, _fields(self))


def _fields(body: Struct) -> dict[str, Any]:
    given = msgspec.structs.asdict(body).items()
    return {name: own for name, own in given if own is not UNSET and name not in ("arms", "state")}


def _with(plan: Plan, given: dict[str, Any]) -> Plan:
    """Check the settings that were given, and put them into the plan."""
    of_the_first = {
        name: given.pop(name) for name in ("max_value", "lower_is_better") if name in given
    }
    if of_the_first and "metrics" in given:
        raise Refusal(422, f"With metrics, {listing(of_the_first)} belongs in each one. Move it.")
    if "weights" in given:
        _weigh(plan, given.pop("weights"))
    for name, value in given.items():
        with about(name):
            setattr(plan, name, _READERS[name](value) if name in _READERS else value)
    plan.metrics[0] = msgspec.structs.replace(plan.metrics[0], **of_the_first)
    if plan.control not in (arm.name for arm in plan.arms):
        raise Refusal(422, "The control is not one of the arms. Name one of them.")
    if plan.personalizes:
        personalizing.check(plan)
    if plan.goal not in WEIGHED_BY_HAND and len({arm.weight for arm in plan.arms}) > 1:
        raise Refusal(
            422,
            f"The goal {plan.goal} sets the weights itself. Use even, or drop them.",
            setting="arms",
        )
    return plan


def _edit_arms(plan: Plan, edits: dict[str, ArmEdit]) -> None:
    arms = {arm.name: arm for arm in plan.arms}
    control = arms[plan.control]
    for name, edit in edits.items():
        if name not in arms:
            raise Refusal(422, f"There is no arm {name[:80]!r}. Choose {listing(arms, 'or', 20)}.")
        if edit.payload is not UNSET:
            arms[name].payload = _checked_payload(edit.payload)
        if edit.name is not UNSET and (new := _arm_name(edit.name)) != name:
            if new.strip() in {
                own.strip() for own in {*arms, *(arm.name for arm in plan.arms)} - {name}
            }:
                raise Refusal(
                    409, f"The name {new} is another arm's. Choose another.", setting="arms"
                )
            arms[name].name = new
    plan.control = control.name


def _arm_name(given: Name) -> str:
    if not (name := text_of(given)).strip():
        raise Refusal(422, "An arm's name is blank. Give it one.")
    return name


def _weigh(plan: Plan, weights: dict[str, float] | None) -> None:
    names = [arm.name for arm in plan.arms]
    if weights is not None and set(weights) != set(names):
        raise Refusal(
            422, f"weights needs one for each of {listing(names, most=20)}, and no other."
        )
    if weights and min(weights.values()) < 1e-4:
        raise Refusal(422, "A weight must be 0.0001 or more. To give an arm no traffic, retire it.")
    for arm in plan.arms:
        is_personalized = plan.personalizes and arm.name == PERSONALIZED
        usual = personalizing.usual_weight(len(names) - 1) if is_personalized else 1.0
        arm.weight = weights[arm.name] if weights else usual


def _metrics(given: list[NewMetric]) -> list[Metric]:
    metrics = [own.metric() for own in given]
    if metrics[0].guardrail:
        raise Refusal(
            422, "The first metric decides, so it is no guardrail. Put another before it."
        )
    if len({metric.name for metric in metrics}) < len(metrics):
        raise Refusal(422, "Two metrics have the same name, or event. Give each a name of its own.")
    harms = {event for metric in metrics if metric.lower_is_better for event in metric.events}
    for metric in metrics:
        if len(metric.events) > 1 and not metric.lower_is_better:
            metric.subtracts = [own for own in metric.events if own in harms or names_a_harm(own)]
    return metrics


def _when(given: dict[str, Any] | None) -> dict[str, Any]:
    when = {
        name: own if isinstance(own, list | Span) else [own] for name, own in (given or {}).items()
    }
    for name, own in when.items():
        if isinstance(own, list) and len(set(map(audience.kind_of, own))) > 1:
            raise Refusal(422, f"The values of {name} in when differ in type. Give one type.")
        if isinstance(own, Span) and None not in (own.min, own.max) and own.min > own.max:  # type: ignore[operator]
            raise Refusal(422, f"The min of {name} in when is above its max. Swap them.")
    return when


def _traffic(given: float | str) -> float:
    share = 1.0 if given == 1 else _fraction(given, "traffic")
    if not (share == 0 or 1 / audience.SLOTS <= share <= 1):
        raise Refusal(422, f"traffic is {given}. Give 0, or from 0.01% to 100%.")
    return round(share * audience.SLOTS) / audience.SLOTS


def _share(given: float | str, name: str, low: float, high: float) -> float:
    if not low < (share := _fraction(given, name)) < high:
        raise Refusal(422, f"{name} is {given}. Give one above {low:g}, and under {high:.0%}.")
    return share


def _fraction(given: float | str, name: str) -> float:
    try:
        return as_fraction(given, name)
    except InputError as error:
        raise Refusal(422, str(error)) from None


_READERS: dict[str, Any] = {
    "control": text_of,
    "metrics": _metrics,
    "margin": lambda given: None if given is None else _share(given, "margin", 0, 1),
    "alpha": lambda given: _share(given, "alpha", 1e-15, 0.5),
    "traffic": _traffic,
    "when": _when,
}


def _checked_payload(payload: Any) -> Any:
    if _depth(payload) > MAX_DEPTH or len(msgspec.json.encode(payload).decode()) > MAX_PAYLOAD:
        raise Refusal(
            422, f"A payload may have {MAX_PAYLOAD:,} characters and {MAX_DEPTH} levels. Cut it."
        )
    return payload


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [own for own in level if isinstance(own, dict | list)]:
        level = [part for own in level for part in (own.values() if isinstance(own, dict) else own)]
        depth += 1
    return depth
