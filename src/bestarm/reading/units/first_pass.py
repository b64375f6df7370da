"""One pass over the rows as they are: their labels, their faults, and what each column holds."""

from dataclasses import dataclass

import narwhals as nw
import numpy as np
import polars as pl

from bestarm.core.arrays import divide
from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.core.wording import listing, plural, shorten
from bestarm.reading.results import Facts, Survey
from bestarm.reading.sources.repeats import has_repeats
from bestarm.reading.sources.table import ROW, Table, collect, text_of
from bestarm.reading.units import totals
from bestarm.reading.units.faults import place_of
from bestarm.reading.units.labels import NO_LABEL, NOT_A_ROW, Labels, labels_of
from bestarm.reading.units.layout import Layout
from bestarm.reading.units.rows import Rows, rows_of, with_own_clusters
from bestarm.reading.units.summaries import summarize_rows


@dataclass(frozen=True)
class FirstPass:
    """What one pass found.

    Attributes:
        groups: The rows' summaries, with codes for keys. Totals and repeated headers are gone.
        facts: For each measure.
        errors: The outcome's first fault in each test, by the test's name.
        further_errors: The first fault of each other measure, by its position.
    """

    rows: Rows
    groups: pl.DataFrame
    labels: dict[str, Labels]
    units_repeat: bool
    facts: list[Facts]
    errors: dict[str, InputError]
    further_errors: dict[int, InputError]
    notes: list[str]

    @property
    def survey(self) -> Survey:
        measures = self.rows.layout.measures
        facts = {
            (measure.term.column.key, measure.term.test): own
            for measure, own in zip(measures, self.facts, strict=True)
            if measure.category is None
        }
        return Survey(self.labels["arm"].names, self.units_repeat, facts)


def first_pass(table: Table, layout: Layout) -> FirstPass:
    rows = rows_of(table, layout)
    groups = summarize_rows(rows)
    if layout.clustering and not layout.clustering.are_runs and groups["cluster"].has_nulls():
        rows = with_own_clusters(rows)
        groups = summarize_rows(rows)
    notes = list(rows.notes)
    if not layout.per_unit:
        left_out = pl.col("left_out")
        subtotals = groups.filter(left_out == totals.SUBTOTAL)
        notes += left_out_note(subtotals, "that other rows already count")
        notes += left_out_note(groups.filter(left_out == totals.BLANK), "with blank figures")
        groups = groups.filter(left_out == totals.KEPT)
    labels = labels_of(groups, rows)
    groups, dropped = _coded(groups, labels, layout)
    units_repeat = layout.unit is not None and has_repeats(rows.frame, nw.col("unit"))

    # A row with no arm belongs to its unit, so it matters only if units have other rows.
    lowest_code = NO_LABEL if units_repeat else 0
    counted = groups.filter(
        pl.col("arm") >= lowest_code, ~pl.col("arm").is_in(labels["arm"].excluded)
    )
    if not (counted["arm"] >= 0).any():
        key = "test" if "test" in layout.keys else "arm"
        raise InputError(f"No row has a name in {layout.name_of(key)}. Choose another column.")
    errors = _date_errors(counted, layout) | _errors(counted, rows, 0)
    if errors and "test" not in layout.keys:
        raise errors[""]
    further = {at: _errors(counted, rows, at) for at in range(1, len(layout.measures))}
    sound = counted.filter(pl.col("fault0") == 0)
    units = _count_units(sound, rows, units_repeat)
    return FirstPass(
        rows=rows,
        groups=groups,
        labels=labels,
        units_repeat=units_repeat,
        facts=[_facts(sound, at, layout, units) for at in range(len(layout.measures))],
        errors=errors,
        further_errors={at: next(iter(found.values())) for at, found in further.items() if found},
        notes=notes + dropped + labels["arm"].notes + _early_note(counted, layout),
    )


def left_out_note(groups: pl.DataFrame, reason: str) -> list[str]:
    if groups.is_empty():
        return []
    count, where = int(groups["rows"].sum()), ""
    if ROW in groups.columns and count == len(groups):
        places = groups.sort(ROW).head(100).iter_rows(named=True)
        where = f" (row {listing(place_of(row).removeprefix('Row ') for row in places)})"
    return [f"Left out {plural(count, 'row')} {reason}{where if count <= 100 else ''}."]


def holds_yes_no(
    known: np.ndarray, total: np.ndarray, squares: np.ndarray, lowest: float, highest: float
) -> bool:
    """Values between 0 and 1 have the spread of a rate only if each is 0 or 1."""
    if lowest < 0 or highest > 1 or (total % 1).any():
        return False
    return bool(np.allclose(squares, total * divide(known - total, known), rtol=1e-9, atol=1e-9))


