"""Solve a design for its unknown, and make it large enough for its guardrails and clusters."""

import math
from dataclasses import replace

import numpy as np

from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.planning.design import Design, Method
from bestarm.planning.past import PastGuardrail
from bestarm.planning.results import GuardrailNeed


def solve(
    design: Design, unknown: str, power: float, lower: bool, insists: bool
) -> tuple[Design, Method]:
    def solved(design: Design, method: Method) -> Design:
        if unknown == "power":
            return design
        if found := design.solved(unknown, power, method, lower):
            if found.alpha <= 1e-100:
                raise InputError(
                    f"This test reaches that power at any α. Drop {option('per_arm')}, to see how "
                    "few visitors it needs."
                )
            return found
        mend = "Choose a larger lift" if unknown == "per_arm" else "Give more visitors"
        thing = {"per_arm": "number of visitors", "target": "effect", "alpha": "α under 0.5"}[
            unknown
        ]
        raise InputError(
            f"No {thing} reaches a power of {power:.0%} here. {mend}, or accept less power."
        )

    design = solved(design, "formula")
    method = "formula" if insists else design.best_method()
    return (design if method == "formula" else solved(design, method)), method


def need_of(guardrail: PastGuardrail, main: Design, power: float) -> GuardrailNeed:
    """Take the guardrail to be unchanged, and find the size that shows it within its tolerance."""
    past = guardrail.past
    design = replace(
        main,
        baseline=past.box.mean,
        target=past.box.mean,
        alpha=2 * main.alpha / main.sides if main.limit is None else main.alpha,
        sides=1,
        shares=np.array([main.shares[0], main.shares[1:].min()]),
        sd=past.sd,
        box=None,
        saving=past.saving,
        clusters=past.clusters,
        limit=guardrail.limit,
    )
    solved, _ = solve(design, "per_arm", power, lower=False, insists=True)
    per_arm = math.ceil(solved.per_arm * 2 / main.shares.size)
    return GuardrailNeed(guardrail.name, abs(guardrail.limit), per_arm)


def large_enough(design: Design, needs: tuple[GuardrailNeed, ...]) -> Design:
    """Make room for every guardrail, and for whole clusters."""
    per_arm = max([design.per_arm, *(need.per_arm for need in needs)])
    if design.clusters:
        per_arm = int(math.ceil(per_arm / design.clusters.size) * design.clusters.size)
    return replace(design, per_arm=per_arm)
