"""Recognise dates, and put the labels of a time column in order."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.core.wording import is_series, natural_key

EPOCH = datetime(1970, 1, 1)
_EPOCH = re.compile(r"[12]\d{9}((?:\d{3}){0,3})(\.\d+)?")  # from 2001 to 2065
_SERIAL = re.compile(r"4\d{4}(\.\d+)?")  # from 2009 to 2036
DAY = 86_400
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


def names_a_month(label: str) -> bool:
    return bool(re.search(rf"(?<![a-z]){_MONTH}", label, re.IGNORECASE))


class Counted(NamedTuple):
    """A way to count time: so many `units` make a day, and the count on 1 January 1970 is `start`."""

    units: int
    start: int = 0


SPREADSHEET = Counted(units=1, start=25_569)


def counted_as(label: str) -> Counted | None:
    """Recognise seconds or finer units since 1970, and a spreadsheet's days."""
    if found := _EPOCH.fullmatch(label):
        return Counted(DAY * 10 ** len(found[1]))
    return SPREADSHEET if _SERIAL.fullmatch(label) else None


def date_of_day(days: int) -> str:
    return (EPOCH + timedelta(days=days)).date().isoformat()


def moments_of(labels: Sequence[str], column: str) -> dict[str, datetime] | None:
    """Read the labels that are dates; None if most are not."""
    dates = [label for label in labels if looks_like_date(label)]
    if dates and 2 * len(dates) >= len(labels):
        return _read_dates(dates, column)
    return None


def order_periods(labels: Sequence[str], column: str) -> tuple[list[int], list[str]]:
    """Return each label's position in time, or -1 if it has none, and the periods' names.

    `labels` are distinct, and in the order of the file.
    """
    moments = moments_of(labels, column)
    if moments is not None:
        names = {
            label: moment.isoformat(" ").removesuffix(" 00:00:00")
            for label, moment in moments.items()
        }
        periods = sorted(set(names.values()))
    else:
        names = {label: label for label in labels if label}
        periods = list(names)
        if all(re.fullmatch(r"-?\d+(\.\d+)?", label) for label in periods):
            periods.sort(key=float)
        elif is_series(periods):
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
            f"month first. Write them as 2025-03-31, or pass {option('time', 'none')} to ignore them."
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
