"""How a unit's several rows become one value."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from bestarm.reading import vocabulary as v
from bestarm.reading.formulas import Merge, Named, Term, formulas_of, rewritten
from bestarm.reading.guessing.audience import order_column
from bestarm.reading.guessing.evidence import Candidate, Guesses, Strength, strongest
from bestarm.reading.results import Survey
from bestarm.reading.sources.table import SAMPLE_ROWS, Column, Table, collect
from bestarm.reading.spelling import is_missing, rough_number

_AMOUNTS = v.MONEY | v.CONVERSION | v.VISITS | v.COUNT | {"quantity", "rounds"}
_AMOUNTS -= {"value", "outcome", "result"}
_EITHER = frozenset({"time", "duration", "seconds", "minutes", "days", "price"})
_TELLING = 3  # groups of rows; fewer may agree by chance


def guess_merges(table: Table, survey: Survey, guesses: Guesses) -> None:
    unit = table.find_one(guesses.spec.unit, "unit")
    if unit is None or not survey.units_repeat:
        return
    for named in formulas_of(table, guesses.spec):
        term = named.formula.top
        facts = survey.facts_of(term)
        is_rate = named.is_rate(facts)
        if term.merge or term.test or is_rate or not facts.is_readable:
            continue
        candidates = _candidates(named, unit, table, guesses)
        if named.option == "metrics":  # it cannot change the verdict
            guesses.take((strongest(candidates) or candidates)[0])
        else:
            question = f"A {guesses.spec.noun} can have several rows of {term.name}."
            guesses.presume(question, candidates)


def _candidates(named: Named, unit: Column, table: Table, guesses: Guesses) -> list[Candidate]:
    formula, noun = named.formula, guesses.spec.noun
    column, orders = formula.top.column, order_column(table)

    def candidate(merge: Merge, strength: Strength, meaning: str) -> Candidate:
        top = Term(column, merge=merge, order=orders if merge == "once" else None)
        bottom = formula.bottom and _counted_as_often(formula.bottom, top, table)
        choice = rewritten(named, replace(formula, top=top, bottom=bottom), table, guesses.spec)
        return Candidate(
            choice._replace(meaning=meaning), strength, f"For {formula.name}, {meaning}."
        )

    added = f"a {noun}'s rows are added up"
    if orders and is_alike_within(orders, column, table):
        return [candidate("once", Strength.SURE, f"each {orders.name} counts once, not each line")]
    if formula.bottom:
        return [candidate("sum", Strength.SURE, added)]
    is_level = v.mentions(column.name, v.LEVELS)
    if not is_level and not orders and is_alike_within(unit, column, table):
        own = f"the {noun}'s own value stands on each row"
        return [candidate("max", Strength.NONE, own), candidate("sum", Strength.NONE, added)]
    is_amount = v.mentions(column.name, _AMOUNTS) and not v.mentions(
        column.name, v.LEVELS | _EITHER
    )
    return [
        candidate("sum", Strength.SURE if is_amount else Strength.NONE, added),
        candidate("avg", Strength.SURE if is_level else Strength.NONE, "all rows are averaged"),
    ]


def _counted_as_often(bottom: Term, top: Term, table: Table) -> Term:
    """What stands on each line beside an order's total, such as a 1, counts once as well."""
    is_plain = bottom == Term(bottom.column)
    if is_plain and top.order and is_alike_within(top.order, bottom.column, table, amounts=1):
        return replace(top, column=bottom.column)
    return bottom


def is_alike_within(key: Column, column: Column, table: Table, amounts: int = _TELLING) -> bool:
    """Say whether the rows of one `key` always agree in a column, in so many different `amounts`."""
    groups = _repeated(key.cells, column.cells)
    if not table.is_complete and all(len(cells) == 1 for cells in groups):
        groups = _repeated_anywhere(key, column, table)
    seen = {min(cells) for cells in groups if rough_number(min(cells)) != 0}
    return len(seen) >= amounts and all(len(cells) == 1 for cells in groups)


def _repeated(keys: Sequence[str], cells: Sequence[str]) -> list[set[str]]:
    """Return the different cells of each key that has several rows."""
    groups: dict[str, list[str]] = defaultdict(list)
    for label, cell in zip(keys, cells, strict=True):
        if not is_missing(label) and not is_missing(cell):
            groups[label].append(cell)
    return [set(own) for own in groups.values() if len(own) > 1]


def _repeated_anywhere(key: Column, column: Column, table: Table) -> list[set[str]]:
    """In a file sorted by date or by amount, a key's other rows lie far from its first."""
    has_an_amount = column.text.str.contains("[1-9]") & ~key.text.is_null()
    first = collect(table.frame.filter(has_an_amount).select(key.text).head(SAMPLE_ROWS // 4))
    keys = first.get_column(key.key).unique().to_list()
    rows = table.first_rows(key.text.is_in(keys), SAMPLE_ROWS // 2, key, column) if keys else {}
    return _repeated(rows.get(key, []), rows.get(column, []))
