"""Expressions that turn each row into keys, numbers and a fault code, inside its engine."""

import re
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import polars as pl

from bestarm.core.arms import MAX_COUNT
from bestarm.core.errors import InputError
from bestarm.core.wording import shorten
from bestarm.reading import spelling
from bestarm.reading import vocabulary as v
from bestarm.reading.breakdown import redundant_rows
from bestarm.reading.layout import Layout
from bestarm.reading.measures import Measures
from bestarm.reading.options import Options
from bestarm.reading.periods import TIME_OF_DAY
from bestarm.reading.table import ROW, SAMPLE_ROWS, Column, Frame, Table, collect, text_of

_COUNTS = ("visitors", "conversions", "misses", "count")
_LARGEST_VALUE = 1e100


@dataclass(frozen=True)
class Rows:
    """Rows with the keys `test`, `arm` and `period`, as spelled, and a `fault` code.

    A row per visitor has its `outcome`, and `unit` if there is one. A row of totals has
    `visitors` with `total`, or with `mean` and `squares`, and says if it is a `subtotal`.
    """

    frame: Frame
    keys: list[str]
    faults: list[str]  # a message for each code from 1, with the row's cells as fields
    layout: Layout
    notes: list[str]
    keeps_values: bool
    measures: Measures  # each extra column has its `outcome` and its `fault`, with its number

    def describe_extra_fault(self, column: int) -> str:
        found = self.frame.filter(nw.col(f"fault{column}") > 0).head(1)
        (row,) = collect(found).iter_rows(named=True)
        wanted = "a number" if self.layout.per_visitor else "a count of its visitors"
        return (
            f"{f'Row {row[ROW]}' if ROW in row else 'A row'} has "
            f"{shorten(text_of(row[f'raw{column}']))!r} in "
            f"{self.measures.extras[column].name}, which is not {wanted}. Correct it."
        )

    def describe_faults(self, groups: "pl.DataFrame") -> dict[str, str]:
        """Word the first fault in each test, looking only in `groups`."""
        found = self.frame.filter(nw.col("fault") > 0)
        arms = groups["arm"].drop_nulls().unique().to_list()
        found = found.filter(nw.col("arm").is_in(arms))
        if "test" not in self.keys:
            found = found.head(1)
        messages: dict[str, str] = {}
        for row in collect(found).iter_rows(named=True):
            where = f"Row {row[ROW]}" if ROW in row else "A row"
            cells = {name: shorten(text_of(cell)) for name, cell in row.items()}
            message = self.faults[row["fault"] - 1].format_map(cells)
            messages.setdefault(text_of(row.get("test")), f"{where} (arm {cells['arm']}) {message}")
        return messages


def rows_of(table: Table, layout: Layout, options: Options, measures: Measures) -> Rows:
    frame = (
        table.typed(_quick_types(table, layout, options, measures)) if table.typed else table.frame
    )
    schema, notes = frame.collect_schema(), list[str]()
    for name in filter(None, (layout.by, layout.arm, layout.time)):
        if not layout.per_visitor and ROW in schema and _has_merged_cells(table.columns[name]):
            frame = frame.with_columns(
                nw.col(name).fill_null(strategy="forward").over(order_by=ROW)
            )
            notes.append(f"Filled each blank {name} from the row above.")
    keys = {"arm": nw.col(layout.arm)}
    if layout.by:
        keys["test"] = nw.col(layout.by)
    if layout.time:
        keys["period"] = _period(table.columns[layout.time], schema[layout.time], layout)
    if layout.segment:
        keys["segment"] = nw.col(layout.segment)
    cells = dict(keys)
    if layout.unit:
        cells["unit"] = _unit(layout.unit, schema[layout.unit])
    if ROW in schema:
        cells[ROW] = nw.col(ROW)
    if not layout.per_visitor:
        cells["subtotal"] = redundant_rows(table, layout, schema, pools=options.by is not None)

    checks: list[tuple[nw.Expr, str]] = []
    for part, name in layout.measures.items():
        kind = schema[name]
        if not (kind.is_numeric() or kind in (nw.Boolean, nw.String, nw.Unknown)):
            raise InputError(f"The column {name} holds {kind} values, not numbers. Choose another.")
        is_text = kind == nw.String
        spelled = _spelling(table, part, name, options) if is_text else spelling.Spelling()
        cells[part] = spelled.number(name, is_text)
        cells[f"raw_{part}"], cells[f"blank_{part}"] = nw.col(name), spelling.blank(name, is_text)
        checks += _checks(part, name, spelled, layout, options)
    for at, extra in measures.extras.items():
        kind, cells[f"raw{at}"] = schema[extra.name], nw.col(extra.name)
        if kind.is_numeric() or kind in (nw.Boolean, nw.String):
            is_text, part = kind == nw.String, "outcome" if layout.per_visitor else "conversions"
            spelled = (
                _spelling(table, part, extra.name, options) if is_text else spelling.Spelling()
            )
            cells[f"outcome{at}"], cells[f"blank{at}"] = (
                spelled.number(extra.name, is_text),
                spelling.blank(extra.name, is_text),
            )
        else:
            cells[f"outcome{at}"], cells[f"blank{at}"] = (
                nw.lit(None, nw.Float64),
                nw.col(extra.name).is_null(),
            )
    frame = frame.select(**cells)

    if not layout.per_visitor:
        frame = frame.with_columns(**_totals(table, layout, options, notes))
        if "mean" not in layout.measures:
            checks.append((
                nw.col("total") > nw.col("visitors"),
                "has more conversions ({total}) than visitors ({visitors}). Correct the row, or "
                "name the columns with --visitors and --conversions.",
            ))  # fmt: skip
    fault = nw.lit(0)
    for code, (failed, _) in reversed(list(enumerate(checks, 1))):
        fault = nw.when(failed).then(code).otherwise(fault)
    if not layout.per_visitor:
        fault = nw.when(nw.col("subtotal")).then(0).otherwise(fault)
    faults = [message for _, message in checks]
    frame = frame.with_columns(
        fault=fault, **{f"fault{at}": _extra_fault(at, layout) for at in measures.extras}
    )
    return Rows(frame, list(keys), faults, layout, notes, options.keep_values, measures)


