"""A second pass, for what the first could not know: which IDs repeat, what blanks mean, and caps."""

from dataclasses import replace

import narwhals as nw
import polars as pl

from bestarm.core.wording import listing, plural, plural_of
from bestarm.reading import vocabulary as v
from bestarm.reading.sources.table import ROW, Frame, Table, as_ones, collect, looked_up, text_of
from bestarm.reading.units.caps import Capped, capped, positions_to_cap
from bestarm.reading.units.first_pass import FirstPass, left_out_note
from bestarm.reading.units.labels import NO_LABEL, NOT_A_ROW
from bestarm.reading.units.layout import Layout
from bestarm.reading.units.merging import merged
from bestarm.reading.units.recipes import Recipe, Recipes
from bestarm.reading.units.rows import rows_of, with_own_clusters
from bestarm.reading.units.summaries import summarize_units

_SEGMENT_CODES = 128  # more than there can be segments
_BUSY_ROWS, _BUSY_SHARE, _BUSY_FACTOR = 20, 0.01, 10  # an ID with this many rows is suspect


def groups_of_units(
    table: Table, layout: Layout, first: FirstPass, recipes: Recipes
) -> tuple[pl.DataFrame, list[str]]:
    """Return the summaries of the units that have an arm, and notes.

    Each has a `last_arm`, which differs from its `arm` for units that were seen in several.
    """
    groups, notes = first.groups.with_columns(last_arm=pl.col("arm")), list[str]()
    has_blanks = len(recipes.columns) > 1 and any(facts.blanks for facts in first.facts)
    if layout.per_unit and (first.units_repeat or has_blanks or layout.spec.cap is not None):
        if any(measure.term.order for measure in layout.measures):
            rows = rows_of(table, layout)
            first = replace(
                first, rows=with_own_clusters(rows) if first.rows.has_own_clusters else rows
            )
        groups, notes = _summarize_again(layout, first, recipes)
    return groups.filter(pl.col("arm") >= 0), notes + _armless_notes(groups, layout, first)


def _summarize_again(
    layout: Layout, first: FirstPass, recipes: Recipes
) -> tuple[pl.DataFrame, list[str]]:
    coded, notes = _capped(_coded(first), layout, first, recipes, of_rows=True)
    rows = _mergeable(coded, layout, first, recipes)
    if first.units_repeat:
        groups, more = _merged_summary(rows, layout, first, recipes)
    else:
        groups, more = _summary(rows, layout, first, recipes)
    return groups, notes + more


def _merged_summary(
    rows: Frame, layout: Layout, first: FirstPass, recipes: Recipes
) -> tuple[pl.DataFrame, list[str]]:
    total = int(first.groups["rows"].sum())
    is_switchback = layout.clustering is not None and layout.clustering.is_switchback
    columns = recipes.columns[: len(layout.measures)]
    units = merged(rows.drop_nulls("unit"), columns, total, within_clusters=is_switchback)
    groups, notes = _summary(units, layout, first, recipes)

    # Both of these are rare, and looking for them costs a pass, so that waits for a sign of them.
    placeholders = _placeholder_ids(units, groups, total)
    without_id = total - int(groups["rows"].sum())
    if not (placeholders or without_id):
        return groups, notes
    if placeholders:
        units = units.filter(~nw.col("unit").is_in(list(placeholders)))
    units = nw.concat([units, rows.filter(nw.col("unit").is_null())])
    groups, notes = _summary(units, layout, first, recipes)
    unit, noun = layout.spec.unit, layout.noun
    if without_id:
        notes.append(f"Counted {plural(without_id, 'row')} with no {unit} as one {noun} each.")
    if placeholders:
        names = listing(repr(text_of(own)) for own in placeholders)
        notes.append(
            f"Left out {sum(placeholders.values()):,} of {plural(total, 'row')}: their {unit} is "
            f"{names}, which stands in for many {plural_of(noun)}."
        )
    return groups, notes


