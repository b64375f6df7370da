"""Which sheets hold the test, and how its table is laid out."""

import re

from bestarm.core.errors import Choice, InputError
from bestarm.core.options import option
from bestarm.core.spec import NONE, Spec, names_in
from bestarm.core.wording import listing
from bestarm.reading import vocabulary as v
from bestarm.reading.guessing.arm import arm_candidates
from bestarm.reading.guessing.evidence import Candidate, Guesses, Strength, strongest
from bestarm.reading.roles import columns_in_use
from bestarm.reading.sources.joining import Part, heading_of, joined
from bestarm.reading.sources.shapes import ARM, RESHAPERS, reshaped
from bestarm.reading.sources.table import Table

# Whoever names one of these among the table's own columns means the table as it stands.
_FIXING_THE_SHAPE = ("arm", "visitors", "unit", "value", "covariate", "metrics")


def guess_sheet(tables: list[Table], guesses: Guesses) -> Table:
    if len(tables) == 1:
        guesses.set(sheet=tables[0].sheet or guesses.spec.sheet)
        return tables[0]
    if guesses.spec.sheet is not None:
        return _as_one(tables)
    with_numbers = [t for t in tables if any(c.is_measure for c in t.columns.values())] or tables
    groups = _groups(with_numbers)
    candidates = []
    for group in groups:
        names = tuple(str(table.sheet) for table in group)
        choice = Choice("sheet", names[0] if len(names) == 1 else names)
        only_one = Strength.SURE if len(groups) == 1 else Strength.NONE
        strength = max(_holds_a_test(_as_one(group), guesses.spec), only_one)
        says = f"The test is in the sheet{'s' if len(names) > 1 else ''} {listing(names)}."
        candidates.append(Candidate(choice, strength, says))
    if len(groups) > 1 and len(set(map(heading_of, with_numbers))) == 1:
        every_sheet = tuple(str(table.sheet) for table in with_numbers)
        candidates.append(
            Candidate(Choice("sheet", every_sheet, "they are one test"), Strength.NONE)
        )
    sheets = listing(table.sheet for table in with_numbers)
    taken = guesses.choose(f"The sheets {sheets} could each hold the test.", candidates)
    return _as_one(groups[candidates.index(taken)])


def _groups(tables: list[Table]) -> list[list[Table]]:
    """Sheets with the same columns and no arm column are the arms of one test."""
    alike: dict[object, list[Table]] = {}
    for table in tables:
        has_arms = _arm_strength(table) > Strength.HINT
        alike.setdefault(table.sheet if has_arms else heading_of(table), []).append(table)
    return list(alike.values())


def _as_one(tables: list[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    return joined([Part(str(table.sheet), table) for table in tables], "sheet")


def _holds_a_test(table: Table, spec: Spec) -> Strength:
    """Sheets are only ranked coarsely: a scratch sheet may look tidier than the data."""
    named = _named_columns(spec, ("arm", "visitors", "unit", "conversions", "value"))
    if named and all(table.get(name) for name in named):
        return Strength.CERTAIN
    if _arm_strength(table) > Strength.HINT:
        return Strength.SURE
    has_shape = any(reshaped(table, shape) for shape in RESHAPERS)
    return Strength.HINT if has_shape or _arm_strength(table) else Strength.NONE


def _arm_strength(table: Table) -> Strength:
    best = strongest(arm_candidates(table, Spec()))
    return best[0].strength if best else Strength.NONE


def guess_shape(table: Table, guesses: Guesses, needs_arms: bool) -> Table:
    """Each shape has its own proof, so the first that fits is taken."""
    shape = guesses.spec.shape
    if shape == "plain":
        return table
    if shape is not None:
        if new := reshaped(table, shape, is_stated=True):
            return new
        raise InputError(
            f"The table is not {shape}, which is when {RESHAPERS[shape].needs}. Drop "
            f"{option('shape')}, or correct it."
        )
    named = _named_columns(guesses.spec, _FIXING_THE_SHAPE)
    if not needs_arms or any(table.get(name) for name in named):
        return table
    for shape in RESHAPERS:
        if new := reshaped(table, shape):
            guesses.take(Candidate(Choice("shape", shape), Strength.SURE))
            if ARM in new.columns and ARM not in table.columns and guesses.spec.arm is None:
                guesses.set(arm=ARM)
            return new
    return table


def _named_columns(spec: Spec, options: tuple[str, ...]) -> list[str]:
    """List the columns that these options name, or begin with."""
    texts = [text for name in options for text in names_in(getattr(spec, name), lambda _: False)]
    return [re.sub(r"[/:].*", "", text) for text in texts if text != NONE]


def with_varied_sample(table: Table, spec: Spec) -> Table:
    """A file that is sorted by its outcome shows only blanks, or only one value, in its first rows."""
    if table.is_complete:
        return table
    named = {column.name for column in columns_in_use(table, spec)}
    for name in table.columns:
        column = table.columns[name]
        could_be_measured = v.is_conversion(name) or v.mentions(name, v.VALUE | v.TRANSACTION)
        if len(set(column.cells)) == 1 and (name in named or could_be_measured):
            table = table.widened(column)
    return table
