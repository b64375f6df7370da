"""Which arm a visit gets. Nothing here reads or writes."""

import hashlib
from bisect import bisect_right
from collections.abc import Mapping
from itertools import accumulate
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias
from weakref import WeakValueDictionary

import msgspec
from msgspec import Struct

from bestarm.service import audience
from bestarm.service.attributes import features_among
from bestarm.service.experiment import PERSONALIZED, Experiment, Metric, Plan
from bestarm.service.refusals import Refusal
from bestarm.targeting.scorecard import Scorecard

Reason: TypeAlias = Literal[
    "assigned", "preview", "crawler", "paused", "retired", "finished", "rolled_back",
    "not_targeted", "outside_traffic",
]  # fmt: skip
# What a program sends when it has no ID. All its visitors would count as one.
_NO_ID = frozenset({"undefined", "null", "none", "nan", "nil", "[object object]", ""})


class Visit(NamedTuple):
    """A unit asks for its arm.

    Attributes:
        needs_one_type: For OpenFeature, whose caller falls back if a value is of another type.
        luck: The ID that its draws go by, if that is not its own.
        is_taken: Whether another experiment of the layer had it first.
    """

    unit: str
    preview: str | None = None
    is_crawler: bool = False
    attributes: Mapping[str, Any] = {}
    needs_one_type: bool = False
    luck: str | None = None
    is_taken: bool = False

    @property
    def seed(self) -> str:
        return self.luck or self.unit


class Enrolment(NamedTuple):
    """A unit's arm. Until it is `exposed`, the arm is only kept for it, and it is not counted.

    Only the goal personalize has what was `shown`, and the `attributes`, as JSON. The
    `probability` is that of what was shown.
    """

    arm: int
    period: int
    probability: float | None
    exposed: float | None = None
    saw_two_arms: bool | None = None
    shown: int | None = None
    attributes: Any = None

    @property
    def seen(self) -> int:
        return self.arm if self.shown is None else self.shown


class Split(NamedTuple):
    """How a period gives out its arms."""

    period: int
    weights: list[float]
    scorecard: Scorecard | None


class Assigned(Struct):
    """The arm to show. `probability` is the chance that it had, if it was drawn."""

    arm: str
    payload: Any
    reason: Reason
    probability: float | None


class Rules:
    """How an experiment measures one event. Equal rules are one object, so they are quick to tell.

    Attributes:
        metrics: Those that the event feeds, each with its position.
        is_guarded: Whether it counts against an arm, and so needs the server token.
    """

    _known: ClassVar[WeakValueDictionary[bytes, "Rules"]] = WeakValueDictionary()

    def __init__(self, event: str, metrics: list[tuple[int, Metric]], max_events: int) -> None:
        self.metrics, self.max_events = metrics, max_events
        self.has_only_rates = all(metric.is_rate for _, metric in metrics)
        against = [own for _, own in metrics if own.guardrail or event in own.subtracts]
        self.is_guarded = not all(own.from_browser for own in against)

    @classmethod
    def of(cls, plan: Plan, event: str) -> "Rules":
        metrics = [(at, own) for at, own in enumerate(plan.metrics) if event in own.events]
        key = msgspec.json.encode([event, metrics, plan.max_events])
        return cls._known.setdefault(key, cls(event, metrics, plan.max_events))


