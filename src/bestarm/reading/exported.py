"""The service's exports say how to read and judge them, as JSON in one extra column."""

import json
import re
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl

from bestarm.core.arms import check_arms
from bestarm.core.arrays import Floats
from bestarm.core.cells import Cells
from bestarm.core.errors import InputError, exact_share
from bestarm.core.metrics import Mean, Metric, Rate
from bestarm.core.moments import Magnitudes, Moments
from bestarm.core.notes import Note
from bestarm.core.options import option
from bestarm.core.spec import ALL, NONE, Spec, listed
from bestarm.core.tally import Tally
from bestarm.core.wording import plural
from bestarm.reading.results import Reading
from bestarm.reading.sources.table import NoRows, Table, collect, of_frame

COLUMN = "bestarm"
VERSION = 2
SHOWN = "shown_id"  # the arm that a visitor saw, if the experiment personalizes
SUMMARIES = ("mean", "sd", "nonzero", "absolute")  # of a value, in a row of totals
_SETTINGS: dict[str, Any] = {
    "control": str, "alpha": float, "margin": float | None, "lower_is_better": bool,
    "retired": list, "rolled_out": str | None, "held_periods": int, "closed_periods": int,
    "stopped": dict | None, "rolled_back": bool | None, "split_fault": str | None,
    "personalized_since": int | None,
}  # fmt: skip
_OF_THE_SPEC = ("control", "alpha", "margin", "lower_is_better")
_OWN_COLUMNS = ("arm", "probability", "nonzero", "absolute", COLUMN)


def table_without_visitors(error: NoRows) -> Table:
    """An export with no rows has its settings after the last name of its header."""
    if list(error.header[-2:-1]) != [COLUMN]:
        raise error
    return of_frame(nw.from_native(pl.LazyFrame({COLUMN: [error.header[-1]]})))


@dataclass(frozen=True)
class Further:
    """A metric after the first, and the column that holds it."""

    column: str
    name: str
    is_rate: bool
    lower_is_better: bool
    guardrail: bool
    tolerance: float | None

    @staticmethod
    def column_for(number: int, name: str) -> str:
        """Give a name that no other column has, and that is no formula, to us or to a spreadsheet."""
        return "_".join([f"m{number}", *re.findall(r"[^\W_]+", name)])

    @property
    def summary_columns(self) -> list[str]:
        return [self.column] if self.is_rate else [f"{self.column}_{own}" for own in SUMMARIES]

    def metric(self, column: int) -> Metric:
        kind = Rate if self.is_rate else Mean
        return kind(self.name, column, self.lower_is_better, self.guardrail, self.tolerance)


