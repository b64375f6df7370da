"""Put the labels of a time column in order."""

import re
from collections.abc import Sequence
from datetime import datetime

from bestarm.core.errors import InputError
from bestarm.reading.vocabulary import natural_key

TIME_OF_DAY = r"[T ,]+\d{1,2}:\d\d.*$"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY_AND_MONTH = re.compile(r"(?:[a-z]{3,9},? )?(\d\d?)[./-](\d\d?)[./-](\d\d|\d{4})\b", re.I)
_DATE = re.compile(
    rf"\d{{4}}[./-]\d\d?[./-]\d\d?(?!\d)|{_DAY_AND_MONTH.pattern}"
    rf"|([a-z]{{3,9}},? )?(\d\d?\w*\.?[ -]{_MONTH}|{_MONTH}[ -]\d\d?(?!\d))",
    re.I,
)


_FOREIGN_MONTH = re.compile(
    r"(?<=\d)\.? ?(?:de )?(?:(?P<jan>janv|januar\b|ene)|(?P<feb>f[ée]v|februar\b|febrero)"
    r"|(?P<mar>mars|märz?|mrz|marzo)|(?P<apr>avr|abr)|(?P<may>mai|mayo)|(?P<jun>juin|juni)"
    r"|(?P<jul>juil|juli)|(?P<aug>ao[uû]t|ago)|(?P<sep>septi?embre)|(?P<oct>okt|oct[ou]bre)"
    r"|(?P<nov>novi?embre)|(?P<dec>déc|dez|dic))\w*\.?(?: de\b)?",
    re.I,
)


def looks_like_date(label: str) -> bool:
    return bool(_DATE.match(_in_english(label)))


def _in_english(label: str) -> str:
    return (
        _FOREIGN_MONTH.sub(lambda found: f" {found.lastgroup} ", label).replace("  ", " ").strip()
    )


def order_periods(labels: Sequence[str], column: str) -> tuple[list[int], list[str]]:
    """Return each label's position in time, or -1 if it has none, and the periods' names.

    `labels` are distinct, and in the order of the file.
    """
    dates = [label for label in labels if looks_like_date(label)]
    if dates and 2 * len(dates) >= len(labels):
        moments = _read_dates(dates, column)
        names = {
            label: moment.isoformat(" ").removesuffix(" 00:00:00")
            for label, moment in moments.items()
        }
        periods = sorted(set(names.values()))
    else:
        names = {label: label for label in labels if label}
        periods = list(names)
        if all(re.fullmatch(r"-?\d+", label) for label in periods):
            periods.sort(key=int)
        elif len({re.sub(r"\d+", "0", label.casefold()) for label in periods}) == 1:
            periods.sort(key=natural_key)
    position = {period: at for at, period in enumerate(periods)}
    return [position.get(names.get(label, ""), -1) for label in labels], periods


def _read_dates(labels: list[str], column: str) -> dict[str, datetime]:
    two_numbers = {label: found for label in labels if (found := _DAY_AND_MONTH.match(label))}
    readings = [
        {label: at for label in labels if (at := _parse(label, day_first and label in two_numbers))}
        for day_first in (False, True)
        if all(int(found[1 + day_first]) <= 12 for found in two_numbers.values())
    ]
    if len(readings) == 2 and two_numbers and readings[0]:
        # A test runs on consecutive days, so the reading that keeps them close is the true one.
        readings.sort(key=_days_spanned)
        orders = [sorted(reading, key=reading.__getitem__) for reading in readings]
        if orders[0] != orders[1] and 2 * _days_spanned(readings[0]) > _days_spanned(readings[1]):
            readings = []
    if not readings:
        raise InputError(
            f"The dates in {column}, such as {next(iter(two_numbers))}, could have the day or the "
            "month first. Write them as 2025-03-31, or pass --time none to ignore them."
        )
    return readings[0]


def _days_spanned(reading: dict[str, datetime]) -> int:
    return (max(reading.values()) - min(reading.values())).days


def _parse(label: str, day_first: bool) -> datetime | None:
    from dateutil import parser

    try:
        leap_year = datetime(2000, 1, 1)  # for dates that name no year
        return parser.parse(
            _in_english(label), default=leap_year, dayfirst=day_first, ignoretz=True
        )
    except (ValueError, OverflowError):
        return None
