"""The units and the events that do not count, and the notes that say so."""

from datetime import UTC, datetime
from typing import Any

import narwhals as nw

from bestarm.core.errors import Choice, InputError, Question
from bestarm.core.options import option
from bestarm.core.spec import Spec
from bestarm.core.wording import listing, plural, plural_of
from bestarm.reading.dates import DAY
from bestarm.reading.linking.clock import Clock, End
from bestarm.reading.linking.exposures import IS_MIXED, ROWS, START, TEST
from bestarm.reading.linking.frames import as_number, figures
from bestarm.reading.results import EventCounts, Units
from bestarm.reading.sources.table import Frame, collect

_TIMES_AS_MANY, _FEWEST_TELLING = 2, 100


def in_one_arm(units: Frame, column: str) -> tuple[Frame, dict[str, Units]]:
    """Return the units that saw one arm, and the count of all by test."""
    has_tests = TEST in units.columns
    marked = units.with_columns(__mixed=as_number(nw.col(IS_MIXED)))
    sums: dict[str, Any] = {
        "units": nw.len(),
        "rows": nw.col(ROWS).sum(),
        "mixed": nw.col("__mixed").sum(),
    }
    found = collect(marked.group_by(TEST).agg(**sums) if has_tests else marked.select(**sums))
    counted = {}
    for row in found.iter_rows(named=True):
        everyone, mixed = int(row["units"]), int(row["mixed"] or 0)
        if everyone == mixed and not has_tests:
            raise InputError(
                f"No {column} has an exposure in just one arm. Check {option('unit')} and {option('arm')}."
            )
        counted[row.get(TEST, "")] = Units(
            column, everyone - mixed, int(row["rows"]) - everyone, mixed
        )
    return units.filter(~nw.col(IS_MIXED)), counted


def old_enough(units: Frame, window: float | None, end: End, noun: str) -> tuple[Frame, int]:
    """Return the units whose window has closed by the `end`, and the count of the others."""
    if window is None and not end.is_early:
        return units, 0
    is_closed = nw.col(START) + window <= end.at if window else nw.col(START) < end.at
    found = figures(
        units, closed=as_number(is_closed).sum(), all=nw.len(), first=nw.col(START).min()
    )
    if not found["closed"] and found["all"]:
        days = (end.at - found["first"]) / DAY
        raise InputError(
            f"No {noun}'s window has closed: the data end {days:.3g} days after the first "
            f"exposure. Wait, or give a shorter {option('window')}."
        )
    return units.filter(is_closed), int(found["all"] - (found["closed"] or 0))


def check_the_clocks(counts: dict[str, int], noun: str) -> None:
    """Times with no zone may be hours apart, and what followed an exposure then seems to precede it."""
    before, after = counts["just_early"], counts["known"] - counts["early"]
    if before > max(_TIMES_AS_MANY * after, _FEWEST_TELLING):
        raise Question(
            f"{before:,} events come in the hours before their {noun}'s exposure, and only {after:,} "
            "after it, so the two tables' clocks seem to differ. Export both in one zone.",
            [Choice("zone", "utc", "only if they do agree")],
        )


def event_counts(counts: dict[str, int], too_new: int) -> EventCounts:
    late = counts.get("late", 0)
    return EventCounts(
        counted=counts["known"] - counts["early"] - late,
        early=counts["early"],
        late=late,
        repeated=counts["repeated"],
        unknown=counts["all"] - counts["known"],
        too_new=too_new,
    )


def notes_on(counts: EventCounts, clock: Clock, end: End, spec: Spec) -> list[str]:
    noun = spec.noun or "visitor"
    span = f"from each {noun}'s first exposure"
    if not clock.is_known:
        span = "whenever they were, since there are not times for both them and the exposures"
    elif clock.by_days:
        span = f"from the day of each {noun}'s first exposure"
    left_out = {
        "early": counts.early,
        "late": counts.late,
        "repeated": counts.repeated,
        f"of unknown {plural_of(noun)}": counts.unknown,
    }
    kinds = [f"{count:,} {kind}" for kind, count in left_out.items() if count]
    notes = [
        f"Counted {plural(counts.counted, 'event')} {span}{f', for {spec.window}' if clock.window else ''}. "
        + (
            f"Left out {listing(kinds)}."
            if kinds
            else f"None was early, late, repeated or of an unknown {noun}."
        )
    ]
    if end.is_early:
        day = datetime.fromtimestamp(end.at - DAY * clock.by_days, UTC).date()
        notes.append(f"The events stop on {day}, before the exposures do, so the data end there.")
    if counts.too_new:
        enough = f"all {spec.window}" if clock.window else "any event"
        notes.append(f"Left out {plural(counts.too_new, noun)} too new to have had {enough}.")
    return notes
