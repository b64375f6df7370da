"""Charts of single tests and of power."""

from dataclasses import replace

import numpy as np
from scipy.special import chdtr, chdtri

from bestarm.core.wording import number, pvalue
from bestarm.planning import Plan, Power
from bestarm.reporting.charts import parts
from bestarm.reporting.charts.parts import Spec, field, figure, layer, measure
from bestarm.stats.classical.chi_square import ChiSquareResult
from bestarm.stats.resampling.bootstrap import BootstrapResult
from bestarm.stats.resampling.permutation import PermutationResult

_BINS = 40


def distribution(result: ChiSquareResult | PermutationResult | BootstrapResult) -> Spec:
    draws, observed, layers = result.distribution, result.statistic, []
    is_chi = isinstance(result, ChiSquareResult)
    if draws is None:
        edges = np.linspace(0, chdtri(max(getattr(result, "dof", 1), 1), 1e-3), _BINS + 1)
    else:
        draws = draws[np.isfinite(draws)]
        edges = _edges(draws, from_zero=is_chi)
    low, high = parts.padded(min(edges[0], observed), max(edges[-1], observed))
    if isinstance(result, ChiSquareResult):
        name, low = "Chi-square statistic", 0
    else:
        kind = {1: "", 2: ", first group less second"}.get(
            len(result.groups), ", spread between the groups"
        )
        name = parts.label(result.measure).capitalize() + kind
    x, y = (
        measure("value", name, domain=[low, high], nice=False),
        measure("share", "Share of resamples", True, zero=True),
    )
    if draws is not None:
        data = {
            "value": edges[:-1],
            "end": edges[1:],
            "share": np.histogram(draws, edges)[0] / draws.size,
        }
        mark = {"type": "rect", "color": parts.COLOURS[4], "stroke": "white", "strokeWidth": 0.5}
        layers.append(layer(mark, data, x=x, x2={"field": "end"}, y=y, y2={"datum": 0}))
    notes = [f"Solid line: the observed {number(observed)}"]
    if isinstance(result, BootstrapResult):
        layers.append(
            layer({"type": "rule", "strokeDash": [5, 4]}, {"value": [result.low, result.high]}, x=x)
        )
        notes.append(f"Dashed: the {100 * result.confidence_level:g}% interval")
    else:
        notes[0] += f", {pvalue(result.pvalue)}"
    if isinstance(result, ChiSquareResult) and result.dof:
        curve = {"value": (edges[1:] + edges[:-1]) / 2, "share": np.diff(chdtr(result.dof, edges))}
        layers.append(layer({"type": "line", "color": parts.COLOURS[5]}, curve, x=x, y=y))
        notes.append(f"Curve: chi-square, degrees of freedom {result.dof}")
    layers.append(
        layer({"type": "rule", "strokeWidth": 2, "color": parts.INK}, {"value": observed}, x=x)
    )
    return figure(
        "The bootstrap's resamples"
        if isinstance(result, BootstrapResult)
        else "What chance alone gives",
        notes,
        layers,
    )


def _edges(draws: np.ndarray, from_zero: bool) -> np.ndarray:
    """Bins hold whole steps of evenly spaced values, or their heights would alternate."""
    low, high = np.quantile(draws, [0.0002, 0.9998])
    if from_zero or low == high:
        return np.linspace(
            0 if from_zero else low - 0.5, high + 0.5 * (low == high), _BINS // 2 + 1
        )
    gaps = np.diff(np.unique(draws))
    step = gaps[gaps > 1e-9 * (high - low)].min()
    width = step * np.ceil((high - low) / _BINS / step)
    return np.arange(low - step / 2, high + width, width)


def residuals(result: ChiSquareResult) -> Spec:
    values, (height, width) = result.residuals, result.residuals.shape
    down, across = (
        parts.labels(names or [f"{kind} {at + 1}" for at in range(size)], 24)
        for names, kind, size in ((result.rows, "Row", height), (result.columns, "Column", width))
    )
    if width > max(height, 6):  # a long side reads better downwards
        values, down, across = values.T, across, down
    data = {"row": np.array(down)[:, None], "column": across, "residual": values.round(3)}
    cell, most = (64 if len(across) <= 6 else 40), max(float(np.abs(values).max()), 3)
    x, y = parts.cells("column", across), parts.cells("row", down)
    x["axis"] |= {"labelAngle": 0 if 6.3 * max(map(len, across)) < cell else -45}
    ticks, title = [-int(most), 0, int(most)], "Standard deviations from the expected count"
    colour = parts.diverging("residual", [-most, 0, most], values=ticks, title=title)
    layers = [
        layer({"type": "rect", "stroke": "white"}, data, x=x, y=y, color=colour),
        layer(parts.ON_A_CELL, data, x=x, y=y, text=field("residual", format="+.1f")),
    ]
    return figure(
        "Pearson residuals",
        "Beyond about ±2, a cell stands out",
        layers,
        parts.row_height(down, 36),
        cell * len(across),
    )


def power(result: Power | Plan) -> Spec:
    if isinstance(result, Power):
        sizes, shares, errors = np.array(result.curve).T
        subtitle = (
            f"The {parts.label(result.test)} test, resampled; the band is two standard errors"
        )
    else:
        method, subtitle = result.method, "The chance that the verdict names the better arm"
        if result.not_worse_than:
            subtitle = "The chance that the variant is shown to be no worse"
        sizes = np.unique(
            np.ceil(
                result.per_arm * np.arange(1, 9) / 4
                if method == "simulated"
                else result.per_arm * np.arange(1, 41) / 16
            )
        )
        shares, errors = (
            np.array([replace(result.design, per_arm=size).power(method) for size in sizes]),
            0 * sizes,
        )
    # With an uneven split, no arm has the average size.
    is_even = isinstance(result, Power) or result.is_even
    own = result.total if isinstance(result, Plan) and not is_even else result.per_arm
    data = {
        "size": sizes * own / result.per_arm,
        "power": shares,
        "low": (shares - 2 * errors).clip(0),
        "high": (shares + 2 * errors).clip(max=1),
    }
    x, y = (
        measure("size", "Visitors an arm" if is_even else "Visitors in all", zero=True),
        measure("power", "Power", True, domain=[0, 1]),
    )
    here = {
        "size": own,
        "power": result.power,
        "text": f"{result.power:.0%} at {own:,}",
    }
    blue = {"color": parts.COLOURS[0]}
    return figure(
        "Power by sample size",
        subtitle,
        [
            layer(
                {"type": "area", "opacity": 0.2, **blue},
                data,
                x=x,
                y=y | {"field": "low"},
                y2={"field": "high"},
            ),
            layer({"type": "line", **blue}, data, x=x, y=y),
            layer({"type": "circle", "size": 90, "opacity": 1, "color": parts.INK}, here, x=x, y=y),
            layer(
                {"type": "text", "align": "left", "dx": 9, "dy": 11},
                here,
                x=x,
                y=y,
                text={"field": "text"},
            ),
        ],
    )
