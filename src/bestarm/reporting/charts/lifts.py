"""Charts of lifts over the control."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bestarm.analysis import Analysis, Arm, Change
from bestarm.core.arrays import Floats
from bestarm.core.wording import level, percent, printable
from bestarm.reporting.charts import parts
from bestarm.reporting.charts.arms import intervals
from bestarm.reporting.charts.parts import Spec, figure
from bestarm.reporting.standing import harms

_WIDEST = 4  # times the usual range


def lift_layers(
    names: Sequence[str], compared: Sequence[Arm | Change], colours: Spec, flags: Any = ""
) -> list[Spec]:
    """Draw each lift with its interval, and at the right its figure and any of the `flags`."""
    estimates = np.array([math.nan if own.lift is None else own.lift for own in compared])
    ends = np.array([own.lift_interval for own in compared], dtype=float)
    texts = ["unknown" if math.isnan(x) else percent(x, signed=True) for x in estimates]
    texts = [
        text + flag for text, flag in zip(texts, np.broadcast_to(flags, len(texts)), strict=True)
    ]
    scale = _worth_showing(estimates, ends)
    layers = intervals(names, estimates, ends, "Lift over the control", True, colours, 0.0, scale)
    return [*layers, parts.beside(names, texts)]


def _worth_showing(estimates: Floats, ends: Floats) -> Floats:
    """The range of a tiny group would squeeze all the others into a dot."""
    factors = np.maximum(1 + ends, 0.01)
    widths = np.log(factors[:, 1] / factors[:, 0])
    is_usual = ~(widths > _WIDEST * max(np.sort(widths)[(len(widths) - 1) // 2], 0.3))
    return np.concatenate([ends[is_usual].ravel(), estimates[is_usual | (np.abs(estimates) <= 1)]])


def of_arms(result: Analysis) -> Spec:
    names = parts.labels(result.tally.arms)
    variants = [
        (name, arm)
        for name, arm in zip(names, result.arms, strict=True)
        if arm.name != result.control
    ]
    shown = [name for name, _ in variants]
    colours, is_untrusted = parts.arm_colours(names), result.verdict.status == "untrusted"
    if is_untrusted:
        colours = {"value": parts.GREY}
    flags = [", harms" * harms(arm.name, result) for _, arm in variants]
    layers = lift_layers(shown, [arm for _, arm in variants], colours, flags)
    control = names[result.tally.arms.index(result.control)]
    subtitle = f"Against {control}, with {level(result.settings.alpha)} ranges"
    if len(shown) > 1:
        subtitle += ", each on its own"
    title = "Lift of each arm" + ", not to be trusted" * is_untrusted
    return figure(title, subtitle, layers, parts.row_height(shown))


def changes_by_group(title: str, groups: dict[str, Sequence[Change]], result: Analysis) -> Spec:
    """Draw the one variant's lift in each metric or segment."""
    variant = 1 - result.tally.arms.index(result.control)
    changes = [next(change for change in own if change.lift_interval) for own in groups.values()]
    return _changes(title, parts.labels(groups), changes, {"value": parts.colour(variant)}, result)


def changes_by_arm(title: str, changes: Sequence[Change], result: Analysis) -> Spec:
    """Draw each variant's lift in one metric or segment."""
    names, drawn = parts.labels(result.tally.arms), [own for own in changes if own.lift_interval]
    shown = [names[result.tally.arms.index(own.name)] for own in drawn]
    return _changes(printable(title), shown, drawn, parts.arm_colours(names), result)


def _changes(
    title: str, names: list[str], changes: list[Change], colours: Spec, result: Analysis
) -> Spec:
    subtitle = f"With {level(result.settings.alpha)} ranges, each on its own"
    if result.verdict.status == "untrusted":
        title, colours = f"{title}, not to be trusted", {"value": parts.GREY}
    return figure(title, subtitle, lift_layers(names, changes, colours), parts.row_height(names))