class Router:
    """What serving needs of an experiment, worked out once for each `revision` of it."""

    def __init__(self, id: int, revision: int, experiment: Experiment) -> None:
        self.id, self.revision, self.experiment = id, revision, experiment
        self.key = experiment.plan.key
        self.retired = {experiment.position(name) for name in experiment.retired}
        self._control = experiment.position(experiment.plan.control)
        self._split = Split(experiment.period, experiment.weights, experiment.scorecard)
        self._salt = bytes.fromhex(experiment.salt)

        plan = experiment.plan
        self._personalized = experiment.position(PERSONALIZED) if plan.personalizes else None
        unseen = {*self.retired, self._personalized}
        arms = [arm for at, arm in enumerate(plan.arms) if at not in unseen]
        self._has_one_type = len({_type_of(arm.payload) for arm in arms}) == 1
        self._slots = audience.open_slots(plan, experiment.slots)
        # The experiments of a layer agree on each unit's slot, which has no bearing on its arm.
        self._slot_salt = hashlib.sha256((plan.layer or experiment.salt).encode()).digest()
        events = {event for metric in plan.metrics for event in metric.events}
        self.rules = {event: Rules.of(plan, event) for event in events}

    def without_a_draw(
        self, visit: Visit, enrolment: Enrolment | None
    ) -> Assigned | Refusal | None:
        """Answer a visit that changes nothing. None means that the unit is to be enrolled."""
        experiment = self.experiment
        if visit.preview is not None:
            if visit.preview not in experiment.names:
                return Refusal(
                    422, f"There is no arm {visit.preview!r} to preview. Check its name."
                )
            return self.reply(self._shown_for(visit.preview, visit), "preview")
        if experiment.rolled_out is not None:
            return self.reply(self._shown_for(experiment.rolled_out, visit), "finished")
        if experiment.state == "rolled_back":
            return self.reply(self._control, "rolled_back")
        if visit.needs_one_type and not self._has_one_type:
            text = "The arms' values differ in type. Retire those that differ, or call assign."
            return Refusal(400, text, "TYPE_MISMATCH")
        if visit.is_crawler:
            return self.reply(self._control, "crawler")
        if refusal := unless_an_id(visit.unit):
            return refusal
        if visit.is_taken:
            return self.reply(self._control, "outside_traffic")
        if enrolment and enrolment.exposed is not None:
            if self._is_retired(enrolment):
                return self.reply(self._control, "retired")
            return self.reply(enrolment.seen, "assigned", enrolment.probability)
        return self._unless_it_may_enter(visit)

    def _unless_it_may_enter(self, visit: Visit) -> Assigned | Refusal | None:
        plan = self.experiment.plan
        is_targeted = audience.is_targeted(plan.when, visit.attributes)
        if isinstance(is_targeted, Refusal):
            return is_targeted
        if self.experiment.state == "paused":
            return self.reply(self._control, "paused")
        if not is_targeted:
            return self.reply(self._control, "not_targeted")
        if plan.traffic < 1:
            slot = _luck(visit.seed, self._slot_salt) * audience.SLOTS
            if not any(start <= slot < stop for start, stop in self._slots):
                return self.reply(self._control, "outside_traffic")
        return None

    def drawn(self, visit: Visit, kept: Enrolment | None = None) -> Enrolment:
        """An arm that was `kept` belongs to the period of its draw, and lapses when that closes."""
        if kept is None or kept.period < self.experiment.closed:
            return self.drawn_in(self._split, visit)
        if self._is_retired(kept):
            # The same luck would send all of that arm's units to its neighbours.
            return self.drawn_in(self._split, visit._replace(luck=f"{visit.seed}\n"))
        return kept

    def drawn_in(self, split: Split, visit: Visit) -> Enrolment:
        period, weights, scorecard = split
        limits = list(accumulate(weights))
        arm = bisect_right(limits, _luck(visit.seed, self._salt) * limits[-1])
        if self._personalized is None:
            return Enrolment(arm, period, weights[arm])
        features = features_among(visit.attributes)
        chosen = scorecard.choice(features, self.retired) if scorecard else self._control
        shown = chosen if arm == self._personalized else arm
        probability = weights[shown] + weights[self._personalized] * (shown == chosen)
        attributes = msgspec.json.encode(features).decode()
        return Enrolment(arm, period, probability, shown=shown, attributes=attributes)

    def reply(self, at: int, reason: Reason, probability: float | None = None) -> Assigned:
        arm = self.experiment.plan.arms[at]
        return Assigned(arm.name, arm.payload, reason, probability)

    def _shown_for(self, name: str, visit: Visit) -> int:
        arm, scorecard = self.experiment.position(name), self.experiment.scorecard
        if arm != self._personalized:
            return arm
        features = features_among(visit.attributes)
        return scorecard.choice(features, self.retired) if scorecard else self._control

    def _is_retired(self, enrolment: Enrolment) -> bool:
        return enrolment.arm in self.retired or enrolment.shown in self.retired


def unless_an_id(unit: str) -> Refusal | None:
    if unit.strip().lower() not in _NO_ID:
        return None
    text = f"The unit {unit!r} is not an ID. Send each visitor's own."
    return Refusal(422, text, "TARGETING_KEY_MISSING")


def _luck(unit: str, salt: bytes) -> float:
    """A keyed hash from 0 to 1, so that a draw can be shown before it is stored."""
    return int.from_bytes(hashlib.blake2b(unit.encode(), digest_size=6, key=salt).digest()) / 2**48


def _type_of(payload: Any) -> type:
    """An arm with no payload has its name as its value."""
    kind = type(payload)
    return {type(None): str, int: float, list: dict}.get(kind, kind)
