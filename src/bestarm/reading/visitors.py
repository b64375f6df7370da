"""A second pass over visitors' rows, for what the first could not know: repeats, blanks and caps."""

from array import array
from collections.abc import Callable, Mapping
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from bestarm.core.errors import InputError, as_fraction, check_number
from bestarm.core.wording import number
from bestarm.reading.aggregate import summarize_visitors
from bestarm.reading.blanks import arrays_of, holds_yes_no
from bestarm.reading.labels import Labels
from bestarm.reading.measures import Measures, suffix
from bestarm.reading.options import Options
from bestarm.reading.rows import Rows
from bestarm.reading.table import Frame, collect

_FIRST_CHECK, _STEP_ROWS = 1 << 20, 4_000_000


def revisit(
    groups: pl.DataFrame, rows: Rows, labels: dict[str, Labels], options: Options, notes: list[str]
) -> pl.DataFrame:
    """Summarize the visitors again if need be; else return the first pass's `groups`."""
    measures, layout = rows.measures, rows.layout
    repeats = bool(layout.unit) and may_repeat(rows)
    counts = groups.select(pl.selectors.starts_with("visitors")).sum().row(0)
    has_blanks = bool(measures.extras) and min(counts) < groups["units"].sum()
    if not (repeats or has_blanks or options.cap is not None):
        return groups
    is_rate = not options.value and holds_yes_no(arrays_of(groups))
    codes = {key: found.codes for key, found in labels.items()}
    total = int(groups["rows"].sum())
    for nameless in (False, True):  # rows with no ID are rare, and looking for them costs a pass
        frame, said = coded_visitors(rows, codes, total, is_rate, repeats, nameless), list[str]()
        if options.cap is not None:
            frame = capped(frame, _values_among(rows, is_rate), options.cap, bool(layout.by), said)
        frame, keys = filled(frame, measures), [*rows.keys, "mixed"]
        if measures.extras:  # a visitor with no outcome may have to leave the other columns too
            frame, keys = (
                frame.with_columns(unknown=nw.col("outcome").is_null()),
                [*keys, "unknown"],
            )
        found = summarize_visitors(
            frame, keys, measures, rows.keeps_values, rows=nw.col("rows").sum()
        )
        if found["rows"].sum() == total:
            break
    notes += said
    return found


def _values_among(rows: Rows, is_rate: bool) -> dict[int, str]:
    measures = rows.measures
    columns = (
        {} if is_rate or measures.metrics[0].denominator else {0: rows.layout.measures["outcome"]}
    )
    columns |= {
        at: x.name for at, x in measures.extras.items() if x.role == "metric" and not x.is_rate
    }
    if not columns:
        raise InputError(
            "--cap is for values such as revenue, and there are only rates and ratios here. Drop it."
        )
    return columns


def may_repeat(rows: Rows) -> bool:
    unit = nw.col("unit")
    units = rows.frame.select(unit).drop_nulls()
    if not units.implementation.is_polars():
        return bool(collect(units.select(unit.n_unique() < unit.count())).item())
    # Sorted hashes take eight bytes an ID, a fraction of a hash table. They are checked each time
    # they grow fourfold, so that memory follows the IDs and not the rows.
    seen, checked = array("Q"), _FIRST_CHECK // 4

    def repeated() -> bool:
        hashes = np.frombuffer(seen, np.uint64)
        hashes.sort()
        return bool((hashes[1:] == hashes[:-1]).any())

    for batch in (
        units.to_native().select(pl.col("unit").hash()).collect_batches(maintain_order=False)
    ):
        seen.frombytes(batch.to_series().to_numpy().view(np.uint8).data)
        if (count := len(seen)) >= 4 * checked:
            if repeated():
                return True
            checked = count
    return repeated()


def coded_visitors(
    rows: Rows,
    codes: Mapping[str, Mapping[Any, int]],
    total: int,
    is_rate: bool,
    repeats: bool,
    nameless: bool,
) -> Frame:
    """Return a row per visitor, with numbers for keys, `rows`, and `mixed` if they saw several arms."""
    coded = {
        key: nw.col(key).replace_strict(dict(codes[key]), default=-1, return_dtype=nw.Int32)
        for key in rows.keys
    }
    # A visitor converted if any row did, has one past, and has the sum of their values.
    summed = {"outcome": not is_rate} | {
        f"outcome{at}": extra.role != "covariate" and not extra.is_rate
        for at, extra in rows.measures.extras.items()
        if extra.role != "known"
    }
    frame = rows.frame.select(*["unit"] * repeats, *summed, **coded).filter(
        nw.col(key) >= 0 for key in coded if key in ("arm", "test")
    )
    frame = frame.with_columns(last_arm=nw.col("arm"), rows=nw.lit(1, nw.Int64))
    if repeats:
        identity = ["unit", *(key for key in rows.keys if key == "test")]
        order = frame.collect_schema().names()

        def merged(frame: Frame) -> Frame:
            """Merge each unit's rows into one of the same form, so that it can be done in steps."""
            sums = [name for name, adds in summed.items() if adds]
            return (
                frame.group_by(identity)
                .agg(
                    *(nw.col(key).min() for key in rows.keys if key != "test"),
                    *(nw.col(name).sum() for name in (*sums, "rows")),
                    *(nw.col(name).max() for name in (*summed, "last_arm") if name not in sums),
                    **{f"known_{name}": nw.col(name).count() for name in sums},
                )
                .with_columns(
                    *(
                        nw.when(nw.col(f"known_{name}") > 0).then(nw.col(name)).alias(name)
                        for name in sums
                    ),
                    rows=nw.col("rows").cast(nw.Int64),
                )
                .select(order)
            )

        units = _in_steps(frame.drop_nulls("unit"), total, merged)
        frame = nw.concat([units, frame.filter(nw.col("unit").is_null())]) if nameless else units
    return frame.with_columns(mixed=nw.col("arm") != nw.col("last_arm"))


def _in_steps(frame: Frame, total: int, merged: Callable[[Frame], Frame]) -> Frame:
    """polars holds all rows of a grouping by many keys, so it is fed a part at a time."""
    if total <= 3 * _STEP_ROWS or not frame.implementation.is_polars():
        return merged(frame)
    parts, waiting = [frame.head(0).collect().to_native()], 0

    def merge() -> pl.DataFrame:
        together: Frame = nw.from_native(pl.concat(parts).lazy())
        units: pl.DataFrame = merged(together).to_native().collect(engine="streaming")
        return units

    for batch in frame.to_native().collect_batches(maintain_order=False):
        if waiting > max(_STEP_ROWS, 2 * len(parts[0])):
            parts, waiting = [merge()], 0
        parts.append(batch)
        waiting += len(batch)
    return nw.from_native(merge().lazy())


def filled(frame: Frame, measures: Measures) -> Frame:
    columns = {
        f"outcome{at}": (~nw.col(f"outcome{extra.of}").is_null()).cast(nw.Float64)
        if extra.role == "known"
        else nw.col(f"outcome{at}").fill_null(extra.fill)
        for at, extra in measures.extras.items()
    }
    return frame.with_columns(**columns) if columns else frame


def capped(
    frame: Frame, columns: Mapping[int, str], cap: float | str, by_test: bool, notes: list[str]
) -> Frame:
    """Cap each column at a percentile of all arms together; an arm's own would hide its effect."""
    share = check_number(as_fraction(cap, "--cap"), "--cap", 0.5, 1, ends=False)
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
