"""How an upload was read, and the controls with which to change that."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from bestarm.core.spec import NONE, SHAPES, declarations
from bestarm.core.wording import plural, short_names, shorten
from bestarm.reading.results import Tables
from bestarm.reading.sources.table import Column, Table
from bestarm.reporting.blocks import Grid
from bestarm.service.workshop.choices import DIRECTION, LABELS, Chosen, is_repeatable

_MOST_COLUMNS, _MOST_OPTIONS = 20, 300
_FIXED = {
    DIRECTION: ("higher", "lower"), "shape": SHAPES, "blank": ("zero", "skip"), "zone": ("utc",),
    "decimal": ("point", "comma"), "rate": ("percentage", "fraction"), "goal": ("decide", "earn"),
}  # fmt: skip
_OUTCOMES = ("conversions", "value", "metrics", "guardrails")
_ROLES = {
    "arm": "the arms", "conversions": "conversions", "value": "the amount", "visitors": "visitors",
    "time": "dates", "unit": "IDs", "by": "the tests", "guardrails": "a guardrail",
    "metrics": "a metric", "segment": "segments", "covariate": "a covariate", "cluster": "clusters",
}  # fmt: skip


class Control(NamedTuple):
    """A list to pick from, by value and text; or with no `options`, a field to type in."""

    name: str
    label: str
    hint: str
    value: str
    options: dict[str, str]


@dataclass(frozen=True)
class Found:
    """What is known of an upload so far."""

    tables: Tables | None = None
    guessed: Chosen = field(default_factory=dict)
    arms: tuple[str, ...] = ()

    @property
    def columns(self) -> list[Column]:
        """Those of the results, and of what is joined to them."""
        if self.tables is None:
            return []
        sheet = self.guessed.get("sheet", [None])[0]
        first = next((own for own in self.tables.first if own.sheet == sheet), self.tables.first[0])
        return [own for table in (first, *self.tables.joins) for own in _columns_of(table)]


def controls_of(names: Iterable[str], chosen: Chosen, found: Found) -> list[Control]:
    """A field that can be repeated has a control for each of its values, and one more."""
    controls = []
    for name in names:
        values, options = chosen.get(name, []), _options_of(name, found)
        if options:
            guess = "" if values else shorten(", ".join(found.guessed.get(name, [])), 40)
            blank = {"": f"Automatic: {guess}" if guess else "Automatic"}
            if is_repeatable(name) and not guess:
                blank = {"": "None"}
            options = blank | options | {own: own for own in values if own not in options}
        if is_repeatable(name) or not values:
            values = [*values, ""]
        controls += [Control(name, LABELS[name], _hint_of(name), own, options) for own in values]
    return controls


def columns_grid(found: Found, chosen: Chosen) -> Grid | None:
    """List each column with its first cells, those that are used first."""
    if not (columns := found.columns):
        return None
    longest_first = sorted((own.name for own in columns), key=len, reverse=True)
    mention = re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first))})(?!\w)")
    roles: dict[str, str] = {}
    for name, texts in (chosen | found.guessed).items():
        if name in _ROLES:
            roles = dict.fromkeys(mention.findall("\n".join(texts)), _ROLES[name]) | roles
    rows = [
        [own.name, _first_cells(own), roles.get(own.name, "")]
        for own in sorted(columns, key=lambda own: own.name not in roles)[:_MOST_COLUMNS]
    ]
    hidden = len(columns) - len(rows)
    key = f"It has {plural(hidden, 'more column')}." if hidden else ""
    return Grid(["Column", "First values", "Read as"], rows, left=(0, 1, 2), tags=2, key=key)


def _first_cells(column: Column) -> str:
    different = list(filter(None, dict.fromkeys(column.cells)))
    return " · ".join(short_names(different[:4], 24))


def _columns_of(table: Table) -> list[Column]:
    return [*table.columns.values(), *filter(None, [table.origin])]


def _options_of(name: str, found: Found) -> dict[str, str]:
    if name in _FIXED:
        return {own: own for own in _FIXED[name]}
    form = declarations()[name].form
    if form is None:
        return {"yes": "yes", "no": "no"}
    names = _names_for(name, form, found)[:_MOST_OPTIONS]
    if name == "guardrails":
        sides = {"lower": "No rise in", "higher": "No fall in"}
        return {f"{own}:{side}": f"{text} {own}" for own in names for side, text in sides.items()}
    may_be_none = names and form == "COL" and name not in _OUTCOMES and not is_repeatable(name)
    return {own: own for own in names} | ({NONE: "There is none"} if may_be_none else {})


def _names_for(name: str, form: str, found: Found) -> list[str]:
    tables = found.tables
    if form == "ARM":
        return list(found.arms)
    if tables is None:
        return []
    if name == "sheet":
        return [own.sheet for own in tables.first if own.sheet]
    log = tables.events or tables.first[0]
    if name in _OUTCOMES or name == "exposure":
        column = log.get(found.guessed.get("event", [NONE])[0])
        events = sorted(column.labels) if column else []
        measures = [own.name for own in [*found.columns, *log.columns.values()] if own.is_measure]
        return events if name == "exposure" else list(dict.fromkeys(events + measures))
    if form != "COL":
        return []
    return list(log.columns) if name.startswith("event") else [own.name for own in found.columns]


def _hint_of(name: str) -> str:
    if name == DIRECTION or declarations()[name].form in ("COL", "ARM", None):
        return ""
    return declarations()[name].help
