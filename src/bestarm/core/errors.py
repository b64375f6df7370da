"""The error that bad input raises, and checks of single settings."""

import math
import re
from numbers import Real
from typing import Any


class InputError(ValueError):
    """The input cannot be used. The message gives the cause, then the mend."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        # Messages name the command's flags; a traceback also shows the Python spelling.
        if flag := re.search(r"(?<!\S)--(?:no-)?([a-z][a-z-]+)", message):
            keyword = flag[1].replace("-", "_")
            self.add_note(f"In Python, flags are keywords: --{flag[1]} is {keyword}=.")


class MissingExtra(InputError, ImportError):
    """An optional dependency is not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs the extra {extra}. Install it with pip install 'bestarm[{extra}]', "
            f"or in a clone with pip install '.[{extra}]'."
        )


def check_number(
    value: Any, name: str, low: float = -math.inf, high: float = math.inf, *, ends: bool = True
) -> float:
    """Return `value` as a finite float between `low` and `high`, which `ends` includes."""
    finite = isinstance(value, Real) and math.isfinite(value)
    if finite and (low <= float(value) <= high if ends else low < float(value) < high):
        return float(value)
    above, below = ("at least", "at most") if ends else ("above", "below")
    bounds = [f"{above} {low:g}"] * (low > -math.inf) + [f"{below} {high:g}"] * (high < math.inf)
    raise InputError(
        f"{name} is {value!r}. Give a finite number {' and '.join(bounds)}".strip() + "."
    )


def check_whole(value: Any, name: str, low: int = 1, high: int = 10**15) -> int:
    """Return `value` as an int from `low` to `high`."""
    if isinstance(value, Real) and low <= float(value) <= high and float(value).is_integer():
        return int(float(value))
    limit = f"from {low:,} to {high:,}" if high < 10**15 else f"of at least {low:,}"
    raise InputError(f"{name} is {value!r}. Give a whole number {limit}.")


def check_choice(value: Any, name: str, choices: tuple[str, ...]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    raise InputError(f"{name} is {value!r}. Choose one of: {', '.join(choices)}.")


def as_fraction(value: float | str, name: str, *, bare_limit: float = 1) -> float:
    """Read 0.02, "0.02" or "2%". A bare number from `bare_limit` up could mean either, so it asks."""
    text = str(value).strip().replace(",", ".")
    try:
        number = check_number(float(text.removesuffix("%")), name)
    except ValueError:
        raise InputError(f"{name} is {value!r}. Write it as 2% or as 0.02.") from None
    if text.endswith("%"):
        return number / 100
    if abs(number) >= bare_limit:
        raise InputError(
            f"{name} is {value}, which could mean {number:g}% or {number * 100:g}%. "
            "Write it with a percent sign."
        )
    return number


def check_alpha(alpha: Any) -> float:
    return check_number(as_fraction(alpha, "--alpha"), "--alpha", 0, 0.5, ends=False)
