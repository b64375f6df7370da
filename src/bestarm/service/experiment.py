"""An experiment's settings and state, stored as one JSON document."""

import math
from typing import Any, Literal, TypeAlias

from msgspec import Struct

from bestarm.core.wording import listing
from bestarm.service.refusals import Refusal

Goal: TypeAlias = Literal["decide", "earn", "even"]
State: TypeAlias = Literal["running", "paused", "finished"]
MAX_ARMS = 50
METRIC = "conversion"  # the name of the event that `convert` records, and of its metric


class Arm(Struct):
    name: str
    payload: Any = None


class Plan(Struct):
    key: str
    arms: list[Arm]
    goal: Goal
    control: str
    margin: float | None
    alpha: float
    lower_is_better: bool
    max_value: float | None
    max_events: int
    period_seconds: float
    window_seconds: float
    hold_seconds: float
    private: bool


class Experiment(Struct, kw_only=True):
    """Periods are numbered from 0, and `period` is the one under way.

    The first `closed` have had their whole conversion window, and take no more writes; the first
    `held` could drop no arm. `salt` makes each unit's luck differ between experiments.
    """

    plan: Plan
    salt: str
    created: float
    weights: list[float]
    state: State = "running"
    retired: list[str] = []
    rolled_out: str | None = None
    period: int = 0
    closed: int = 0
    held: int = 0
    next_closing: float | None = None

    @property
    def names(self) -> list[str]:
        return [arm.name for arm in self.plan.arms]

    @property
    def is_rate(self) -> bool:
        return self.plan.max_value is None

    def position(self, name: str) -> int:
        if name not in self.names:
            raise Refusal(
                422, f"There is no arm {name!r}. Choose {listing(self.names, 'or', most=20)}."
            )
        return self.names.index(name)

    def period_end_after(self, moment: float) -> float:
        """Periods end a whole number of `period_seconds` after the experiment was created."""
        length = self.plan.period_seconds
        return self.created + (math.floor((moment - self.created) / length) + 1) * length
