"""Turn the spellings of tests, arms, periods and segments into numbered names."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from bestarm.core.arms import MAX_ARMS, find_arm
from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.core.spec import names_in
from bestarm.core.wording import listing, natural_key, nearest
from bestarm.reading import vocabulary as v
from bestarm.reading.dates import date_of_day, order_periods
from bestarm.reading.sources.table import ORIGIN, ROW, text_of
from bestarm.reading.times import MAX_PERIODS
from bestarm.reading.units.layout import Layout
from bestarm.reading.units.rows import JOINER, Rows

MAX_SEGMENTS = 100
MAX_TESTS = 200_000
NO_LABEL = -1  # the code of a cell that is blank, or says that it is not set
NOT_A_ROW = -2  # the code of a total's arm, or a repeated header's

_OPTIONS = {"arm": "arm", "test": "by", "period": "time", "segment": "segment"}


@dataclass(frozen=True)
class Labels:
    """`codes` maps a raw cell to a position in `names`. A cell that is absent has `NO_LABEL`."""

    names: list[str]
    codes: dict[Any, int]
    excluded: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def labels_of(groups: pl.DataFrame, rows: Rows) -> dict[str, Labels]:
    layout = rows.layout
    labels = {"arm": _arms(groups, layout)}
    if "test" in layout.keys:
        texts = _in_file_order(groups, "test", layout, MAX_TESTS)
        labels["test"] = _numbered({cell: text for cell, text in texts.items() if text})
    if "segment" in layout.keys:
        labels["segment"] = _segments(groups, layout)
    if "period" in layout.keys:
        labels["period"] = _periods(groups, rows)
    return labels


def too_many(key: str, found: int, limit: int, layout: Layout) -> InputError:
    return InputError(
        f"The column {layout.name_of(key)} has {found:,} different values, and the limit is "
        f"{limit:,} {key}s. It may be an ID; name the right column with "
        f"{option(_OPTIONS[key], 'COL')}."
    )


def _segments(groups: pl.DataFrame, layout: Layout) -> Labels:
    texts = _in_file_order(groups, "segment", layout)
    usual = {v.folded(text): text for text in reversed(texts.values())}
    if len(usual) > MAX_SEGMENTS:
        raise too_many("segment", len(usual), MAX_SEGMENTS, layout)
    ordered = sorted(texts.items(), key=lambda item: natural_key(item[1]))
    return _numbered({cell: usual[v.folded(text)] for cell, text in ordered if text})


def _periods(groups: pl.DataFrame, rows: Rows) -> Labels:
    is_an_export = bool(rows.layout.purpose.numbered_arms)  # its periods cannot be a column of IDs
    texts = _in_file_order(
        groups, "period", rows.layout, len(groups) if is_an_export else MAX_PERIODS
    )
    if rows.counts_days:
        texts = {cell: date_of_day(int(cell)) for cell in texts}
    distinct = list(dict.fromkeys(texts.values()))
    positions, names = order_periods(distinct, rows.layout.name_of("period"))
    position = dict(zip(distinct, positions, strict=True))
    return Labels(names, {cell: position[text] for cell, text in texts.items()})


def _arms(groups: pl.DataFrame, layout: Layout) -> Labels:
    found = groups["arm"].n_unique()
    if "test" not in layout.keys and found > 2 * MAX_ARMS:
        raise too_many("arm", found, MAX_ARMS, layout)
    texts = _in_file_order(groups, "arm", layout)
    if layout.purpose.numbered_arms:
        return _with_exclusions(_listed_arms(texts, layout), layout)

    sizes: dict[str, float] = defaultdict(float)
    rows = Counter[str]()
    by_arm = groups.select("arm", "known0", "rows")
    if layout.clustering:  # there may be millions of groups
        by_arm = by_arm.group_by("arm", maintain_order=True).sum()
    for cell, size, count in by_arm.iter_rows():
        if cell in texts:
            sizes[texts[cell]] += size
            rows[texts[cell]] += count
    others = _other_than_arms(sizes, rows, layout)
    named = {cell: text for cell, text in texts.items() if text not in others}
    sizes = {text: size for text, size in sizes.items() if text not in others}
    usual, notes = _usual_spellings(sizes, groups, named, layout)
    named = {cell: usual.get(text, text) for cell, text in named.items()}
    # Units arrive in a random order, so a series such as A, B is put back in its own.
    stems = {re.sub(r"\d+|(?<![^\W_])[^\W_]$", "", text.casefold()) for text in named.values()}
    if layout.per_unit and len(stems) == 1:
        named = dict(sorted(named.items(), key=lambda item: natural_key(item[1])))

    arms = _numbered(named)
    arms.codes.update({cell: others[text] for cell, text in texts.items() if text in others})
    arms.notes.extend(notes[:5])
    return _with_exclusions(arms, layout)


def _listed_arms(texts: dict[Any, str], layout: Layout) -> Labels:
    names = layout.purpose.numbered_arms
    if not all(text.isdecimal() and int(text) < len(names) for text in texts.values()):
        raise InputError(
            f"The column {layout.name_of('arm')} names an arm that the export does not list. "
            "Export it again."
        )
    return Labels(list(names), {cell: int(text) for cell, text in texts.items()})


def _with_exclusions(arms: Labels, layout: Layout) -> Labels:
    """An arm that a saved spec excludes may have left the file. A slip of the pen is an error."""
    for name in names_in(layout.spec.exclude, arms.names.__contains__):
        if name in arms.names or nearest(name, arms.names):
            arms.excluded.append(find_arm(name, arms.names, "exclude"))
        elif not _is_not_set(name):
            arms.notes.append(f"No row has the excluded arm {name}.")
    return arms


def _other_than_arms(sizes: dict[str, float], rows: Counter[str], layout: Layout) -> dict[str, int]:
    """Find the labels that name no arm, with the code of each."""
    others = {text: NOT_A_ROW for text in sizes if v.is_total(text.partition(JOINER)[0])}
    others[""] = NO_LABEL
    for text, size in sizes.items():
        if text in others or (size and not v.may_be_total(text) and not _is_not_set(text)):
            continue
        arms = [other for name, other in sizes.items() if name not in others]
        is_not_set = _is_not_set(text)
        sums_the_rest = not layout.per_unit and 2 * size == sum(arms)
        is_a_footnote = layout.per_unit and rows[text] == 1 and " " in text
        if size == 0 and (is_a_footnote or text == layout.name_of("arm")):
            others[text] = NOT_A_ROW
        elif len(arms) <= 2:
            continue
        elif sums_the_rest and (is_not_set or v.may_be_total(text)):
            others[text] = NOT_A_ROW
        elif text.casefold() in v.NOT_SET or (is_not_set and size < 0.1 * max(arms)):
            others[text] = NO_LABEL
    return others


def _is_not_set(label: str) -> bool:
    return label.casefold() in v.NOT_SET or label.casefold() in v.MAYBE_NOT_SET


def _usual_spellings(
    sizes: dict[str, float], groups: pl.DataFrame, texts: dict[Any, str], layout: Layout
) -> tuple[dict[str, str], list[str]]:
    """Map each loose spelling of an arm to its commonest one."""
    spellings: dict[str, list[str]] = defaultdict(list)
    for text in sorted(sizes, key=lambda text: (-sizes[text], text)):
        spellings[v.folded(text)].append(text)
    usual: dict[str, str] = {}
    notes = []
    for alike in spellings.values():
        if len(alike) == 1:
            continue
        cells = [cell for cell, text in texts.items() if text in alike]
        if layout.per_unit:
            are_arms = _have_a_share_each(alike, sizes)
        else:
            are_arms = _have_a_row_each(groups.filter(pl.col("arm").is_in(cells)), layout)
        if not are_arms:
            usual |= dict.fromkeys(alike, alike[0])
            notes.append(f"Counted {listing(map(repr, alike))} as one arm.")
    return usual, notes


def _have_a_share_each(alike: list[str], sizes: dict[str, float]) -> bool:
    """Headlines may differ only in their capitals. "Control" and "control" do not."""
    if v.means(alike[0], v.CONTROL | v.ARM | v.TREATED):
        return False
    others = [size for text, size in sizes.items() if text not in alike]
    return sizes[alike[-1]] > 0.75 * max(others, default=sizes[alike[0]])


def _have_a_row_each(groups: pl.DataFrame, layout: Layout) -> bool:
    together = [key for key in layout.group_keys if key != "arm"]
    rows = groups.group_by(together or pl.lit(0)).agg(pl.col("rows").sum())["rows"]
    return bool((rows > (2 if "count" in layout.totals else 1)).any())


def _in_file_order(
    groups: pl.DataFrame, key: str, layout: Layout, limit: int | None = None
) -> dict[Any, str]:
    """Map each raw cell to its text: those of the sample first, then by row or by name."""
    has_rows = ROW in groups.columns
    if has_rows:
        groups = groups.sort([ORIGIN, ROW] if ORIGIN in groups.columns else ROW)
    cells = groups[key].drop_nulls().unique(maintain_order=True)
    if limit and len(cells) > limit:
        raise too_many(key, len(cells), limit, layout)
    first_rows = zip(*(column.cells for column in layout.keys[key]), strict=True)
    sampled = {text: at for at, text in enumerate(dict.fromkeys(map(JOINER.join, first_rows)))}

    def position(item: tuple[Any, str]) -> tuple[int, Any]:
        _, text = item
        if text in sampled:
            return sampled[text], []
        return len(sampled), [] if has_rows else natural_key(text)

    return dict(sorted(((cell, text_of(cell)) for cell in cells), key=position))


def _numbered(texts: dict[Any, str]) -> Labels:
    position = {text: at for at, text in enumerate(dict.fromkeys(texts.values()))}
    return Labels(list(position), {cell: position[text] for cell, text in texts.items()})
