"""The lift in each period, beside the one over all of them."""

import numpy as np

from bestarm.analysis import Analysis
from bestarm.analysis.periods import Periods
from bestarm.core.arrays import divide
from bestarm.core.errors import InputError
from bestarm.core.wording import level
from bestarm.reporting.charts import parts
from bestarm.reporting.charts.courses import time_axis
from bestarm.reporting.charts.parts import Spec, figure, layer, measure
from bestarm.stats.classical.periods import Lifts
from bestarm.stats.classical.yardsticks import PLAIN


def has_lifts_over_time(result: Analysis) -> bool:
    return result.has_own_periods and int(np.count_nonzero(_lifts(result)[1].precision)) > 1


def lift_over_time(result: Analysis) -> Spec:
    """Draw the pair that the verdict speaks of. Thin periods are merged, and drawn at their start."""
    if not has_lifts_over_time(result):
        raise InputError(
            "There are not two periods with enough of both arms to compare. Give data by date, and "
            "not as running totals."
        )
    starts, lifts = _lifts(result)
    is_known, (times, x) = lifts.precision > 0, time_axis(result.tally)
    lift = lifts.lift[is_known]
    half = PLAIN.critical(result.settings.alpha) * np.sqrt(divide(1.0, lifts.precision[is_known]))
    data = {"time": times[starts[is_known]], "lift": lift, "low": lift - half, "high": lift + half}

    arm, base = result.verdict.compared
    colour, is_relative = parts.colour(result.tally.arms.index(arm)), bool(lifts.is_relative)
    y = measure("lift", "Lift" if is_relative else "Difference", is_relative, zero=True)
    layers = [layer({"type": "rule", "color": parts.INK}, {"lift": [0.0]}, y=y)]
    notes = [f"{parts.label(arm)} against {parts.label(base)}, in each period on its own"]
    if not result.cluster:  # these ranges take units as independent
        band = {"type": "area", "opacity": 0.2, "color": colour}
        layers.append(layer(band, data, x=x, y=y | {"field": "low"}, y2={"field": "high"}))
        notes.append(f"Band: its {level(result.settings.alpha)} range.")
    layers.append(
        layer({"type": "line", "color": colour, "point": {"color": colour}}, data, x=x, y=y)
    )
    if is_relative and result.verdict.lift is not None:
        dashed = {"type": "rule", "color": parts.INK, "strokeDash": [6, 4]}
        layers.append(layer(dashed, {"lift": [result.verdict.lift]}, y=y))
        notes.append("Dashed: the lift over all periods.")
    return figure("The lift over time", [notes[0], " ".join(notes[1:])], layers)


def _lifts(result: Analysis) -> tuple[np.ndarray, Lifts]:
    arm, base = (result.tally.arms.index(name) for name in result.verdict.compared)
    periods = Periods(result.tally, result.settings.closed_periods)
    return periods.starts, Lifts(*(part[..., arm] for part in periods.lifts_over(base)))
