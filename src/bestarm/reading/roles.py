"""Which columns a spec has given a part, and which are still free."""

from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.core.spec import ROWS, Spec
from bestarm.reading import vocabulary as v
from bestarm.reading.formulas import formulas_of
from bestarm.reading.sources.table import ROW, Column, Table

_SIZES = ("visitors", "misses", "count")
SPREADS = ("sd", "se", "variance")
TOTALS = (*_SIZES, *SPREADS)
_SINGLE = ("unit", "time", *TOTALS)


def columns_in_use(table: Table, spec: Spec) -> dict[Column, str]:
    """Map each column that has a part to its option. A column can have only one such part."""
    named = [
        (column, name) for name in ("arm", "by", "segment") for column in _all(table, spec, name)
    ]
    for name in _SINGLE:
        if column := table.find_one(getattr(spec, name), name):
            named.append((column, name))
    formulas = formulas_of(table, spec)
    if formulas and formulas[0].is_primary:
        primary = formulas[0].formula
        if primary.top.test is None:
            named.append((primary.top.column, formulas[0].option))

    in_use: dict[Column, str] = {}
    for column, name in named:
        if column in in_use:
            raise InputError(
                f"The column {column.name} is given for both {option(in_use[column])} and "
                f"{option(name)}. Give each its own."
            )
        in_use[column] = name
    # These may share a column. A ratio's parts stay free: one may be the outcome, or the visitors.
    for own in formulas:
        if own.formula.bottom is None:
            in_use.setdefault(own.formula.top.column, own.option)
    for column in _all(table, spec, "covariate"):
        in_use.setdefault(column, "covariate")
    for column in cluster_columns(table, spec):
        in_use.setdefault(column, "cluster")
    if column := table.find_one(spec.converted_at, "converted_at"):
        in_use.setdefault(column, "converted_at")
    return in_use


def free_columns(table: Table, spec: Spec) -> list[Column]:
    in_use = columns_in_use(table, spec)
    return [c for c in table.columns.values() if c not in in_use and not c.is_row_number]


def cluster_columns(table: Table, spec: Spec) -> tuple[Column, ...]:
    if spec.cluster != ROWS or ROWS in table.columns:
        return _all(table, spec, "cluster")
    if ROW not in table.frame.columns:
        raise InputError(
            f"The rows of this frame have no order. Add a column that numbers them, and name it "
            f"with {option('cluster')}."
        )
    return (Column(ROWS, ROW, [str(at) for at in range(table.sampled)]),)


def period_columns(table: Table) -> list[Column]:
    """List the columns that could name periods, before the time is known."""
    return [c for c in table.columns.values() if c.is_date or v.means(c.name, v.TIME)]


def holds_totals(table: Table, spec: Spec) -> bool:
    """Say whether each row covers many units."""
    return any(table.find_one(getattr(spec, name), name) for name in _SIZES)


def arm_cells(table: Table, spec: Spec) -> list[tuple[str, ...]]:
    """Return the arm of each row of the sample. A table with no arms is all one."""
    columns = [column.cells for column in _all(table, spec, "arm")] or [["all"] * table.sampled]
    return list(zip(*columns, strict=True))


def _all(table: Table, spec: Spec, name: str) -> tuple[Column, ...]:
    return table.find_all(getattr(spec, name), name)
