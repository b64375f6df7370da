"""With a row per unit, which column holds the outcome, and of what kind it is."""

from collections import Counter
from dataclasses import replace

from bestarm.core.errors import Choice, InputError, Question
from bestarm.core.options import option
from bestarm.core.wording import listing
from bestarm.reading import vocabulary as v
from bestarm.reading.formulas import (
    ABOVE_ZERO,
    LISTED,
    PRESENT,
    Formula,
    Term,
    parse_all,
    primary_of,
)
from bestarm.reading.guessing.audience import order_column
from bestarm.reading.guessing.evidence import Candidate, Guesses, Strength, strongest
from bestarm.reading.guessing.time import holds_times
from bestarm.reading.results import Survey
from bestarm.reading.roles import arm_cells, free_columns, holds_totals
from bestarm.reading.sources.table import Column, Table
from bestarm.reading.spelling import rough_number

_FEW_LABELS = _FEW_RIVALS = 5
_ONLY_YES_OR_NO = frozenset({"converted", "clicked", "purchased", "subscribed"})


def sort_metrics(table: Table, guesses: Guesses) -> None:
    """Without another outcome the first metric decides. A metric named twice counts once."""
    spec = guesses.spec
    metrics = parse_all(spec.metrics, table, "metrics")
    guardrails = parse_all(spec.guardrails, table, "guardrails")
    if metrics and primary_of(table, spec) is None:
        first = metrics.pop(0)
        choice = Choice("conversions" if _is_counted(first, table) else "value", str(first))
        says = f"{first.name} decides, as the first metric named."
        guesses.take(Candidate(choice, Strength.SURE, says))
    primary = primary_of(table, guesses.spec)
    seen = {primary.formula.terms} if primary else set()
    for name, formulas in (("guardrails", guardrails), ("metrics", metrics)):
        new = {formula.terms: formula for formula in formulas if formula.terms not in seen}
        seen |= new.keys()
        guesses.set(**{name: [str(formula) for formula in new.values()]})


def _is_counted(formula: Formula, table: Table) -> bool:
    column = formula.top.column
    if formula.bottom or formula.top.merge:
        return False
    if formula.top.test or (column.flag and not column.is_number):
        return True
    has_totals = any(
        other.is_number and v.means(other.name, v.PEOPLE | v.VISITS, v.COUNT)
        for other in table.columns.values()
    )
    has_ids = any(map(v.is_id, table.columns))
    return has_totals and not has_ids and v.is_conversion(column.name) and column.is_whole


def guess_outcome(table: Table, guesses: Guesses) -> None:
    if holds_totals(table, guesses.spec):
        return
    if primary_of(table, guesses.spec) is None:
        _choose_column(table, guesses)
    _refuse_totals_without_visitors(table, guesses)
    if guesses.given.conversions:
        _guess_what_converted_means(table, guesses)


def _choose_column(table: Table, guesses: Guesses) -> None:
    free = free_columns(table, guesses.spec)
    columns = [column for column in free if _could_be_the_outcome(column)]
    candidates = [Candidate(_choice_of(column), _strength(column, columns)) for column in columns]
    candidates = candidates or [
        _presence_of(column) for column in free if _marks_converters(column)
    ]
    if not candidates and (guesses.spec.has_only_converters or order_column(table)):
        guesses.set(conversions=LISTED)
        return
    question = "More than one column could be the outcome."
    if not strongest(candidates):
        question = "No column is named as an outcome."
        labelled = [c for c in free if not c.is_measure and 1 < len(c.filled) <= _FEW_LABELS]
        candidates += [Candidate(own, Strength.NONE) for c in labelled for own in _labels_of(c)]
    if not candidates:
        raise InputError(
            f"No column holds an outcome; the columns are {listing(table.columns, most=20)}. Pass "
            f"{option('conversions', 'COL')} for yes/no or counts, or {option('value', 'COL')} for "
            "numbers."
        )
    taken = guesses.choose(question, candidates)
    column = table.get(taken.choice.value)
    if column and column.flag and column.is_number and not v.means(column.name, _ONLY_YES_OR_NO):
        guesses.set(conversions=None, value=column.name)  # until all rows are seen to be 0 or 1


def _could_be_the_outcome(column: Column) -> bool:
    name = column.name
    is_empty_so_far = not column.filled and v.means(name, v.CONVERSION | v.VALUE)
    is_something_else = v.is_id(name) or v.means(name, v.TRAIT) or holds_times(column)
    return (column.is_measure or is_empty_so_far) and not is_something_else


def _choice_of(column: Column) -> Choice:
    is_yes_no = column.flag is not None or v.means(column.name, _ONLY_YES_OR_NO)
    return Choice("conversions" if is_yes_no else "value", column.name)


