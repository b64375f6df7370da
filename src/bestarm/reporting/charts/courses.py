"""Charts over time."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np

from bestarm.analysis import Analysis
from bestarm.analysis.rules import new_evidence
from bestarm.core.arrays import Floats, divide
from bestarm.core.errors import InputError
from bestarm.core.tally import Tally
from bestarm.core.wording import plural_of
from bestarm.reporting.charts import parts
from bestarm.reporting.charts.arms import metric_axis
from bestarm.reporting.charts.parts import Spec, field, figure, layer, measure
from bestarm.simulation import Simulation


def time_axis(tally: Tally) -> tuple[np.ndarray, Spec]:
    """Place each period at its date if it has one, else at the visitors up to its end."""
    if tally.daily_visitors is None:
        return tally.visitors.sum(axis=1).cumsum(), measure(
            "time", f"{plural_of(tally.noun).capitalize()} so far", nice=False
        )
    moments = [datetime.fromisoformat(period) for period in tally.periods]
    days = (moments[-1] - moments[0]).days
    axis = {
        "format": "%d %b %H:%M" if days < 2 else "%d %b" if days < 300 else "%b %Y",
        "labelOverlap": "parity",
        "labelSeparation": 8,
    }
    axis |= {"tickCount": min(days, 5) if days >= 2 else 3}
    spec = {
        "field": "time",
        "type": "temporal",
        "title": "Date",
        "scale": {"type": "utc"},
        "axis": axis,
    }
    return np.array([moment.isoformat() + "Z" for moment in moments]), spec


def are_out(result: Analysis) -> list[bool]:
    running = result.verdict.shortlist or result.tally.arms
    return [name not in running for name in result.tally.arms]


def _lines(result: Analysis, values: Floats, y: Spec) -> list[Spec]:
    """`values` has a row per period and a column per arm."""
    names, (times, x) = parts.labels(result.tally.arms), time_axis(result.tally)
    series, colours = parts.featured(
        names, np.array([arm.prob_best for arm in result.arms]), are_out(result)
    )
    at, is_own = parts.thinned(len(times)), np.array(series) == np.array(names)
    mark = {"type": "line", "clip": True, "point": len(at) < 3}
    return [
        layer(
            mark | {"strokeWidth": width},
            {
                "time": times[at, None],
                "value": values[at][:, own],
                "arm": np.array(series)[own],
                "line": own.nonzero()[0],
            },
            x=x,
            y=y,
            color=colours,
            detail={"field": "line"},
        )
        for own, width in ((~is_own, 1), (is_own, 2))
        if own.any()
    ]


def course(result: Analysis) -> Spec:
    tally = result.tally
    visitors = tally.visitors.cumsum(axis=0)
    means = np.where(visitors > 0, divide(tally.total.cumsum(axis=0), visitors), np.nan)
    # The first few visitors swing too widely to set the scale.
    settled = means[visitors.sum(axis=1) >= 0.03 * visitors[-1].sum()]
    domain = parts.padded(np.nanmin(settled), np.nanmax(settled)) if visitors.any() else [0, 1]
    domain = np.clip(domain, 0, 1).tolist() if tally.is_rate else domain
    y = measure(
        "value",
        metric_axis(tally),
        tally.in_percent,
        domain=domain,
    )
    note = "; the split changed, so these totals may mislead" * result.split_moved
    return figure(
        "The course over time",
        f"Over all {plural_of(tally.noun)} so far{note}",
        _lines(result, means, y),
    )


def evidence(result: Analysis) -> Spec:
    if result.cluster:
        raise InputError(
            f"A test randomized by {result.cluster} has no evidence period by period. Draw "
            "lift_over_time instead."
        )
    gathered = new_evidence(result.tally, result.settings, result.noise_of_pairs)
    magnitudes = None if result.tally.in_percent else result.tally.magnitudes
    against, line = [], []
    for at, period in enumerate(result.tally.moments.each()):
        gathered.advance(period, magnitudes and magnitudes.at(at))
        against.append(np.where(gathered.joined, gathered.against, np.nan))
        line.append(gathered.threshold)
    top = 10 ** np.ceil(np.log10(max(line) * 5))
    y = measure("value", "Evidence against the arm (odds)", type="log", domain=[0.01, top])
    del y["scale"]["zero"]
    y["axis"] |= {"values": (10.0 ** np.arange(-2, np.log10(top) + 1)).tolist()}
    (times, x), shown = time_axis(result.tally), parts.thinned(len(line))
    dashed = {"strokeDash": [6, 4], "color": parts.INK}
    bar = layer(
        {"type": "line", "interpolate": "step-after", **dashed},
        {"time": times[shown], "value": np.array(line)[shown]},
        x=x,
        y=y,
    )
    if len(line) == 1:
        bar = layer({"type": "rule", **dashed}, {"value": line[0]}, y=y)
    layers = [bar, *_lines(result, np.clip(against, 0.0105, top * 0.95), y)]
    return figure(
        "Evidence against each arm",
        "The sequential rule drops an arm that reaches the dashed line",
        layers,
    )


def traffic(
    arms: Sequence[str],
    so_far: Floats,
    times: np.ndarray,
    x: Spec,
    subtitle: str = "",
    is_out: Any = False,
) -> Spec:
    """`so_far` has each arm's running count of visitors, a row per time."""
    names, at = parts.labels(arms), parts.thinned(len(times))
    at = at[np.linspace(0, len(at) - 1, min(len(at), 60)).round().astype(int)]
    counts, times = np.diff(so_far[at], axis=0, prepend=0), times[at]
    if x["type"] == "quantitative":  # a period's share holds from its start
        counts, times = np.vstack([counts[:1], counts]), np.append(0, times)
    series, colours = parts.featured(names, so_far[-1], is_out)
    order = colours["scale"]["domain"]
    shares = divide(
        counts @ (np.array(series)[:, None] == order), counts.sum(axis=1, keepdims=True)
    )
    data = {
        "time": times[:, None],
        "arm": order,
        "share": shares.round(5),
        "order": np.arange(len(order)),
    }
    y = measure("share", "Share of the traffic", percent=True, domain=[0, 1])
    mark = {
        "type": "area",
        "interpolate": "step-before" if x["type"] == "quantitative" else "step",
        "clip": True,
    }
    return figure(
        "The split over time",
        subtitle,
        [layer(mark, data, x=x, y=y, color=colours, order=field("order"))],
    )


