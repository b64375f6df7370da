"""The service's exports say how to read and judge them, as JSON in one extra column."""

import json
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bestarm.core.arms import check_arms
from bestarm.core.errors import InputError
from bestarm.reading.options import Options, Reading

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
    arms: tuple[str, ...]
    outcome: dict[str, str]
    settings: dict[str, Any]

    @classmethod
    def of(cls, cell: str) -> Self:
        try:
            found = json.loads(cell)
            settings = {name: found["settings"][name] for name in _SETTINGS}
            if found["version"] != VERSION or not all(
                isinstance(settings[k], t) for k, t in _SETTINGS.items()
            ):
                raise ValueError
            outcome = (
                {"conversions": "conversions"}
                if found["is_rate"]
                else {"value": "value" if found["raw"] else "mean"}
            )
            check_arms(arms := tuple(map(str, found["arms"])))
        except (ValueError, KeyError, TypeError, RecursionError):
            raise InputError(
                f"The column {COLUMN} is damaged, or from a newer release. Export the file again, or "
                "delete that column and pass --sequential."
            ) from None
        return cls(arms, outcome, settings)

    def options(self, given: Options) -> Options:
        """Arms go by their numbers, since their names may have been guarded against spreadsheets."""
        own: dict[str, Any] = {
            "arm": "arm_id",
            "time": "period",
            "unit": "none",
            "cumulative": False,
            "decimal": None,
        }
        own |= self.outcome
        return replace(given, **own)

    def restore(self, reading: Reading) -> Reading:
        tally, count = reading.tally, len(self.arms)
        if not all(arm.isdecimal() and int(arm) < count for arm in tally.arms):
            raise InputError(
                "The column arm_id names an arm that the export does not list. Export it again."
            )
        target = np.arange(len(tally.periods))[:, None] * count + np.array(
            tally.arms, dtype=np.int64
        )
        cells = tally.cells.combine(target, (len(tally.periods), count))
        tally = replace(
            tally, arms=self.arms, cells=cells, columns=(next(iter(self.outcome)),), adaptive=True
        )
        values = reading.values and {
            self.arms[int(arm)]: own for arm, own in reading.values.items()
        }
        note = "This is an export of bestarm serve, judged by that experiment's settings."
        return Reading(tally, (note,), None, values, self.settings)
