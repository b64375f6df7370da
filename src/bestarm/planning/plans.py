"""Of sample size, effect, power and α: three in, the fourth out."""

import math
from dataclasses import replace
from typing import Any

from bestarm.analysis.history import history_of
from bestarm.core.errors import (
    InputError,
    as_fraction,
    check_alpha,
    check_choice,
    check_number,
    check_whole,
)
from bestarm.core.options import option
from bestarm.core.spec import Split
from bestarm.planning.design import Design
from bestarm.planning.inputs import (
    known_of,
    limit_of,
    shares_of,
    sides_and_direction,
    target_of,
    unknown_of,
)
from bestarm.planning.past import read_past
from bestarm.planning.results import Plan, days_for, lift_of
from bestarm.planning.solving import large_enough, need_of, solve

_FOUR_WEEKS, LONG_DAYS = 28, 180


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
    not_worse_than: float | str | None = None,
    history: Any = None,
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
        lower_is_better: When solving for the effect, or with `not_worse_than`: whether a drop is a gain.
        daily: Visitors a day, over all arms.
        days: Instead of `per_arm`, how long the test can run.
        past: Past data, as a path, a data frame or a list of outcomes. It gives the baseline, the
            values' spread and shape, and the traffic.
        not_worse_than: Plan to show that a variant is no worse than this, such as "2%". Then
            `lift` is the one that you expect, and by default none.
        history: Past tests, as `analyze` takes them, to say whether the lift is realistic.
        method: "auto", or "formula" to insist on the textbook one.
        **flags: How to read `past`: the keywords of `analyze` that name columns. With `cluster`
            the plan counts clusters, and with `guardrails` it is large enough for their tolerances.

    Examples:
        >>> plan(baseline=0.02, target=0.03).per_arm
        3826
    """
    if flags and past is None:
        raise InputError(
            f"{option(next(iter(flags)))} is for reading past data. Add {option('past', 'FILE')}, or drop it."
        )
    known = known_of(baseline, sd, daily, None if past is None else read_past(past, **flags))
    base, daily, shares = known.box.mean, known.daily, shares_of(arms, split)
    aim = target_of(known, target, lift, may_tie=not_worse_than is not None)
    if days is not None:
        if daily is None or per_arm is not None:
            raise InputError(
                f"{option('days')} takes the place of {option('per_arm')}, and needs "
                f"{option('daily')}. For example: {option('days', 14)} {option('daily', 3000)}."
            )
        per_arm = int(check_whole(days, option("days")) * daily / shares.size)
    unknown = unknown_of(per_arm, aim, power, alpha)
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
    if not_worse_than is None:
        change = None if aim is None else aim - base
        limit, (sides, lower) = None, sides_and_direction(alternative, lower_is_better, change)
    else:
        limit, sides, lower = limit_of(not_worse_than, lower_is_better, base, aim or 0), 1, False

    insists = check_choice(method, option("method"), ("auto", "formula")) == "formula"
    design = Design(
        baseline=base,
        target=base + 0.01 * (known.sd or min(base, 1 - base)) if aim is None else aim,
        per_arm=1000 if per_arm is None else check_whole(per_arm, option("per_arm"), 2),
        alpha=level,
        sides=sides,
        shares=shares,
        sd=known.sd,
        box=None if known.box.values is None else known.box,
        saving=known.saving,
        clusters=known.clusters,
        limit=limit,
        awaits=not insists,
    )
    design, how = solve(design, unknown, wanted, lower, insists)
    needs = tuple(need_of(guardrail, design, wanted) for guardrail in known.guardrails)
    is_larger = unknown == "per_arm" and any(need.per_arm > design.per_arm for need in needs)
    if unknown == "per_arm":
        design = large_enough(design, needs)

    total = int(design.sizes.sum())
    audience = known.audience if known.audience and total > known.audience.seen else None
    if audience:
        daily = days = None
    days, soon = days_for(total, daily) if days is None else days, None
    if daily and days and days > LONG_DAYS and limit is None:
        short = replace(design, per_arm=max(_FOUR_WEEKS * daily / shares.size, 2)).solved(
            "target", wanted, "formula", lower
        )
        soon = None if short is None else lift_of(short)
    return Plan(
        solved=unknown,
        baseline=base,
        target=design.target,
        lift=lift_of(design),
        sd=known.sd,
        per_arm=int(design.per_arm),
        sizes=tuple(map(int, design.sizes)),
        total=total,
        power=design.power(how) if unknown == "power" or is_larger else wanted,
        alpha=design.alpha,
        alternative="two-sided" if sides == 2 else "one-sided",
        daily=daily,
        days=days,
        weeks=None if days is None else math.ceil(days / 7),
        four_week_lift=soon,
        method=how,
        notes=known.notes,
        audience=audience,
        not_worse_than=None if limit is None else abs(limit),
        clusters_per_arm=design.clusters
        and math.ceil(design.per_arm / design.clusters.size - 1e-9),
        guardrails=needs,
        noun=known.noun,
        history=None if history is None else history_of(history, known.spec),
        design=design,
    )
