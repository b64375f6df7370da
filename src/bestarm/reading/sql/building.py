"""Build a tree as an expression that every engine runs alike.

As in SQL, null means unknown. Labels compare without regard to letter case, and a division by
zero is null.
"""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Literal, TypeAlias

import narwhals as nw

from bestarm.core.errors import InputError
from bestarm.core.wording import listing, nearest, shorten
from bestarm.reading.dates import EPOCH, moments_of
from bestarm.reading.sources.table import Column, as_ones
from bestarm.reading.spelling import PLAIN
from bestarm.reading.sql.columns import Columns
from bestarm.reading.sql.tree import Node

Kind: TypeAlias = Literal["number", "label", "truth", "time"]
_COMPARISONS = {
    "eq": operator.eq, "neq": operator.ne, "gt": operator.gt, "gte": operator.ge,
    "lt": operator.lt, "lte": operator.le,
}  # fmt: skip
_ARITHMETIC: dict[str, Callable[..., nw.Expr]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": lambda top, bottom: top / nw.when(bottom != 0).then(bottom),
    "neg": lambda x: 0 - x,
    "abs": lambda x: x.abs(),
    "ceil": lambda x: x.ceil().cast(nw.Float64),
    "floor": lambda x: x.floor().cast(nw.Float64),
    "ln": lambda x: nw.when(x > 0).then(x).log(),
    "sqrt": lambda x: nw.when(x >= 0).then(x).sqrt(),
    "least": nw.min_horizontal,
    "greatest": nw.max_horizontal,
}
_TRUTHS = (*_COMPARISONS, "and", "or", "not", "is", "in", "like", "ilike")
_MOST_LABELS = 1000
_OF_LABELS = ("lower", "upper", "trim")


