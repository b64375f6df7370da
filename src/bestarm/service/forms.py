"""What was typed into a form, and what is wrong with each field, in a person's words."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import msgspec

from bestarm.core.durations import seconds_in
from bestarm.core.errors import InputError

Value = TypeVar("Value")
WHOLE_FORM = ""  # the key of an error that is no one field's
_GROUPED = re.compile(r"[1-9]\d{0,2}([, ]\d{3})+")


@dataclass
class Form:
    values: dict[str, str] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)

    def text(self, name: str) -> str:
        return self.values.get(name, "").strip()

    def read(
        self, name: str, parse: Callable[[str], Value], if_blank: str | None = None
    ) -> Value | None:
        """Give None for a field that is blank, or at fault. `if_blank` makes that a fault."""
        try:
            if text := self.text(name):
                return parse(text)
            if if_blank:
                raise InputError(if_blank)
        except InputError as error:
            self.errors[name] = str(error)
        return None

    def blame(self, message: str, labels: Mapping[str, str]) -> None:
        """Show a message beside the field whose label it begins with, or else above them all."""
        named = (name for name, label in labels.items() if message.startswith(f"“{label}"))
        self.errors[next(named, WHOLE_FORM)] = message


def number(low: float, high: float, example: str) -> Callable[[str], float]:
    """Take 1,200 as over a thousand, and 2,5 as two and a half."""

    def parse(text: str) -> float:
        text = re.sub("[, ]", "", text) if _GROUPED.fullmatch(text) else text.replace(",", ".")
        try:
            if low <= (value := float(text)) <= high:
                return value
        except ValueError:
            pass
        raise InputError(f"Give a number from {_plain(low)} to {_plain(high)}, such as {example}.")

    return parse


def whole(low: int, high: int, example: str) -> Callable[[str], int]:
    def parse(text: str) -> int:
        value = number(low, high, example)(text)
        if not value.is_integer() or re.search(r"\.\d{3}$", text):  # 4.000 may be four thousand
            raise InputError(f"Give a whole number with no point, such as {example}.")
        return int(value)

    return parse


def percent(low: float, high: float, example: str) -> Callable[[str], str]:
    """The field shows its percent sign, so it need not be typed."""
    return lambda text: f"{number(low, high, example)(text.removesuffix('%').strip())!r}%"


def duration(shortest: float, longest: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            seconds = 0.0 if re.fullmatch(r"0 ?[a-z]*", text) else seconds_in(text, "It")
        except InputError:
            raise InputError("Give a length with its unit, such as 7 days or 12 hours.") from None
        if not shortest <= seconds <= longest:
            raise InputError(f"Give from {spelled(shortest)} to {spelled(longest)}.")
        return seconds

    return parse


def spelled(seconds: float) -> str:
    """Write a length of time so that `duration` reads it back."""
    units = {"day": 86_400, "hour": 3600, "minute": 60}
    unit = next((name for name, size in units.items() if seconds % size == 0), "second")
    count = seconds / units.get(unit, 1)
    return f"{count:.12g} {unit}{'s' * (count != 1)}" if count else "0"


def name(text: str) -> str:
    if len(text) > 200 or re.search(r"[\x00-\x1f\x7f]", text):
        raise InputError("Give at most 200 characters, on one line.")
    return text


def payload(text: str) -> Any:
    """What does not look like JSON is meant as text."""
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        if text[0] not in '{["':
            return text
    raise InputError('This looks like JSON, but is not whole. Write it as {"colour": "blue"}.')


def _plain(value: float) -> str:
    return f"{value:,.6f}".rstrip("0").removesuffix(".")
