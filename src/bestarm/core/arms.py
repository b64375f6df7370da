"""The names of arms, and the numbers that a user gives for each."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from bestarm.core.arrays import Floats
from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.core.wording import listing

MAX_ARMS = 500
MAX_COUNT = 10**13


def lettered(arms: int) -> tuple[str, ...]:
    """Name arms as spreadsheets name columns: A to Z, then AA."""

    def name(at: int) -> str:
        start = name(at // 26 - 1) if at >= 26 else ""
        return start + chr(ord("A") + at % 26)

    return tuple(map(name, range(arms)))


def check_arms(names: Sequence[str]) -> None:
    if len(names) > MAX_ARMS:
        raise InputError(f"There are {len(names):,} arms, and the limit is {MAX_ARMS}. Use fewer.")
    if len(set(names)) < len(names):
        repeated = sorted({name for name in names if names.count(name) > 1})
        raise InputError(f"The arm name {listing(repeated)} is repeated. Give each its own name.")


def find_arm(given: object, arms: Sequence[str], named_by: str) -> int:
    """Find the arm that the option `named_by` names, forgiving letter case."""
    name = str(given).strip()
    for spelling in (str(given), name):
        if spelling in arms:
            return arms.index(spelling)
    alike = [at for at, arm in enumerate(arms) if arm.strip().casefold() == name.casefold()]
    if len(alike) == 1:
        return alike[0]
    raise InputError(
        f"There is no arm {name!r} for {option(named_by)}. Choose {listing(arms, 'or', most=20)}."
    )


def checked_counts(
    conversions: ArrayLike, visitors: ArrayLike, arms: Sequence[str] | None
) -> tuple[tuple[str, ...], Floats, Floats]:
    """Return the arms' names, the conversions and the visitors, with a row per period."""
    names, (seen, converted) = checked_numbers(arms, visitors=visitors, conversions=conversions)
    impossible = np.argwhere(converted > seen)
    if impossible.size:
        at = tuple(impossible[0])
        raise InputError(
            f"Arm {names[at[1]]} has more conversions ({converted[at]:,.0f}) than visitors "
            f"({seen[at]:,.0f}). Give conversions first, then visitors."
        )
    return names, converted, seen


def checked_numbers(
    arms: Sequence[str] | None, **given: ArrayLike
) -> tuple[tuple[str, ...], list[Floats]]:
    shape_error = InputError(
        f"Give {listing(given)} as numbers in one shape: one per arm, or a row of them per period."
    )
    try:
        parts = [np.array(part, dtype=np.float64, ndmin=2) for part in given.values()]
    except (TypeError, ValueError, OverflowError):
        raise shape_error from None
    names = lettered(parts[0].shape[1]) if arms is None else tuple(map(str, arms))
    if any(part.shape != (len(parts[0]), len(names)) for part in parts):
        raise shape_error
    check_arms(names)
    for label, part in zip(given, parts, strict=True):
        counted = label in ("visitors", "conversions")
        faults = {
            "is missing": ~np.isfinite(part),
            "is negative": (part < 0) & (label != "total"),
            "is not a whole number": (part != np.floor(part)) & counted,
            f"is above the limit of {MAX_COUNT:,}": (part > MAX_COUNT) & counted,
        }
        for fault, found in faults.items():
            if found.any():
                at = tuple(np.argwhere(found)[0])
                raise InputError(
                    f"Arm {names[at[1]]} has {part[at]:g} for {label}, which {fault}. Correct it."
                )
    return names, parts