def by_policy(result: Simulation, quantity: str) -> Spec:
    names, layers = parts.labels(result), []
    order = (
        6,
        5,
        4,
        2,
        3,
        9,
        1,
        0,
        8,
        7,
    )  # so that the first policies do not pass for the first arms
    colours = parts.legend(
        names, [parts.colour(order[at % 10]) for at in range(len(names))], "policy"
    )
    x, y = (
        measure("trials", "Trials", nice=False),
        measure("mean", f"Total {quantity} so far", zero=True),
    )
    for name, runs in zip(names, result.values(), strict=True):
        average = getattr(runs.over_time, quantity)
        mean, sd = np.append(0, average.mean), np.append(0, np.nan_to_num(average.sd))
        low = np.maximum(mean - sd, 0 if result.is_rate or quantity == "regret" else -np.inf)
        data = {
            "policy": name,
            "trials": np.append(0, runs.over_time.trials),
            "mean": mean,
            "low": low,
            "high": mean + sd,
        }
        layers += [
            layer(
                {"type": "area", "opacity": 0.15},
                data,
                x=x,
                y=y | {"field": "low"},
                y2={"field": "high"},
                color=colours,
            ),
            layer("line", data, x=x, y=y, color=colours),
        ]
    subtitle = f"The mean of {result.runs:,} runs, and one standard deviation either side"
    return figure(f"{quantity.capitalize()} over time", subtitle, layers)
