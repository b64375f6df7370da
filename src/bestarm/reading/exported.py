"""The service's exports say how to read and judge them, as JSON in one extra column."""

import json
from dataclasses import dataclass, replace
from typing import Any, Self

from bestarm.core.arms import check_arms
from bestarm.core.errors import InputError
from bestarm.core.notes import Note
from bestarm.core.options import option
from bestarm.core.spec import ALL, NONE, Spec
from bestarm.core.tally import Tally
from bestarm.reading.results import Reading
from bestarm.reading.sources.table import Table, collect

COLUMN = "bestarm"
VERSION = 1
_SETTINGS: dict[str, Any] = {
    "control": str, "alpha": float, "margin": float | None, "lower_is_better": bool,
    "retired": list, "held_periods": int, "closed_periods": int,
}  # fmt: skip


def describe_export(arms: list[str], is_rate: bool, raw: bool, settings: dict[str, Any]) -> str:
    kept = {name: settings[name] for name in _SETTINGS}
    return json.dumps(
        {"version": VERSION, "arms": arms, "is_rate": is_rate, "raw": raw, "settings": kept}
    )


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
            settings = {name: found["settings"][name] for name in _SETTINGS}
            is_sound = all(isinstance(settings[name], kind) for name, kind in _SETTINGS.items())
            if found["version"] != VERSION or not is_sound:
                raise ValueError
            arms = tuple(map(str, found["arms"]))
            check_arms(arms)
            return cls(arms, bool(found["is_rate"]), bool(found["raw"]), settings)
        except (ValueError, LookupError, TypeError, RecursionError):
            raise InputError(
                f"The column {COLUMN} is damaged, or from a newer release. Export the file again, "
                f"or delete that column and pass {option('sequential', True)}."
            ) from None

    def table(self, table: Table) -> Table:
        """Arms go by their numbers, since their names may have been guarded against spreadsheets."""
        columns = {name: own for name, own in table.columns.items() if name not in ("arm", COLUMN)}
        if "mean" in columns and not self.raw:
            columns["value"] = replace(columns.pop("mean"), name="value")
        return replace(table, columns=columns)

    def spec(self, given: Spec) -> Spec:
        """The experiment's settings hold unless the user gives others."""
        own = Spec(**{name: self.settings[name] for name in ("control", "alpha", "margin")})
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

    def restore(self, reading: Reading) -> Reading:
        live = {
            "retired": tuple(self.settings["retired"]),
            "held_periods": self.settings["held_periods"],
            "closed_periods": self.settings["closed_periods"],
        }
        note = Note("This is an export of bestarm serve, judged by that experiment's settings.")
        segments = reading.segments
        if segments:
            tallies = {name: _as_the_service_has_it(own) for name, own in segments.tallies.items()}
            segments = segments._replace(tallies=tallies)
        return replace(
            reading,
            tally=_as_the_service_has_it(reading.tally),
            segments=segments,
            notes=(note, *reading.notes),
            live=live,
        )


def _as_the_service_has_it(tally: Tally) -> Tally:
    """The service does not count the values that are not zero, so its rows must not either."""
    magnitudes = tally.cells.magnitudes.copy()
    magnitudes[..., 0, -1] = 0
    return replace(tally, adaptive=True, cells=tally.cells._replace(magnitudes=magnitudes))
