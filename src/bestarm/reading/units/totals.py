"""Rows that each cover many units.

Such a row has `units`, a total for each measure as `value0`, `value1` and so on, and `left_out`.
A row of means also has `mean` and `squares`.
"""

from collections.abc import Mapping
from typing import Any

import narwhals as nw

from bestarm.core.options import option
from bestarm.reading import spelling
from bestarm.reading.roles import SPREADS
from bestarm.reading.sources.table import ROW, Column, Frame, Table, text_of
from bestarm.reading.units.faults import Cell, Fault, code_of
from bestarm.reading.units.layout import Layout
from bestarm.reading.units.numbers import Kind, numbers_of
from bestarm.reading.units.subtotals import redundant_rows

KEPT, SUBTOTAL, BLANK = 0, 1, 2  # why a row is left out


def rows_of(
    table: Table, frame: Frame, layout: Layout, cells: dict[str, nw.Expr]
) -> tuple[Frame, list[list[Fault]], tuple[str, ...]]:
    """`cells` are the keys. Returns the rows, each measure's faults, and notes."""
    schema = frame.collect_schema()
    frame, notes = _with_merged_cells_filled(frame, layout, schema)
    parts = {f"value{at}": measure.term.column for at, measure in enumerate(layout.measures)}
    parts |= layout.totals
    wanted = {}
    for part, column in parts.items():
        kind = _kind_of(part, layout)
        numbers = numbers_of(table, column, schema[column.key], kind, layout.spec.decimal)
        cells[part], cells[f"{part}_blank"], wanted[part] = numbers
        cells[f"{part}_raw"] = nw.col(column.key)
    frame = frame.select(**cells, subtotal=redundant_rows(table, layout, schema))

    own = {part: Cell(part, column.name) for part, column in parts.items()}
    frame = frame.with_columns(left_out=_left_out(own, layout))
    frame = _with_blanks_as_zero(frame, own, layout)
    frame = frame.with_columns(**_sums(layout))
    faults = [_outcome_faults(own, wanted, layout)]
    faults += [_further_faults(own[f"value{at}"]) for at in range(1, len(layout.measures))]
    for placed in layout.metrics:
        if placed.named.formula.bottom:
            top, bottom = placed.positions
            faults[top].append(_not_a_step(own[f"value{top}"], own[f"value{bottom}"]))
    is_kept = nw.col("left_out") == KEPT
    codes = {
        f"fault{at}": nw.when(is_kept).then(code_of(found)).otherwise(0)
        for at, found in enumerate(faults)
    }
    frame = frame.with_columns(**codes).with_columns(value0=nw.col("total"))
    return frame, faults, (*notes, *_notes(layout))


def _kind_of(part: str, layout: Layout) -> Kind:
    if part in SPREADS or (part == "value0" and (layout.has_means or "count" in layout.totals)):
        return "value"
    return "rate" if part == "value0" and layout.spec.rate else "count"


def _with_merged_cells_filled(frame: Frame, layout: Layout, schema: Any) -> tuple[Frame, list[str]]:
    notes = []
    for key, columns in layout.keys.items():
        for column in columns:
            if key != "segment" and ROW in schema and _has_merged_cells(column):
                filled = nw.col(column.key).fill_null(strategy="forward").over(order_by=ROW)
                frame = frame.with_columns(filled)
                notes.append(f"Filled each blank {column.name} from the row above.")
    return frame, notes


def _has_merged_cells(column: Column) -> bool:
    """A spreadsheet writes a merged cell's label once, in its first row."""
    blanks = column.cells.count("")
    each_label_once = len(column.labels) == len(column.cells) - blanks
    return bool(column.cells[0]) and each_label_once and blanks >= len(column.labels) > 1


def _needed(own: dict[str, Cell], layout: Layout) -> list[Cell]:
    """The cells without which a row says nothing."""
    return [own["value0"], *(own[part] for part in layout.totals)]


def _is_excused(cell: Cell) -> nw.Expr:
    """One visitor has no spread."""
    return (nw.col("visitors") <= 1).fill_null(False) if cell.part in SPREADS else nw.lit(False)


def _blank_rule(layout: Layout, position: int) -> str | None:
    placed = next(placed for placed in layout.metrics if position in placed.positions)
    return layout.spec.blank or placed.named.formula.blank