def _strength(column: Column, measures: list[Column]) -> Strength:
    if v.mentions(column.name, v.EARLIER):
        return Strength.NONE
    rivals = [c.name for c in measures if c is not column and not v.mentions(c.name, v.EARLIER)]
    if not rivals:
        return Strength.PATTERN  # nothing else was measured
    # Among many columns, some amount or other is there by chance, as a customer's past.
    is_a_wide_table = len(rivals) > _FEW_RIVALS
    if _is_surely_named(column.name, is_a_wide_table):
        return Strength.SURE
    # A loose name cannot decide, but it is a rival to one that could.
    is_loosely_named = v.is_conversion(column.name) or v.mentions(column.name, v.VALUE)
    has_a_sure_rival = any(_is_surely_named(name, is_a_wide_table) for name in rivals)
    return Strength.SURE if is_loosely_named and has_a_sure_rival else Strength.NONE


def _is_surely_named(name: str, is_a_wide_table: bool) -> bool:
    if v.mentions(name, v.CONVERSION) or name.casefold() in v.YES:
        return True
    return not is_a_wide_table and (
        v.mentions(name, v.MONEY - {"price"}) or v.means(name, v.QUANTITY)
    )


def _labels_of(column: Column) -> list[Choice]:
    """Offer each label as the conversion, the rarest first."""
    labels = sorted(column.filled, key=column.filled.__getitem__)
    return [Choice("conversions", str(Term.equal_to(column, label))) for label in labels]


def _marks_converters(column: Column) -> bool:
    """Recognise a date or an order number that only those who converted have."""
    is_mark = holds_times(column) or v.is_id(column.name) or v.mentions(column.name, v.TRANSACTION)
    is_named = v.is_conversion(column.name) or v.mentions(column.name, v.TRANSACTION)
    return is_mark and is_named and column.blanks > 0


def _presence_of(column: Column) -> Candidate:
    says = f"A row with any {column.name} is a conversion."
    return Candidate(Choice("conversions", str(Term(column, PRESENT))), Strength.SURE, says)


def _guess_what_converted_means(table: Table, guesses: Guesses) -> None:
    """The user named a column for the conversions, and it does not hold yes and no."""
    primary = primary_of(table, guesses.spec)
    assert primary is not None
    formula, column = primary.formula, primary.formula.top.column
    if formula.top.test or formula.bottom or column.flag:
        return
    has_zeros = any(rough_number(cell) == 0 for cell in column.filled)
    is_id = v.is_id(column.name) or v.mentions(column.name, frozenset({"number", "no", "nr"}))
    is_unique_text = not column.is_number and len(column.filled) > 0.8 * column.filled.total()
    is_mark = holds_times(column) or is_id or is_unique_text or _marks_converters(column)
    if not (is_mark or column.is_number) and column.filled:
        question = f"{column.name} holds labels, and none is known to mean a conversion."
        raise Question(question, _labels_of(column))
    if is_mark and not has_zeros:
        test, says = PRESENT, f"A row with any {column.name} is a conversion."
    elif column.is_number and (has_zeros or column.blanks or guesses.spec.has_only_converters):
        test, says = ABOVE_ZERO, f"A row with {column.name} above zero is a conversion."
    else:
        return
    tested = replace(formula, top=Term(column, test))
    guesses.take(Candidate(Choice("conversions", str(tested)), Strength.SURE, says))


def _refuse_totals_without_visitors(table: Table, guesses: Guesses) -> None:
    spec = guesses.spec
    primary, time = primary_of(table, spec), table.find_one(spec.time, "time")
    if primary is None or guesses.given.value or table.find_one(spec.unit, "unit"):
        return
    column = primary.formula.top.column
    if column.flag or not column.is_number or primary.formula.top.test:
        return
    keys = [c.cells for c in (*table.find_all(spec.by, "by"), time) if c]
    if time and any(":" in cell for cell in time.labels):
        keys.pop()  # a time of day tells visitors apart, not periods
    rows = Counter(zip(arm_cells(table, spec), *keys, strict=True))
    has_more_columns = any(other.labels for other in free_columns(table, spec))
    if max(rows.values()) <= (2 if has_more_columns else 1):
        raise Question(
            f"Each arm has so few rows{' a period' if time else ''} that {column.name} looks like "
            "a total, but no column counts the visitors.",
            [
                Choice("visitors", "COL", "the column that does", is_example=True),
                Choice("value", column.name, "each row is one observation"),
            ],
        )


def settle_kind(table: Table, survey: Survey, guesses: Guesses) -> None:
    """An outcome that nobody called a value is a rate if all its rows hold 0 or 1."""
    primary = primary_of(table, guesses.spec)
    if primary is None or primary.option != "value" or guesses.given.value:
        return
    formula = primary.formula
    if formula.bottom or formula.top.merge or holds_totals(table, guesses.spec):
        return
    if survey.facts_of(formula.top).is_yes_no:
        guesses.set(conversions=str(formula), value=None)
