"""The errors that bad input raises, and checks of single settings."""

import math
import sys
from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

from bestarm.core.options import option
from bestarm.core.wording import listing

_LARGEST = sys.float_info.max
LEAST_ALPHA = 1e-15  # below this, 1 − α rounds to 1


class InputError(ValueError):
    """The input cannot be used. The message gives the cause, then the mend."""


class Choice(NamedTuple):
    """One answer to a question: pass `value` for the keyword `option`.

    Attributes:
        meaning: What this answer says about the data, where the value does not show it.
        is_example: Whether `value` only shows the form, and the user has to supply their own.
    """

    option: str
    value: Any
    meaning: str = ""
    is_example: bool = False

    def __str__(self) -> str:
        spelled = option(self.option, self.value)
        return f"{spelled} ({self.meaning})" if self.meaning else spelled


class Question(InputError):
    """The data can be read in several ways, and only the user knows which is right.

    Attributes:
        text: What is in doubt.
        choices: The answers. Call again with `**{choice.option: choice.value}`.
        option: The keyword that the first choice sets.
    """

    def __init__(self, text: str, choices: Sequence[Choice]) -> None:
        super().__init__(text, tuple(choices))
        self.text = text
        self.choices = tuple(choices)
        self.option = self.choices[0].option

    def __str__(self) -> str:
        return f"{self.text} Pass {listing(self.choices, 'or', most=12, longest=200)}."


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
    if _is_finite(value) and (low <= float(value) <= high if ends else low < float(value) < high):
        return float(value)
    above, below = ("at least", "at most") if ends else ("above", "below")
    bounds = []
    if low > -math.inf:
        bounds.append(f"{above} {low:g}")
    if high < math.inf:
        bounds.append(f"{below} {high:g}")
    raise InputError(
        f"{name} is {_shown(value)}. Give a finite number {' and '.join(bounds)}".strip() + "."
    )


def check_whole(value: Any, name: str, low: int = 1, high: int = 10**15) -> int:
    """Return `value` as an int from `low` to `high`."""
    is_finite = _is_finite(value)
    if is_finite and low <= value <= high and float(value).is_integer():
        return int(value)
    is_too_high = isinstance(value, Real) and not value < high
    limit = f"from {low:,} to {high:,}" if is_too_high or high < 10**15 else f"of at least {low:,}"
    raise InputError(f"{name} is {_shown(value)}. Give a whole number {limit}.")


def _is_finite(value: Any) -> bool:
    """An int may be too large for a float."""
    return isinstance(value, Real) and value < _LARGEST and not value <= -_LARGEST


def _shown(value: Any) -> str:
    is_huge = isinstance(value, int) and not _is_finite(value)
    return "too large" if is_huge else repr(value)


def check_choice(value: Any, name: str, choices: tuple[str, ...]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    raise InputError(f"{name} is {value!r}. Choose one of: {', '.join(choices)}.")


def exact_share(share: float | None) -> float | str | None:
    """Write a share so that `as_fraction` reads it back, however large it is."""
    return f"{100 * share!r}%" if share and share >= 1 else share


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
    name = option("alpha")
    level = check_number(as_fraction(alpha, name), name, 0, 0.5, ends=False)
    return check_number(level, name, LEAST_ALPHA)
