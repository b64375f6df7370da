"""A second pass over visitors' rows, for what the first could not know: repeats, blanks and caps."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import polars as pl

from bestarm.errors import InputError
from bestarm.reading.measures import Measures, suffix
from bestarm.reading.rows import Rows
from bestarm.reading.table import Frame, collect
from bestarm.wording import number


@dataclass(frozen=True)
class Repeats:
    all_named: bool
    possible: bool


def find_repeats(rows: Rows, count: int) -> Repeats:
    unit = nw.col("unit")
    units = rows.frame.select(unit).drop_nulls()
    if not units.implementation.is_polars():
        named, distinct = collect(units.select(named=unit.count(), distinct=unit.n_unique())).row(0)
        return Repeats(named == count, distinct < named)
    # Sorting hashes takes eight bytes an ID, a fraction of what a hash table does.
    hashed = units.to_native().select(pl.col("unit").hash()).collect(engine="streaming")
    hashes = hashed.to_series().to_numpy(writable=True)
    hashes.sort()
    return Repeats(len(hashes) == count, bool((hashes[1:] == hashes[:-1]).any()))


def coded_visitors(
    rows: Rows,
    codes: Mapping[str, Mapping[Any, int]],
    measures: Measures,
    is_rate: bool,
    repeats: Repeats,
) -> Frame:
    """Return a row per visitor, with numbers for keys, `rows`, and `mixed` if they saw several arms."""
    coded = {
        key: nw.col(key).replace_strict(dict(codes[key]), default=-1, return_dtype=nw.Int32)
        for key in rows.keys
    }
    # A visitor converted if any row did, has one past, and has the sum of their values.
    summed = {"outcome": not is_rate} | {
        f"outcome{at}": extra.role != "covariate" and not extra.is_rate
        for at, extra in measures.extras.items()
        if extra.role != "known"
    }
    frame = rows.frame.select(*["unit"] * repeats.possible, *summed, **coded).filter(
        nw.col("arm") >= 0
    )
    single = {"mixed": nw.lit(False), "rows": nw.lit(1, nw.Int64)}
    if not repeats.possible:
        frame = frame.with_columns(**single)
    else:
        units = (
            frame.drop_nulls("unit")
            .group_by("unit", *(key for key in rows.keys if key == "test"))
            .agg(
                *(nw.col(key).min() for key in rows.keys if key != "test"),
                *(
                    nw.col(name).sum() if adds else nw.col(name).max()
                    for name, adds in summed.items()
                ),
                **{f"known_{name}": nw.col(name).count() for name, adds in summed.items() if adds},
                last_arm=nw.col("arm").max(),
                rows=nw.len(),
            )
            .select(
                *rows.keys,
                *(
                    (
                        nw.when(nw.col(f"known_{name}") > 0).then(nw.col(name))
                        if adds
                        else nw.col(name)
                    ).alias(name)
                    for name, adds in summed.items()
                ),
                mixed=nw.col("arm") != nw.col("last_arm"),
                rows=nw.col("rows").cast(nw.Int64),
            )
        )
        nameless = frame.filter(nw.col("unit").is_null()).select(*rows.keys, *summed, **single)
        frame = units if repeats.all_named else nw.concat([units, nameless])
    return frame


def filled(frame: Frame, measures: Measures) -> Frame:
    columns = {
        f"outcome{at}": (~nw.col(f"outcome{extra.of}").is_null()).cast(nw.Float64)
        if extra.role == "known"
        else nw.col(f"outcome{at}").fill_null(extra.fill)
        for at, extra in measures.extras.items()
    }
    return frame.with_columns(**columns) if columns else frame


def capped(
    frame: Frame, columns: Mapping[int, str], share: float, by_test: bool, notes: list[str]
) -> Frame:
    """Cap each column at a percentile of all arms together; an arm's own would hide its effect."""
    names = {f"outcome{suffix(at)}": name for at, name in columns.items()}
    caps = [nw.col(name).quantile(share, "linear") for name in names]
    found = collect(frame.group_by("test").agg(*caps) if by_test else frame.select(*caps))
    for name, label in names.items():
        values = found[name].to_list()
        if by_test:
            limit: Any = nw.col("test").replace_strict(
                found["test"].to_list(), values, default=None, return_dtype=nw.Float64
            )
        elif (limit := values[0]) is None:
            continue
        elif limit == 0:
            raise InputError(
                f"{label} is 0 for {share:.4g} of the visitors or more, so the cap would "
                "erase it. Raise --cap."
            )
        frame = frame.with_columns(
            nw.when(nw.col(name) > limit).then(limit).otherwise(nw.col(name)).alias(name)
        )
        at = "in each test" if by_test else f"at {number(limit)}"
        notes.append(f"Capped {label} {at}, the {100 * share:g}% point of all arms.")
    return frame
