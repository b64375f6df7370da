"""Expressions that read a column of times. A time with a zone counts in UTC, in every engine."""

import re
from datetime import UTC
from typing import Any, NamedTuple

import narwhals as nw

from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.reading.dates import DAY, EPOCH, SPREADSHEET, counted_as, moments_of
from bestarm.reading.sources.table import Column, Table, collect, looked_up, text_of
from bestarm.reading.spelling import Spelling

MAX_PERIODS = 20_000
_TIME_OF_DAY = r"[T ,]+\d{1,2}:\d\d.*$"
_PLAIN_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*(Z| UTC)?")
_ZONED = re.compile(r":\d\d\S* ?(Z|UTC|[+-]\d\d(:?\d\d)?)$")
_ISO_TO_SECONDS = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z| UTC)?")
_OFFSET = r"[+-]\d\d(:?\d\d)?$"
_OTHER_THAN_UTC = re.compile(r":\d\d\S* ?[+-](?!00(:?00)?$)\d\d(:?\d\d)?$")


class Days(NamedTuple):
    """`are_counted` says that the keys count the days since 1970. Else they are labels."""

    key: nw.Expr
    are_counted: bool = False


def days_of(table: Table, column: Column, dtype: Any) -> Days:
    time = nw.col(column.key)
    has_zone = bool(getattr(dtype, "time_zone", None))
    has_offsets = dtype == nw.String and any(map(_OTHER_THAN_UTC.search, column.filled))
    if has_zone or has_offsets or column.mostly(counted_as):
        return Days((seconds_of(table, column, dtype) / DAY).floor(), are_counted=True)
    if dtype == nw.Datetime:
        return Days(time.dt.truncate("1d"))
    if dtype != nw.String or not any(":" in cell for cell in column.filled):
        return Days(time)
    is_iso = all(re.match(r"\d{4}-\d\d-\d\d", cell) for cell in column.filled)
    if is_iso and not table.is_complete:
        return Days(time.str.strip_chars().str.slice(0, 10))  # faster than a pattern
    return Days(time.str.replace_all(_TIME_OF_DAY, ""))


def has_clock(column: Column) -> bool:
    """Say whether the column has times of day. A spreadsheet gives bare dates a midnight."""
    if column.mostly(counted_as):
        return any(counted_as(cell) != SPREADSHEET or "." in cell for cell in column.filled)
    clocks = (re.search(r"\d+:\d\d", cell) for cell in column.filled)
    return any(clock and clock[0] not in ("00:00", "0:00") for clock in clocks)


def has_zone(column: Column, dtype: Any) -> bool:
    """A count of seconds since 1970 is in UTC."""
    if column.mostly(counted_as):
        return not column.mostly(lambda cell: counted_as(cell) == SPREADSHEET)
    return bool(getattr(dtype, "time_zone", None)) or column.mostly(_ZONED.search)


def minutes_of(table: Table, column: Column, dtype: Any) -> nw.Expr:
    """Give each time a key for its minute, which sorts as the minutes do."""
    if dtype == nw.String and all(map(_PLAIN_ISO.fullmatch, column.filled)):
        text = nw.col(column.key).str.strip_chars()
        return nw.concat_str(
            text.str.slice(0, 10), text.str.slice(11, 5)
        )  # far faster than parsing
    return (seconds_of(table, column, dtype) / 60).floor()


def seconds_of(table: Table, column: Column, dtype: Any) -> nw.Expr:
    """Count the seconds since 1970; null where a cell is no time."""
    time, engine = nw.col(column.key), table.frame.implementation
    if column.mostly(counted_as):
        units, start = next(filter(None, map(counted_as, column.filled)))
        number = Spelling().number(time) if dtype == nw.String else time.cast(nw.Float64)
        seconds = (number - start) * DAY if start else number / (units // DAY)
        return nw.when(seconds.is_between(1e8, 1e10)).then(seconds)
    if engine.is_polars() and dtype in (nw.Datetime, nw.Date):
        return time.dt.timestamp("ms") / 1000
    if table.typed and dtype == nw.String and all(map(_ISO_TO_SECONDS.fullmatch, column.filled)):
        # A later cell in another form fails, and the file is then read the careful way.
        clock = time.str.slice(0, 19).str.replace("T", " ", literal=True)
        return clock.str.to_datetime("%Y-%m-%d %H:%M:%S").dt.timestamp("ms") / 1000
    if engine.is_ibis() and dtype in (nw.Datetime, nw.Date):
        return _from_parts(time, has_clock=dtype == nw.Datetime)
    if getattr(dtype, "time_zone", None):
        if engine.is_spark_like():
            return time.cast(nw.Int64)
        return (time - nw.lit(EPOCH.replace(tzinfo=UTC))).dt.total_seconds()
    text = time.cast(nw.String).str.strip_chars()
    return _midnight(table, column, text) + _clock(text)


def _from_parts(time: nw.Expr, has_clock: bool) -> nw.Expr:
    """narwhals cannot subtract times in a warehouse. Every fourth year leaps, from 1901 to 2099."""
    years = time.dt.year().cast(nw.Float64) - EPOCH.year
    days = (365.25 * years + 0.25).floor().cast(nw.Float64) + time.dt.ordinal_day() - 1
    if not has_clock:
        return days * DAY
    minutes = (days * 24 + time.dt.hour()) * 60 + time.dt.minute()
    return minutes * 60 + time.dt.second() + time.dt.millisecond() / 1000


def _midnight(table: Table, column: Column, text: nw.Expr) -> nw.Expr:
    """There are few days, so they are read here, in any spelling, and looked up in the engine."""
    day = text.str.replace_all(_TIME_OF_DAY, "")
    distinct = table.frame.select(day=day).drop_nulls().unique().head(MAX_PERIODS)
    labels = [text_of(label) for label in collect(distinct)["day"].to_list()]
    moments = moments_of(labels, column.name)
    if moments is None:
        raise InputError(
            f"The column {column.name} holds no dates. Name another, or pass "
            f"{option('time', 'none')}."
        )
    seconds = {label: (moment - EPOCH).total_seconds() for label, moment in moments.items()}
    return looked_up(table.frame, day, seconds)


def _clock(text: nw.Expr) -> nw.Expr:
    """Count the seconds from midnight to the time of day, less its offset from UTC."""

    def digits(part: nw.Expr, where: nw.Expr) -> nw.Expr:
        return nw.when(where).then(part).cast(nw.Float64).fill_null(0)

    has_time = text.str.contains(_TIME_OF_DAY)
    rest = text.str.replace_all("^[^:]*:", "")
    hours = digits(text.str.replace_all(":.*$", "").str.replace_all("^.*[^0-9]", ""), has_time)
    is_pm = rest.str.contains("[Pp]\\.?[Mm]").cast(nw.Int32)
    hours = (
        nw.when(rest.str.contains("[AaPp]\\.?[Mm]")).then(hours % 12 + 12 * is_pm).otherwise(hours)
    )
    minutes = digits(rest.str.slice(0, 2), has_time)
    seconds = digits(rest.str.slice(3, 2), has_time & rest.str.contains(r"^\d\d:\d\d"))

    has_offset = has_time & rest.str.contains(_OFFSET)
    zone = rest.str.replace_all("^.*[+-]|:", "")
    offset = 60 * digits(zone.str.slice(0, 2), has_offset)
    offset += digits(zone.str.slice(2, 2), has_offset & (zone.str.len_chars() == 4))
    offset = nw.when(rest.str.contains("-[0-9:]+$")).then(0 - offset).otherwise(offset)
    return 3600 * hours + 60 * (minutes - offset) + seconds
