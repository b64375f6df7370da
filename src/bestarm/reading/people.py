"""A finished test as a row for each person: their arm, their outcome and their features."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from bestarm.core.arrays import Floats, Ints
from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.core.spec import Names, Spec
from bestarm.core.wording import listing
from bestarm.reading import exported
from bestarm.reading import vocabulary as v
from bestarm.reading.features import could_describe, expressions_of
from bestarm.reading.guessing.evidence import Guesses
from bestarm.reading.guessing.steps import guess_columns
from bestarm.reading.results import Purpose, Tables
from bestarm.reading.roles import columns_in_use, free_columns
from bestarm.reading.sources.table import Column, Table, collect
from bestarm.reading.units.first_pass import first_pass
from bestarm.reading.units.layout import Layout
from bestarm.reading.units.rows import rows_of

MAX_FEATURES = 100
_FEATURE = "feature:"  # keeps their names apart from those of the other columns
_OF_THE_OUTCOME = v.CONVERSION | v.MONEY | v.TRANSACTION | {"visit", "retention", "post"}


@dataclass(frozen=True, eq=False)
class People:
    """`arm` and `period` are positions. `skipped` names the columns that look like outcomes."""

    arm: Ints
    period: Ints
    outcome: Floats
    features: pl.DataFrame
    skipped: tuple[str, ...]


def read_people(tables: Tables, spec: Spec, arms: tuple[str, ...], features: Names) -> People:
    """`spec` has every guess filled in, and `arms` are the names that it gave."""
    first_tables, purpose = list(tables.first), Purpose()
    if exported.COLUMN in first_tables[0].columns:
        export = exported.Export.of(first_tables[0])
        first_tables, purpose = [export.table(first_tables[0])], Purpose(numbered_arms=export.arms)
    table = replace(guess_columns(first_tables, Guesses(spec, spec), needs_arms=True), typed=None)
    layout = Layout.of(table, spec, purpose)
    formula = layout.metrics[0].named.formula
    if not layout.per_unit or layout.exposed or formula.bottom:
        raise InputError(
            "A rule needs a row for every person, with one outcome and their features. These rows "
            "are totals, only those who converted, or a ratio."
        )
    columns, skipped = _feature_columns(table, spec, features)
    described = expressions_of(table, columns, spec.decimal)
    rows = rows_of(table, layout, {_FEATURE + name: own for name, own in described.items()})
    labels = first_pass(table, layout).labels
    found = collect(rows.frame).to_polars()

    names = labels["arm"].names
    codes = {
        cell: arms.index(names[at])
        for cell, at in labels["arm"].codes.items()
        if at >= 0 and names[at] in arms
    }
    periods = labels["period"].codes if "period" in labels else None
    found = found.with_columns(
        arm=pl.col("arm").replace_strict(codes, default=None, return_dtype=pl.Int64),
        period=pl.col("period").replace_strict(periods, default=0, return_dtype=pl.Int64)
        if periods
        else 0,
    )
    if layout.unit:
        is_rate = found["value0"].drop_nulls().is_in([0.0, 1.0]).all()
        found = _a_row_each(found, formula.top.merge or ("max" if is_rate else "sum"))
    if (spec.blank or formula.blank) == "skip" or formula.top.merge == "avg":
        found = found.drop_nulls("value0")
    found = found.drop_nulls("arm")
    return People(
        arm=found["arm"].to_numpy(),
        period=found["period"].to_numpy().astype(np.int64),
        outcome=found["value0"].fill_null(0).to_numpy(),
        features=found.select(
            pl.nth(found.get_column_index(_FEATURE + name)).alias(name) for name in described
        ),
        skipped=skipped,
    )


def _feature_columns(
    table: Table, spec: Spec, given: Names
) -> tuple[list[Column], tuple[str, ...]]:
    skipped: list[Column] = []
    if given:
        columns, in_use = (
            list(dict.fromkeys(table.find_all(given, "features"))),
            columns_in_use(table, spec),
        )
        for column in columns:
            if in_use.get(column) in ("arm", "unit", "conversions", "value") or column.is_date:
                raise InputError(
                    f"{column.name} is the arm, the outcome, an ID or a date, so it is no feature. "
                    f"Take it out of {option('features')}."
                )
    else:
        columns = [own for own in free_columns(table, spec) if could_describe(own)]
        skipped = [own for own in columns if own.is_measure and _is_named_as_an_outcome(own.name)]
        columns = [own for own in columns if own not in skipped]
    if not 0 < len(columns) <= MAX_FEATURES:
        raise InputError(
            f"A rule needs 1 to {MAX_FEATURES} features: columns that were known before the test. The "
            f"columns are {listing(table.columns, most=20)}. Name some with {option('features')}."
        )
    return columns, tuple(own.name for own in skipped)


def _is_named_as_an_outcome(name: str) -> bool:
    is_so = v.is_conversion(name) or v.mentions(name, _OF_THE_OUTCOME)
    return is_so and not v.mentions(name, v.EARLIER | {"last"})


def _a_row_each(rows: pl.DataFrame, merge: str) -> pl.DataFrame:
    """A person keeps their first features. One who saw several arms has none."""
    if merge == "once":
        raise InputError("A rule cannot count each order once. Export a row for each person.")
    value, arm = pl.col("value0"), pl.col("arm").drop_nulls()
    merged = {"sum": value.sum(), "max": value.max(), "avg": value.mean()}[merge]
    kept = [
        "arm",
        "period",
        "value0",
        *(name for name in rows.columns if name.startswith(_FEATURE)),
    ]
    with_ids = (
        rows.drop_nulls("unit")
        .group_by("unit", maintain_order=True)
        .agg(
            pl.when(arm.n_unique() == 1).then(arm.first()).alias("arm"),
            pl.when(value.count() > 0).then(merged).alias("value0"),
            pl.col("period").min(),
            pl.selectors.starts_with(_FEATURE).drop_nulls().first(),
        )
    )
    return pl.concat([with_ids.select(kept), rows.filter(pl.col("unit").is_null()).select(kept)])
