"""What to call a unit in the sentences."""

from collections import Counter

from bestarm.core.spec import NONE, Spec
from bestarm.core.wording import plural_of
from bestarm.reading import vocabulary as v
from bestarm.reading.guessing.evidence import Guesses
from bestarm.reading.roles import arm_cells, holds_totals
from bestarm.reading.sources.table import Table

_PEOPLE = """visitor user customer client player member account subject participant person device
    recipient contact subscriber lead patient student donor household"""
_EVENTS = "order transaction booking invoice session visit impression view pageview click auction"
_NOUNS = {
    spelling: noun
    for noun in (*_PEOPLE.split(), *_EVENTS.split(), *v.PLACE)
    for spelling in (noun, plural_of(noun), f"{noun}id")
}


def guess_noun(table: Table, guesses: Guesses) -> None:
    if guesses.spec.noun is None:
        guesses.set(noun=_noun(table, guesses.spec))


def _noun(table: Table, spec: Spec) -> str:
    counted = table.find_one(spec.unit, "unit") or table.find_one(spec.visitors, "visitors")
    if counted:
        nouns = [_NOUNS[word] for word in v.words(counted.name) if word in _NOUNS]
        is_of_orders = bool(nouns) and nouns[-1] in v.TRANSACTION
        return nouns[-1] if nouns and not (is_of_orders and spec.has_only_converters) else "visitor"
    time = table.find_one(spec.time, "time")
    if time is None or holds_totals(table, spec):
        return "visitor"
    arms = arm_cells(table, spec)
    rows = Counter(zip(arms, time.cells, strict=True))
    is_a_grid = max(rows.values()) == 1 and len(rows) >= 0.8 * len(set(arms)) * len(time.labels)
    if is_a_grid and (spec.arm != NONE or not any(":" in cell for cell in time.labels)):
        periods = [word for word in v.words(time.name) if word in ("hour", "week", "month")]
        return periods[0] if periods else "day" if time.is_date else "period"
    return "visitor"
