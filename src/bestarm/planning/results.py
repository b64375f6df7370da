"""A plan, with what nearby effects and other designs would need."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bestarm.analysis import Portfolio
from bestarm.core.result import UNLISTED, Result, plain
from bestarm.planning.design import Design, Method
from bestarm.planning.past import Audience
from bestarm.policies import Decide, Uniform
from bestarm.simulation import MAX_TRIALS, Environment, simulate
from bestarm.stats.bayes.shrinkage import chance_of

_HORIZON, _MOST_SIMULATED_ARMS = 4, 12
_FACTORS = (0.5, 0.75, 1, 1.5, 2)


@dataclass(frozen=True)
class Choice:
    target: float
    lift: float | None
    per_arm: int
    total: int
    days: int | None
    not_worse_than: float | None = None
    sizes: tuple[int, ...] = ()


@dataclass(frozen=True)
class GuardrailNeed:
    """The visitors an arm that show an unchanged guardrail to be within its tolerance."""

    name: str
    tolerance: float
    per_arm: int


@dataclass(frozen=True, eq=False)
class Plan(Result):
    """A test's size, and the chance that `analyze` will name the better arm as its winner.

    Attributes:
        solved: Which was solved for: "per_arm", "target", "power" or "alpha".
        per_arm: The visitors an arm; on average, if the split is uneven.
        sizes: The visitors of each arm, the control first.
        weeks: The days, rounded up to whole weeks.
        method: "formula"; or, where that is poor, "exact" or "simulated".
        four_week_lift: For a test of over half a year, the smallest lift that four weeks could find.
        audience: If the past data ran out of new visitors, and had too few: how many it saw, of how many.
        clusters_per_arm: If whole clusters are randomized, how many those visitors are.
        noun: What the past data calls a visitor.
        history: What the past tests show, if any were given.
    """

    solved: str
    baseline: float
    target: float
    lift: float | None
    sd: float | None
    per_arm: int
    sizes: tuple[int, ...]
    total: int
    power: float
    alpha: float
    alternative: str
    daily: float | None
    days: int | None
    weeks: int | None
    four_week_lift: float | None
    method: Method
    notes: tuple[str, ...]
    audience: Audience | None
    not_worse_than: float | None
    clusters_per_arm: int | None
    guardrails: tuple[GuardrailNeed, ...]
    history: Portfolio | None
    noun: str
    design: Design = field(repr=False, metadata=UNLISTED)

    @property
    def is_even(self) -> bool:
        return len(set(self.sizes)) == 1

    @property
    def chance_of_lift(self) -> float | None:
        """By the history, the share of variants whose real lift is as large as this one."""
        if not (self.history and self.history.spread and self.lift) or self.not_worse_than:
            return None
        seen = sum(own / self.lift >= 1 for own in self.history.lasting_lifts)
        # A few real lifts may lie far beyond the normal curve.
        return max(chance_of(self.lift, self.history.spread), seen / self.history.variants)

    @cached_property
    def nearby(self) -> tuple[Choice, ...]:
        """What smaller and larger effects would need, for the same power."""
        design, choices = self.design, []
        quick: Method = "formula" if self.method == "simulated" else self.method
        own = design.solved("per_arm", self.power, quick)
        if own is None or not self.alpha < self.power < 0.9999:
            return ()
        if design.limit is not None:
            return self._other_tolerances(design.limit)
        for factor in _FACTORS:
            target = self.baseline + factor * (self.target - self.baseline)
            if (self.sd is None and not 0 < target < 1) or (
                design.box and design.box.scales and target <= 0
            ):
                continue
            other = replace(design, target=target, per_arm=design.per_arm / factor**2).solved(
                "per_arm", self.power, "formula"
            )
            if other and quick == "exact" and factor != 1:
                other = other.solved("per_arm", self.power, other.best_method())
            if other:
                scale = design.per_arm / own.per_arm if self.method == "simulated" else 1
                other = (
                    design
                    if factor == 1
                    else replace(other, per_arm=math.ceil(other.per_arm * scale))
                )
                choices.append(self._choice(other))
        return tuple(choices)

    def _other_tolerances(self, limit: float) -> tuple[Choice, ...]:
        lift = self.lift or 0
        limits = [factor * limit for factor in _FACTORS]
        usable = [own for own in limits if abs(own) < 1 and lift / own < 1]
        designs = [
            self.design
            if own == limit
            else replace(self.design, limit=own).solved("per_arm", self.power, "formula")
            for own in usable
        ]
        return tuple(map(self._choice, filter(None, designs)))

    def _choice(self, design: Design) -> Choice:
        total = int(design.sizes.sum())
        return Choice(
            target=design.target,
            lift=lift_of(design),
            per_arm=int(design.per_arm),
            total=total,
            sizes=tuple(map(int, design.sizes)),
            days=days_for(total, self.daily),
            not_worse_than=None if design.limit is None else abs(design.limit),
        )

    @cached_property
    def typical(self) -> dict[str, int | None]:
        """The median visitors, in all, until a "sequential" even test or the "decide" bandit names a winner.

        These are from a few dozen simulated runs, so rough. None is over four times
        what one look needs for a power of 80%.
        """
        if self.design.clusters or self.not_worse_than or self.guardrails:
            return {}
        even = replace(self.design, shares=np.full(len(self.sizes), 1 / len(self.sizes)))
        usual = even.solved("per_arm", 0.8, "formula")
        arms, total = len(self.sizes), int(usual.sizes.sum()) if usual else MAX_TRIALS
        if arms > _MOST_SIMULATED_ARMS or self.design.saving or _HORIZON * total > MAX_TRIALS:
            return {}
        worse, better = sorted((self.baseline, self.target))
        policies: dict[str, Any] = {"sequential": Uniform()} | (
            {"decide": Decide()} if arms > 2 else {}
        )
        runs = simulate(
            Environment([worse] * (arms - 1) + [better], sd=self.sd),
            policies,
            trials=_HORIZON * max(total, 100),
            runs=63,
            refresh=max(total // 8, 4 * arms),
            alpha=min(2 * self.alpha / self.design.sides, 0.49),
            rng=0,
            workers=1,
            progress=False,
        )
        medians = {
            name: np.median(np.nan_to_num(own.verdict_at, nan=np.inf)) for name, own in runs.items()
        }
        typical = {
            name: int(median) if np.isfinite(median) else None for name, median in medians.items()
        }
        return typical | {"decide": typical.get("decide", typical["sequential"])}

    def to_dict(self) -> dict[str, Any]:
        more: dict[str, Any] = plain(
            {"nearby": self.nearby, "typical": self.typical, "chance_of_lift": self.chance_of_lift}
        )
        return super().to_dict() | more


def lift_of(design: Design) -> float | None:
    return (design.target - design.baseline) / abs(design.baseline) if design.baseline else None


def days_for(total: int, daily: float | None) -> int | None:
    return math.ceil(total / daily) if daily else None