def _extra_fault(column: int, layout: Layout) -> nw.Expr:
    number = nw.col(f"outcome{column}")
    if layout.per_visitor:
        failed = (number.abs() > _LARGEST_VALUE).fill_null(~nw.col(f"blank{column}"))
    else:
        failed = (
            (number < 0) | (number > nw.col("visitors")) | (number != number.floor())
        ).fill_null(True)
        failed &= ~nw.col("subtotal")
    return failed.cast(nw.Int8)


def _has_merged_cells(column: Column) -> bool:
    """A spreadsheet writes a merged cell's label once, in its first row."""
    blanks = column.cells.count("")
    return bool(column.cells[0]) and blanks >= len(column.labels) == len(column.cells) - blanks > 1


def must_be_yes_no(layout: Layout, options: Options) -> bool:
    name = layout.measures.get("outcome", "")
    named_so = v.means(name, frozenset({"converted", "clicked", "purchased", "subscribed"}))
    return not options.value and bool(options.conversions or named_so or "count" in layout.measures)


def _checks(
    part: str, name: str, spelled: spelling.Spelling, layout: Layout, options: Options
) -> list[tuple[nw.Expr, str]]:
    number, blank = nw.col(part), nw.col(f"blank_{part}")
    name = name.replace("{", "{{").replace("}", "}}")
    has = f"has '{{raw_{part}}}' in {name}, which"
    wanted = "yes or no" if spelled.yes else "a number"
    checks = [(number.is_null() & ~blank, f"{has} is not {wanted}. Correct it, or delete the row.")]
    if not layout.per_visitor:
        excused = nw.col("visitors") <= 1 if part in ("sd", "se") else nw.lit(False)
        checks.append((blank & ~excused, f"is missing its {name}. Fill it in, with 0 for none."))
    if part == "outcome" and must_be_yes_no(layout, options):
        mend = "Correct it, or pass the column as --value, or name the totals with --visitors."
        checks.append(((number != 0) & (number != 1), f"{has} is neither 0 nor 1. {mend}"))
    elif part in ("outcome", "mean", "sd", "se"):
        checks.append((number.abs() > _LARGEST_VALUE, f"{has} is too large. The limit is 1e100."))
    if part not in ("outcome", "mean"):
        checks.append((number < 0, f"{has} is negative. Correct it."))
    if part in _COUNTS:
        if part != "conversions" or not options.conversions:
            rounding = ", or name the column with --conversions to have it rounded" * (
                part == "conversions"
            )
            checks.append(
                (number != number.floor(), f"{has} is not a whole count. Correct it{rounding}.")
            )
        checks.append((number > MAX_COUNT, f"{has} is above the limit of {MAX_COUNT:,}."))
    return checks


def _totals(table: Table, layout: Layout, options: Options, notes: list[str]) -> dict[str, nw.Expr]:
    measures, visitors = layout.measures, nw.col("visitors")
    if "count" in measures:
        return {"visitors": nw.col("count"), "total": nw.col("count") * nw.col("outcome")}
    if "mean" in measures:
        variance = nw.col("sd") ** 2 if "sd" in measures else nw.col("se") ** 2 * visitors
        return {"squares": (visitors - 1).clip(0) * variance.fill_null(0)}
    if "misses" in measures:
        return {
            "visitors": nw.col("conversions") + nw.col("misses"),
            "total": nw.col("conversions"),
        }
    if "conversions" in measures:
        if options.conversions and not all(
            map(spelling.may_be_whole, table.columns[measures["conversions"]].filled)
        ):
            notes.append("Rounded each row's conversions to a whole number.")
        return {"total": nw.col("conversions").round(0)}
    rate = table.columns[measures["rate"]]
    kind = options.rate or _kind_of_rate(rate)
    notes.append(f"Conversions are visitors × {rate.name}, read as a {kind} and rounded.")
    return {"total": (visitors * nw.col("rate") / (100 if kind == "percentage" else 1)).round(0)}