def _left_out(own: dict[str, Cell], layout: Layout) -> nw.Expr:
    """A period with no figures at all is one that was not recorded."""
    blanks = [cell.is_blank for cell in _needed(own, layout)]
    is_blank = nw.lit(False)
    if _blank_rule(layout, 0) == "skip":
        gaps = [cell.is_blank & ~_is_excused(cell) for cell in _needed(own, layout)]
        is_blank = nw.any_horizontal(gaps, ignore_nulls=True)
    elif "period" in layout.keys:
        is_blank = nw.all_horizontal(blanks, ignore_nulls=True)
    otherwise = nw.when(is_blank).then(BLANK).otherwise(KEPT)
    return nw.when(nw.col("subtotal")).then(SUBTOTAL).otherwise(otherwise)


def _with_blanks_as_zero(frame: Frame, own: dict[str, Cell], layout: Layout) -> Frame:
    parts = [
        f"value{at}" for at in range(len(layout.measures)) if _blank_rule(layout, at) == "zero"
    ]
    if "value0" in parts:
        parts += [part for part in layout.totals if part not in SPREADS]
    for part in parts:
        cell = own[part]
        zero = nw.when(cell.is_blank).then(0.0).otherwise(cell.number)
        frame = frame.with_columns(**{part: zero, f"{part}_blank": nw.lit(False)})
    return frame


def _sums(layout: Layout) -> dict[str, nw.Expr]:
    """Give each shape of totals its `units`, and the outcome's `total`."""
    outcome, visitors = nw.col("value0"), nw.col("visitors")
    if "count" in layout.totals:
        return {"units": nw.col("count"), "total": nw.col("count") * outcome}
    if "misses" in layout.totals:
        return {"units": outcome + nw.col("misses"), "total": outcome}
    if layout.has_means:
        variances = {"sd": nw.col("sd") ** 2, "se": nw.col("se") ** 2 * visitors}
        spread = next(part for part in SPREADS if part in layout.totals)
        variance = variances.get(spread, nw.col("variance")).fill_null(0)
        squares = (visitors - 1).clip(0) * variance
        return {"units": visitors, "total": outcome * visitors, "mean": outcome, "squares": squares}
    if layout.spec.rate:
        scale = 100 if layout.spec.rate == "percentage" else 1
        return {"units": visitors, "total": (visitors * outcome / scale).round(0)}
    return {"units": visitors, "total": outcome}


def _outcome_faults(own: dict[str, Cell], wanted: dict[str, str], layout: Layout) -> list[Fault]:
    faults = []
    for cell in _needed(own, layout):
        is_outcome = cell.part == "value0"
        faults.append(cell.unreadable(wanted[cell.part]))
        faults.append(
            cell.missing(_is_excused(cell), may_be_zero=cell.part not in (*SPREADS, "visitors"))
        )
        if not (is_outcome and layout.has_means):
            faults.append(cell.negative())
        if _kind_of(cell.part, layout) != "count":
            faults.append(cell.too_large())
        else:
            faults.append(cell.above_the_limit())
            if not is_outcome:
                faults.append(cell.fractional())
    outcome = own["value0"]
    if "count" in layout.totals:
        is_neither = (outcome.number != 0) & (outcome.number != 1)
        faults.append(outcome.which(is_neither, "is neither 0 nor 1. Correct it."))
    elif "visitors" in own and not layout.has_means:
        faults.append(Fault(nw.col("total") > nw.col("units"), None, _more_than_visitors))
    return faults


def _more_than_visitors(row: Mapping[str, Any]) -> str:
    return (
        f"has more conversions ({text_of(row['total'])}) than visitors ({text_of(row['units'])}). "
        f"Correct the row, or name the columns with {option('visitors', 'COL')} and "
        f"{option('conversions', 'COL')}."
    )


def _further_faults(cell: Cell) -> list[Fault]:
    number = cell.number
    is_no_count = (number < 0) | (number > nw.col("units")) | (number != number.floor())
    problem = "is not a count of its visitors. Correct it."
    return [cell.which(is_no_count.fill_null(True), problem)]


def _not_a_step(top: Cell, bottom: Cell) -> Fault:
    problem = (
        f"is more than its {bottom.name}. From totals, a ratio must be a step from one count to a "
        "part of it; for any other, export a row per visitor."
    )
    return top.which(top.number > bottom.number, problem)


def _notes(layout: Layout) -> list[str]:
    outcome, notes = layout.outcome.column, []
    if layout.spec.rate:
        notes.append(f"Conversions are visitors × {outcome.name}, rounded.")
    elif _kind_of("value0", layout) == "count" and not all(
        map(spelling.may_be_whole, outcome.filled)
    ):
        notes.append(
            f"{outcome.name} has conversions that are credited in part; they are added as they are."
        )
    return notes
