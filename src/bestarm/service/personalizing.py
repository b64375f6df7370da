"""The arm that the goal personalize adds, and what such a plan must be like."""

from collections.abc import Sequence

from bestarm.service.experiment import PERSONALIZED, Arm, Plan
from bestarm.service.refusals import Refusal

MAX_ARMS = 20
_TO_EACH_AT_RANDOM = 4  # so a fifth of the visitors teach the model, and show what it gains


def arm_beside(names: Sequence[str]) -> Arm:
    if PERSONALIZED in names:
        raise Refusal(
            422, f"This goal adds the arm {PERSONALIZED} itself. Rename yours.", setting="arms"
        )
    return Arm(PERSONALIZED, weight=usual_weight(len(names)))


def usual_weight(of_the_others: float) -> float:
    return float(_TO_EACH_AT_RANDOM * of_the_others)


def check(plan: Plan) -> None:
    own = [arm for arm in plan.arms if arm.name == PERSONALIZED]
    if not own or own[0].payload is not None or plan.control == PERSONALIZED:
        raise Refusal(
            422,
            f"{PERSONALIZED} shows one of the other arms. It keeps its name, has no payload, and "
            "cannot be the control.",
        )
    if len(plan.arms) - 1 > MAX_ARMS:
        raise Refusal(
            422, f"The goal personalize takes {MAX_ARMS} arms. Give fewer.", setting="arms"
        )
