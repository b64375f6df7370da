"""Of sample size, effect, power and α: three in, the fourth out."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from bestarm.analysis.settings import Settings
from bestarm.core.arms import MAX_ARMS, lettered
from bestarm.core.errors import (
    InputError,
    as_fraction,
    check_alpha,
    check_choice,
    check_number,
    check_whole,
)
from bestarm.core.options import option
from bestarm.core.result import UNLISTED, Result, plain
from bestarm.core.spec import Split
from bestarm.planning.boxes import Box
from bestarm.planning.design import Design, Method
from bestarm.planning.past import Audience, Past, read_past
from bestarm.policies import Decide, Uniform
from bestarm.simulation import MAX_TRIALS, Environment, simulate
from bestarm.stats.inputs import ALTERNATIVES

_FOUR_WEEKS, LONG_DAYS = 28, 180
_HORIZON, _MOST_SIMULATED_ARMS = 4, 12


@dataclass(frozen=True)
class Choice:
    target: float
    lift: float | None
    per_arm: int
    total: int
    days: int | None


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
    design: Design = field(repr=False, metadata=UNLISTED)

    @cached_property
    def nearby(self) -> tuple[Choice, ...]:
        """What smaller and larger effects would need, for the same power."""
        design, choices = self.design, []
        quick: Method = "formula" if self.method == "simulated" else self.method
        own = design.solved("per_arm", self.power, quick)
        if own is None or not self.alpha < self.power < 0.9999:
            return ()
        for factor in (0.5, 0.75, 1, 1.5, 2):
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
                total = int(other.sizes.sum())
                choices.append(
                    Choice(
                        target, _lift(other), int(other.per_arm), total, _days(total, self.daily)
                    )
                )
        return tuple(choices)

    @cached_property
    def typical(self) -> dict[str, int | None]:
        """The median visitors, in all, until a "sequential" even test or the "decide" bandit names a winner.

        These are from a few dozen simulated runs, so rough. None is over four times
        what one look needs for a power of 80%.
        """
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
        more: dict[str, Any] = plain({"nearby": self.nearby, "typical": self.typical})
        return super().to_dict() | more


def plan(
    baseline: float | str | None = None,
    target: float | str | None = None,
    *,
    lift: float | str | None = None,
    per_arm: int | None = None,
    power: float | str | None = None,
    alpha: float | str | None = None,
    sd: float | None = None,
    arms: int | None = None,
    split: Split = None,
    alternative: str = "two-sided",
    lower_is_better: bool = False,
    daily: float | None = None,
    days: int | None = None,
    past: Any = None,
    method: str = "auto",
    **flags: Any,
) -> Plan:
    """Plan a test. Of size, effect, power and α, the one that you leave out is solved for.

    Power is the chance that `analyze` names the winner, when one variant is at the target and every
    other arm is at the baseline. Fractions may be written as 0.02 or as "2%".

    Args:
        baseline: The control's rate; or its mean, with `sd`.
        target: The better arm's rate or mean.
        lift: Instead of `target`, its relative change from the baseline.
        per_arm: The visitors an arm.
        power: By default 80%, unless it is solved for.
        alpha: By default 5%, unless the other three are given.
        sd: The standard deviation of one visitor's value.
        arms: How many arms, with the control. By default two.
        split: The arms' shares, the control first, such as "90/10".
        alternative: "two-sided", or "one-sided" (also "greater" or "less").
        lower_is_better: When solving for the effect, whether to look for a drop.
        daily: Visitors a day, over all arms.
        days: Instead of `per_arm`, how long the test can run.
        past: Past data, as a path, a data frame or a list of outcomes. It gives the baseline, the
            values' spread and shape, and the traffic.
        method: "auto", or "formula" to insist on the textbook one.
        **flags: How to read `past`: the keywords of `analyze` that name columns.

    Examples:
        >>> plan(baseline=0.02, target=0.03).per_arm
        3826
    """
    if flags and past is None:
        raise InputError(
            f"{option(next(iter(flags)))} is for reading past data. Add {option('past', 'FILE')}, or drop it."
        )
    known = _known(baseline, sd, daily, None if past is None else read_past(past, **flags))
    base, daily, shares = known.box.mean, known.daily, _shares(arms, split)
    aim = _target(known, target, lift)
    if days is not None:
        if daily is None or per_arm is not None:
            raise InputError(
                f"{option('days')} takes the place of {option('per_arm')}, and needs "
                f"{option('daily')}. For example: {option('days', 14)} {option('daily', 3000)}."
            )
        per_arm = int(check_whole(days, option("days")) * daily / shares.size)
    unknown = _unknown(per_arm, aim, power, alpha)
    level = check_alpha(0.05 if alpha is None else alpha)
    wanted = check_number(
        as_fraction(0.8 if power is None else power, option("power")),
        option("power"),
        0,
        1,
        ends=False,
    )
    if wanted <= level and unknown not in ("power", "alpha"):
        raise InputError(
            f"A power of {wanted:.3g} is not above α, which luck alone gives. For example: "
            f"{option('power', '80%')}."
        )
    sides = (
        2
        if check_choice(alternative, option("alternative"), (*ALTERNATIVES, "one-sided"))
        == "two-sided"
        else 1
    )
    lower = (lower_is_better or alternative == "less") if aim is None else aim < base
    if (lower and alternative == "greater") or (
        not lower and (lower_is_better or alternative == "less")
    ):
        raise InputError(
            f"The effect points the other way from the one that is tested. Write a drop as "
            f"{option('lift', '-10%')}."
        )

    size = 1000 if per_arm is None else check_whole(per_arm, option("per_arm"), 2)
    guess = base + 0.01 * (known.sd or min(base, 1 - base))
    box = None if known.box.values is None else known.box
    design = Design(
        base, guess if aim is None else aim, size, level, sides, shares, known.sd, box, known.saving
    )
    insists = check_choice(method, option("method"), ("auto", "formula")) == "formula"
    design, how = _solve(design, unknown, wanted, lower, insists)

    total = int(design.sizes.sum())
    audience = known.audience if known.audience and total > known.audience.seen else None
    if audience:
        daily = days = None
    days, soon = _days(total, daily) if days is None else days, None
    if daily and days and days > LONG_DAYS:
        short = replace(design, per_arm=max(_FOUR_WEEKS * daily / shares.size, 2)).solved(
            "target", wanted, "formula", lower
        )
        soon = None if short is None else _lift(short)
    return Plan(
        solved=unknown,
        baseline=base,
        target=design.target,
        lift=_lift(design),
        sd=known.sd,
        per_arm=int(design.per_arm),
        sizes=tuple(map(int, design.sizes)),
        total=total,
        power=design.power(how) if unknown == "power" else wanted,
        alpha=design.alpha,
        alternative="two-sided" if sides == 2 else "one-sided",
        daily=daily,
        days=days,
        weeks=None if days is None else math.ceil(days / 7),
        four_week_lift=soon,
        method=how,
        notes=known.notes,
        audience=audience,
        design=design,
    )


def _example() -> str:
    return f"For example: {option('baseline', '2%')} {option('lift', '20%')}."


def _solve(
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


def _known(baseline: Any, sd: float | None, daily: float | None, past: Past | None) -> Past:
    """What is given takes precedence over past data."""
    if past is None and baseline is None:
        raise InputError(
            f"The baseline is missing. Give it, or past data with {option('past', 'FILE')}. {_example()}"
        )
    past = past or Past(Box(0.0), None, None, ())
    box = past.box if sd is None else Box(past.box.mean)
    sd = past.sd if sd is None else sd
    if sd is not None:
        sd = check_number(sd, f"{option('sd')} (the spread of the values)", 0, ends=False)
    if baseline is not None:
        box = Box(_level(baseline, option("baseline"), sd))
    elif sd is None and not 0 < box.mean < 1:
        raise InputError(
            f"The past rate is {box.mean:.0%}, which leaves nothing to plan from. {_example()}"
        )
    audience = past.audience if daily is None else None
    daily = past.daily if daily is None else check_number(daily, option("daily"), 0, ends=False)
    return replace(past, box=box, sd=sd, daily=daily, audience=audience)


def _level(given: Any, name: str, sd: float | None) -> float:
    """Read a rate, or a mean if there is a standard deviation."""
    if sd is not None:
        try:
            return check_number(float(given), name)
        except ValueError:
            raise InputError(
                f"{name} is {given!r}. With {option('sd')} it is a mean: "
                f"{option('baseline', 42.5)} {option('sd', 60)}."
            ) from None
    try:
        return check_number(as_fraction(given, name), name, 0, 1, ends=False)
    except InputError as error:
        raise InputError(
            f"{error} A rate lies between 0 and 100%; for a mean, add {option('sd')}. {_example()}"
        ) from None


def _target(known: Past, target: Any, lift: Any) -> float | None:
    base = known.box.mean
    if target is not None and lift is not None:
        raise InputError(
            f"{option('target')} and {option('lift')} both give the effect. Keep one. {_example()}"
        )
    if lift is not None:
        target = base + abs(base) * as_lift(lift)
        if known.sd is None and not 0 < target < 1:
            raise InputError(
                f"That lift gives a target of {target:.1%}, outside 0 to 100%. {_example()}"
            )
    elif target is not None:
        target = _level(target, option("target"), known.sd)
    if target == base:
        raise InputError(
            f"The lift is zero, and no test can find that. Give the least that would matter. {_example()}"
        )
    if target is not None and known.box.scales and target <= 0:
        raise InputError(
            f"The past values are never negative, so the target must be above 0. {_example()}"
        )
    return None if target is None else float(target)


def as_lift(lift: float | str) -> float:
    """Typed, a bare 1 could be 1%. In Python it is a doubling."""
    return as_fraction(lift, option("lift"), bare_limit=1 if isinstance(lift, str) else 1.5)


def _unknown(per_arm: Any, target: Any, power: Any, alpha: Any) -> str:
    if per_arm is None and target is None:
        raise InputError(
            f"Too little is given. Add the effect ({option('lift')}) or the size "
            f"({option('per_arm')}). {_example()}"
        )
    for name, given in {
        "per_arm": per_arm,
        "target": target,
        "power": power,
        "alpha": alpha,
    }.items():
        if given is None:
            return name
    raise InputError(
        f"Size, effect, power and α are all given, so nothing is left to solve. Drop one. {_example()}"
    )


def _shares(arms: int | None, split: Any) -> np.ndarray:
    if arms is None and split is not None:
        arms = max(
            1 + sum(map(split.count, "/:,")) if isinstance(split, str) else np.size(split), 2
        )
    return Settings(split=split).planned_shares(
        lettered(check_whole(2 if arms is None else arms, option("arms"), 2, MAX_ARMS))
    )


def _lift(design: Design) -> float | None:
    return (design.target - design.baseline) / abs(design.baseline) if design.baseline else None


def _days(total: int, daily: float | None) -> int | None:
    return math.ceil(total / daily) if daily else None
