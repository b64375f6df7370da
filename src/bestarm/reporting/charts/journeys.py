"""A funnel's steps, and retention by day."""

import numpy as np

from bestarm.analysis import Analysis
from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.core.wording import percent, plural_of
from bestarm.reporting.charts import parts
from bestarm.reporting.charts.parts import Spec, figure, layer, measure

_BAR_HEIGHT = 16


def funnel(result: Analysis) -> Spec:
    if result.funnel is None:
        raise InputError(
            f"This analysis has no funnel. Pass {option('funnel', 'view,cart,purchase')}."
        )
    steps, arms = (
        parts.labels((step.name for step in result.funnel.steps), 16),
        parts.labels(result.tally.arms),
    )
    shares = np.array([[arm.mean for arm in step.from_start] for step in result.funnel.steps])
    data = {
        "step": np.array(steps)[:, None],
        "arm": arms,
        "share": shares,
        "text": [[percent(share, 3) for share in own] for own in shares.tolist()],
    }
    place = {
        "x": measure(
            "share", f"Share of all {plural_of(result.tally.noun)}", percent=True, zero=True
        ),
        "y": parts.cells("step", steps),
        "yOffset": {"field": "arm", "type": "nominal", "scale": {"domain": arms}},
    }
    layers = [
        layer("bar", data, color=_legend(arms), **place),
        layer({"type": "text", "align": "left", "dx": 4}, data, text={"field": "text"}, **place),
    ]
    parting = result.funnel.parts_at
    subtitle = (
        f"The arms part at {parts.label(parting)}" if parting else "No step is shown to differ"
    )
    return figure("The funnel", subtitle, layers, len(steps) * (len(arms) + 1) * _BAR_HEIGHT)


def retention(result: Analysis) -> Spec:
    told = [day for day in result.retention if day.arms]
    if not told:
        raise InputError(
            f"This analysis has no day of retention. Pass {option('retention', '1,7')}."
        )
    arms, days = parts.labels(result.tally.arms), [day.day for day in told]
    data = {
        "day": np.array(days)[:, None],
        "arm": arms,
        "share": [[arm.mean for arm in day.arms] for day in told],
    }
    x = measure("day", "Days after the exposure", nice=False, padding=12)
    x["axis"]["values"] = days
    y = measure("share", "Share that was active", percent=True, zero=True)
    line = layer({"type": "line", "point": True}, data, x=x, y=y, color=_legend(arms))
    return figure(
        "Retention", f"Each day is of the {plural_of(result.tally.noun)} old enough for it", [line]
    )


def _legend(arms: list[str]) -> Spec:
    return parts.legend(arms, [parts.colour(at) for at in range(len(arms))])
