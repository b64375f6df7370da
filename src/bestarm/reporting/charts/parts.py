"""What the charts share. A chart is a Vega-Lite specification, as a plain dict.

Pages draw these directly, since importing Altair would take longer than the analysis does.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np
from rich.cells import cell_len, set_cell_size

from bestarm.core.arrays import Floats
from bestarm.core.result import plain
from bestarm.core.wording import printable

Spec: TypeAlias = dict[str, Any]
WIDTH, HEIGHT = 360, 220
MOST_POINTS = 120
# Okabe and Ito's colours, with a darker yellow, then two of Paul Tol's: all suit colour-blind readers.
COLOURS = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9",
    "#d55e00", "#333333", "#c9b900", "#882255", "#332288",
)  # fmt: skip
GREY, INK = "#b8b8b8", "#222222"
_LABEL_CELLS = 24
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


def rows(name: str, order: Sequence[str]) -> Spec:
    axis = {"ticks": False, "domain": False, "labelPadding": 8}
    return {
        "field": name,
        "type": "nominal",
        "title": None,
        "scale": {"domain": list(order)},
        "axis": axis,
    }


def row_height(count: int, most: int = 30) -> int:
    return count * (most if count <= 12 else 17)


def label(name: str, cells: int = _LABEL_CELLS) -> str:
    text = printable(name)
    if cell_len(text) <= cells:
        return text
    return (
        set_cell_size(text, cells - 8).rstrip() + "…" + set_cell_size(text[::-1], 7)[::-1].lstrip()
    )


def labels(names: Iterable[str]) -> list[str]:
    """Shorten names, and keep them distinct."""
    short = [label(name) for name in names]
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
    style = {"title": None, "columns": max(min(int(WIDTH // widest), len(names)), 1)}
    return {
        "field": name,
        "type": "nominal",
        "scale": {"domain": list(names), "range": list(colours)},
        "legend": style,
    }


def featured(names: Sequence[str], merit: Floats) -> tuple[list[str], Spec]:
    """Give each arm its series and the legend. Of many arms, only the best few keep their own."""
    chosen: dict[str, int] = {}
    for arm in np.argsort(-merit, kind="stable").tolist():
        if len(names) <= len(COLOURS) or len(chosen) < 5:
            chosen.setdefault(colour(arm), arm)
    own = sorted(chosen.values())
    rest = [f"{len(names) - len(own)} other arms"] * (len(own) < len(names))
    series = [name if at in own else rest[0] for at, name in enumerate(names)]
    return series, legend(
        [names[at] for at in own] + rest, [*map(colour, own), GREY][: len(own + rest)]
    )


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
