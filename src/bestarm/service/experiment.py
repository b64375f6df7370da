"""An experiment's settings and state, stored as one JSON document."""

import math
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal, Self

from pydantic import BaseModel

from bestarm.analysis.settings import Settings
from bestarm.core.wording import listing
from bestarm.reading.guessing.control import control_of
from bestarm.service.models import NewExperiment, Refusal


class Experiment(BaseModel):
    """A running test.

    Periods are numbered from 0, and each has at least one visitor. The first `closed` have had
    their whole conversion window, and are in the evidence; the first `held` could drop no arm.
    """

    plan: NewExperiment
    state: Literal["running", "paused", "finished"] = "running"
    retired: list[str] = []
    rolled_out: str | None = None
    weights: list[float]
    created: float
    started: float | None = None  # the first exposure
    period: int = 0
    period_end: float
    closed: int = 0
    held: int = 0
    next_closing: float | None = None

    @classmethod
    def of(cls, plan: NewExperiment, now: float) -> Self:
        names = tuple(arm.name for arm in plan.arms)
        plan = plan.model_copy(update={"control": plan.control or names[control_of(names)]})
        even = [1 / len(names)] * len(names)
        return cls(plan=plan, weights=even, created=now, period_end=now + plan.period_seconds)

    @property
    def names(self) -> list[str]:
        return [arm.name for arm in self.plan.arms]

    @property
    def is_rate(self) -> bool:
        return self.plan.max_value is None

    @property
    def settings(self) -> Settings:
        plan = self.plan
        return Settings(
            plan.control,
            alpha=plan.alpha,
            margin=plan.margin,
            lower_is_better=plan.lower_is_better,
            retired=tuple(self.retired),
            held_periods=self.held,
            closed_periods=self.closed,
        )

    def position(self, name: str | None) -> int:
        if name not in self.names:
            raise Refusal(
                422, f"There is no arm {name!r}. Choose {listing(self.names, 'or', most=20)}."
            )
        return self.names.index(name)

    def is_due(self, now: float) -> bool:
        ends = self.state != "finished" and now >= self.period_end
        return ends or (self.next_closing is not None and now >= self.next_closing)

    def earliest_verdict(self, now: float) -> float:
        plan, start = self.plan, self.started or now
        periods = math.ceil((start + plan.hold_seconds - self.created) / plan.period_seconds)
        return self.created + max(periods, 1) * plan.period_seconds + plan.window_seconds

    def expectation(self) -> str:
        if self.plan.goal == "earn":
            return (
                "Traffic moves to the arm that looks best, which earns the most. Expect no verdict: "
                "the other arms get too little traffic to prove it."
            )
        if self.plan.goal == "even":
            return (
                "Traffic stays even, which measures every arm alike. You may look at the "
                "verdict at any time."
            )
        if len(self.plan.arms) == 2:
            return "With two arms, decide stays at 50/50 until one wins: no other split decides sooner."
        return "Traffic favours the two best arms and leaves those that are dropped, for an early verdict."


class Router:
    """What serving needs of an experiment, worked out once for each revision of it."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self.control = experiment.position(experiment.plan.control)
        self.limits = list(accumulate(experiment.weights))
        self.retired = {experiment.position(name) for name in experiment.retired}

    @cached_property
    def _arms(self) -> list[dict[str, Any]]:
        return [{"arm": arm.name, "payload": arm.payload} for arm in self.experiment.plan.arms]

    def reply(self, arm: int, reason: str) -> dict[str, Any]:
        return {**self._arms[arm], "reason": reason}
