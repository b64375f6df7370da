"""Whether the table holds several tests, which must not be added up."""

from collections import defaultdict

from bestarm.core.errors import Choice, Question
from bestarm.core.spec import NONE
from bestarm.core.wording import listing
from bestarm.reading import vocabulary as v
from bestarm.reading.guessing.evidence import Guesses
from bestarm.reading.roles import arm_cells, free_columns
from bestarm.reading.sources.table import Column, Table

_TELLING = 20  # smaller counts may agree by chance
_WITHIN_A_TEST = (v.PERSON | v.GROUP | v.ARM | v.ARM_LIKE | v.VISITS) - v.TEST


def guess_tests(table: Table, guesses: Guesses) -> None:
    spec = guesses.spec
    if spec.by == NONE or spec.arm == NONE:
        return
    arms = arm_cells(table, spec)
    is_paired = spec.shape == "paired"
    columns = [
        column
        for column in free_columns(table, spec)
        if _is_named_as_tests(column, is_paired) and _holds_several(column, table, arms)
    ]
    # Given `by`, only a column that the reshaping left over is still in doubt.
    if not columns or (spec.by is not None and not is_paired):
        return
    names = tuple(column.name for column in (*table.find_all(spec.by, "by"), *columns))
    verb = "names" if len(names) == 1 else "name"
    raise _question(
        f"{listing(names)} {verb} several tests or goals, which must not be added up.", names
    )


def refuse_shared_visitors(table: Table, guesses: Guesses, sizes: list[int]) -> None:
    """Rows of totals with the same visitors are one audience, counted once for each goal."""
    spec = guesses.spec
    if spec.by is not None or spec.arm == NONE:
        return
    more = (table.find_one(spec.time, "time"), *table.find_all(spec.segment, "segment"))
    keys = list(zip(arm_cells(table, spec), *(c.cells for c in more if c), strict=True))
    for column in free_columns(table, spec):
        if column.is_number or any(map(v.may_be_total, column.labels)):
            continue
        groups: dict[object, dict[str, int]] = defaultdict(dict)
        for key, cell, size in zip(keys, column.cells, sizes, strict=True):
            groups[key][cell] = size
        several = [set(group.values()) for group in groups.values() if len(group) > 1]
        are_alike = all(len(own) == 1 and min(own) >= _TELLING for own in several)
        # Round figures are more likely a quota for each segment than one audience.
        if several and are_alike and any(min(own) % 50 for own in several):
            raise _question(
                f"Each {column.name} has the same visitors, so adding the rows would count them "
                "twice.",
                (column.name,),
            )


def _question(text: str, names: tuple[str, ...]) -> Question:
    each = Choice("by", names[0] if len(names) == 1 else names, "analyze each")
    return Question(text, [each, Choice("by", NONE, "they are one test")])


def _is_named_as_tests(column: Column, is_paired: bool) -> bool:
    name = column.name
    if is_paired and v.names_arms(name):
        return True  # each row compares one variant with its own control
    if v.is_id(name) and v.mentions(name, v.TEST) and not v.mentions(name, _WITHIN_A_TEST):
        return not column.flag
    if not v.means(name, v.SEPARATE) or column.flag:
        return False
    return not column.is_number or v.means(name, v.TEST) or v.is_id(name)


def _holds_several(column: Column, table: Table, arms: list[tuple[str, ...]]) -> bool:
    labels = {label for label in column.labels if not v.may_be_total(label)}
    if len(column.labels) == 1:
        return len(table.distinct(column, 2)) > 1
    is_a_rows_id = len(labels) == table.sampled and v.is_id(column.name)
    pairs = set(zip(arms, column.cells, strict=True))
    names_the_arms = len(pairs) == len(set(arms)) == len(set(column.cells))
    return len(labels) > 1 and not (is_a_rows_id or names_the_arms)
