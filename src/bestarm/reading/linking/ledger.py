"""The figures that each unit needs from its events, gathered so that one pass gives them all."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import narwhals as nw

from bestarm.reading.dates import DAY
from bestarm.reading.linking.clock import Clock
from bestarm.reading.linking.exposures import START
from bestarm.reading.linking.metrics import value_on_rows
from bestarm.reading.linking.reducing import Figure
from bestarm.reading.sql.building import Scope
from bestarm.reading.sql.tree import Node

AT = "__at"
AGE = nw.col(AT) - nw.col(START)
Span: TypeAlias = Literal["window", "before"] | int  # or that day after the exposure


@dataclass
class Ledger:
    """Asking for a figure enters it here, and gives the column that the pass will fill.

    Attributes:
        values: What each event gives to each aggregate, by the name of its column.
        figures: How those reduce to each unit's, by the name of its column.
    """

    events: Scope
    clock: Clock
    exposure: str | None
    values: dict[str, nw.Expr] = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)
    _columns: dict[Node, str] = field(default_factory=dict)

    @property
    def aggregates(self) -> list[Node]:
        return list(self._columns)

    def value(self, aggregate: Node) -> nw.Expr:
        """An aggregate's value on each event. The exposure counts only where the events are named."""
        if aggregate not in self._columns:
            name = self._columns[aggregate] = f"__value{len(self.values)}"
            value = value_on_rows(aggregate, self.events)
            if self.exposure and self.events.event and not aggregate.names:
                is_exposure = self.events.is_of_event(self.exposure)
                value = nw.when(~is_exposure.fill_null(False)).then(value)
            self.values[name] = value
        return nw.col(self._columns[aggregate])

    def figure(self, aggregate: Node, span: Span = "window") -> nw.Expr:
        """An aggregate's value for each unit, once the pass is made."""
        operation = aggregate.operation
        if operation == "avg":
            count = self.figure(aggregate._replace(operation="count"), span)
            return self.figure(aggregate._replace(operation="sum"), span) / nw.when(count > 0).then(
                count
            )
        value = nw.when(self.is_in(span)).then(self.value(aggregate))
        name = f"{self._columns[aggregate]}_{span}"
        merge: Literal["sum", "max", "min"] = (
            "max" if operation == "max" else "min" if operation == "min" else "sum"
        )
        self.figures[name] = Figure(merge, value)
        return nw.col(name)

    def is_in(self, span: Span) -> nw.Expr:
        if isinstance(span, int):
            return (AGE / DAY).floor() == span
        return AGE < 0 if span == "before" else self.clock.is_within(AGE)