@dataclass(frozen=True)
class Export:
    """Version 1 has only the first four fields.

    Attributes:
        raw: Whether it has a row per visitor, or totals.
        outcome: The first metric's name, if it has one.
        dropped: How many periods' rows were deleted for their age.
    """

    arms: tuple[str, ...]
    is_rate: bool
    raw: bool
    settings: dict[str, Any]
    outcome: str | None = None
    further: tuple[Further, ...] = ()
    dropped: int = 0

    def text(self) -> str:
        settings = {name: self.settings[name] for name in _SETTINGS}
        text = json.dumps({"version": VERSION} | asdict(self) | {"settings": settings})
        return text.replace(";", r"\u003b")  # some spreadsheets would part the cell there

    @classmethod
    def of(cls, table: Table) -> Self:
        key = table.columns[COLUMN].key
        cells = collect(table.frame.select(key).drop_nulls().head(1))[key].to_list()
        try:
            found = json.loads(cells[0])
            settings = {name: found["settings"].get(name) for name in _SETTINGS}
            is_sound = all(isinstance(settings[name], kind) for name, kind in _SETTINGS.items())
            if found["version"] not in (1, VERSION) or not is_sound:
                raise ValueError
            arms = tuple(map(str, found["arms"]))
            check_arms(arms)
            return cls(
                arms=arms,
                is_rate=bool(found["is_rate"]),
                raw=bool(found["raw"]),
                settings=settings,
                outcome=found.get("outcome"),
                further=tuple(Further(**own) for own in found.get("further", ())),
                dropped=int(found.get("dropped", 0)),
            )
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise InputError(
                f"The column {COLUMN} is damaged, or from a newer release. Export the file again, "
                f"or delete that column and pass {option('sequential', True)}."
            ) from None

    def table(self, table: Table) -> Table:
        """Arms go by their numbers, since their names may have been guarded against spreadsheets."""
        hidden = list(_OWN_COLUMNS)
        if not self.raw:
            hidden += [name for own in self.further for name in own.summary_columns]
        columns = {name: own for name, own in table.columns.items() if name not in hidden}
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
            own = own.updated(**{self._column: f"{self._column}:{better}"})
            given = replace(given, value=None, lower_is_better=given.lower_is_better or None)
        if self.raw and self.further:
            # With a direction, the spec that is saved names them just so, and they are not added again.
            named = [f"{metric.column}:higher" for metric in self.further]
            given = replace(given, metrics=tuple(dict.fromkeys([*named, *listed(given.metrics)])))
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
        cells = Cells.of_one_column(*np.zeros((3, 1, len(self.arms))))
        tally = Tally(self.arms, ("0",), cells, (self._column,), (self.is_rate,))
        reading = Reading.of_tally(tally, self.settings["lower_is_better"])
        return replace(reading, control=self.settings["control"])

    def restore(self, reading: Reading, table: Table) -> Reading:
        """Give what was read the experiment's own names, metrics and state."""
        if not self.raw and len(table.columns) > 1:
            reading = self._with_all_summaries(reading, table)
        reading = self._with_own_names(reading)
        tally, segments = replace(reading.tally, adaptive=True), reading.segments
        if segments:
            tallies = {name: replace(own, adaptive=True) for name, own in segments.tallies.items()}
            segments = segments._replace(tallies=tallies)
        notes = ["This is an export of bestarm serve, judged by that experiment's settings."]
        if self.dropped:
            notes.append(
                f"The rows of its first {plural(self.dropped, 'period')} were deleted for their age, "
                "so this is not the service's verdict. tally.csv still gives that."
            )
        live = {
            name: value
            for name, value in self.settings.items()
            if name not in _OF_THE_SPEC and value is not None
        }
        return replace(
            reading,
            tally=tally,
            segments=segments,
            notes=(*map(Note, notes), *reading.notes),
            live=live | {"retired": tuple(self.settings["retired"])},
        )

    @property
    def _column(self) -> str:
        return "conversions" if self.is_rate else "value"

    def _with_own_names(self, reading: Reading) -> Reading:
        """A value that has only been 0 or 1 so far is still a value."""
        tally, metrics = reading.tally, list(reading.metrics)
        columns, rates = list(tally.columns), list(tally.rates)
        if self.outcome and metrics[0].name == self._column:
            metrics[0] = replace(metrics[0], name=self.outcome)
            columns[0] = self.outcome
        further = {own.column: own for own in self.further} if self.raw else {}
        for at, metric in enumerate(metrics[1:], 1):
            if type(metric) in (Rate, Mean) and (own := further.pop(metric.name, None)):
                metrics[at] = own.metric(metric.column)
                columns[metric.column], rates[metric.column] = own.name, own.is_rate
        tally = replace(tally, columns=tuple(columns), rates=tuple(rates))
        return replace(reading, tally=tally, metrics=tuple(metrics))

    def _with_all_summaries(self, reading: Reading, table: Table) -> Reading:
        """Add what no other table of totals has: further values, and how large the values are."""
        tally = reading.tally
        if tally.columns == ("value",) and {"nonzero", "absolute"} <= table.columns.keys():
            sizes = self._figures(table, tally, ["nonzero", "absolute"])
            reading = replace(reading, tally=replace(tally, cells=_values(tally.moments, *sizes)))
        further = []
        for own in self.further:
            figures = self._figures(table, tally, own.summary_columns)
            if own.is_rate:
                cells = Cells.of_one_column(tally.visitors, figures[0])
            else:
                mean, sd, *sizes = figures
                squares = sd**2 * np.maximum(tally.visitors - 1, 0)
                cells = _values(Moments(tally.visitors, mean * tally.visitors, squares), *sizes)
            alone = replace(tally, cells=cells, columns=(own.name,), rates=(own.is_rate,))
            further.append(Reading(alone, (own.metric(0),)))
        return reading.beside(further)

    def _figures(self, table: Table, tally: Tally, names: list[str]) -> list[Floats]:
        """Read some columns of totals into the tally's periods and arms."""
        row_of = {label: at for at, label in enumerate(tally.periods)}
        arm_of = {str(self.arms.index(arm)): at for at, arm in enumerate(tally.arms)}
        figures = np.zeros((len(names), *tally.visitors.shape))
        try:
            cells = [table.columns[name].text for name in ("period", "arm_id", *names)]
            for period, arm, *texts in collect(table.frame.select(cells)).iter_rows():
                if period in row_of and arm in arm_of:
                    numbers = [float(text.replace(",", ".")) for text in texts]
                    figures[:, row_of[period], arm_of[arm]] = numbers
        except (LookupError, ValueError, AttributeError):
            raise InputError(
                f"The column {names[0]}, or one beside it, is missing or was changed. Export the "
                "file again."
            ) from None
        return list(figures * (tally.visitors > 0))


def _values(moments: Moments, nonzero: Floats, absolute: Floats) -> Cells:
    about_zero = moments.squares + moments.total * moments.mean
    return Cells.of_one_column(*moments, Magnitudes(absolute, about_zero, nonzero))
