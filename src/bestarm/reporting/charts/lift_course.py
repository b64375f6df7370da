"""The lift in each period, beside the one over all of them."""

from bestarm.analysis import Analysis
from bestarm.analysis.periods import Course, Periods
from bestarm.core.errors import InputError
from bestarm.core.wording import level
from bestarm.reporting.charts import parts
from bestarm.reporting.charts.courses import time_axis
from bestarm.reporting.charts.parts import Spec, figure, layer, measure


def has_lifts_over_time(result: Analysis) -> bool:
    return result.has_own_periods and len(_course(result).starts) > 1


def lift_over_time(result: Analysis) -> Spec:
    """Draw the variant that the verdict speaks of. Thin periods are merged, and drawn at their start."""
    if not has_lifts_over_time(result):
        raise InputError(
            "There are not two periods with enough of both arms to compare. Give data by date, and "
            "not as running totals."
        )
    starts, lift, low, high, is_relative = _course(result)
    times, x = time_axis(result.tally)
    data = {"time": times[starts], "lift": lift, "low": low, "high": high}

    arm, base = result.verdict.compared[0], result.control
    colour = parts.colour(result.tally.arms.index(arm))
    y = measure("lift", "Lift" if is_relative else "Difference", is_relative, zero=True)
    layers = [layer({"type": "rule", "color": parts.INK}, {"lift": [0.0]}, y=y)]
    label_of = dict(zip(result.tally.arms, parts.labels(result.tally.arms), strict=True))
    notes = [f"{label_of[arm]} against {label_of[base]}, in each period on its own"]
    if not result.cluster:  # these ranges take units as independent
        band = {"type": "area", "opacity": 0.2, "color": colour}
        layers.append(layer(band, data, x=x, y=y | {"field": "low"}, y2={"field": "high"}))
        notes.append(f"Band: its {level(result.settings.alpha)} range.")
    layers.append(
        layer({"type": "line", "color": colour, "point": {"color": colour}}, data, x=x, y=y)
    )
    overall = next(own.lift for own in result.arms if own.name == arm)
    if is_relative and overall is not None:
        dashed = {"type": "rule", "color": parts.INK, "strokeDash": [6, 4]}
        layers.append(layer(dashed, {"lift": [overall]}, y=y))
        notes.append("Dashed: the lift over all periods.")
    return figure("The lift over time", [notes[0], " ".join(notes[1:])], layers)


def _course(result: Analysis) -> Course:
    arm, base = map(result.tally.arms.index, (result.verdict.compared[0], result.control))
    periods = Periods(result.tally)
    return periods.course(arm, base, result.settings.alpha)
