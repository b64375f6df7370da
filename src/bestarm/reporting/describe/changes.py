"""Tables of each variant against the control: in further metrics, steps, days and segments."""

import math
from collections.abc import Sequence

from bestarm.analysis import Analysis, Change, OtherMetric
from bestarm.analysis.results import Step
from bestarm.core.wording import (
    listing,
    number,
    percent,
    plural_of,
    pvalue,
)
from bestarm.reporting.blocks import Block, Grid

_CHANGE = ("Arm", "Mean", "Lift", "Range", "Adjusted p")

_CHANGES_KEY = (
    "Lifts are over the control. Each range stands alone, and among several one may exclude zero by "
    "chance. The adjusted p allows for that, and so do the findings."
)


def metric_blocks(
    metrics: Sequence[OtherMetric], result: Analysis, of_a_quiet_guardrail: str = "guardrail"
) -> list[Block]:
    rows = [
        _change_row(
            metric.name,
            change,
            metric.is_rate,
            _judgement(metric, change, result, of_a_quiet_guardrail),
        )
        for metric in metrics
        for change in metric.arms
    ]
    return [_changes_grid(["Metric", *_CHANGE], rows)] if rows else []


def _changes_grid(
    header: list[str], rows: list[list[str]], optional: tuple[int, ...] = (4,)
) -> Grid:
    last = len(header)
    return Grid([*header, ""], _headed(rows), (0, 1, last), optional, tags=last, key=_CHANGES_KEY)


def journey_blocks(result: Analysis) -> list[Block]:
    blocks: list[Block] = []
    if funnel := result.funnel:
        rows = [row for step in funnel.steps for row in _step_rows(step)]
        header = ["Step", "Arm", "Of all", "Of the step before", *_CHANGE[2:]]
        blocks += [funnel.text, _changes_grid(header, rows, optional=(5, 6))]
    rows = [
        _change_row(f"Day {day.day}", change, True, _direction(change))
        for day in result.retention
        for change in day.arms
    ]
    if rows:
        blocks.append(_changes_grid(["Retention", "Arm", "Active", *_CHANGE[2:]], rows))
    if untold := [day.day for day in result.retention if not day.arms]:
        blocks.append(
            f"Too few {plural_of(result.tally.noun)} are old enough to tell day {listing(untold, 'or')}."
        )
    return blocks


def _step_rows(step: Step) -> list[list[str]]:
    """The lift is that of the rate from the step before."""
    rows = []
    for at, reached in enumerate(step.from_start):
        onward = ["-", "", "", "", ""]
        if step.from_previous:
            change = step.from_previous[at]
            onward = _change_row(step.name, change, True, _direction(change))[2:]
        rows.append([step.name, reached.name, percent(reached.mean, 4), *onward])
    return rows


def segment_blocks(result: Analysis) -> list[Block]:
    if result.segments is None:
        return []
    rows = [
        _change_row(segment.name, change, result.tally.in_percent, _direction(change))
        for segment in result.segments.each
        for change in segment.arms
    ]
    return [
        result.segments.text,
        _changes_grid([result.segments.column, *_CHANGE], rows),
    ]


def _judgement(metric: OtherMetric, change: Change, result: Analysis, if_quiet: str) -> str:
    if metric.harmed_by(change) or metric.name in result.settings.stopped.get(change.name, ()):
        return "harmed"
    if metric.unclear_for(change):
        return "unclear"
    if metric.tolerance and change.worst is not None:
        return "within" if metric.tolerates(change) else "unproven"
    return _direction(change) or if_quiet * (metric.guardrail and change.pvalue is not None)


def _direction(change: Change) -> str:
    return ("higher" if (change.difference or 0) > 0 else "lower") * change.significant


def _change_row(name: str, change: Change, is_rate: bool, note: str) -> list[str]:
    mean = (
        "-" if not change.visitors else percent(change.mean, 4) if is_rate else number(change.mean)
    )
    if change.adjusted_pvalue is None:
        return [name, change.name, mean, "control", "", "", ""]
    low, high = change.lift_interval or (-math.inf, math.inf)
    span = "unknown"
    if math.isfinite(low) and math.isfinite(high):
        span = f"{percent(low, signed=True)} to {percent(high, signed=True)}"
    elif low > 0:
        span = f"{percent(low, signed=True)} or more"
    lift = "-" if change.lift is None else percent(change.lift, signed=True)
    return [
        name,
        change.name,
        mean,
        lift,
        span,
        pvalue(change.adjusted_pvalue).removeprefix("p").lstrip(" ="),
        note,
    ]


def _headed(rows: list[list[str]]) -> list[list[str]]:
    """Write a group's name on its first row only."""
    return [
        [row[0] * (not at or row[0] != rows[at - 1][0]), *row[1:]] for at, row in enumerate(rows)
    ]
