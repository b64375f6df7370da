"""A rule of a few lines that says which arm a person gets."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from bestarm.core.arrays import Flags, Ints
from bestarm.core.envelope import Envelope
from bestarm.core.errors import InputError
from bestarm.core.saving import check_suffix
from bestarm.core.wording import listing, printable, shorten
from bestarm.targeting.labels import frame_of, label_of, labels_of

ENVELOPE = Envelope("Rule", version=1, noun="rule")


@dataclass(frozen=True)
class Condition:
    """A number is `at_most` so much, or a label is one of `labels`. With neither, it is missing.

    A missing value meets no other condition, as in SQL.
    """

    feature: str
    at_most: float | None = None
    labels: tuple[str | bool | float, ...] = ()

    def holds(self, frame: pl.DataFrame) -> Flags:
        if self.feature not in frame.columns:
            raise InputError(
                f"The rule needs the feature {self.feature}. Give it, as None if it is not known."
            )
        column = frame.get_column(self.feature)
        if self.at_most is None:
            wanted = set(map(label_of, self.labels)) or {None}
            labels, positions = labels_of(column)
            found: Flags = np.array([label in wanted for label in labels], dtype=bool)[positions]
            return found
        if not (column.dtype.is_numeric() or column.null_count() == len(column)):
            raise InputError(f"The rule compares {self.feature} with a number. Give it as one.")
        return column.cast(pl.Float64).to_numpy() <= self.at_most

    def __str__(self) -> str:
        name = shorten(self.feature)
        if self.at_most is not None:
            return f"{name} <= {self.at_most:.15g}"
        spelled = {
            label_of(own): f"{own:.15g}" if type(own) is float else str(own).strip()
            for own in self.labels
        }
        return f"{name} is {listing(spelled.values(), 'or', most=30) or 'missing'}"

    def sql(self) -> Any:
        from sqlglot import exp

        column = exp.column(self.feature, quoted=True)
        if self.at_most is not None:
            return column <= _literal(self.at_most)
        if not self.labels:
            return column.is_(exp.null())
        first, *others = values = list(map(_literal, self.labels))
        return column.isin(*values) if others else column.eq(first)


@dataclass(frozen=True)
class Line:
    """The last line of a rule has no conditions."""

    conditions: tuple[Condition, ...]
    arm: Any

    @property
    def who(self) -> str:
        return " and ".join(map(str, self.conditions))


@dataclass(frozen=True)
class Rule:
    """A person gets the arm of the first line whose conditions they meet. It prints as those lines."""

    lines: tuple[Line, ...]

    def choose(self, features: Any) -> Any:
        """Give the arm for a dict of features, or a list of arms for a frame or a list of dicts."""
        is_one = isinstance(features, Mapping)
        if is_one and len(self.lines) == 1:
            return self.lines[0].arm
        frame = frame_of([dict(features)] if is_one else features)
        arms = [self.lines[at].arm for at in self.line_of(frame).tolist()]
        return arms[0] if is_one else arms

    def line_of(self, frame: pl.DataFrame) -> Ints:
        """Give the position of each row's line."""
        found = np.full(frame.height, len(self.lines) - 1)
        for at, line in reversed(list(enumerate(self.lines[:-1]))):
            found[np.all([own.holds(frame) for own in line.conditions], axis=0)] = at
        return found

    def to_sql(self, dialect: str | None = None) -> str:
        """Give the rule as a CASE expression, in standard SQL or a `dialect` such as "bigquery"."""
        from sqlglot import exp

        *first, last = self.lines
        case = exp.Case()
        for line in first:
            case = case.when(exp.and_(*(own.sql() for own in line.conditions)), _literal(line.arm))
        whole = case.else_(_literal(last.arm)) if first else _literal(last.arm)
        try:
            return str(whole.sql(dialect))
        except ValueError as error:
            raise InputError(f"{error} Give one such as postgres, mysql or bigquery.") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the rule as JSON, which `Rule.load` and `evaluate` read."""
        check_suffix(path, ".json")
        ENVELOPE.write(path, asdict(self))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        def line_of(conditions: list[dict[str, Any]], arm: Any) -> Line:
            made = [
                Condition(own["feature"], own["at_most"], tuple(own["labels"]))
                for own in conditions
            ]
            return Line(tuple(made), arm)

        return ENVELOPE.read(
            path, lambda state: cls(tuple(line_of(**own) for own in state["lines"]))
        )

    def __str__(self) -> str:
        *first, last = self.lines
        texts = [f"{'else ' * bool(at)}if {own.who}: {own.arm}" for at, own in enumerate(first)]
        texts.append(f"{'else' if first else 'everyone'}: {last.arm}")
        return "\n".join(map(printable, texts))


def _literal(value: Any) -> Any:
    from sqlglot import exp

    return exp.convert(int(value) if type(value) is float and value.is_integer() else value)
