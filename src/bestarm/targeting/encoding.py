"""Features as a row of numbers: a column for each number, and for each common level of a category."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from bestarm.core.arrays import Floats
from bestarm.core.errors import InputError
from bestarm.core.wording import shorten
from bestarm.reading import vocabulary as v
from bestarm.targeting.labels import LARGEST, label_of, labels_of, plain, unusable

MAX_COLUMNS, MAX_FEATURES = 256, 200
_LEVELS_AT_SIGHT, _MOST_LEVELS, _SIGHTINGS = 12, 60, 5  # a later level waits for so many
_MOST_COUNTED = 2000  # levels with no column
_SURELY_AN_ID = 200  # values in a row, with none repeated


class Category:
    """A level with no column is like any other such: it has a 0 in all of them."""

    def __init__(self) -> None:
        self.columns: dict[str, int] = {}
        self.waiting = Counter[str]()
        self.has_repeats = False

    def count(self, levels: Mapping[str, int]) -> list[str]:
        """Note how often each level was seen, and return those that now deserve a column."""
        earned: list[str] = []
        for level, times in levels.items():
            if level in self.columns:
                self.has_repeats = True
                continue
            self.waiting[level] += times
            self.has_repeats |= self.waiting[level] > 1
            taken = len(self.columns) + len(earned)
            if taken < _LEVELS_AT_SIGHT or (
                self.waiting[level] >= _SIGHTINGS and taken < _MOST_LEVELS
            ):
                earned.append(level)
                del self.waiting[level]
        if len(self.waiting) > _MOST_COUNTED:
            self.waiting = Counter(dict(self.waiting.most_common(_MOST_COUNTED // 2)))
        return earned

    def would_be_an_id(self, levels: Mapping[str, int]) -> bool:
        is_new = all(
            times == 1 and level not in self.columns and level not in self.waiting
            for level, times in levels.items()
        )
        seen = len(self.columns) + len(self.waiting) + len(levels)
        return is_new and not self.has_repeats and seen >= _SURELY_AN_ID


class Encoder:
    """`blank` is the row of a visitor of whom nothing is known: NaN for numbers, and 0 for levels."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}
        self.categories: dict[str, Category] = {}
        self.blank = [1.0]
        self._spellings: dict[tuple[str, str | bool], int] = {}  # those seen before, as they came

    @property
    def features(self) -> list[str]:
        return [*self.numbers, *self.categories]

    def row(self, features: Mapping[str, Any], learns: bool = True) -> list[float]:
        """If any feature is at fault, nothing has changed."""
        row, numbers, spellings = self.blank.copy(), self.numbers, self._spellings
        others, lowest, highest = {}, -LARGEST, LARGEST
        for name, value in features.items():
            kind = type(value)
            if kind is float or kind is int:
                column = numbers.get(name) if lowest <= value and value <= highest else None
            elif kind is str or kind is bool:
                column, value = spellings.get((name, value)), 1.0
            else:
                column = None
            if column:
                row[column] = value
            elif value is not None:
                others[name] = features[name]
        return self._with_the_others(row, others, learns) if others else row

    def rows(self, frame: pl.DataFrame, learns: bool = True) -> Floats:
        numbers, levels, positions = {}, {}, {}
        for column in frame:
            if column.null_count() == len(column):
                continue
            name = column.name
            plain(name, column.drop_nulls()[0])
            if column.dtype.is_numeric() and name not in self.categories:
                numbers[name] = column.cast(pl.Float64).to_numpy()
                if np.count_nonzero(abs(numbers[name]) <= LARGEST) < column.count():
                    raise unusable(name, column.filter(~(column.abs() <= LARGEST))[0])
            else:
                labels, positions[name] = labels_of(column)
                levels[name] = dict(zip(labels, np.bincount(positions[name]).tolist(), strict=True))
        self._admit(list(numbers), levels, learns)
        rows = np.tile(self.blank, (len(frame), 1))
        for name in numbers.keys() & self.numbers.keys():
            rows[:, self.numbers[name]] = numbers[name]
        for name in levels.keys() & self.categories.keys():
            known = self.categories[name].columns
            # A level with no column writes its 1 over the intercept's.
            columns = np.array([known.get(level or "", 0) for level in levels[name]])
            rows[np.arange(len(frame)), columns[positions[name]]] = 1.0
        return rows

    def _with_the_others(
        self, row: list[float], given: dict[str, Any], learns: bool
    ) -> list[float]:
        values = {name: plain(name, value) for name, value in given.items()}
        numbers = {
            name: value
            for name, value in values.items()
            if isinstance(value, float) and name not in self.categories
        }
        labels = {name: label_of(own) for name, own in values.items() if name not in numbers}
        self._admit(list(numbers), {name: {own: 1} for name, own in labels.items() if own}, learns)
        row += self.blank[len(row) :]
        for name in numbers.keys() & self.numbers.keys():
            row[self.numbers[name]] = numbers[name]
        for name in labels.keys() & self.categories.keys():
            category = self.categories[name]
            if column := category.columns.get(labels[name] or ""):
                row[column] = 1.0
                is_plain = (
                    type(given[name]) in (str, bool) and len(self._spellings) < 4 * MAX_COLUMNS
                )
                if is_plain and category.has_repeats:
                    self._spellings[name, given[name]] = column
        return row

    def _admit(
        self, numbers: list[str], levels: Mapping[str, Mapping[Any, int]], learns: bool
    ) -> None:
        """Check everything first, and then give what is new its columns."""
        levels = {
            name: {level: times for level, times in own.items() if level}
            for name, own in levels.items()
        }
        for name, own in levels.items():
            if own and name in self.numbers:
                text = shorten(repr(next(iter(own))))
                raise InputError(
                    f"The feature {name} was a number, and is now {text}. Give a number."
                )
        if not learns:
            return
        new = [
            name
            for name in (*numbers, *levels)
            if name not in self.numbers.keys() | self.categories
        ]
        for name in new:
            _check_the_name(name)
        for name, own in levels.items():
            if self.categories.get(name, Category()).would_be_an_id(own):
                raise _an_id(name)
        new_numbers = [name for name in numbers if name in new]
        has_too_many = len(self.numbers) + len(self.categories) + len(new) > MAX_FEATURES
        if has_too_many or len(self.blank) + len(new_numbers) > MAX_COLUMNS:
            raise InputError(
                f"There is no room for the feature {new[-1]}: the limit is {MAX_FEATURES} features, "
                f"in {MAX_COLUMNS} columns. Give fewer."
            )
        for name in new_numbers:
            self.numbers[name] = self._new_column(math.nan)
        for name, own in levels.items():
            category = self.categories.setdefault(name, Category())
            commonest_first = dict(sorted(own.items(), key=lambda item: -item[1]))
            for level in category.count(commonest_first)[: MAX_COLUMNS - len(self.blank)]:
                category.columns[level] = self._new_column(0.0)

    def _new_column(self, blank: float) -> int:
        self.blank.append(blank)
        return len(self.blank) - 1

    def state(self) -> dict[str, Any]:
        categories = {name: vars(own) for name, own in self.categories.items()}
        return {"numbers": self.numbers, "categories": categories}

    def restore(self, state: dict[str, Any]) -> None:
        self.numbers = dict(state["numbers"])
        for name, saved in state["categories"].items():
            category = self.categories[name] = Category()
            category.columns, category.has_repeats = dict(saved["columns"]), saved["has_repeats"]
            category.waiting = Counter(saved["waiting"])
        levels = sum(len(own.columns) for own in self.categories.values())
        self.blank += [0.0] * (len(self.numbers) + levels)
        for column in self.numbers.values():
            self.blank[column] = math.nan


def _check_the_name(name: Any) -> None:
    if not isinstance(name, str) or not 0 < len(name) <= 200:
        raise InputError(
            f"A feature is named {shorten(repr(name))}. Give it a short text for a name."
        )
    if v.names_a_persons_id(name):
        raise _an_id(name)


def _an_id(name: str) -> InputError:
    return InputError(
        f"The feature {name} seems to be an ID, from which nothing can be learned. Leave it out."
    )