def _kind_of_rate(rate: Column) -> str:
    plain = [
        float(text)
        for cell in rate.filled
        if spelling.PLAIN.fullmatch(text := cell.replace(",", "."))
    ]
    if rate.is_percent or max(plain, default=0) > 1 or v.mentions(rate.name, v.PERCENT):
        return "percentage"
    if max(plain, default=0) >= 0.15 and all(round(value, 2) == value for value in plain):
        raise InputError(
            f"In {rate.name}, {plain[0]:g} could mean {plain[0]:g}% or {100 * plain[0]:g}%. "
            "Pass --rate percentage or --rate fraction."
        )
    return "fraction"


def _quick_types(
    table: Table, layout: Layout, options: Options, measures: Measures
) -> dict[str, Any]:
    """Let the file's scanner parse the columns whose first rows are plain."""
    types: dict[str, Any] = {}
    if layout.unit and all(
        re.fullmatch(r"0|[1-9]\d{0,17}", cell) for cell in table.columns[layout.unit].labels
    ):
        types[layout.unit] = pl.Int64
    if not layout.per_visitor or options.decimal == "comma":
        return types
    for name in (*layout.measures.values(), *(extra.name for extra in measures.extras.values())):
        labels = table.columns[name].labels
        if labels and labels <= {"0", "1"}:
            types[name] = pl.Int8 if v.is_conversion(name) else pl.Float64
        elif labels and {label.lower() for label in labels} <= {"true", "false"}:
            types[name] = pl.Boolean
        elif all(map(spelling.PLAIN.fullmatch, labels)) and (
            table.separator in (",", None) or spelling.proven_mark(labels) == "."
        ):
            types[name] = pl.Float64
    return types


def _spelling(table: Table, part: str, name: str, options: Options) -> spelling.Spelling:
    column = table.columns[name]
    if part == "outcome" and column.flag and any(not spelling.marks(c) for c in column.filled):
        return column.flag
    if options.decimal:
        return spelling.Spelling("," if options.decimal == "comma" else ".")
    marked = [cell for cell in column.filled if re.search("[.,]", cell) and spelling.marks(cell)]
    if not spelling.proven_mark(marked) and table.sampled >= SAMPLE_ROWS:
        later = table.frame.select(name).filter(nw.col(name).str.contains("[.,]")).head(SAMPLE_ROWS)
        marked = [cell for cell in collect(later)[name].to_list() if spelling.marks(cell)]
    if (proven := spelling.proven_mark(marked)) or not marked:
        return spelling.Spelling(proven or ".")
    # Every mark is followed by three digits, as in 1,234: thousands, or decimals?
    seen, other = (",", ".") if "," in marked[0] else (".", ",")
    neighbours = (cell for c in table.columns.values() if c.is_number for cell in c.filled)
    if part in _COUNTS:
        all_zeros = all(re.search(r"[.,]000$", cell) for cell in column.filled)
        return spelling.Spelling((all_zeros and spelling.proven_mark(neighbours)) or other)
    if part == "rate" or (all(seen in cell for cell in column.filled) and seen == "."):
        return spelling.Spelling(seen)
    if proven := spelling.proven_mark(neighbours):
        return spelling.Spelling(proven)
    if table.separator == "," or (table.separator is None and seen == "."):
        return spelling.Spelling(".")
    raise InputError(
        f"In {name}, the mark in {marked[0]} could set off thousands or decimals. "
        "Say which mark is the decimal one: --decimal point or --decimal comma."
    )


def _period(column: Column, kind: Any, layout: Layout) -> nw.Expr:
    """Visitors are grouped by day. Rows of totals keep their own periods."""
    time = nw.col(column.name)
    if not layout.per_visitor:
        return time
    if kind == nw.Datetime:
        return time.dt.truncate("1d")
    first = next(iter(column.filled), "")
    if epoch := re.fullmatch(r"\d{10}((?:\d{3}){0,3})(\.\d+)?", first):
        number = spelling.Spelling().number(column.name, kind == nw.String)
        return (number / float(86400 * 1000 ** (len(epoch[1]) // 3))).floor()
    if kind != nw.String or not any(":" in cell for cell in column.filled):
        return time
    if all(re.match(r"\d{4}-\d\d-\d\d", cell) for cell in column.filled) and (
        len(column.cells) >= SAMPLE_ROWS
    ):
        return time.str.strip_chars(" ").str.slice(0, 10)
    return time.str.replace_all(TIME_OF_DAY, "")


def _unit(name: str, kind: Any) -> nw.Expr:
    if kind != nw.String:
        return nw.col(name)
    unit = nw.col(name).str.strip_chars(" ")
    return nw.when(~unit.is_in(["", "NA", "N/A", "NULL", "null", "None", "NaN"])).then(unit)
