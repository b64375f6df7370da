"""Charts with a row for each arm."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bestarm.analysis import Analysis
from bestarm.analysis.beliefs import curves_of, scale_in_noise
from bestarm.analysis.curves import Curves, beta_curves, sample_curves
from bestarm.core.arrays import Floats
from bestarm.core.tally import Tally
from bestarm.core.wording import chance
from bestarm.reporting.charts import parts
from bestarm.reporting.charts.parts import Spec, field, figure, layer, measure, rows
from bestarm.stats.bayes.posterior import Posterior

_MOST_HEATMAP_ARMS = 50


def outcome_axis(is_rate: bool) -> str:
    return "Rate" if is_rate else "Mean per visitor"


def metric_axis(tally: Tally) -> str:
    kind = "Ratio" if tally.denominator else f"Mean per {parts.label(tally.noun)}"
    if tally.is_quantile:
        kind = "Quantile"
    return f"{'Rate' if tally.in_percent else kind} ({parts.label(tally.columns[0], 36)})"


def ridges(
    names: Sequence[str], curves: Curves, x: Spec, notes: Sequence[str], strong: Any = True
) -> tuple[list[Spec], int]:
    """Draw each arm's curve on a row of its own, all equally high. Returns layers and their height."""
    count, (low, high) = len(names), x["scale"]["domain"]
    bottoms, strong = count - 1 - np.arange(count), np.broadcast_to(strong, count)
    y = {"scale": {"domain": [0, count], "nice": False}, "axis": None}
    opacity = field("opacity", scale=None)
    tall, name_at, name_place = 0.84, 0.4, {"align": "right", "x": 0, "dx": -8}
    if parts.are_long(names):
        tall, name_at, name_place = 0.52, 0.78, {"align": "left", "x": 0, "dx": 2}
    data = {
        "arm": np.array(names)[:, None],
        "value": curves.values.clip(low, high),
        "bottom": bottoms[:, None] + 0.08,
        "top": (bottoms[:, None] + 0.08 + tall * curves.heights).round(3),
        "opacity": np.where(strong, 0.85, 0.35)[:, None],
    }
    area = layer(
        "area",
        data,
        x=x,
        y=field("top", stack=None, **y),
        y2={"field": "bottom"},
        color=parts.arm_colours(names),
        opacity=opacity,
    )
    # The stem keeps a very narrow curve in sight.
    peaks = {
        "arm": names,
        "value": curves.values[np.arange(count), curves.heights.argmax(axis=1)].clip(low, high),
    }
    heights = {"bottom": bottoms + 0.08, "top": bottoms + 0.08 + tall}
    stem = layer(
        "rule",
        peaks | heights,
        x=x,
        y=field("top", **y),
        y2={"field": "bottom"},
        color=parts.arm_colours(names),
    )
    texts = [
        layer(
            {"type": "text", "fontWeight": weight, **place},
            {"middle": (bottoms + middle)[chosen], "text": np.array(words)[chosen]},
            y=field("middle", **y),
            text={"field": "text"},
        )
        for words, middle, place in (
            (names, name_at, name_place),
            (notes, 0.4, {"align": "left", "x": "width", "dx": 10}),
        )
        for weight, chosen in (("bold", strong & ~strong.all()), ("normal", ~strong | strong.all()))
        if chosen.any()
    ]
    return [area, stem, *texts], parts.row_height(names, 38)


def posteriors(result: Analysis | Posterior) -> Spec:
    if isinstance(result, Analysis):
        names, best = result.tally.arms, [arm.prob_best for arm in result.arms]
        scale = scale_in_noise(result.tally, result.split_moved, result.noise)
        curves, is_rate = curves_of(scale, result.split_moved), result.tally.in_percent
        title = metric_axis(result.tally) + ", for an average period" * result.split_moved
        seen = result.tally.arm_visitors > 1
    else:
        names, best, is_rate, title = result.arms, result.prob_best.tolist(), True, "Rate"
        curves = (
            sample_curves(np.asarray(result.draws))
            if result.shapes is None
            else beta_curves(*result.shapes)
        )
        seen = np.ones(len(names), dtype=bool)
    shown = curves.values[seen] if seen.any() else curves.values
    x = measure(
        "value", title, is_rate, domain=[float(shown.min()), float(shown.max())], nice=False
    )
    layers, height = ridges(parts.labels(names), curves, x, [chance(p) for p in best])
    return figure(
        "Where each arm's true value may lie",
        "At the right: the chance that it is the best",
        layers,
        height,
    )


