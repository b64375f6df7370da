"""How a unit's several rows become one value."""

from collections import defaultdict
from dataclasses import replace

from bestarm.reading import vocabulary as v
from bestarm.reading.formulas import Merge, Named, Term, formulas_of, rewritten
from bestarm.reading.guessing.audience import order_column
from bestarm.reading.guessing.evidence import Candidate, Guesses, Strength, strongest
from bestarm.reading.results import Survey
from bestarm.reading.sources.table import Column, Table
from bestarm.reading.spelling import is_missing, rough_number

_LEVELS = v.MEAN | v.RATE | {"latency", "load", "ms", "rating", "score", "speed", "ratio"}
_AMOUNTS = v.MONEY | v.CONVERSION | v.VISITS | v.COUNT | {"quantity", "rounds"}
_AMOUNTS -= {"value", "outcome", "result"}
_TELLING = 3  # groups of rows; fewer may agree by chance


def guess_merges(table: Table, survey: Survey, guesses: Guesses) -> None:
    unit = table.find_one(guesses.spec.unit, "unit")
    if unit is None or not survey.units_repeat:
        return
    for named in formulas_of(table, guesses.spec):
        term = named.formula.top
        facts = survey.facts[term.column.name, term.test]
        is_rate = facts.is_yes_no and named.option != "value"
        if term.merge or is_rate or not facts.is_readable:
            continue
        candidates = _candidates(named, unit, table, guesses)
        if named.option == "metrics":  # it cannot change the verdict
            guesses.take((strongest(candidates) or candidates)[0])
        else:
            question = f"A {guesses.spec.noun} can have several rows of {term.name}."
            guesses.presume(question, candidates)


def _candidates(named: Named, unit: Column, table: Table, guesses: Guesses) -> list[Candidate]:
    column, noun = named.formula.top.column, guesses.spec.noun
    name, orders = column.name, order_column(table)

    def candidate(merge: Merge, strength: Strength, meaning: str) -> Candidate:
        term = Term(column, merge=merge, order=orders if merge == "once" else None)
        choice = rewritten(named, replace(named.formula, top=term), table, guesses.spec)
        return Candidate(choice._replace(meaning=meaning), strength, f"For {name}, {meaning}.")

    added = f"a {noun}'s rows are added up"
    if orders and _stands_on_every_row(column, orders):
        return [candidate("once", Strength.SURE, f"each {orders.name} counts once, not each line")]
    if named.formula.bottom:
        return [candidate("sum", Strength.SURE, added)]
    is_level = v.mentions(name, _LEVELS)
    if not is_level and not orders and _stands_on_every_row(column, unit):
        own = f"the {noun}'s own value stands on each row"
        return [candidate("max", Strength.NONE, own), candidate("sum", Strength.NONE, added)]
    is_amount = v.mentions(name, _AMOUNTS) and not is_level
    return [
        candidate("sum", Strength.SURE if is_amount else Strength.NONE, added),
        candidate("avg", Strength.SURE if is_level else Strength.NONE, "all rows are averaged"),
    ]


def _stands_on_every_row(column: Column, key: Column) -> bool:
    """Say whether the column differs between values of `key`, but never within one."""
    groups: dict[str, list[str]] = defaultdict(list)
    for label, cell in zip(key.cells, column.cells, strict=True):
        if not is_missing(label) and not is_missing(cell):
            groups[label].append(cell)
    repeated = [set(cells) for cells in groups.values() if len(cells) > 1]
    amounts = {min(cells) for cells in repeated if rough_number(min(cells)) != 0}
    return len(amounts) >= _TELLING and all(len(cells) == 1 for cells in repeated)
