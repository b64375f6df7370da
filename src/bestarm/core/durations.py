"""Lengths of time, as people type them."""

import re

from bestarm.core.errors import InputError

_SECONDS = {
    "second": 1,
    "sec": 1,
    "minute": 60,
    "min": 60,
    "hour": 3600,
    "day": 86_400,
    "week": 604_800,
}
_BY_LETTER = {name[0]: seconds for name, seconds in _SECONDS.items()}
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?(?:e\+\d\d)?) ?([a-z]+)")


def seconds_in(text: str, name: str) -> float:
    if found := _DURATION.fullmatch(text.strip().lower()):
        unit = _BY_LETTER.get(found[2]) or _SECONDS.get(found[2].removesuffix("s"), 0)
        if seconds := float(found[1]) * unit:
            return seconds
    raise InputError(f"{name} is {text!r}. Give a length with its unit, such as 7d, 12h or 30m.")
