"""The service's exports say how to read and judge them, as JSON in one extra column."""

import json
from dataclasses import dataclass, replace
from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl

from bestarm.core.arms import check_arms
from bestarm.core.cells import Cells
from bestarm.core.errors import InputError, exact_share
from bestarm.core.moments import Magnitudes
from bestarm.core.notes import Note
from bestarm.core.options import option
from bestarm.core.spec import ALL, NONE, Spec
from bestarm.core.tally import Tally
from bestarm.reading.results import Reading
from bestarm.reading.sources.table import NoRows, Table, collect, of_frame

COLUMN = "bestarm"
VERSION = 1
_SETTINGS: dict[str, Any] = {
    "control": str, "alpha": float, "margin": float | None, "lower_is_better": bool,
    "retired": list, "rolled_out": str | None, "held_periods": int, "closed_periods": int,
}  # fmt: skip


_OWN_COLUMNS = ("arm", "probability", "nonzero", COLUMN)


def describe_export(arms: list[str], is_rate: bool, raw: bool, settings: dict[str, Any]) -> str:
    kept = {name: settings[name] for name in _SETTINGS}
    text = json.dumps(
        {"version": VERSION, "arms": arms, "is_rate": is_rate, "raw": raw, "settings": kept}
    )
    return text.replace(";", r"\u003b")  # some spreadsheets would part the cell there


def table_without_visitors(error: NoRows) -> Table:
    """An export with no rows has its settings after the last name of its header."""
    if list(error.header[-2:-1]) != [COLUMN]:
        raise error
    return of_frame(nw.from_native(pl.LazyFrame({COLUMN: [error.header[-1]]})))


@dataclass(frozen=True)
class Export:
    """`raw` says whether it has a row per visitor, or totals."""

    arms: tuple[str, ...]
    is_rate: bool
    raw: bool
    settings: dict[str, Any]

    @classmethod
    def of(cls, table: Table) -> Self:
        key = table.columns[COLUMN].key
        cells = collect(table.frame.select(key).drop_nulls().head(1))[key].to_list()
        try:
            found = json.loads(cells[0])
            settings = {name: found["settings"].get(name) for name in _SETTINGS}
            is_sound = all(isinstance(settings[name], kind) for name, kind in _SETTINGS.items())
            if found["version"] != VERSION or not is_sound:
                raise ValueError
            arms = tuple(map(str, found["arms"]))
            check_arms(arms)
            return cls(arms, bool(found["is_rate"]), bool(found["raw"]), settings)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise InputError(
                f"The column {COLUMN} is damaged, or from a newer release. Export the file again, "
                f"or delete that column and pass {option('sequential', True)}."
            ) from None

    def table(self, table: Table) -> Table:
        """Arms go by their numbers, since their names may have been guarded against spreadsheets."""
        columns = {name: own for name, own in table.columns.items() if name not in _OWN_COLUMNS}
        if "mean" in columns and not self.raw:
            columns["value"] = replace(columns.pop("mean"), name="value")
        return replace(table, columns=columns)

    def spec(self, given: Spec) -> Spec:
        """The experiment's settings hold unless the user gives others."""
        own = Spec(
            control=self.settings["control"],
            alpha=max(self.settings["alpha"], 1e-15),
            margin=exact_share(self.settings["margin"]),
        )
        if not (given.conversions or given.value) or given.value == "mean":
            better = "lower" if self.settings["lower_is_better"] else "higher"
            outcome = "conversions" if self.is_rate else "value"
            own = own.updated(**{outcome: f"{outcome}:{better}"})
            given = replace(given, value=None, lower_is_better=given.lower_is_better or None)
        return own.updated(**given.to_dict()).updated(
            arm="arm_id",
            time="period",
            unit=NONE,
            cluster=given.cluster or NONE,
            visitors=NONE if self.raw else "visitors",
            sd=None if self.raw or self.is_rate else "sd",
            noun=given.noun or "visitor",
            cumulative=False,
            exposed=ALL,
        )

    def without_visitors(self) -> Reading:
        column = "conversions" if self.is_rate else "value"
        cells = Cells.of_one_column(*np.zeros((3, 1, len(self.arms))))
        tally = Tally(self.arms, ("0",), cells, (column,), (self.is_rate,))
        reading = Reading.of_tally(tally, self.settings["lower_is_better"])
        return replace(reading, control=self.settings["control"])

    def restore(self, reading: Reading, table: Table) -> Reading:
        live = {
            name: self.settings[name] for name in ("rolled_out", "held_periods", "closed_periods")
        }
        note = Note("This is an export of bestarm serve, judged by that experiment's settings.")
        tally, segments = replace(reading.tally, adaptive=True), reading.segments
        if "nonzero" in table.columns and tally.columns == ("value",) and tally.arms == self.arms:
            tally = _with_counts_of_values(tally, table)
        if segments:
            tallies = {name: replace(own, adaptive=True) for name, own in segments.tallies.items()}
            segments = segments._replace(tallies=tallies)
        return replace(
            reading,
            tally=tally,
            segments=segments,
            notes=(note, *reading.notes),
            live=live | {"retired": tuple(self.settings["retired"])},
        )


def _with_counts_of_values(tally: Tally, table: Table) -> Tally:
    """The rule for rare large values needs to know how many values are not zero."""
    cells = [table.columns[name].text for name in ("period", "arm_id", "nonzero")]
    row_of = {label: at for at, label in enumerate(tally.periods)}
    nonzero = np.zeros_like(tally.visitors)
    for period, arm, count in collect(table.frame.select(cells).drop_nulls()).iter_rows():
        if period in row_of and count.isdecimal():
            nonzero[row_of[period], int(arm)] = int(count)
    magnitudes = Magnitudes.of_totals(tally.moments)._replace(nonzero=nonzero)
    return replace(tally, cells=Cells.of_one_column(*tally.moments, magnitudes))
