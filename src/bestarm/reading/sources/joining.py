"""Put files or sheets with the same columns one below the other."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import narwhals as nw
import polars as pl

from bestarm.core.errors import InputError
from bestarm.core.wording import listing
from bestarm.reading.sources.table import ORIGIN, ROW, SAMPLE_ROWS, Column, Frame, Table
from bestarm.reading.vocabulary import letters


class Part(NamedTuple):
    """A file or a sheet. `constants` are columns that have one value in all its rows."""

    name: str
    table: Table
    constants: Mapping[str, str] = {}


def heading_of(table: Table) -> frozenset[str]:
    """What two tables must share to be joined."""
    return frozenset(map(letters, table.columns))


def joined(parts: Sequence[Part], kind: str) -> Table:
    """`kind` is "file" or "sheet", and names the column that says where a row came from."""
    first = parts[0].table
    _check_alike(parts, kind)
    constants = [
        name for name in dict.fromkeys(n for part in parts for n in part.constants)
        if name not in first.columns
    ]  # fmt: skip

    def scan(types: Mapping[str, Any]) -> Frame:
        frames = [_frame_of(part, list(first.columns), constants, types) for part in parts]
        whole: Frame = nw.from_native(pl.concat(frames, how="diagonal_relaxed"))
        return whole

    def carefully() -> Table:
        slower = [
            part._replace(table=part.table.careful()) if part.table.careful else part
            for part in parts
        ]
        return joined(slower, kind)

    def shown_as_percent() -> set[float]:
        return {number for part in parts for number in part.table.shown_as_percent()}

    is_complete = all(part.table.is_complete for part in parts)
    is_complete &= sum(part.table.sampled for part in parts) < SAMPLE_ROWS
    sample = _sample(parts, constants, is_complete)
    return Table(
        frame=scan({}),
        columns={name: Column(name, name, sample[name]) for name in (*first.columns, *constants)},
        is_complete=is_complete,
        notes=(f"Read {len(parts):,} {kind}s as one.",) if len(parts) > 1 else (),
        separator=first.separator,
        origin=Column(kind if kind not in first.columns else ORIGIN, ORIGIN, sample[ORIGIN]),
        shown_as_percent=shown_as_percent,
        typed=scan if all(part.table.typed for part in parts) else None,
        careful=carefully if any(part.table.careful for part in parts) else None,
    )


def _check_alike(parts: Sequence[Part], kind: str) -> None:
    first = parts[0]
    for part in parts:
        odd = heading_of(part.table) ^ heading_of(first.table)
        if odd:
            names = [n for n in (*part.table.columns, *first.table.columns) if letters(n) in odd]
            raise InputError(
                f"The {kind}s {part.name} and {first.name} differ in the column "
                f"{listing(sorted(names))}. Name only {kind}s that have the same columns, or join them first."
            )


def _frame_of(
    part: Part, names: list[str], constants: list[str], types: Mapping[str, Any]
) -> pl.LazyFrame:
    table = part.table
    keys = {name: table.find(name, "data").key for name in names}
    own_types = {keys[name]: kind for name, kind in types.items() if name in keys}
    frame: pl.LazyFrame = (table.typed(own_types) if table.typed else table.frame).to_native()
    return frame.select(
        pl.col(ROW).cast(pl.Int64),
        *(pl.col(key).alias(name) for name, key in keys.items()),
        *(pl.lit(part.constants.get(name), pl.String).alias(name) for name in constants),
        pl.lit(part.name).alias(ORIGIN),
    )


def _sample(parts: Sequence[Part], constants: list[str], is_complete: bool) -> dict[str, list[str]]:
    """Take some rows of every part, since each may hold one arm or one day."""
    each = SAMPLE_ROWS if is_complete else max(SAMPLE_ROWS // len(parts), 1)
    names = list(parts[0].table.columns)
    sample: dict[str, list[str]] = {name: [] for name in (*names, *constants, ORIGIN)}
    for part in parts:
        rows = min(each, part.table.sampled)
        for name in names:
            sample[name] += part.table.find(name, "data").cells[:rows]
        for name in constants:
            sample[name] += [part.constants.get(name, "")] * rows
        sample[ORIGIN] += [part.name] * rows
    return sample
