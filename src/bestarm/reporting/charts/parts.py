"""What the charts share. A chart is a Vega-Lite specification, as a plain dict.

Pages draw these directly, since importing Altair would take longer than the analysis does.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from rich.cells import cell_len

from bestarm.core.arrays import Floats
from bestarm.core.result import plain
from bestarm.core.wording import plural, printable, short_names

Spec: TypeAlias = dict[str, Any]
WIDTH, HEIGHT = 360, 220
MOST_POINTS = 120
# Okabe and Ito's colours, with a darker yellow, then two of Paul Tol's: all suit colour-blind readers.
COLOURS = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9",
    "#d55e00", "#333333", "#c9b900", "#882255", "#332288",
)  # fmt: skip
GREY, SLATE, INK = "#b8b8b8", "#7d8590", "#222222"
ON_A_CELL = {"type": "text", "color": "#111111"}  # cells are pale on a dark page too
_LABEL_CELLS, _CELLS_BESIDE, _LEGEND_WIDTH, _MOST_FEATURED = 42, 13, 270, 7
_ABOVE_THE_ROW = {
    "labelAlign": "left",
    "labelBaseline": "bottom",
    "labelPadding": -2,
    "labelOffset": -7,
}
_CONFIG = {
    "font": "Helvetica, Arial, sans-serif",
    "view": {"stroke": None},
    "title": {
        "anchor": "start",
        "frame": "bounds",
        "fontSize": 15,
        "subtitleFontSize": 12,
        "subtitleColor": "#555",
        "offset": 12,
    },
    "axis": {
        "labelFontSize": 12,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "gridColor": "#ececec",
        "labelLimit": 0,
    },
    "axisQuantitative": {
        "tickCount": 5,
        "labelOverlap": "parity",
        "labelSeparation": 8,
        "labelFlush": False,
    },
    "legend": {
        "labelFontSize": 12,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "labelLimit": 0,
        "orient": "bottom",
        "symbolOpacity": 1,
    },
    "text": {"fontSize": 12, "color": INK},
    "aria": False,
}


def figure(
    title: str,
    subtitle: str | list[str],
    layers: list[Spec],
    height: Any = HEIGHT,
    width: float = WIDTH,
) -> Spec:
    return {
        "title": {"text": title, "subtitle": subtitle},
        "width": width,
        "height": height,
        "padding": 10,
        "background": "white",
        "layer": layers,
        "config": _CONFIG,
    }


def layer(mark: str | Spec, data: dict[str, Any], **encoding: Spec) -> Spec:
    """`data` maps each field to its column, or to one value for all rows."""
    columns = {
        name: np.asarray(column, dtype=object) if _is_text(column) else np.asarray(column)
        for name, column in data.items()
    }
    flat = [plain(column.ravel().tolist()) for column in np.broadcast_arrays(*columns.values())]
    rows = [dict(zip(data, row, strict=True)) for row in zip(*flat, strict=True)]
    return {"mark": mark, "data": {"values": rows}, "encoding": encoding}


def _is_text(column: Any) -> bool:
    return np.asarray(column).dtype.kind == "U"


def field(name: str, **more: Any) -> Spec:
    return {"field": name, "type": "quantitative", **more}


def measure(name: str, title: str, percent: bool = False, zero: bool = False, **scale: Any) -> Spec:
    axis = {"format": ".6~%" if percent else ",.12~r"}
    return field(name, title=title, axis=axis, scale={"zero": zero, **scale})


def cells(name: str, order: Sequence[str]) -> Spec:
    axis = {"ticks": False, "domain": False, "labelPadding": 8}
    scale = {"domain": list(order)}
    return {"field": name, "type": "nominal", "title": None, "scale": scale, "axis": axis}


def rows(name: str, order: Sequence[str]) -> Spec:
    """Long names stand above their rows, so that a phone has room for both."""
    channel = cells(name, order)
    if are_long(order):
        channel["scale"] |= {"type": "band", "paddingInner": 0.66, "paddingOuter": 0.4}
        channel["axis"] |= _ABOVE_THE_ROW
    return channel


def are_long(names: Sequence[str]) -> bool:
    return max(map(cell_len, names), default=0) > _CELLS_BESIDE


def row_height(names: Sequence[str], most: int = 30) -> int:
    if are_long(names):
        return len(names) * max(most + 8, 36)
    return len(names) * (most if len(names) <= 12 else 17)


def label(name: str, width: int = 24) -> str:
    return labels([name], width)[0]


def labels(names: Iterable[str], width: int = _LABEL_CELLS) -> list[str]:
    """Shorten names, and keep them distinct."""
    texts = list(map(printable, names))
    cuts = zip(short_names(texts, width), short_names(texts, width // 2), strict=True)
    # Letters such as Japanese ones are twice as wide.
    short = [half if cell_len(whole) > max(len(whole), width) else whole for whole, half in cuts]
    return [
        f"{text} ({at + 1})" if short.count(text) > 1 else text for at, text in enumerate(short)
    ]


def colour(arm: int) -> str:
    return COLOURS[arm % len(COLOURS)]


def arm_colours(names: Sequence[str]) -> Spec:
    """For charts whose rows are labelled, and so need no legend."""
    scale = {"domain": list(names), "range": [colour(at) for at in range(len(names))]}
    return {"field": "arm", "type": "nominal", "scale": scale, "legend": None}


def legend(names: Sequence[str], colours: Sequence[str], name: str = "arm") -> Spec:
    widest = max(map(cell_len, names)) * 7 + 30
    style = {"title": None, "columns": max(min(int(_LEGEND_WIDTH // widest), len(names)), 1)}
    return {
        "field": name,
        "type": "nominal",
        "scale": {"domain": list(names), "range": list(colours)},
        "legend": style,
    }


def featured(names: Sequence[str], merit: Floats, is_out: Any = False) -> tuple[list[str], Spec]:
    """Give each arm its series, and the legend. Of many arms, only the best few keep their own.

    An arm that `is_out` of the running is never among those.
    """
    if len(names) <= len(COLOURS):
        return list(names), legend(names, COLOURS[: len(names)])
    is_out = np.broadcast_to(is_out, len(names))
    running = [arm for arm in np.argsort(-merit, kind="stable").tolist() if not is_out[arm]]
    colours: dict[str, str] = {}
    for arm in running[:_MOST_FEATURED]:
        free = [own for own in (colour(arm), *COLOURS) if own not in colours.values()]
        colours[names[arm]] = free[0]
    others = plural(len(running) - len(colours), "other arm")
    dropped = f"{is_out.sum()} out of the running"
    series = [
        name if name in colours else dropped if out else others
        for name, out in zip(names, is_out, strict=True)
    ]
    colours |= {name: own for name, own in ((others, SLATE), (dropped, GREY)) if name in series}
    return series, legend(list(colours), list(colours.values()))


def beside(names: Sequence[str], texts: Sequence[str]) -> Spec:
    """Write a figure to the right of each row."""
    mark = {"type": "text", "align": "left", "x": "width", "dx": 10}
    return layer(mark, {"arm": names, "text": texts}, y=rows("arm", names), text={"field": "text"})


def thinned(count: int) -> Any:
    """Choose the positions to draw of a long series, the last among them."""
    return np.unique(np.linspace(0, count - 1, min(count, MOST_POINTS)).round().astype(int))


def padded(low: float, high: float) -> list[float]:
    margin = 0.04 * (high - low) or 0.05 * abs(low) or 0.5
    return [low - margin, high + margin] if math.isfinite(margin) else [-1, 1]


def diverging(name: str, domain: list[float], **legend: Any) -> Spec:
    """Colour cells from orange, through white at the middle of `domain`, to blue."""
    scale = {"domain": domain, "range": ["#e08214", "#f7f7f7", "#4393c3"], "interpolate": "rgb"}
    return field(name, scale=scale, legend=legend | {"titleLimit": 0})