def _coded(first: FirstPass) -> Frame:
    """Return the rows with codes for keys, and null for a key that has no label."""
    codes = {}
    for key, labels in first.labels.items():
        known = {cell: code for cell, code in labels.codes.items() if code != NO_LABEL}
        code = looked_up(first.rows.frame, nw.col(key), known, nw.Int32)
        codes[key] = code if known else nw.lit(None, nw.Int32)
    frame = first.rows.frame.with_columns(**codes).filter(nw.col("arm").fill_null(0) != NOT_A_ROW)
    frame = frame.with_columns(last_arm=nw.col("arm"))
    return frame.drop_nulls("test") if "test" in codes else frame


def _mergeable(frame: Frame, layout: Layout, first: FirstPass, recipes: Recipes) -> Frame:
    """Return the rows in the form that `merged` takes and gives."""
    cells = {key: nw.col(key) for key in (*layout.group_keys, "last_arm")}
    if first.units_repeat:
        cells["unit"] = nw.col("unit")
        is_exposure = ~nw.col("arm").is_null()
        if "period" in cells:
            cells["period"] = nw.when(is_exposure).then(nw.col("period"))
        if "segment" in cells:
            cells["segment"] = nw.when(is_exposure).then(_segment_in_order(frame))
    for at in range(len(layout.measures)):
        cells |= _value(at, recipes.columns[at], first.units_repeat)
    return frame.select(**cells, rows=nw.lit(1, nw.Int64))


def _capped(
    frame: Frame, layout: Layout, first: FirstPass, recipes: Recipes, of_rows: bool
) -> tuple[Frame, list[str]]:
    """An average is of rows, so its rows are capped. Any other metric has its units capped."""
    if layout.spec.cap is None:
        return frame, []
    columns = [
        Capped(at, recipes.columns[at].name, has_negatives=first.facts[at].lowest < 0)
        for at in positions_to_cap(recipes)
        if (recipes.columns[at].merge == "avg") == of_rows
    ]
    is_counted = nw.col("arm") == nw.col("last_arm")
    if excluded := first.labels["arm"].excluded:
        is_counted &= ~nw.col("arm").is_in(excluded)
    return capped(frame, is_counted, columns, float(layout.spec.cap), "test" in layout.keys)


def _segment_in_order(frame: Frame) -> nw.Expr:
    """Pack a row's place in time above its segment, so that a unit's lowest is its first."""
    names = frame.collect_schema().names()
    order = nw.lit(0, nw.Int64)
    if "moment" in names:
        order = nw.col("moment").fill_null(0).floor().cast(nw.Int64).clip(0)
    else:
        if "period" in names:
            order = nw.col("period").fill_null(0).cast(nw.Int64) * 2**36
        if ROW in names:
            order = order + nw.col(ROW).cast(nw.Int64)
    return order * _SEGMENT_CODES + nw.col("segment").fill_null(NO_LABEL) + 1


def _value(at: int, recipe: Recipe, units_repeat: bool) -> dict[str, nw.Expr]:
    value = nw.col(f"value{at}")
    if recipe.needs is not None:
        value = nw.when(~nw.col(f"value{recipe.needs}").is_null()).then(value)
    if recipe.blank_rows_count:
        value = value.fill_null(0)
    if not units_repeat or recipe.merge == "max":
        return {f"value{at}": value}
    count = as_ones(~value.is_null(), nw.Int64)
    if recipe.merge == "avg":
        value = value - (recipe.fill or 0)
    if recipe.merge == "once":  # each line gets its share of the order
        order = f"order{at}"
        lines = value.count().over("unit", order)
        value = nw.when(nw.col(order).is_null()).then(value).otherwise(value / lines.clip(1))
    if recipe.fill == 0 and recipe.merge != "avg":
        return {f"value{at}": value}  # no value and a sum of zero are then the same
    return {f"value{at}": value, f"count{at}": count}


