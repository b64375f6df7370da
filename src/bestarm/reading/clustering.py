"""What the columns that name clusters mean, and each row's cluster as an expression."""

from dataclasses import dataclass
from typing import Any

import narwhals as nw

from bestarm.reading import times
from bestarm.reading import vocabulary as v
from bestarm.reading.dates import counted_as
from bestarm.reading.sources.table import Column, Table

NO_ID = ["", "NA", "N/A", "NULL", "null", "None", "NaN"]


@dataclass(frozen=True)
class Clustering:
    """Each combination of these columns is a cluster."""

    columns: tuple[Column, ...]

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
    def are_runs(self) -> bool:
        """Whether the one column has each row's own time, so that the slots must be found in it."""
        first, *others = self.columns
        has_clock = _holds_times(first) and times.has_clock(first)
        return has_clock and not (others or v.mentions(first.name, v.SLOT))

    @property
    def noun(self) -> str:
        if self.is_switchback:
            is_day = len(self.columns) == 1 and self.columns[0].is_date
            return "day" if is_day and not times.has_clock(self.columns[0]) else "time slot"
        words = [word.removesuffix("id") for own in self.columns for word in v.words(own.name)]
        return next((word for word in reversed(words) if word in v.GROUP | v.PERSON), "cluster")

    def key(self, table: Table, schema: Any) -> nw.Expr:
        """Null where a row has none. For runs, it is the row's minute."""
        first = self.columns[0]
        if self.are_runs:
            return (times.seconds_of(table, first, schema[first.key]) / 60).floor()
        labels = [nw.when(~own.text.is_in(NO_ID)).then(own.text) for own in self.columns]
        return nw.concat_str(labels, separator=" / ").str.to_lowercase()


def _holds_times(column: Column) -> bool:
    return column.is_date or (column.mostly(counted_as) and not v.is_id(column.name))