@dataclass(frozen=True)
class Scope:
    """What the names in an expression stand for.

    Attributes:
        event: The column that names events. Each of `labels` is then a name too, and is true on
            its own rows.
        aggregate: Gives an aggregate's value, where the rows are units.
    """

    columns: Columns
    event: Column | None = None
    labels: tuple[str, ...] = ()
    aggregate: Callable[[Node], nw.Expr] | None = None

    def has(self, name: str) -> bool:
        return self.columns.table.get(name) is not None or self._is_event(name)

    def is_of_event(self, label: str) -> nw.Expr:
        assert self.event is not None
        is_it: nw.Expr = self.event.text.str.to_lowercase() == label.lower()
        return is_it

    def everywhere(self, value: float) -> nw.Expr:
        """A constant that has a cell on each row, as a bare literal does not in every engine."""
        any_column = nw.col(self.columns.frame.columns[0])
        return nw.when(any_column.is_null()).then(value).otherwise(value)

    def kind(self, node: Node) -> Kind:
        operation = node.operation
        if operation == "literal":
            return (
                "truth"
                if isinstance(node.value, bool)
                else "label"
                if isinstance(node.value, str)
                else "number"
            )
        if operation == "name":
            return self._kind_of_name(node.value)
        if operation in ("case", "coalesce", "nullif"):
            return self.kind(node.parts[operation == "case"])
        if operation in _OF_LABELS:
            return "label"
        return "truth" if operation in _TRUTHS else "number"

    def truth(self, node: Node) -> nw.Expr:
        operation, parts = node.operation, node.parts
        if operation in ("and", "or"):
            return reduce(
                operator.and_ if operation == "and" else operator.or_, map(self.truth, parts)
            )
        if operation == "not":
            return ~self.truth(parts[0])
        if operation == "eq":
            self._check_spelling(*parts)
        if operation in _COMPARISONS:
            return self._compared(operation, *parts)
        if operation == "in":
            return nw.any_horizontal(
                (self._compared("eq", parts[0], own) for own in parts[1:]), ignore_nulls=False
            )
        if operation == "is":
            return self._is(parts[0], node.value)
        if operation in ("like", "ilike"):
            return self._like(*parts)
        if operation == "literal" and isinstance(node.value, bool):
            return nw.lit(node.value)
        if operation == "name" and self._names_an_event(node.value):
            return self.is_of_event(node.value)
        return self.number(node) > 0

    def number(self, node: Node) -> nw.Expr:
        operation, parts = node.operation, node.parts
        if operation == "name" and not self._names_an_event(node.value):
            return self.columns.number(self._column(node.value))
        if operation == "literal":
            if isinstance(node.value, str) and not PLAIN.fullmatch(node.value):
                raise InputError(
                    f"{shorten(node.value)!r} stands where a number is needed. Correct it."
                )
            return nw.lit(None if node.value is None else float(node.value), nw.Float64)
        if operation in ("case", "coalesce", "nullif"):
            return self._chosen(node, self.number)
        if node.is_aggregate:
            if self.aggregate is None:
                raise InputError(
                    f"{operation}() cannot stand there: not in another, nor in a filter of rows."
                )
            return self.aggregate(node)
        if operation in _ARITHMETIC:
            return _ARITHMETIC[operation](*map(self.number, parts))
        if operation == "round":
            scale = 10.0 ** (parts[1].value or 0) if len(parts) > 1 else 1.0
            return (self.number(parts[0]) * scale + 0.5).floor() / scale
        if operation == "length":
            return self.label(parts[0]).str.len_chars().cast(nw.Float64)
        if operation in _OF_LABELS:
            raise InputError(
                f"{operation}() gives text, where a number is needed. Compare it with a label."
            )
        return as_ones(self.truth(node))

    def label(self, node: Node) -> nw.Expr:
        """In lower case."""
        if node.operation == "name":
            return self.columns.label(self._column(node.value)).str.to_lowercase()
        if node.operation == "literal":
            return nw.lit(
                None if node.value is None else str(node.value).strip().lower(), nw.String
            )
        if node.operation in _OF_LABELS:
            return self.label(node.parts[0])
        if node.operation in ("case", "coalesce", "nullif"):
            return self._chosen(node, self.label)
        raise InputError("A number is compared with a label. Take the quotes off the number.")

    def _compared(self, operation: str, left: Node, right: Node) -> nw.Expr:
        kinds = {self.kind(left), self.kind(right)}
        build = (
            self._seconds if "time" in kinds else self.label if "label" in kinds else self.number
        )
        for own, other in ((left, right), (right, left)):
            if (
                own.operation == "name"
                and isinstance(other.value, str)
                and other.operation == "literal"
            ):
                self._check_event(own.value, other.value)
                if self.kind(own) == "number" and PLAIN.fullmatch(other.value):
                    build = self.number
            elif (
                own.operation == "name"
                and self.kind(own) == "label"
                and self.kind(other) == "number"
            ):
                build = self.number  # its first cell that is no number is then named
        compared: nw.Expr = _COMPARISONS[operation](build(left), build(right))
        return compared

    def _seconds(self, node: Node) -> nw.Expr:
        if node.operation == "name":
            return self.columns.seconds(self._column(node.value))
        text = str(node.value)
        if node.operation != "literal" or not (moments := moments_of([text], "the expression")):
            raise InputError(
                "A time can be compared only with another, or with one such as '2026-01-05'."
            )
        return nw.lit((moments[text] - EPOCH).total_seconds())

    def _is(self, node: Node, value: bool | None) -> nw.Expr:
        if value is not None:
            return (self.truth(node) == value).fill_null(False)
        if node.operation == "name" and not self._names_an_event(node.value):
            return ~self.columns.is_present(self._column(node.value))
        return (self.label if self.kind(node) == "label" else self.number)(node).is_null()

    def _like(self, node: Node, pattern: Node) -> nw.Expr:
        if pattern.operation != "literal" or not isinstance(pattern.value, str):
            raise InputError("LIKE needs a pattern in quotes, such as '/shop/%'.")
        escaped = re.sub(r"([\\.^$*+?()\[\]{}|])", r"\\\1", pattern.value.lower())
        return self.label(node).str.contains(f"^{escaped.replace('%', '.*').replace('_', '.')}$")

    def _chosen(self, node: Node, build: Callable[[Node], nw.Expr]) -> nw.Expr:
        first, *rest = node.parts
        if node.operation == "coalesce":
            return nw.coalesce(list(map(build, node.parts)))
        if node.operation == "nullif":
            return nw.when(~self._compared("eq", first, rest[0]).fill_null(False)).then(
                build(first)
            )
        return (
            nw.when(self.truth(first).fill_null(False))
            .then(build(rest[0]))
            .otherwise(build(rest[1]))
        )

    def _kind_of_name(self, name: str) -> Kind:
        if self._names_an_event(name):
            return "truth"
        column = self._column(name)
        if column.is_date:
            return "time"
        return "number" if self.columns.holds_numbers(column) else "label"

    def _is_event(self, name: str) -> bool:
        return name.strip().lower() in (label.lower() for label in self.labels)

    def _names_an_event(self, name: str) -> bool:
        """A column of that name comes first."""
        return name not in self.columns.table.columns and self._is_event(name)

    def _check_event(self, name: str, label: str) -> None:
        is_of_events = self.event is not None and self.columns.table.get(name) is self.event
        if is_of_events and not self._is_event(label):
            raise InputError(
                f"There is no event {shorten(label)!r}.{nearest(label, self.labels)} The events are "
                f"{listing(self.labels, most=30)}."
            )

    def _check_spelling(self, left: Node, right: Node) -> None:
        """A label that no row has, beside one much like it, is a slip of the pen."""
        table, label = self.columns.table, right.value
        column = table.get(left.value) if left.operation == "name" else None
        if column is None or right.operation != "literal" or not isinstance(label, str):
            return
        if self.kind(left) != "label" or label.strip().lower() in map(str.lower, column.labels):
            return
        labels = table.distinct(column, _MOST_LABELS)
        is_absent = len(labels) < _MOST_LABELS and label.strip().lower() not in map(
            str.lower, labels
        )
        if is_absent and (hint := nearest(label, labels)):
            raise InputError(f"No row has {shorten(label)!r} in {column.name}.{hint}")

    def _column(self, name: str) -> Column:
        table = self.columns.table
        if column := table.get(name):
            return column
        events = f" The events are {listing(self.labels, most=30)}." if self.labels else ""
        raise InputError(
            f"There is no column{' or event' if self.labels else ''} {shorten(name)!r}."
            f"{nearest(name, [*table.columns, *self.labels])} The columns are "
            f"{listing(table.columns, most=30)}.{events}"
        )
