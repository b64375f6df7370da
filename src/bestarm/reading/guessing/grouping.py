"""How a column groups the units: how large its groups are, and whether each keeps to one arm."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import repeat
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
from numpy.typing import NDArray

from bestarm.core.arrays import Floats, Ints, divide
from bestarm.core.spec import Spec
from bestarm.reading.clustering import Clustering
from bestarm.reading.dates import DAY, counted_as
from bestarm.reading.roles import holds_totals
from bestarm.reading.runs import runs_of
from bestarm.reading.sources.table import Column, Table, collect
from bestarm.reading.spelling import is_missing

_UNITS_IN_A_TOTAL = 2  # all that matters is that there are several
_MANY_LABELS, _LABELS_FOLLOWED = 100, 500
_FEWEST_PAIRS = 20  # of units that share a group, before the sample alone can rule a column out


class Grouping(NamedTuple):
    """`mixing` is how often units of one group differ in arm, as a share of what chance gives."""

    groups_an_arm: float
    size: float  # of the group that a random unit is in
    mixing: float
    pairs: float


def is_mixed_in_sample(clustering: Clustering, table: Table, spec: Spec, most: float) -> bool:
    """Most columns are ruled out here, with no pass over the rows."""
    grouping = _of_sample(clustering, table, spec)
    return grouping.mixing > most and (table.is_complete or grouping.pairs >= _FEWEST_PAIRS)


def grouping_of(clustering: Clustering, table: Table, spec: Spec) -> Grouping:
    """Look at all units: a sample may hold one of each group, or all of just one."""
    if table.is_complete and not clustering.are_runs:
        return _of_sample(clustering, table, spec)
    frame = table.frame
    first, *others = clustering.columns
    if len(first.labels) > _MANY_LABELS and not (others or clustering.are_runs):
        followed = list(first.filled)[:_LABELS_FOLLOWED]  # whole groups, but few
        if frame.collect_schema()[first.key].is_integer():
            frame = frame.filter(nw.col(first.key).is_in(list(map(int, followed))))
        else:
            frame = frame.filter(first.text.is_in(followed))

    def label(columns: Sequence[Column]) -> nw.Expr:
        texts = [column.text.str.to_lowercase() for column in columns]
        return nw.concat_str(texts, separator=" / ") if texts else nw.lit("")

    unit = table.find_one(spec.unit, "unit")
    cells = {
        "test": label(table.find_all(spec.by, "by")),
        "arm": label(table.find_all(spec.arm, "arm")),
        "group": clustering.key(table, frame.collect_schema()),
    }
    rows = frame.select(**cells, **({"unit": nw.col(unit.key)} if unit else {})).drop_nulls()
    if unit and clustering.are_runs:  # one visit's rows are a run too
        rows = rows.group_by("test", "arm", "unit").agg(nw.col("group").min())
    elif unit:
        rows = rows.unique()
    found = collect(rows.group_by("test", "arm", "group").agg(units=nw.len())).to_polars()
    tests, arms, groups = (found[name].to_list() for name in cells)
    units = _units(found["units"].to_numpy(), table, spec)
    if clustering.are_runs:
        return _of_runs(np.array(groups), _numbered(arms), units)
    return _of_counts(list(zip(tests, groups, strict=True)), tests, arms, units)


def _of_sample(clustering: Clustering, table: Table, spec: Spec) -> Grouping:
    def labels(columns: Sequence[Column]) -> Any:
        return zip(*(column.cells for column in columns), strict=True) if columns else repeat(())

    groups = labels(clustering.columns)
    if clustering.are_runs:
        groups = ((_minute_of(cell),) for cell in clustering.columns[0].cells)
    tests, arms = labels(table.find_all(spec.by, "by")), labels(table.find_all(spec.arm, "arm"))
    unit = table.find_one(spec.unit, "unit")
    units = unit.cells if unit else range(table.sampled)
    distinct = set(zip(tests, arms, groups, units, strict=False))
    counts: Counter[tuple[Any, Any, Any]] = Counter()
    for (test, arm, group), count in Counter(row[:3] for row in distinct).items():
        if all(arm) and not any(map(is_missing, group)):
            counts[test, str(arm).casefold(), (test, group)] += count
    own_tests, own_arms, own_groups = ([key[at] for key in counts] for at in range(3))
    sizes = _units(np.array(list(counts.values())), table, spec)
    return _of_counts(own_groups, own_tests, own_arms, sizes)


def _minute_of(cell: str) -> str:
    if counted := counted_as(cell):
        return str(float(cell.replace(",", ".")) * DAY / counted[0] // 60)
    return re.sub(r"(:\d\d):[\d.,]+", r"\1", cell, count=1)


def _units(rows: Any, table: Table, spec: Spec) -> Floats:
    units: Floats = rows * float(_UNITS_IN_A_TOTAL if holds_totals(table, spec) else 1)
    return units


def _numbered(labels: Sequence[Any]) -> Ints:
    numbers: dict[Any, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], dtype=np.int64)


def _chance_of_differing(arm: Ints, units: Floats) -> float:
    shares = divide(np.bincount(arm, units), units.sum())
    return float(1 - shares @ shares)


def _of_counts(groups: list[Any], tests: list[Any], arms: list[Any], units: Floats) -> Grouping:
    """The arguments have an entry for each group and arm."""
    if not groups:
        return Grouping(0, 0, 0, 0)
    group = _numbered(groups)
    sizes, alike = np.bincount(group, units), np.bincount(group, units * (units - 1))
    in_company = sizes * (sizes > 1)
    differing = (in_company - divide(alike, sizes - 1)).sum()
    by_chance = in_company.sum() * _chance_of_differing(_numbered(arms), units)
    return Grouping(
        groups_an_arm=len(sizes) / len(set(zip(tests, arms, strict=True))),
        size=float(sizes @ sizes / sizes.sum()),
        mixing=float(divide(differing, by_chance)),
        pairs=float((sizes - 1).sum()),
    )


def _of_runs(minute: NDArray[Any], arm: Ints, units: Floats) -> Grouping:
    """Here units mix if they are in another arm's minute, or if the arm changes between minutes."""
    if not minute.size:
        return Grouping(0, 0, 0, 0)
    run, owner = runs_of(minute, arm, units)
    runs = int(run.max()) + 1
    changes = runs - 1 + units[arm != owner].sum()
    return Grouping(
        groups_an_arm=runs / (int(arm.max()) + 1),
        size=float(units.sum() / runs),
        mixing=float(divide(changes, units.sum() * _chance_of_differing(arm, units))),
        pairs=float(units.sum() - 1),
    )
