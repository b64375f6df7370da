"""What the columns that name clusters mean, and each row's cluster as an expression."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import narwhals as nw

from bestarm.core.spec import Spec
from bestarm.reading import times
from bestarm.reading import vocabulary as v
from bestarm.reading.dates import counted_as
from bestarm.reading.roles import holds_totals
from bestarm.reading.sources.table import ROW, Column, Table

NO_ID = ["", "NA", "N/A", "NULL", "null", "None", "NaN"]


@dataclass(frozen=True)
class Clustering:
    """Each combination of these columns is a cluster.

    `are_runs` says that the one column has each row's own time, so the slots must be found in it.
    """

    columns: tuple[Column, ...]
    are_runs: bool = False

    @classmethod
    def of(cls, columns: Sequence[Column], table: Table, spec: Spec) -> Self:
        """The time on a row of totals is that of its slot."""
        first, *others = columns
        is_a_slot = bool(others) or v.mentions(first.name, v.SLOT) or holds_totals(table, spec)
        return cls(tuple(columns), not is_a_slot and _holds_times(first) and times.has_clock(first))

    @property
    def name(self) -> str:
        return ",".join(column.name for column in self.columns)

    @property
    def is_switchback(self) -> bool:
        """Whether they are slots of time, in several of which one person may come."""
        return any(
            _holds_times(own) or v.mentions(own.name, v.SLOT | v.TIME) for own in self.columns
        )

    @property
    def noun(self) -> str:
        if self.is_switchback:
            is_day = len(self.columns) == 1 and self.columns[0].is_date
            return "day" if is_day and not times.has_clock(self.columns[0]) else "time slot"
        if self.columns[0].key == ROW:
            return "row"
        words = [word.removesuffix("id") for own in self.columns for word in v.words(own.name)]
        return next((word for word in reversed(words) if word in v.GROUP | v.PERSON), "cluster")

    def key(self, table: Table, schema: Any) -> nw.Expr:
        """Null where a row has none. For runs, it is the row's minute."""
        first = self.columns[0]
        if self.are_runs:
            return times.minutes_of(table, first, schema[first.key])
        if len(self.columns) == 1 and schema[first.key].is_integer():
            return nw.col(first.key)
        labels = [nw.when(~own.text.is_in(NO_ID)).then(own.text) for own in self.columns]
        return nw.concat_str(labels, separator=" / ").str.to_lowercase()


def _holds_times(column: Column) -> bool:
    return column.is_date or (column.mostly(counted_as) and not v.is_id(column.name))
