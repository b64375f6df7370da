"""Check what is given for a plan, and fill in from past data what is not."""

from dataclasses import replace
from typing import Any

import numpy as np

from bestarm.analysis.settings import Settings
from bestarm.core.arms import MAX_ARMS, lettered
from bestarm.core.errors import (
    InputError,
    as_fraction,
    check_choice,
    check_number,
    check_whole,
)
from bestarm.core.options import option
from bestarm.planning.boxes import Box
from bestarm.planning.past import Past
from bestarm.stats.inputs import ALTERNATIVES

LARGEST = 1e50  # of a mean or a spread, whose fourth powers must fit a float


def _example() -> str:
    return f"For example: {option('baseline', '2%')} {option('lift', '20%')}."


def known_of(baseline: Any, sd: float | None, daily: float | None, past: Past | None) -> Past:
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
        check_number(sd, option("sd"), 1 / LARGEST, LARGEST)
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
            return check_number(float(given), name, -LARGEST, LARGEST)
        except (ValueError, OverflowError):
            raise InputError(
                f"{name} is {given!r}. With {option('sd')} it is a mean, within ±{LARGEST:g}: "
                f"{option('baseline', 42.5)} {option('sd', 60)}."
            ) from None
    try:
        return check_number(as_fraction(given, name), name, 0, 1, ends=False)
    except InputError as error:
        raise InputError(
            f"{error} A rate lies between 0 and 100%; for a mean, add {option('sd')}. {_example()}"
        ) from None


def target_of(known: Past, target: Any, lift: Any, may_tie: bool = False) -> float | None:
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
    if target == base and not may_tie:
        raise InputError(
            f"The lift is zero, and no test can find that. Give the least that would matter. {_example()}"
        )
    if target is not None and known.box.scales and target <= 0:
        raise InputError(
            f"The past values are never negative, so the target must be above 0. {_example()}"
        )
    if target is None:
        return base if may_tie else None
    return check_number(target, "The target", -LARGEST, LARGEST)


def limit_of(not_worse_than: Any, lower_is_better: bool, baseline: float, target: float) -> float:
    """Return the lift that a variant must be shown to clear."""
    name = option("not_worse_than")
    tolerance = check_number(as_fraction(not_worse_than, name), name, 0, 1, ends=False)
    if baseline == 0:
        raise InputError(f"{name} is a share of the baseline, which is 0. Give the real baseline.")
    limit = tolerance if lower_is_better else -tolerance
    if (target - baseline) / abs(baseline) / limit >= 1:
        raise InputError(
            f"That lift is itself worse than {name} allows, so no test would show otherwise. Give "
            "the lift that you expect, or leave it out for none."
        )
    return limit


def sides_and_direction(
    alternative: str, lower_is_better: bool, change: float | None
) -> tuple[int, bool]:
    """Return how many sides the test has, and whether the effect is a drop."""
    check_choice(alternative, option("alternative"), (*ALTERNATIVES, "one-sided"))
    seeks_a_drop = lower_is_better or alternative == "less"
    is_a_drop = seeks_a_drop if change is None else change < 0
    if (is_a_drop and alternative == "greater") or (seeks_a_drop and not is_a_drop):
        raise InputError(
            f"The effect points the other way from the one that is tested. Write a drop as "
            f"{option('lift', '-10%')}."
        )
    return 2 if alternative == "two-sided" else 1, is_a_drop


def as_lift(lift: float | str) -> float:
    """Typed, a bare 1 could be 1%. In Python it is a doubling."""
    return as_fraction(lift, option("lift"), bare_limit=1 if isinstance(lift, str) else 1.5)


def unknown_of(per_arm: Any, target: Any, power: Any, alpha: Any) -> str:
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


def shares_of(arms: int | None, split: Any) -> np.ndarray:
    if arms is None and split is not None:
        arms = max(
            1 + sum(map(split.count, "/:,")) if isinstance(split, str) else np.size(split), 2
        )
    return Settings(split=split).planned_shares(
        lettered(check_whole(2 if arms is None else arms, option("arms"), 2, MAX_ARMS))
    )
