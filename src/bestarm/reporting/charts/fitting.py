"""A chart as a page shows it: at the page's width, with its title as the page's own text."""

from typing import Any

from bestarm.reporting.charts.parts import Spec

PHONE_WIDTH = 310  # a report has no script, so its charts are drawn for a phone and then enlarged
_NAMES = {"arm": "Arm", "given": "Arm", "policy": "Policy", "row": "Row", "column": "Column"}


def caption_of(spec: Spec) -> str:
    subtitle = spec["title"]["subtitle"]
    lines = [subtitle] if isinstance(subtitle, str) else subtitle
    return " ".join(line.rstrip(".") + "." for line in lines if line)


def for_a_report(spec: Spec) -> Spec:
    return _fitted(spec, PHONE_WIDTH)


def for_a_browser(spec: Spec) -> Spec:
    return _fitted(spec, "container") | {"layer": list(map(_with_a_tooltip, spec["layer"]))}


def _fitted(spec: Spec, width: int | str) -> Spec:
    untitled = {name: part for name, part in spec.items() if name != "title"}
    autosize = {"type": "fit-x", "contains": "padding"}
    return untitled | {"width": width, "autosize": autosize, "padding": 2, "background": None}


def _with_a_tooltip(layer: Spec) -> Spec:
    mark = layer["mark"] if isinstance(layer["mark"], dict) else {"type": layer["mark"]}
    encoding = layer["encoding"]
    if mark["type"] == "text" or len(encoding) < 2:
        return layer
    if mark["type"] == "line" and not mark.get("point"):  # a line as a whole has no one value
        mark = mark | {"point": {"opacity": 0, "size": 250}}
    lines = {line["field"]: line for line in reversed(_lines_of(encoding, mark["type"]))}
    tooltip = list(reversed(lines.values()))
    return layer | {"mark": mark, "encoding": encoding | ({"tooltip": tooltip} if tooltip else {})}


def _lines_of(encoding: Spec, kind: str) -> list[Spec]:
    """An area has only its name to tell."""
    lines = []
    for channel in ("color", "y", "x") if kind != "area" else ("color",):
        own, end = encoding.get(channel, {}), encoding.get(f"{channel}2", {})
        if "field" not in own or ("axis" in own and own["axis"] is None):
            continue
        line = {"field": own["field"], "type": own["type"]} | _spelling(own)
        if "field" in end:
            lines += [line | {"title": "From"}, line | {"field": end["field"], "title": "To"}]
        else:
            lines.append(line)
    return lines


def _spelling(channel: Spec) -> dict[str, Any]:
    guide = channel.get("axis") or channel.get("legend") or {}
    title = channel.get("title") or guide.get("title") or _NAMES.get(channel["field"], "Name")
    if channel["type"] == "quantitative":
        return {"title": title, "format": ".2~%" if "%" in guide.get("format", "") else ",.6~r"}
    if channel["type"] == "temporal":
        return {"title": title, "format": "%d %b %Y %H:%M", "formatType": "utc"}
    return {"title": title}