def _summary(
    units: Frame, layout: Layout, first: FirstPass, recipes: Recipes
) -> tuple[pl.DataFrame, list[str]]:
    units = _with_unknown_as_null(units, recipes)
    units, notes = _capped(units, layout, first, recipes, of_rows=False)
    units = _filled(units, recipes)
    if first.units_repeat and "segment" in layout.keys:
        units = units.with_columns(segment=nw.col("segment") % _SEGMENT_CODES - 1)

    keys = [*layout.group_keys, "last_arm"]
    if recipes.columns[0].fill is None:  # a unit with no outcome leaves the other columns too
        units, keys = units.with_columns(unknown=nw.col("value0").is_null()), [*keys, "unknown"]
    more = {"rows": nw.col("rows").sum(), "most_rows": nw.col("rows").max()}
    groups = summarize_units(units, keys, len(recipes.columns), recipes.pairs, layout, more)
    return groups.with_columns(pl.col(*layout.keys).fill_null(NO_LABEL)), notes


def _with_unknown_as_null(units: Frame, recipes: Recipes) -> Frame:
    """A sum of no values is zero in some engines, which must not pass for a value."""
    names = units.collect_schema().names()
    for at in range(len(recipes.columns)):
        if f"count{at}" in names:
            known = nw.when(nw.col(f"count{at}") > 0).then(nw.col(f"value{at}"))
            units = units.with_columns(known.alias(f"value{at}"))
    return units


def _filled(units: Frame, recipes: Recipes) -> Frame:
    values = {}
    for at, recipe in enumerate(recipes.columns):
        value = nw.col(f"value{at}")
        if recipe.counts is not None:
            is_average = recipes.columns[recipe.counts].merge == "avg"
            has_value = ~nw.col(f"value{recipe.counts}").is_null()
            value = (
                nw.col(f"count{recipe.counts}").cast(nw.Float64)
                if is_average
                else as_ones(has_value)
            )
        elif recipe.merge == "avg":
            value = value.fill_null(0) + (recipe.fill or 0)
        elif recipe.fill is not None:
            value = value.fill_null(recipe.fill)
        values[f"value{at}"] = value
    return units.with_columns(**values)


def _placeholder_ids(units: Frame, groups: pl.DataFrame, total: int) -> dict[object, int]:
    """Find IDs such as "undefined", with their rows: far too many, and of no one unit."""
    usual = total / max(int(groups["units"].sum()), 1)
    suspect = max(_BUSY_ROWS, _BUSY_SHARE * total, _BUSY_FACTOR * usual)
    if not (groups["most_rows"] >= suspect).any():
        return {}
    busy = units.filter(nw.col("rows") >= suspect).select("unit", "rows", "arm", "last_arm")
    found: dict[object, int] = {}
    for unit, rows, arm, last_arm in collect(busy).iter_rows():
        text = text_of(unit).casefold()
        is_named_so = text in v.NOT_SET | v.MAYBE_NOT_SET | {"anonymous"} or not text.strip("0-")
        if arm != last_arm or is_named_so:
            found[unit] = found.get(unit, 0) + rows
    return found


def _armless_notes(groups: pl.DataFrame, layout: Layout, first: FirstPass) -> list[str]:
    if first.groups["arm"].min() != NO_LABEL:
        return []
    is_armless = pl.col("arm") == NO_LABEL
    before, after = first.groups.filter(is_armless), groups.filter(is_armless)
    labels = [text for text in dict.fromkeys(map(text_of, before["arm_cell"])) if text]
    reason = f"named {listing(labels)}" if labels else f"with no {layout.name_of('arm')}"
    notes = left_out_note(after, reason)
    if joined := int(before["rows"].sum()) - int(after["rows"].sum()):
        notes.append(
            f"Counted {plural(joined, 'row')} {reason} in the arm of the same {layout.spec.unit}."
        )
    return notes