def _coded(
    groups: pl.DataFrame, labels: dict[str, Labels], layout: Layout
) -> tuple[pl.DataFrame, list[str]]:
    """Give each key its code, keeping its cell as `arm_cell` and so on. Drop what is no row."""
    columns: dict[str, pl.Expr] = {}
    for key, own in labels.items():
        code = pl.lit(NO_LABEL, pl.Int64)
        if own.codes:
            code = pl.col(key).replace_strict(own.codes, default=NO_LABEL, return_dtype=pl.Int64)
        columns |= {key: code, f"{key}_cell": pl.col(key)}
    groups, notes = groups.with_columns(**columns), []
    if NOT_A_ROW in labels["arm"].codes.values():
        others = groups.filter(pl.col("arm") == NOT_A_ROW)
        names = listing(dict.fromkeys(map(text_of, others["arm_cell"])))
        notes += left_out_note(others, f"named {names}")
        groups = groups.filter(pl.col("arm") != NOT_A_ROW)
    if "test" in labels:
        nameless = groups.filter(pl.col("test") == NO_LABEL)
        notes += left_out_note(nameless, f"with no {layout.name_of('test')}")
        groups = groups.filter(pl.col("test") != NO_LABEL)
    return groups, notes


def _errors(groups: pl.DataFrame, rows: Rows, position: int) -> dict[str, InputError]:
    """Word a measure's first fault in each test, looking only at the arms of `groups`."""
    code = f"fault{position}"
    if not groups[code].max():
        return {}
    arms = groups.filter(pl.col(code) > 0)["arm_cell"].unique()
    is_own = nw.col("arm").is_null() if arms.has_nulls() else nw.lit(False)
    if len(arms.drop_nulls()):
        is_own |= nw.col("arm").is_in(arms.drop_nulls().to_list())
    faulty = rows.frame.filter(nw.col(code) > 0, is_own)
    if position or "test" not in rows.layout.keys:
        faulty = faulty.head(1)
    errors: dict[str, InputError] = {}
    for row in collect(faulty).iter_rows(named=True):
        test = text_of(row.get("test"))
        if test not in errors:
            errors[test] = rows.faults[position][row[code] - 1].error(row)
    return errors


def _date_errors(groups: pl.DataFrame, layout: Layout) -> dict[str, InputError]:
    if "period" not in layout.keys or groups["period"].min() != NO_LABEL:
        return {}
    errors = {}
    undated = groups.filter(pl.col("period") == NO_LABEL, pl.col("arm") >= 0)
    for group in undated.reverse().iter_rows(named=True):
        where = place_of(group) if ROW in group else f"A row of arm {text_of(group['arm_cell'])}"
        cell = shorten(text_of(group["period_cell"]))
        fault = f"has {cell!r} in {layout.name_of('period')}, which is not a date"
        if not cell:
            fault = f"has no date in {layout.name_of('period')}"
        errors[text_of(group.get("test_cell"))] = InputError(
            f"{where} {fault}. Correct it, or pass {option('time', 'none')} to ignore dates."
        )
    return errors


def _count_units(groups: pl.DataFrame, rows: Rows, units_repeat: bool) -> int:
    """Only blanks need the IDs counted: a few blank rows may be a large share of the units."""
    count = int(groups["units"].sum())
    known = (int(groups[f"known{at}"].sum()) for at in range(len(rows.faults)))
    if units_repeat and min(known) < count:
        return int(collect(rows.frame.select("unit").unique().select(nw.len())).item())
    return count


def _facts(groups: pl.DataFrame, at: int, layout: Layout, units: int) -> Facts:
    known, total, squares = (
        groups[f"{name}{at}"].to_numpy() for name in ("known", "total", "squares")
    )
    if layout.per_unit:
        lowest = groups[f"lowest{at}"].to_numpy().min(initial=np.inf)
        highest = groups[f"highest{at}"].to_numpy().max(initial=-np.inf)
        is_yes_no = holds_yes_no(known, total, squares, lowest, highest)
        has_early = at == 0 and layout.converted_at is not None
        if has_early and is_yes_no and (known - total).sum() == groups["early"].sum():
            lowest = 1  # the file has no zeros of its own
    else:
        lowest, highest = total.min(initial=0), total.max(initial=0)
        is_yes_no = at > 0 or not layout.has_means
    blanks = int(groups["units"].sum() - known.sum())
    return Facts(
        known=int(known.sum()),
        blanks=blanks,
        blank_share=blanks / max(units, 1),
        lowest=float(lowest),
        highest=float(highest),
        is_yes_no=is_yes_no,
        is_readable=not groups[f"fault{at}"].sum(),
    )


def _early_note(groups: pl.DataFrame, layout: Layout) -> list[str]:
    if not layout.converted_at or not (early := groups["early"].sum()):
        return []
    return [
        f"Did not count {plural(int(early), 'conversion')} whose {layout.converted_at.name} is "
        f"before the {layout.name_of('period')}."
    ]
