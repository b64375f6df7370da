"""Which arm a visit gets. Nothing here reads or writes."""

import hashlib
from bisect import bisect_right
from itertools import accumulate
from typing import Any, Literal, NamedTuple, TypeAlias

from msgspec import Struct

from bestarm.service.experiment import Experiment
from bestarm.service.refusals import Refusal

Reason: TypeAlias = Literal["assigned", "preview", "crawler", "paused", "retired", "finished"]
# What a program sends when it has no ID. All its visitors would count as one.
_NO_ID = frozenset({"undefined", "null", "none", "nan", "nil", "[object object]", ""})


class Visit(NamedTuple):
    """`needs_one_type` is for OpenFeature, whose caller falls back if a value is of another type."""

    unit: str
    preview: str | None = None
    is_crawler: bool = False
    needs_one_type: bool = False


class Enrolment(NamedTuple):
    """A unit's arm. Until it is `exposed`, the arm is only kept for it, and it is not counted."""

    arm: int
    period: int
    probability: float | None
    exposed: float | None = None


class Assigned(Struct):
    """The arm to show. `probability` is the chance that it had, if it was drawn."""

    arm: str
    payload: Any
    reason: Reason
    probability: float | None


class Router:
    """What serving needs of an experiment, worked out once for each `revision` of it."""

    def __init__(self, id: int, revision: int, experiment: Experiment) -> None:
        self.id, self.revision, self.experiment = id, revision, experiment
        self.retired = {experiment.position(name) for name in experiment.retired}
        self._control = experiment.position(experiment.plan.control)
        self._limits = list(accumulate(experiment.weights))
        self._salt = bytes.fromhex(experiment.salt)
        arms = [arm for arm in experiment.plan.arms if arm.name not in experiment.retired]
        self._has_one_type = len({_type_of(arm.payload) for arm in arms}) == 1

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
            return self.reply(experiment.position(visit.preview), "preview")
        if experiment.rolled_out is not None:
            return self.reply(experiment.position(experiment.rolled_out), "finished")
        if visit.needs_one_type and not self._has_one_type:
            text = "The arms' values differ in type. Retire those that differ, or call assign."
            return Refusal(400, text, "TYPE_MISMATCH")
        if visit.is_crawler:
            return self.reply(self._control, "crawler")
        if visit.unit.strip().lower() in _NO_ID:
            text = f"The unit {visit.unit!r} is not an ID. Send each visitor's own."
            return Refusal(422, text, "TARGETING_KEY_MISSING")
        if enrolment and enrolment.exposed is not None:
            if enrolment.arm in self.retired:
                return self.reply(self._control, "retired")
            return self.reply(enrolment.arm, "assigned", enrolment.probability)
        return self.reply(self._control, "paused") if experiment.state == "paused" else None

    def drawn(self, unit: str, kept: Enrolment | None = None) -> Enrolment:
        """An arm that was `kept` belongs to the period of its draw, and lapses when that closes."""
        period, weights = self.experiment.period, self.experiment.weights
        if kept is None or kept.period < self.experiment.closed:
            arm = self._arm_of(unit, self._limits)
        elif kept.arm in self.retired:
            # The same luck would send all of that arm's units to its neighbours.
            arm = self._arm_of(f"{unit}\n", self._limits)
        else:
            return kept
        return Enrolment(arm, period, weights[arm])

    def drawn_in(self, unit: str, period: int, weights: list[float]) -> Enrolment:
        """Give the draw that the unit had in an earlier period."""
        arm = self._arm_of(unit, list(accumulate(weights)))
        return Enrolment(arm, period, weights[arm])

    def reply(self, at: int, reason: Reason, probability: float | None = None) -> Assigned:
        arm = self.experiment.plan.arms[at]
        return Assigned(arm.name, arm.payload, reason, probability)

    def _arm_of(self, unit: str, limits: list[float]) -> int:
        """A unit's luck is a keyed hash, so a draw can be shown before it is stored."""
        digest = hashlib.blake2b(unit.encode(), digest_size=6, key=self._salt).digest()
        return bisect_right(limits, int.from_bytes(digest) / 2**48 * limits[-1])


def _type_of(payload: Any) -> type:
    """An arm with no payload has its name as its value."""
    kind = type(payload)
    return {type(None): str, int: float, list: dict}.get(kind, kind)
