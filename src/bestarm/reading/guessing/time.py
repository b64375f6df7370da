"""Which column holds the time of exposure, and which that of conversion."""

from bestarm.core.errors import Choice
from bestarm.core.spec import NONE, Spec
from bestarm.core.wording import is_series
from bestarm.reading import vocabulary as v
from bestarm.reading.dates import SPREADSHEET, counted_as
from bestarm.reading.formulas import PRESENT, primary_of
from bestarm.reading.guessing.evidence import Candidate, Guesses, Strength, could_each, strongest
from bestarm.reading.roles import arm_cells, free_columns, holds_totals
from bestarm.reading.sources.table import Column, Table
from bestarm.reading.spelling import is_missing, rough_number

_CALENDAR = frozenset({"date", "datum", "datetime", "timestamp", "at"})
_CLOCK = v.TIME | _CALENDAR | {"time", "epoch", "unix"}


def guess_time(table: Table, guesses: Guesses) -> None:
    spec = guesses.spec
    if spec.time is not None:
        return
    if spec.has_only_converters:  # those who did nothing have no dates
        guesses.set(time=NONE)
        return
    free = free_columns(table, spec)
    arms = arm_cells(table, spec)
    candidates = [
        Candidate(Choice("time", column.name), _strength(column, free, arms, spec))
        for column in free
    ]
    best = strongest(candidates)
    each_arm_has_one_row = len(set(arms)) == table.sampled
    if not best or each_arm_has_one_row:
        guesses.set(time=NONE)
        return
    guesses.presume(could_each(best, "be the time of exposure"), best)


def holds_times(column: Column) -> bool:
    """Recognise dates, and numbers that count the time from a fixed day."""
    if column.is_date or not v.mentions(column.name, _CLOCK):
        return column.is_date
    if column.mostly(lambda cell: counted_as(cell) == SPREADSHEET):
        return v.mentions(column.name, _CALENDAR)  # a time taken may be 45,000 too
    return column.mostly(counted_as)


def _strength(
    column: Column, free: list[Column], arms: list[tuple[str, ...]], spec: Spec
) -> Strength:
    name, rows = column.name, len(column.cells)
    are_totals = any(other.is_number and v.means(other.name, v.PEOPLE) for other in free)
    # A date that only those who converted have, or that comes after the test, is no period.
    has_gaps = column.blanks > max(0.05 * rows, 2) and not are_totals
    if has_gaps or v.mentions(name, v.LATER | v.CONVERSION):
        return Strength.NONE
    if holds_times(column):
        if v.mentions(name, v.EXPOSURE):
            return Strength.CERTAIN
        return Strength.SURE if v.means(name, v.TIME) else Strength.PATTERN
    other_measures = any(other is not column and other.is_measure for other in free)
    if not (other_measures or spec.conversions or spec.value):
        return Strength.NONE  # it is more likely the outcome
    is_counted = column.is_whole or not column.is_number
    if is_counted and v.means(name, v.TIME, v.COUNT | v.TEST | {"event"}):
        return Strength.HINT
    if v.mentions(name, frozenset({"elapsed"})) or v.words(name)[-2:] == ("since", "start"):
        return Strength.HINT if spec.shape == "paired" or are_totals else Strength.NONE
    return Strength.HINT if _is_a_series_of_periods(column, arms) else Strength.NONE


def _is_a_series_of_periods(column: Column, arms: list[tuple[str, ...]]) -> bool:
    """Whatever its name, recognise "Week 1" to "Week 5" with a row for each arm."""
    if len(column.labels) < 3 or len(arms) != len(column.labels) * len(set(arms)):
        return False
    is_a_grid = len(set(zip(arms, column.cells, strict=True))) == len(arms)
    is_a_count = v.is_audience(column.name) or v.is_conversion(column.name)
    return is_a_grid and is_series(column.labels) and not is_a_count


def guess_conversion_time(table: Table, guesses: Guesses) -> None:
    """The proof is a date that is named for a conversion, and that only those who converted have."""
    spec = guesses.spec
    time, primary = table.find_one(spec.time, "time"), primary_of(table, spec)
    if spec.converted_at is not None or holds_totals(table, spec) or not (time and primary):
        return
    outcome = primary.formula.top
    own = [outcome.column] if outcome.test == PRESENT else []
    candidates = [
        Candidate(Choice("converted_at", column.name), Strength.SURE)
        for column in own or free_columns(table, spec)
        if holds_times(time) and _dates_the_outcome(column, outcome.column)
    ]
    if candidates:
        guesses.presume(could_each(candidates, "be the time of conversion"), candidates)
    else:
        guesses.set(converted_at=NONE)


def _dates_the_outcome(column: Column, outcome: Column) -> bool:
    if not holds_times(column) or not (column is outcome or v.is_conversion(column.name)):
        return False
    no = outcome.flag.no if outcome.flag else frozenset()
    mismatches = sum(
        is_missing(moment) != (is_missing(cell) or cell.lower() in no or rough_number(cell) == 0)
        for moment, cell in zip(column.cells, outcome.cells, strict=True)
    )
    return column.blanks > 0 and mismatches <= 0.1 * column.filled.total()
