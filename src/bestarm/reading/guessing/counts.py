"""In a table of totals, which column gives the conversions: as a count, or as a rate."""

from itertools import permutations

from bestarm.core.errors import Choice, InputError, Question
from bestarm.core.options import option
from bestarm.core.wording import listing
from bestarm.reading import spelling
from bestarm.reading import vocabulary as v
from bestarm.reading.formulas import primary_of
from bestarm.reading.guessing.evidence import Candidate, Guesses, Strength
from bestarm.reading.roles import free_columns
from bestarm.reading.sources.table import Column, Table

_MOST_COUNTS = 30  # to try in pairs


def guess_conversions(table: Table, guesses: Guesses) -> None:
    if guesses.spec.conversions is None:
        _choose_column(table, guesses)
    primary = primary_of(table, guesses.spec)
    assert primary is not None
    column = primary.formula.top.column
    is_whole = all(spelling.may_be_whole(cell) for cell in column.filled if spelling.marks(cell))
    if is_rate_column(column) and not (
        is_whole and guesses.given.conversions and not guesses.spec.rate
    ):
        _guess_kind_of_rate(column, table, guesses)
        _guess_what_the_rate_is_of(column, table, guesses)
    elif is_whole:
        guesses.set(rate=None)
    elif not (guesses.given.conversions or guesses.spec.rate or max(_numbers(column)) > 100):
        raise Question(
            f"{column.name} has numbers that are not whole, so it could be a count or a rate.",
            [
                Choice("conversions", column.name, "conversions credited in part"),
                Choice("rate", "percentage"),
                Choice("rate", "fraction"),
            ],
        )


def names_a_count(column: Column) -> bool:
    name = column.name
    is_readable = not column.labels or any(cell[0].isdigit() for cell in column.labels)
    is_named = v.is_conversion(name) and not v.names_an_amount(name)
    return is_named and is_readable and _could_be_a_count(column)


def is_rate_column(column: Column) -> bool:
    is_share = v.means(column.name, v.MEAN, v.CONVERSION) and all(
        cell.startswith("0.") for cell in column.filled
    )
    return column.is_number and (column.is_percent or is_share or v.mentions(column.name, v.RATE))


def _choose_column(table: Table, guesses: Guesses) -> None:
    free = free_columns(table, guesses.spec)
    visitors = table.find_one(guesses.spec.visitors, "visitors")
    rates = [column for column in free if is_rate_column(column)] if visitors else []
    candidates = []
    for column in free:
        if strength := _strength(column, rates, visitors):
            candidates.append(Candidate(Choice("conversions", column.name), strength))
    if not candidates:
        raise InputError(
            "The rows are totals, but no column counts conversions; the columns are "
            f"{listing(table.columns, most=20)}. Pass {option('conversions', 'COL')}. A value such "
            "as revenue needs a row per visitor, or columns for its mean and sd."
        )
    guesses.choose("More than one column could be the outcome.", candidates)


def _strength(column: Column, rates: list[Column], visitors: Column | None) -> Strength:
    name = column.name
    if column in rates:
        return Strength.PATTERN if v.means(name, v.RATE, v.CONVERSION) else Strength.HINT
    if names_a_count(column) and not v.is_negative(name):
        return Strength.SURE if v.mentions(name, v.RUNNING) else Strength.CERTAIN
    is_something_else = (
        v.names_an_amount(name) or v.mentions(name, v.TIME | v.TRAIT) or v.is_audience(name)
    )
    if not column.is_whole or not _could_be_a_count(column) or is_something_else:
        return Strength.NONE
    if visitors and any(_gives_the_rate(column, visitors, rate) for rate in rates):
        return Strength.SURE
    return Strength.HINT


def _could_be_a_count(column: Column) -> bool:
    is_derived = v.mentions(column.name, v.MEAN | v.SPREAD | {"cost", "per"})
    return not (v.is_id(column.name) or is_rate_column(column) or is_derived)


def _gives_the_rate(count: Column, visitors: Column, rate: Column) -> bool:
    def agrees(converted: str, seen: str, shown: str) -> bool:
        share = spelling.rough_count(converted) / max(spelling.rough_count(seen), 1)
        written = spelling.rough_number(shown) or 0
        return any(abs(share * scale - written) <= 0.05 * written for scale in (1, 100))

    return all(map(agrees, count.cells, visitors.cells, rate.cells))


def _guess_what_the_rate_is_of(rate: Column, table: Table, guesses: Guesses) -> None:
    """A rate per click must not be multiplied by the impressions."""
    visitors = table.find_one(guesses.spec.visitors, "visitors")
    if visitors is None or guesses.given.visitors is not None:
        return
    counts = [c for c in table.columns.values() if c.is_whole and c is not rate][:_MOST_COUNTS]
    bases = [base for top, base in permutations(counts, 2) if _gives_the_rate(top, base, rate)]
    if bases and visitors not in bases:
        says = f"{rate.name} is a share of {bases[0].name}, as their figures show."
        guesses.take(Candidate(Choice("visitors", bases[0].name), Strength.SURE, says))


def _guess_kind_of_rate(column: Column, table: Table, guesses: Guesses) -> None:
    if guesses.spec.rate is not None:
        return
    numbers = _numbers(column)
    largest = max(numbers, default=0)
    percentage = fraction = Strength.NONE
    if column.is_percent or largest > 1:
        percentage = Strength.CERTAIN
    elif v.mentions(column.name, v.PERCENT):
        percentage = Strength.PATTERN
    elif largest < 0.15 or any(round(number, 2) != number for number in numbers):
        fraction = Strength.HINT
    if percentage < Strength.CERTAIN and _is_shown_as_percent(largest, table):
        fraction = Strength.SURE
    guesses.choose(
        f"In {column.name}, {largest:g} could mean {largest:g}% or {100 * largest:g}%.",
        [
            Candidate(
                Choice("rate", "percentage"),
                percentage,
                f"{largest:g} in {column.name} is {largest:g}%.",
            ),
            Candidate(
                Choice("rate", "fraction"),
                fraction,
                f"{largest:g} in {column.name} is {100 * largest:g}%.",
            ),
        ],
    )


def _is_shown_as_percent(number: float, table: Table) -> bool:
    return any(abs(number - shown) < 1e-8 for shown in table.shown_as_percent())


def _numbers(column: Column) -> list[float]:
    numbers = (spelling.rough_number(cell.replace(",", ".")) for cell in column.filled)
    return [number for number in numbers if number is not None] or [0]
