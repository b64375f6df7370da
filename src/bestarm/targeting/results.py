"""What `target`, `evaluate` and a contextual bandit's `analyze` give."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from bestarm.core.result import UNLISTED, Result

if TYPE_CHECKING:  # it would import polars into every report
    from bestarm.targeting.rule import Rule

Status: TypeAlias = Literal["personalize", "same_for_all"]
Interval: TypeAlias = tuple[float, float]


@dataclass(frozen=True)
class Group(Result):
    """Those who fall under one line of a rule.

    Attributes:
        share: Of all people.
        gain: What their arm earns for each of them, above the best single arm; if that is known.
    """

    who: str
    arm: Any
    share: float
    gain: float | None = None
    gain_interval: Interval | None = None


@dataclass(frozen=True)
class Worth(Result):
    """What a policy earns a person.

    Attributes:
        effective: How many decisions of that policy's own the data are worth.
    """

    policy: str
    value: float
    interval: Interval
    effective: float


@dataclass(frozen=True, kw_only=True)
class _Found(Result):
    """`arms` has what each arm would earn if everyone got it, the best first."""

    text: str
    arms: tuple[Worth, ...]
    outcome: str
    is_rate: bool
    alpha: float
    notes: tuple[str, ...] = field(default=())


@dataclass(frozen=True, kw_only=True)
class Targeting(_Found):
    """Whether different people should get different arms, by a finished test.

    Attributes:
        rule: What to do. Unless the status is "personalize", it gives everyone the `best_arm`.
        tried: The best rule that half of the people suggested.
        gain: What that rule earns a person above the best single arm, after costs, on the other
            half. It is positive if the rule is better.
        groups: Its lines, with their gains on that half.
        features: Those that it could use.
    """

    status: Status
    rule: "Rule"
    tried: "Rule" = field(metadata=UNLISTED)
    best_arm: str
    gain: float
    gain_interval: Interval
    groups: tuple[Group, ...]
    held_out: int
    features: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Evaluation(_Found):
    """What a policy would have earned a decision.

    Attributes:
        logged: What the log itself earned.
        difference: `value` less that.
        effective: How many decisions of the policy's own the log is worth.
    """

    policy: str
    value: float
    interval: Interval
    logged: float
    difference: float
    difference_interval: Interval
    decisions: int
    effective: float


@dataclass(frozen=True, kw_only=True)
class Learned(_Found):
    """What a contextual bandit has learned, and earned.

    Attributes:
        status: "personalize" if it is shown to have earned more than any single arm would have.
        rule: A few lines that come close to its present choices.
        agreement: The share of people for whom they give its favourite arm.
        value: What it has earned a decision, exploring included.
        gain: How much better that is than the `best_arm` would have been; None if that is not known.
    """

    status: Status
    rule: "Rule"
    agreement: float
    groups: tuple[Group, ...]
    value: float
    best_arm: Any
    gain: float | None
    gain_interval: Interval | None
    decisions: int