def intervals(
    names: Sequence[str],
    estimates: Floats,
    ends: Floats,
    title: str,
    as_percent: bool,
    colours: Spec,
    marks: Any = 0.0,
    shown: Floats | None = None,
) -> list[Spec]:
    """Draw intervals against a line, or a mark per row. What is beyond those `shown` runs to the edge."""
    values = np.append(estimates, ends) if shown is None else shown
    values = np.append(values, np.array(marks, dtype=float))
    low, high = domain = parts.padded(*np.sort(values[np.isfinite(values)])[[0, -1]].tolist())
    data = {
        "arm": names,
        "value": np.where((low <= estimates) & (estimates <= high), estimates, np.nan),
        "low": ends[:, 0].clip(low, high),
        "high": ends[:, 1].clip(low, high),
    }
    x, y = measure("low", title, as_percent, domain=domain, nice=False), rows("arm", names)
    tick = {"type": "tick", "color": "black", "thickness": 2, "opacity": 1, "size": 14}
    return [
        layer(
            {"type": "rule", "strokeWidth": 3}, data, x=x, x2={"field": "high"}, y=y, color=colours
        ),
        layer(
            {"type": "circle", "size": 90, "opacity": 1},
            data,
            x=x | {"field": "value"},
            y=y,
            color=colours,
        ),
        layer(tick, {"arm": names, "low": marks}, x=x, y=y)
        if np.ndim(marks)
        else layer("rule", {"low": [marks]}, x=x),
    ]


def pairwise(result: Analysis | Posterior) -> Spec:
    arms = result.tally.arms if isinstance(result, Analysis) else result.arms
    names = np.array(parts.labels(arms, 24))
    beats, subtitle = result.prob_beats, "Blue: the row is likely better. Orange: likely worse."
    if len(names) > _MOST_HEATMAP_ARMS:
        best = np.sort(np.argsort(-beats.sum(axis=1))[:_MOST_HEATMAP_ARMS])
        names, beats, subtitle = (
            names[best],
            beats[np.ix_(best, best)],
            f"The best {_MOST_HEATMAP_ARMS} arms",
        )
    i, j = np.nonzero(~np.eye(len(names), dtype=bool))
    data = {"row": names[i], "column": names[j], "chance": beats[i, j].round(4)}
    cell = 44 if len(names) <= 10 else 15
    x, y = parts.cells("column", names.tolist()), parts.cells("row", names.tolist())
    x["axis"] |= {"labelAngle": 0 if 7 * max(map(len, names)) < cell else -45 if cell > 20 else -90}
    title = "Chance that the row beats the column"
    colour = parts.diverging("chance", [0, 0.5, 1], format="%", values=[0, 0.5, 1], title=title)
    layers = [layer({"type": "rect", "stroke": "white"}, data, x=x, y=y, color=colour)]
    if cell > 20:
        texts = [">99%" if p > 0.995 else "<1%" if p < 0.005 else f"{p:.0%}" for p in beats[i, j]]
        layers.append(
            layer(parts.ON_A_CELL, data | {"text": texts}, x=x, y=y, text={"field": "text"})
        )
    return figure(
        "Each arm against each other", subtitle, layers, cell * len(names), cell * len(names)
    )


def trials(
    arms: Sequence[str], visitors: Floats, successes: Floats | None, subtitle: str = ""
) -> Spec:
    names = parts.labels(arms)
    x, y, colours = (
        measure("trials", "Trials", zero=True),
        rows("arm", names),
        parts.arm_colours(names),
    )
    bars = [(visitors, 0.3), (successes, 1)] if successes is not None else [(visitors, 1)]
    layers = [
        layer(
            {"type": "bar", "opacity": opacity},
            {"arm": names, "trials": size},
            x=x,
            y=y,
            color=colours,
        )
        for size, opacity in bars
    ]
    texts = [f"{n:,.0f}" for n in visitors]
    if successes is not None:
        texts = [f"{s:,.0f} of {text}" for s, text in zip(successes, texts, strict=True)]
    notes = [subtitle] * bool(subtitle) + ["Solid: successes. Faint: failures."] * (
        successes is not None
    )
    return figure(
        "Trials of each arm",
        notes,
        [*layers, parts.beside(names, texts)],
        parts.row_height(names, 26),
    )


def estimates(
    arms: Sequence[str],
    means: Floats,
    ends: Floats,
    truth: Floats | None,
    is_rate: bool,
    ranges: str,
) -> Spec:
    names = parts.labels(arms)
    ends = ends.clip(0, 1) if is_rate else ends
    layers = intervals(
        names, means, ends, outcome_axis(is_rate), is_rate, parts.arm_colours(names), truth
    )
    title = "Estimates" if truth is None else "Estimates against the truth"
    notes = [f"Dots: estimates, with {ranges}."] + ["Ticks: true values."] * (truth is not None)
    return figure(title, notes, layers, parts.row_height(names, 26))
