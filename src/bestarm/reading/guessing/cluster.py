"""Whether whole groups were randomized: accounts, shops or time slots.

The proof is a column whose groups hold several units, and keep to one arm. A column that the arm
itself set, such as a landing page, looks the same, so its name has to tell them apart.
"""

from itertools import combinations
from typing import NamedTuple

from bestarm.core.errors import Choice
from bestarm.core.spec import NONE, ROWS, Spec
from bestarm.core.wording import plural_of
from bestarm.reading import vocabulary as v
from bestarm.reading.clustering import Clustering
from bestarm.reading.guessing.evidence import Candidate, Guesses, Strength
from bestarm.reading.guessing.grouping import Grouping, grouping_of, is_mixed_in_sample
from bestarm.reading.roles import arm_cells, free_columns, holds_totals
from bestarm.reading.sources.table import ROW, Column, Table
from bestarm.reading.times import has_clock

_GROUPS_AN_ARM, _FEWEST_NAMED = 4, 2
_SEVERAL = 1.5  # units in a typical unit's group
_MOST_MIXING = 0.25
_MOST_PARTS = 4
_LABELS = v.TIME | v.SLOT | v.TRAIT | v.SEPARATE  # numbers that only name a part of each arm
_OWN_TO_A_ROW = v.TRANSACTION | v.VISITS | {"session", "visit", "event", "request", "row"}


class Found(NamedTuple):
    clustering: Clustering
    grouping: Grouping
    is_sure: bool


def guess_cluster(table: Table, guesses: Guesses) -> None:
    spec = guesses.spec
    if spec.cluster is not None:
        return
    found = [] if spec.arm == NONE else _all_found(table, spec)
    if not found:
        _guess_rows(table, guesses)
        return
    # Classes lie in one arm if their schools do, so it is the largest groups that were randomized.
    clustering, _, is_sure = min(
        found, key=lambda own: (not own.is_sure, own.grouping.groups_an_arm)
    )
    names = tuple(column.name for column in clustering.columns)
    choice = Choice("cluster", names[0] if len(names) == 1 else names, "it was randomized")
    fact = f"Each {clustering.name} lies in one arm"
    if clustering.are_runs:
        fact = f"The arms take turns in {clustering.name}"
    taken = f"{fact}, so whole {plural_of(clustering.noun)} were randomized."
    if is_sure:
        guesses.take(Candidate(choice, Strength.SURE, taken))
        return
    ignored = f"{fact}. Had it been randomized, the verdict would be the same."
    candidates = [
        Candidate(Choice("cluster", NONE, "the arm set it"), Strength.NONE, ignored),
        Candidate(choice, Strength.NONE, taken),
    ]
    guesses.presume(f"{fact}, and the verdict turns on why.", candidates)


def _guess_rows(table: Table, guesses: Guesses) -> None:
    """Many rows of totals that nothing tells apart may each be a shop, or a town."""
    spec = guesses.spec
    guesses.set(cluster=NONE)
    if spec.arm == NONE or not holds_totals(table, spec) or ROW not in table.frame.columns:
        return
    labels = [
        column.cells
        for column in (*_columns(table, spec), *table.find_all(spec.by, "by"))
        if not column.is_measure or column.name == spec.time or v.mentions(column.name, _LABELS)
    ]
    kinds = set(zip(arm_cells(table, spec), *labels, strict=True))
    if table.sampled < _GROUPS_AN_ARM * len(kinds) or spec.count:
        return
    fact = "Each arm has many rows of totals"
    added = f"{fact}. Had whole rows been randomized, the verdict would be the same."
    candidates = [
        Candidate(Choice("cluster", NONE, "they are parts of one total"), Strength.NONE, added),
        Candidate(Choice("cluster", ROWS, "each row was randomized"), Strength.NONE),
    ]
    guesses.presume(f"{fact}, and the verdict turns on what they are.", candidates)


def _all_found(table: Table, spec: Spec) -> list[Found]:
    if not any(_could_group(column, table, spec) for column in _columns(table, spec)):
        return []
    if len(set(arm_cells(table, spec))) == 1 and not table.is_complete:
        table = table.widened(table.find_all(spec.arm, "arm")[0])
    if len(set(arm_cells(table, spec))) == 1:
        return []
    columns = [column for column in _columns(table, spec) if _could_group(column, table, spec)]
    alone = [Clustering.of([column], table, spec) for column in columns]
    # Runs only stand in for slots that the table does not name.
    runs = [own for own in alone if own.are_runs]
    found: list[Found] = []
    for clusterings in ([own for own in alone if own not in runs], _combinations(columns), runs):
        found += _those_proven(clusterings, table, spec)
        if any(own.is_sure for own in found):
            break
    return found


def _columns(table: Table, spec: Spec) -> list[Column]:
    shared = (table.find_one(spec.time, "time"), *table.find_all(spec.segment, "segment"))
    return [*free_columns(table, spec), *filter(None, shared)]


def _could_group(column: Column, table: Table, spec: Spec) -> bool:
    name = column.name
    if v.names_clusters(name) and column.filled:
        return True
    if column.flag or 2 * column.blanks > table.sampled or v.mentions(name, v.LATER):
        return False
    if name == spec.time:
        return True
    if column.is_date and has_clock(column):
        return False
    if column.is_number and not v.is_id(name):
        is_measured = v.mentions(name, v.VALUE | v.CONVERSION) or holds_totals(table, spec)
        if is_measured or not column.is_whole:
            return False
    if len(column.filled) == column.filled.total() and not holds_totals(table, spec):
        is_larger_than_a_row = v.is_id(name) and not v.mentions(name, _OWN_TO_A_ROW)
        return is_larger_than_a_row and not table.is_complete
    return True


def _combinations(columns: list[Column]) -> list[Clustering]:
    """Each city may have its own schedule of slots, and a slot may be a date and an hour."""
    parts = [
        column
        for column in columns
        if v.names_clusters(column.name) or (column.is_date and not has_clock(column))
    ]
    several = [own for size in (2, 3) for own in combinations(parts[:_MOST_PARTS], size)]
    return [own for own in map(Clustering, several) if own.is_switchback]


def _those_proven(clusterings: list[Clustering], table: Table, spec: Spec) -> list[Found]:
    found = []
    for clustering in clusterings:
        if is_mixed_in_sample(clustering, table, spec, 2 * _MOST_MIXING):
            continue
        grouping = grouping_of(clustering, table, spec)
        if grouping.mixing > _MOST_MIXING or grouping.size < _SEVERAL:
            continue
        is_named = all(v.names_clusters(column.name) for column in clustering.columns)
        if grouping.groups_an_arm >= _GROUPS_AN_ARM:
            is_time = any(column.name == spec.time for column in clustering.columns)
            found.append(Found(clustering, grouping, is_sure=is_named or is_time))
        elif is_named and grouping.groups_an_arm >= _FEWEST_NAMED:
            found.append(Found(clustering, grouping, is_sure=False))
    return found
