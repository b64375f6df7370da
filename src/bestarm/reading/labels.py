"""Turn the spellings of tests, arms and periods into numbered names."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from bestarm.core.arms import MAX_ARMS
from bestarm.core.errors import InputError
from bestarm.core.wording import listing
from bestarm.reading import vocabulary as v
from bestarm.reading.layout import Layout
from bestarm.reading.periods import order_periods
from bestarm.reading.table import ROW, Table, text_of

MAX_PERIODS = 20_000
MAX_SEGMENTS = 100
MAX_TESTS = 200_000


@dataclass(frozen=True)
class Labels:
    """`codes` maps a raw cell to a position in `names`. Cells that name nothing are absent."""

    names: list[str]
    codes: dict[Any, int]
    notes: list[str] = field(default_factory=list)


def label_keys(groups: pl.DataFrame, table: Table, layout: Layout) -> dict[str, Labels]:
    labels = {"arm": _arms(groups, table, layout)}
    if layout.by:
        raw = _in_file_order(groups, "test", table, layout.by)
        if len(raw) > MAX_TESTS:
            raise _too_many(layout.by, len(raw), "tests", MAX_TESTS, "--by")
        labels["test"] = _numbered({cell: text for cell, text in raw.items() if text})
    if layout.segment:
        raw = _in_file_order(groups, "segment", table, layout.segment)
        usual = {v.folded(text): text for text in reversed(raw.values())}
        if len(usual) > MAX_SEGMENTS:
            raise _too_many(layout.segment, len(usual), "segments", MAX_SEGMENTS, "--segment")
        ordered = sorted(raw.items(), key=lambda item: v.natural_key(item[1]))
        labels["segment"] = _numbered(
            {cell: usual[v.folded(text)] for cell, text in ordered if text}
        )
    if layout.time:
        raw = _in_file_order(groups, "period", table, layout.time)
        if len(raw) > MAX_PERIODS:
            raise _too_many(layout.time, len(raw), "periods", MAX_PERIODS, "--time")
        texts = list(dict.fromkeys(raw.values()))
        positions, names = order_periods(texts, layout.time)
        position = dict(zip(texts, positions, strict=True))
        codes = {cell: position[text] for cell, text in raw.items() if position[text] >= 0}
        labels["period"] = Labels(names, codes)
    return labels


def _arms(groups: pl.DataFrame, table: Table, layout: Layout) -> Labels:
    if not layout.by and (found := groups["arm"].n_unique()) > 2 * MAX_ARMS:
        raise too_many_arms(layout.arm, found)
    raw = _in_file_order(groups, "arm", table, layout.arm)
    raw = {cell: text for cell, text in raw.items() if text and not v.is_total(text)}
    sizes: dict[str, float] = defaultdict(float)
    for cell, size in groups.group_by("arm").agg(pl.col("visitors").sum()).iter_rows():
        if cell in raw:
            sizes[raw[cell]] += size
    for text, size in list(sizes.items()):
        repeats_header = text == layout.arm and size == 0
        unassigned = text.casefold() in v.UNASSIGNED
        adds_up = (v.may_be_total(text) or unassigned) and 2 * size == sum(sizes.values())
        stray = (adds_up and not layout.per_visitor) or (
            unassigned and size < 0.1 * max(sizes.values())
        )
        if repeats_header or (stray and len(sizes) > 2):
            raw = {cell: other for cell, other in raw.items() if other != text}
            del sizes[text]

    spellings: dict[str, list[str]] = defaultdict(list)
    for text in sorted(sizes, key=lambda text: (-sizes[text], text)):
        spellings[v.folded(text)].append(text)
    usual: dict[str, str] = {}
    notes = []
    for alike in spellings.values():
        if (
            len(alike) > 1
            and len(spellings) > 1
            and not _are_arms(alike, sizes, groups, raw, layout)
        ):
            usual |= dict.fromkeys(alike, alike[0])
            notes.append(f"Counted {listing(map(repr, alike))} as one arm.")
    raw = {cell: usual.get(text, text) for cell, text in raw.items()}
    # Visitors arrive in a random order, so a series such as A, B is put back in its own.
    stems = {re.sub(r"\d+|(?<![^\W_])[^\W_]$", "", text.casefold()) for text in raw.values()}
    if layout.per_visitor and len(stems) == 1:
        raw = dict(sorted(raw.items(), key=lambda item: v.natural_key(item[1])))
    return _numbered(raw, notes[:5])


def _are_arms(
    alike: list[str],
    sizes: dict[str, float],
    groups: pl.DataFrame,
    raw: dict[Any, str],
    layout: Layout,
) -> bool:
    """Tell arms that differ only in capitals, as headlines may, from one arm spelled loosely."""
    if layout.per_visitor:
        others = [size for text, size in sizes.items() if text not in alike]
        return sizes[alike[-1]] > 0.75 * max(others)
    own = groups.filter(pl.col("arm").is_in([cell for cell, text in raw.items() if text in alike]))
    together = [key for key in ("test", "period", "segment") if key in groups.columns]
    rows = own.group_by(together or pl.lit(0)).agg(pl.col("rows").sum())["rows"]
    return bool((rows > (2 if "count" in layout.measures else 1)).any())


def _in_file_order(groups: pl.DataFrame, key: str, table: Table, column: str) -> dict[Any, str]:
    cells = groups.sort(ROW, maintain_order=True) if ROW in groups.columns else groups
    texts = {cell: text_of(cell) for cell in cells[key].drop_nulls().unique(maintain_order=True)}
    sampled = {text: at for at, text in enumerate(dict.fromkeys(table.columns[column].cells))}

    def position(item: tuple[Any, str]) -> tuple[int, Any]:
        later = 0 if ROW in groups.columns or item[1] in sampled else v.natural_key(item[1])
        return sampled.get(item[1], len(sampled)), later

    return dict(sorted(texts.items(), key=position))


def _numbered(texts: dict[Any, str], notes: list[str] | None = None) -> Labels:
    position = {text: at for at, text in enumerate(dict.fromkeys(texts.values()))}
    return Labels(
        list(position), {cell: position[text] for cell, text in texts.items()}, notes or []
    )


def too_many_arms(column: str, found: int) -> InputError:
    return _too_many(column, found, "arms", MAX_ARMS, "--arm")


def _too_many(column: str, found: int, things: str, limit: int, flag: str) -> InputError:
    return InputError(
        f"The column {column} has {found:,} different values, and the limit is {limit:,} "
        f"{things}. It may be an ID; name the right column with {flag} COL."
    )
