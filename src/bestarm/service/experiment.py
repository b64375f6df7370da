"""An experiment's settings and state, stored as one JSON document."""

import base64
import hmac
import math
from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

from msgspec import Struct

from bestarm.core.wording import listing
from bestarm.service.refusals import Refusal
from bestarm.targeting.scorecard import Scorecard

Goal: TypeAlias = Literal["decide", "earn", "even", "personalize"]
WEIGHED_BY_HAND = ("even", "personalize")
State: TypeAlias = Literal["running", "paused", "rolled_back", "finished"]
MAX_ARMS = 50
# The goal personalize adds an arm of this name, whose visitors each see the other that suits them.
PERSONALIZED = "Personalized"
CONVERSION = "conversion"  # the event of an experiment that names no metric
_ROUNDING = 1e-12


class Arm(Struct):
    """With the goals even and personalize, an arm's share of the traffic is in proportion to its `weight`."""

    name: str
    payload: Any = None
    weight: float = 1.0


class Metric(Struct):
    """The share of units that have had an event; or with `max_value`, each one's total.

    The events that it `subtracts` are harms, such as refunds, whatever the sign of their values.
    """

    name: str
    event: str | list[str]
    max_value: float | None = None
    lower_is_better: bool = False
    guardrail: bool = False
    tolerance: float | None = None
    from_browser: bool = False
    subtracts: list[str] = []

    @property
    def events(self) -> list[str]:
        return [self.event] if isinstance(self.event, str) else self.event

    @property
    def is_rate(self) -> bool:
        return self.max_value is None

    def total(self, events: Iterable[tuple[str, float]]) -> float:
        """Give a unit's outcome before the cap, from its events' names and values, in any order.

        Where lower is better a value counts by its size, so that a refund of -30 is a harm.
        """
        amounts = [-abs(value) if name in self.subtracts else value for name, value in events]
        if self.lower_is_better:
            amounts = list(map(abs, amounts))
        if not amounts:
            return 0.0
        highest = max(amounts)
        if self.max_value is None:
            return float(highest > 0)
        total = math.fsum(amounts)
        return 0.0 if abs(total) < _ROUNDING * highest else total

    def capped(self, total: float) -> float:
        most = self.max_value or 1.0
        return most if total > most else max(total, -most)


class Span(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """The numbers from `min` to `max`, both included."""

    min: float | None = None
    max: float | None = None


Condition: TypeAlias = list[str | float | bool] | Span


class Plan(Struct):
    key: str
    name: str | None
    arms: list[Arm]
    goal: Goal
    control: str
    metrics: list[Metric]
    margin: float | None
    alpha: float
    max_events: int
    period_seconds: float
    window_seconds: float
    hold_seconds: float
    traffic: float
    when: dict[str, Condition]
    layer: str | None
    webhook: str | None
    private: bool
    planned_visitors: int | None = None

    @property
    def personalizes(self) -> bool:
        return self.goal == "personalize"


class Experiment(Struct, kw_only=True):
    """Periods are numbered from 0, and `period` is the one under way.

    Attributes:
        salt: Makes each unit's luck differ between experiments.
        slots: The stretches of its layer that it holds, in the order in which traffic fills them.
        stopped: The guardrails that each arm was retired for harming. That happens once.
        split_fault: What is wrong with the split, if anything.
        announced: The latest verdict that is in the history.
        closed: How many periods have had their whole window, and take no more writes.
        held: How many of those could drop no arm.
        dropped: How many of those have lost their units' rows to age.
        scorecard: What `PERSONALIZED` chooses by in this period. It has no traffic without one.
        chooses_since: The period in which its `choices` last changed.
    """

    plan: Plan
    salt: str
    created: float
    weights: list[float]
    slots: list[tuple[int, int]] = []
    state: State = "running"
    retired: list[str] = []
    stopped: dict[str, list[str]] = {}
    rolled_out: str | None = None
    split_fault: str | None = None
    announced: str | None = None
    period: int = 0
    closed: int = 0
    held: int = 0
    dropped: int = 0
    next_closing: float | None = None
    scorecard: Scorecard | None = None
    chooses_since: int = 0

    @property
    def names(self) -> list[str]:
        return [arm.name for arm in self.plan.arms]

    @property
    def choices(self) -> list[int]:
        """The arms that `PERSONALIZED` chooses among."""
        known = self.scorecard.arms if self.scorecard else []
        return [arm for arm in known if self.names[arm] not in self.retired]

    @property
    def primary(self) -> Metric:
        return self.plan.metrics[0]

    @property
    def webhook_key(self) -> bytes:
        return hmac.digest(bytes.fromhex(self.salt), b"webhook", "sha256")

    @property
    def webhook_secret(self) -> str:
        """The key, as Standard Webhooks spells it."""
        return f"whsec_{base64.b64encode(self.webhook_key).decode()}"

    def position(self, name: str) -> int:
        if name not in self.names:
            raise Refusal(
                422, f"There is no arm {name!r}. Choose {listing(self.names, 'or', most=20)}."
            )
        return self.names.index(name)

    def weighted(self, shares: Iterable[float]) -> list[float]:
        """Tilt a policy's shares by the arms' own weights."""
        parts = [share * arm.weight for share, arm in zip(shares, self.plan.arms, strict=True)]
        if self.plan.personalizes and self.scorecard is None:
            parts[self.position(PERSONALIZED)] = 0.0
        whole = math.fsum(parts)
        return [part / whole for part in parts]

    def period_end_after(self, moment: float) -> float:
        """Periods end a whole number of `period_seconds` after the experiment was created."""
        length = self.plan.period_seconds
        return self.created + (math.floor((moment - self.created) / length) + 1) * length
