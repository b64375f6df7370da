"""What a result has to say, apart from where it is shown."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from importlib import import_module
from typing import Any, NamedTuple, TypeAlias

from bestarm.core.wording import number


class Bar(NamedTuple):
    """An interval and its estimate, as positions from 0 to 1."""

    low: float
    middle: float
    high: float


class Axis(NamedTuple):
    """The heading of a column of bars."""

    low: str
    high: str


@dataclass(frozen=True)
class Grid:
    """A table. `left` columns hold names; `optional` ones go first when room is short.

    Attributes:
        wraps: Whether the first column's text is never cut.
        tags: The column of findings, such as "harmed", which a page colours.
        folded: The rows that a page shows only when asked.
        key: What the columns mean, for a page.
    """

    header: Sequence[str | Axis]
    rows: Sequence[Sequence[str | Bar]]
    left: tuple[int, ...] = (0,)
    optional: tuple[int, ...] = ()
    wraps: bool = False
    tags: int | None = None
    folded: frozenset[int] = frozenset()
    key: str = ""


@dataclass(frozen=True)
class Facts:
    """Lines under short headings."""

    lines: dict[str, Sequence[str]]


Block: TypeAlias = str | Grid | Facts


def blocks_of(result: Any) -> list[Block]:
    """Describe a result with the module that mirrors its package, or else field by field."""
    if hasattr(result, "blocks"):
        return list(result.blocks())
    package = type(result).__module__.split(".")[1]
    describers = import_module(f"bestarm.reporting.describe.{package}").DESCRIBERS
    blocks: list[Block] = describers.get(type(result), _field_by_field)(result)
    return blocks


def _field_by_field(result: Any) -> list[Block]:
    values = {field.name: getattr(result, field.name) for field in fields(result) if field.repr}
    return [Facts({name: [_text(value)] for name, value in values.items() if value is not None})]


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(_text, value))
    return number(value) if isinstance(value, float) else str(value)
