"""What the steps of linking do with frames of any engine."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import narwhals as nw

from bestarm.core.errors import InputError
from bestarm.reading.sources.table import Column, Derived, Frame, Table, as_ones, collect, of_frame


class Computed(NamedTuple):
    """A metric as expressions. `subject` names what it measures; `how` has the rest of a `Derived`."""

    top: nw.Expr
    bottom: nw.Expr | None
    subject: str
    how: Mapping[str, Any] = {}


def left_join(left: Frame, right: Frame, on: str | list[str], keeps_order: bool = False) -> Frame:
    """polars holds the right side in memory, and streams the left. Its order costs fourfold."""
    if left.implementation != right.implementation:
        raise InputError(
            f"One table is in {left.implementation}, and another in {right.implementation}. Give all "
            "as files and polars or pandas frames, or all from one database."
        )
    if not left.implementation.is_polars():
        return left.join(right, on=on, how="left")
    joined: Frame = nw.from_native(
        left.to_native().join(
            right.to_native(),
            on=on,
            how="left",
            maintain_order="left" if keeps_order else "none",
            build_side="force_right",
        )
    )
    return joined


def kept(frame: Frame) -> Frame:
    """Work out a small frame that is read several times. Another engine keeps its own rows."""
    return collect(frame).lazy() if frame.implementation.is_polars() else frame


def figures(frame: Frame, **aggregates: nw.Expr) -> dict[str, Any]:
    return next(collect(frame.select(**aggregates)).iter_rows(named=True))


def as_number(is_so: nw.Expr) -> nw.Expr:
    """1 where it holds, and 0 where it does not or is unknown."""
    return as_ones(is_so.fill_null(False))


def label_of(columns: Sequence[Column]) -> nw.Expr:
    """One text for the cells of these columns, whatever their capitals."""
    texts = [column.text.str.to_lowercase() for column in columns]
    return nw.concat_str(texts, separator=" / ") if len(texts) > 1 else texts[0]


def resampled(
    table: Table,
    frame: Frame,
    columns: Sequence[Column],
    metrics: Mapping[str, Computed] = {},
    covariates: Mapping[str, nw.Expr] = {},
) -> Table:
    """Make a table of these columns of a changed frame, with some more that are worked out."""
    cells = {f"__covariate{at}": value for at, value in enumerate(covariates.values())}
    for at, metric in enumerate(metrics.values()):
        cells[f"__top{at}"] = metric.top
        if metric.bottom is not None:
            cells[f"__bottom{at}"] = metric.bottom
    places = [key for key in frame.columns if key.startswith("__") and key.endswith("__")]
    keys = dict.fromkeys([*places, *(column.key for column in columns)])
    frame = frame.with_columns(**cells) if cells else frame
    sampled = of_frame(frame.select(*keys, *cells))
    found = sampled.columns

    named = {
        own.name: replace(found[own.key], name=own.name) for own in columns if own.key in found
    }
    for at, text in enumerate(covariates):
        named[text] = replace(found[f"__covariate{at}"], name=f"{text} before the exposure")
    derived = {}
    for at, (text, metric) in enumerate(metrics.items()):
        top, bottom = replace(found[f"__top{at}"], name=metric.subject), found.get(f"__bottom{at}")
        derived[text] = Derived(
            top, bottom and replace(bottom, name=_denominator(text)), **metric.how
        )
    return Table(
        frame=sampled.frame,
        columns=named,
        is_complete=sampled.is_complete,
        notes=table.notes,
        separator=table.separator,
        sheet=table.sheet,
        derived=derived,
    )


def _denominator(text: str) -> str:
    _, slash, bottom = text.rpartition("/")
    return bottom.strip() if slash and bottom.count("(") == bottom.count(")") else "row"


def all_columns(table: Table) -> list[Column]:
    """With the one that says which file a row came from, which may hold the arms."""
    return [*table.columns.values(), *filter(None, [table.origin])]
