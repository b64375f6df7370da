"""Which column holds the IDs of what was randomized."""

from bestarm.core.errors import Choice, InputError
from bestarm.core.options import option
from bestarm.core.spec import NONE, Spec
from bestarm.reading import vocabulary as v
from bestarm.reading.guessing.arm import grouping_of
from bestarm.reading.guessing.evidence import Candidate, Guesses, Strength, could_each, strongest
from bestarm.reading.roles import arm_cells, free_columns, holds_totals, period_columns
from bestarm.reading.sources.table import Column, Table

_STAND_INS = frozenset({"device", "cookie", "anonymous", "account"})  # less sure than a user's ID


def guess_unit(table: Table, guesses: Guesses) -> None:
    spec = guesses.spec
    if holds_totals(table, spec):
        if table.find_one(spec.unit, "unit"):
            raise InputError(
                f"{option('visitors')} is for rows of totals, and {option('unit')} for a row per "
                "visitor. Give one of them."
            )
        return
    if spec.unit is not None:
        return
    free = free_columns(table, spec)
    candidates: dict[object, Candidate] = {}  # one of those that name the same units
    for column in free:
        if strength := _strength(column, free, table, spec):
            if column.blanks > 0.1 * table.sampled:  # only those who signed in may have it
                strength = Strength.HINT
            says = f"Each {column.name} is one unit." if strength < Strength.SURE else ""
            candidate = Candidate(Choice("unit", column.name), strength, says)
            candidates.setdefault((strength, grouping_of(column)), candidate)
    best = strongest(list(candidates.values()))
    if not best:
        guesses.set(unit=NONE)
        return
    guesses.presume(could_each(best, "be the ID of what was randomized"), best)


def _strength(column: Column, free: list[Column], table: Table, spec: Spec) -> Strength:
    name = column.name
    if not column.labels or column.flag or (not v.is_id(name) and column.is_date):
        return Strength.NONE
    is_varied = len(column.labels) > min(20, table.sampled / 2)
    if not v.is_id(name):
        return Strength.HINT if is_varied and _looks_like_ids(column, table) else Strength.NONE
    if v.names_clusters(name) and _counts_people_and_conversions(free):
        return Strength.NONE  # each row is an account's totals
    if v.mentions(name, v.PERSON - _STAND_INS):
        return Strength.CERTAIN if is_varied or v.means(name, v.PERSON) else Strength.NONE
    is_one_word = len(v.words(name)) == 1 and len(name) > 2  # such as uid
    if v.mentions(name, v.PERSON) or is_one_word:
        return Strength.SURE if is_varied else Strength.NONE
    if any(other.is_number and v.is_audience(other.name) for other in free):
        return Strength.NONE  # the rows are totals
    if v.mentions(name, v.PLACE) or v.names_clusters(name):
        return Strength.PATTERN if _is_one_place_a_row(column, table, spec) else Strength.NONE
    if v.mentions(name, v.TRANSACTION):
        return Strength.HINT if is_varied and not column.blanks else Strength.NONE
    is_plain = v.words(name) == ("id",)
    return (
        Strength.PATTERN
        if (is_varied or is_plain) and not v.mentions(name, v.THING)
        else Strength.NONE
    )


def _counts_people_and_conversions(columns: list[Column]) -> bool:
    counts = [column.name for column in columns if column.is_whole and not column.flag]
    return any(v.means(name, v.PEOPLE) for name in counts) and any(map(v.is_conversion, counts))


def _looks_like_ids(column: Column, table: Table) -> bool:
    """Recognise a column named "customer", or one of codes that are nearly all different."""
    is_long = table.sampled > 50
    if v.means(column.name, v.PERSON):
        return is_long or not (column.is_number or v.means(column.name, v.ARM_LIKE))
    first = column.cells[0]
    is_code = not column.is_number and any(map(str.isdigit, first)) and not set(first) & set(" :")
    return is_code and is_long and len(column.labels) > 0.8 * table.sampled


def _is_one_place_a_row(column: Column, table: Table, spec: Spec) -> bool:
    """A shop is the unit if it keeps its arm, and has one row, or one for each period."""
    arms = arm_cells(table, spec)
    keeps_its_arm = len(set(zip(column.cells, arms, strict=True))) == len(set(column.cells))
    periods = [column.cells for column in period_columns(table)]
    rows = set(zip(column.cells, *periods, strict=True))
    return keeps_its_arm and len(rows) == table.sampled
