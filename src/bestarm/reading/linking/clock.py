"""When the exposures and the events were, on one scale."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import narwhals as nw

from bestarm.core.durations import seconds_in
from bestarm.core.errors import Choice, InputError, Question
from bestarm.core.options import option
from bestarm.core.spec import Spec
from bestarm.reading import times
from bestarm.reading.dates import DAY
from bestarm.reading.sources.table import Column
from bestarm.reading.sql.building import Scope


class End(NamedTuple):
    """When the data end. `is_early` says that the events stop well before the exposures do."""

    at: float
    is_early: bool = False


@dataclass(frozen=True)
class Clock:
    """Times count the seconds since 1970.

    Attributes:
        is_known: Whether both sides have times. If not, all is taken to be at one moment.
        by_days: Whether either side has whole days, so that every time is taken as its midnight.
        window: In seconds.
    """

    is_known: bool
    by_days: bool = False
    window: float | None = None

    @classmethod
    def of(
        cls,
        exposed: Column | None,
        exposures: Scope,
        happened: Column | None,
        events: Scope,
        spec: Spec,
    ) -> Self:
        window = None if spec.window is None else seconds_in(str(spec.window), option("window"))
        if exposed is None or happened is None:
            if window or spec.retention:
                missing = option("time" if exposed is None else "event_time", "COL")
                raise InputError(
                    f"{option('window' if window else 'retention')} needs the times of the exposures "
                    f"and of the events. Name the missing one with {missing}."
                )
            return cls(is_known=False)
        by_days = not (times.has_clock(exposed) and times.has_clock(happened))
        if by_days and window and window % DAY:
            raise InputError(
                f"The times are whole days, so {option('window')} must be too, such as 1d."
            )
        zoned = [
            column.name
            for column, scope in ((exposed, exposures), (happened, events))
            if times.has_zone(column, scope.columns.schema[column.key])
        ]
        if len(zoned) == 1 and not by_days and spec.zone is None:
            side = (
                "exposures"
                if times.has_zone(exposed, exposures.columns.schema[exposed.key])
                else "events"
            )
            raise Question(
                f"The {side}' times ({zoned[0]}) have a zone and the others do not, so they may be hours "
                "apart. Export both with a zone, or say which the others are in.",
                [Choice("zone", "utc")],
            )
        return cls(is_known=True, by_days=by_days, window=window)

    def seconds(self, column: Column | None, scope: Scope) -> nw.Expr:
        if column is None or not self.is_known:
            return scope.everywhere(0.0)
        seconds = scope.columns.seconds(column).cast(nw.Float64)
        return (seconds / DAY).floor().cast(nw.Float64) * DAY if self.by_days else seconds

    def end_after(self, latest: float) -> float:
        """The data run to their latest time, or to the end of that day."""
        return latest + DAY * self.by_days

    def is_within(self, age: nw.Expr) -> nw.Expr:
        """`age` is the time since the unit's first exposure."""
        return age >= 0 if self.window is None else (age >= 0) & (age < self.window)
