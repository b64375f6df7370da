"""Lists, arrays and data frames, checked and turned into arrays with their labels."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bestarm.core.arms import MAX_COUNT, lettered
from bestarm.core.arrays import Floats, Seed
from bestarm.core.errors import InputError
from bestarm.core.wording import listing

ALTERNATIVES = ("two-sided", "less", "greater")
_MARGINS = ("all", "total", "sum")
_WHOLES = ("visitors", "users", "trials", "impressions", "sessions", "total")
Labels = tuple[str, ...] | None


class Table(NamedTuple):
    counts: Floats
    rows: Labels
    columns: Labels


def as_numbers(data: Any, name: str) -> Floats:
    try:
        numbers = np.asarray(data, dtype=np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        cause = "has rows of different lengths" if "shape" in str(error) else "holds a non-number"
        raise InputError(f"{name} {cause} ({error}). Give numbers only, in even rows.") from None
    if numbers.size == 0:
        raise InputError(f"{name} is empty. Give at least one number.")
    if not np.isfinite(numbers).all():
        raise _fault(numbers, ~np.isfinite(numbers), name, "Remove missing and infinite values.")
    return numbers


def as_counts(data: Any, name: str) -> Floats:
    counts = as_numbers(data, name)
    if counts.min() < 0:
        raise _fault(counts, counts < 0, name, "A count cannot be negative.")
    if (fractional := counts != np.floor(counts)).any():
        raise _fault(counts, fractional, name, "Give whole counts, not fractions or rates.")
    if counts.max() > MAX_COUNT:
        raise _fault(counts, counts > MAX_COUNT, name, f"The limit is {MAX_COUNT:,}.")
    return counts


def as_table(data: Any) -> Table:
    """Read a table of counts. A frame's index, or its first column if text, names the rows."""
    if isinstance(data, Table):
        return data._replace(counts=as_counts(data.counts, "The table"))
    rows, columns = labels_of(data), None
    if isinstance(data, Mapping):
        data = list(data.values())
    elif hasattr(data, "columns"):
        names = list(data.columns)
        if names and len(data) and isinstance(next(iter(data[names[0]])), str):
            rows, names = tuple(map(str, data[names[0]])), names[1:]
        data, columns = data[names].to_numpy(), tuple(map(str, names))
    counts = as_counts(data, "The table")
    if counts.ndim == 1:
        return Table(counts[None], None, rows)
    if counts.ndim != 2:
        raise InputError("The table needs rows and columns, such as [[14, 8], [986, 992]].")
    return _without_margins(Table(counts, rows, columns))


def as_samples(given: Sequence[Any], paired: bool = False) -> tuple[tuple[str, ...], list[Floats]]:
    """Read groups of values, given one by one or as one dict or data frame, with their names."""
    if len(given) == 1 and (isinstance(given[0], Mapping) or hasattr(given[0], "columns")):
        keys = list(getattr(given[0], "columns", given[0]))
        names, given = tuple(map(str, keys)), [given[0][key] for key in keys]
    else:
        names = tuple(str(getattr(sample, "name", None) or "") for sample in given)
        names = names if len(set(names) - {""}) == len(names) else lettered(len(given))
    if any(callable(sample) or isinstance(sample, int) for sample in given):
        raise InputError(
            "A group must be a list of values. Pass the rest by name, as statistic= or n_resamples=."
        )
    if paired and len(given) == 2:
        given = [given[0], aligned(given[1], labels_of(given[0]), "The second group")]
    groups = [
        as_numbers(sample, f"Group {name}") for name, sample in zip(names, given, strict=True)
    ]
    if not groups or any(group.ndim != 1 for group in groups):
        raise InputError("Give each group as a flat list of values, such as [3, 5, 0].")
    if max(np.abs(group).max() for group in groups) > 1e150:
        raise InputError("A value is above the limit of 1e150. Use a larger unit.")
    if paired and (len(groups) != 2 or groups[0].size != groups[1].size):
        raise InputError("Pairs need two groups of the same length. Drop paired, or match them.")
    return names, groups


def labels_of(data: Any) -> Labels:
    if isinstance(data, Mapping):
        return tuple(map(str, data))
    index = getattr(data, "index", None)
    return None if index is None or callable(index) else tuple(map(str, index))


def aligned(data: Any, labels: Labels, name: str) -> Any:
    """Put labelled numbers in the order of `labels`. Without labels on both sides, order decides."""
    own = labels_of(data)
    values = list(data.values()) if isinstance(data, Mapping) else data
    if (
        own is None
        or labels is None
        or own == labels
        or _is_numbering(own) != _is_numbering(labels)
    ):
        return values
    if sorted(own) != sorted(labels) or len(set(own)) < len(own):
        if _is_numbering(own):
            return values  # row numbers left over from a filter
        raise InputError(
            f"{name} is labelled {listing(own)}, not {listing(labels)}. Give the same labels."
        )
    by_label = dict(zip(own, values, strict=True))
    return [by_label[label] for label in labels]


def _is_numbering(labels: tuple[str, ...]) -> bool:
    return all(map(str.isdecimal, labels))


def _without_margins(table: Table) -> Table:
    """Drop a last row or column that is labelled as the total, and is."""
    counts, rows, columns = table
    if rows and rows[-1].casefold() in _MARGINS and (2 * counts[-1] == counts.sum(axis=0)).all():
        counts, rows = counts[:-1], rows[:-1]
    if (
        columns
        and columns[-1].casefold() in _MARGINS
        and (2 * counts[:, -1] == counts.sum(axis=1)).all()
    ):
        counts, columns = counts[:, :-1], columns[:-1]
    for labels in (rows, columns):
        if (
            labels
            and len(labels) == 2
            and (wholes := [x for x in labels if x.casefold() in _WHOLES])
        ):
            raise InputError(
                f"{wholes[0]} includes those who converted, who would count twice. Give conversions "
                "and misses, or use analyze."
            )
    return Table(counts, rows, columns)


def without_empty(counts: Floats) -> Floats:
    """Drop the rows and columns that hold nothing: they change no test."""
    return counts if counts.all() else counts[counts.any(axis=1)][:, counts.any(axis=0)]


def seed_of(rng: Seed) -> int:
    return int(as_generator(rng).integers(2**63))


def as_generator(rng: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise InputError(f"rng is {rng!r}. Give a whole number from 0, or a Generator.") from None


def _fault(numbers: Floats, wrong: Any, name: str, mend: str) -> InputError:
    at = np.argwhere(np.atleast_1d(wrong))[0]
    where = f"row {at[0] + 1}, column {at[1] + 1}" if len(at) == 2 else f"position {at[0] + 1}"
    return InputError(f"{name} has {np.atleast_1d(numbers)[tuple(at)]:g} at {where}. {mend}")
