"""Which column names the arms."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from bestarm.core.arms import MAX_ARMS
from bestarm.core.errors import Choice, InputError
from bestarm.core.options import option
from bestarm.core.spec import NONE, Spec
from bestarm.core.wording import is_series, listing
from bestarm.reading import vocabulary as v
from bestarm.reading.dates import names_a_month
from bestarm.reading.guessing.control import denies_the_others
from bestarm.reading.guessing.evidence import Candidate, Guesses, Strength, could_each, strongest
from bestarm.reading.roles import free_columns, period_columns
from bestarm.reading.sources.table import Column, Table
from bestarm.reading.spelling import is_missing

_FEW_LABELS = 20
_RELEASE = re.compile(r"v?\d+(\.\d+)+")
_SURE_ARMS = frozenset({"variant", "variation", "variante", "treatment", "arm"})


def guess_arm(table: Table, guesses: Guesses, needs_arms: bool) -> None:
    if guesses.spec.arm is not None:
        return
    candidates = arm_candidates(table, guesses.spec)
    best = strongest(candidates)
    if not needs_arms and (not best or best[0].strength < Strength.SURE):
        guesses.set(arm=NONE)
        return
    names = listing(table.columns, most=20)
    if len(table.columns) == 1 and not table.origin:
        mend = "It needs one for the arm and one for the outcome, parted by commas or tabs."
        if "," in names:
            mend = "Each whole line is in quotes; export the file without them."
        raise InputError(f"The table has a single column, {names}. {mend}")
    if not candidates:
        raise InputError(
            f"No column seems to name the arms; the columns are {names}. "
            f"Pass {option('arm', 'COL')}."
        )
    question = f"No column says that it holds the arms; the columns are {names}."
    if best:
        question = could_each(best, "be the arm")
        both = tuple(candidate.choice.value for candidate in best)
        if len(best) == 2 and _are_crossed(*table.find_all(both, "arm")):
            choice = Choice("arm", both, "each combination is an arm")
            candidates = [*best, Candidate(choice, Strength.NONE)]
    guesses.choose(question, candidates)


def arm_candidates(table: Table, spec: Spec) -> list[Candidate]:
    """List every column that could hold the arms, even those that nothing speaks for."""
    columns = [c for c in free_columns(table, spec) if _could_hold_arms(c, table)]
    if table.origin and _varies_within_a_test(table.origin, table, spec):
        columns.append(table.origin)
    strengths = {column: _strength(column, _arm_labels(column), table) for column in columns}
    if max(strengths.values(), default=Strength.NONE) < Strength.SURE:
        strengths = _from_all_rows(strengths, table)
        strengths = _with_the_tables_key(strengths, table, spec)
        strengths = _with_other_factors(strengths)
    return [
        Candidate(Choice("arm", column.name), strength)
        for column, strength in _without_synonyms(strengths).items()
    ]


def _varies_within_a_test(origin: Column, table: Table, spec: Spec) -> bool:
    """A file for each test is not a file for each arm."""
    tests = [column.cells for column in table.find_all(spec.by, "by")]
    pairs = set(zip(origin.cells, *tests, strict=True))
    return len(pairs) > len({pair[1:] for pair in pairs})


def _could_hold_arms(column: Column, table: Table) -> bool:
    name = column.name
    if v.is_id(name) and not (v.names_arms(name) or v.mentions(name, v.ARM_LIKE)):
        return False
    if not column.labels or v.means(name, v.REMARK | v.TIME) or column.is_date:
        return False
    if v.names_arms(name):
        return True
    if not column.is_measure:
        return len(column.labels) <= MAX_ARMS
    is_count = v.is_audience(name) or v.is_conversion(name) or v.mentions(name, v.VALUE | v.RATE)
    is_code = len(column.labels) <= _FEW_LABELS and (column.is_whole or column.flag is not None)
    repeats = len(column.labels) < table.sampled or v.means(name, v.ARM_LIKE) or name == "field 1"
    return is_code and repeats and (not is_count or v.means(name, v.TREATED))


def _arm_labels(column: Column) -> list[str]:
    return [label for label in column.labels if not (v.is_total(label) or is_missing(label))]


def _strength(column: Column, labels: Collection[str], table: Table) -> Strength:
    name = column.name
    has_sure_name = v.names_arms(name) or (column.flag is not None and v.means(name, v.TREATED))
    if has_sure_name and v.words(name) == ("version",) and column.mostly(_RELEASE.fullmatch):
        return Strength.HINT  # it may be the app's own
    are_few = len(labels) <= max(_FEW_LABELS, table.sampled // 2)
    has_sure_labels = are_few and column.flag is None and _are_named_as_arms(labels)
    if has_sure_name or has_sure_labels:
        return Strength.CERTAIN if has_sure_name and has_sure_labels else Strength.SURE
    if _is_trait(column):
        return Strength.NONE
    if v.are_lettered({label.strip().upper() for label in labels}):
        return Strength.PATTERN
    if column is table.origin:
        are_parts = is_series(labels) or all(map(names_a_month, labels))
        # Labels that vary within a file could be its arms just as well.
        has_other_labels = any(
            not (c.is_measure or _is_trait(c))
            and _could_hold_arms(c, table)
            and _are_crossed(c, column)
            for c in table.columns.values()
        )
        return Strength.NONE if are_parts or has_other_labels else Strength.HINT
    has_a_control = are_few and any(v.means(label, v.CONTROL, v.ARM) for label in labels)
    return Strength.HINT if has_a_control or v.means(name, v.ARM_LIKE, v.ARM) else Strength.NONE


def _are_named_as_arms(labels: Collection[str]) -> bool:
    def is_sure(label: str) -> bool:
        words = [word for word in v.words(label) if len(word) > 1 and not word.isdecimal()]
        is_control = len(words) <= 2 and v.mentions(label, v.SURE_CONTROL)
        return is_control or v.means(" ".join(words), _SURE_ARMS, v.TREATED)

    return any(map(is_sure, labels)) or any(denies_the_others(label, labels) for label in labels)


def _is_trait(column: Column) -> bool:
    """Nobody is assigned their device or their country."""
    first_word = " ".join(v.words(column.name)[:1])
    is_named_so = first_word in v.PERSON or v.mentions(column.name, v.TRAIT)
    by_name = is_named_so and not v.mentions(column.name, v.ARM_LIKE)
    return by_name or sum(v.means(label, v.TRAIT_LABELS) for label in column.labels) > 1


def _from_all_rows(strengths: dict[Column, Strength], table: Table) -> dict[Column, Strength]:
    """A column with one label holds no arms, unless the file is sorted and more come later."""
    kept = {}
    for column, strength in strengths.items():
        labels = _arm_labels(column)
        if len(labels) < 2 and not table.is_complete and not column.is_measure:
            labels = table.distinct(column, MAX_ARMS)
            strength = _strength(column, labels, table)
        if len(labels) > 1 or (strength and not table.is_complete):
            kept[column] = strength
    return kept


def _with_the_tables_key(
    strengths: dict[Column, Strength], table: Table, spec: Spec
) -> dict[Column, Strength]:
    """A table with one row for each label, or for each label and day, is there to compare them."""
    periods = period_columns(table)
    others = [column.cells for column in (*periods, *table.find_all(spec.by, "by"))]
    # Where each row has its own time, as visitors do, any column would pass for the key.
    shares_periods = not others or 2 * len(set(zip(*others, strict=True))) <= table.sampled + 1
    if any(strengths.values()) or not shares_periods:
        return strengths
    keyed = dict(strengths)
    for column in strengths:
        has_one_row_each = len(set(zip(column.cells, *others, strict=True))) == table.sampled
        has_counts = sum(c.is_number for c in table.columns.values() if c is not column) > 1
        if has_one_row_each and has_counts and not (column is table.origin or _is_trait(column)):
            keyed[column] = Strength.HINT
    return keyed


def _with_other_factors(strengths: dict[Column, Strength]) -> dict[Column, Strength]:
    """A column that is crossed evenly with the likeliest may have been randomized as well."""
    if not any(strengths.values()):
        return strengths
    best = max(strengths, key=strengths.__getitem__)
    raised = dict(strengths)
    for column, strength in strengths.items():
        if column is best or column.is_measure or _is_trait(column):
            continue
        if _are_crossed(best, column) and (strength or _is_even(column.cells)):
            raised[column] = strengths[best]
    return raised


def _are_crossed(first: Column, second: Column) -> bool:
    labels = set(_arm_labels(first)), set(_arm_labels(second))
    pairs = zip(first.cells, second.cells, strict=True)
    seen = {pair for pair in pairs if pair[0] in labels[0] and pair[1] in labels[1]}
    return len(seen) == len(labels[0]) * len(labels[1]) and min(map(len, labels)) > 1


def _is_even(cells: Sequence[str]) -> bool:
    sizes = Counter(cells).values()
    return min(sizes) >= 0.8 * max(sizes)


def _without_synonyms(strengths: dict[Column, Strength]) -> dict[Column, Strength]:
    """Of columns that name the same groups of rows, keep the likeliest, and a name over an ID."""
    kept: dict[Column, Strength] = {}
    seen = set()
    for column in sorted(
        strengths,
        key=lambda c: (-strengths[c], v.is_id(c.name), c.is_number, _is_trait(c), len(c.labels)),
    ):
        grouping = grouping_of(column)
        if grouping not in seen:
            kept[column] = strengths[column]
        seen.add(grouping)
    return kept


def grouping_of(column: Column) -> tuple[int, ...]:
    """Number the labels in order of appearance: equal numbers mean the same groups of rows."""
    numbers = {label: at for at, label in enumerate(dict.fromkeys(column.cells))}
    return tuple(numbers[cell] for cell in column.cells)
