"""A filter, and metrics in SQL, on a table whose rows stay as they are."""

from dataclasses import replace

import narwhals as nw

from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.core.wording import shorten
from bestarm.reading.linking.frames import Computed, all_columns, figures, label_of, resampled
from bestarm.reading.linking.metrics import Recipe, tree_of, value_of_unit, value_on_rows
from bestarm.reading.linking.quantiles import linearized
from bestarm.reading.sources.table import Column, Frame, Table, as_ones
from bestarm.reading.sql.building import Scope
from bestarm.reading.sql.columns import Columns
from bestarm.reading.sql.tree import EVERY_ROW, Node


def filtered(frame: Frame, where: str, is_kept: nw.Expr, noun: str) -> tuple[Frame, str]:
    """Return what passes, and a note."""
    passing = frame.filter(is_kept)
    before, after = (figures(own, count=nw.len())["count"] for own in (frame, passing))
    if not after:
        raise InputError(f"No {noun} passes {option('where', shorten(where))}. Check its labels.")
    return passing, f"Kept the {after:,} of {before:,} {noun}s for which {shorten(where, 200)}."


def where_applied(table: Table, where: str, decimal: str | None) -> Table:
    scope = Scope(Columns(table, table.frame, decimal))
    frame, note = filtered(table.frame, where, scope.truth(tree_of(where, scope)), "row")
    return resampled(replace(table, notes=(*table.notes, note)), frame, all_columns(table))


def needs_units(recipe: Recipe) -> bool:
    """Say whether a metric is more than the later steps can do with a unit's several rows."""
    if recipe.bottom:
        return any(side.operation not in ("sum", "count") for side in recipe.sides)
    return not (recipe.top.operation in ("sum", "count", "avg", "max") or _is_any(recipe.top))


def _is_any(node: Node) -> bool:
    return (
        node.operation == "gt" and node.parts[0].operation == "count" and node.parts[1].value == 0
    )


def with_metrics(
    table: Table, recipes: dict[str, Recipe], rows: Scope, arms: list[Column]
) -> Table:
    """Each row is taken as a unit. `arms` are the columns that a quantile is apart for."""

    def of_one_row(aggregate: Node) -> nw.Expr:
        value = value_on_rows(aggregate, rows)
        is_of_some_rows = (
            aggregate.parts[1] != EVERY_ROW or rows.kind(aggregate.parts[0]) == "truth"
        )
        has_a_zero = aggregate.operation == "count" or (
            aggregate.operation == "sum" and is_of_some_rows
        )
        return value.fill_null(0.0) if has_a_zero else value

    units = replace(rows, aggregate=of_one_row)
    computed = {}
    for text, (top, bottom, subject) in recipes.items():
        if top.operation == "quantile":
            value = value_on_rows(top, rows)
            group = label_of(arms) if arms else rows.everywhere(0.0).cast(nw.String)
            linear = linearized(table.frame, value, group, None, top.value).fill_null(0.0)
            count = as_ones(~value.is_null())
            computed[text] = Computed(linear, count, subject, {"is_quantile": True})
            continue
        merge = {"count": "sum"}.get(top.operation, top.operation) if top.is_aggregate else None
        how = {
            "merge": "max" if merge == "min" else merge,
            "skips_blanks": merge in ("avg", "max", "min"),
        }
        below = bottom and value_of_unit(bottom, units)
        computed[text] = Computed(value_of_unit(top, units), below, subject, {} if bottom else how)
    return resampled(table, table.frame, all_columns(table), computed)
