"""An analysis, and a summary of many."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from bestarm.analysis import Analyses, Analysis, Arm, Change, OtherMetric, Verdict
from bestarm.analysis.sentences import mean_texts
from bestarm.core.notes import Assumption
from bestarm.core.options import option
from bestarm.core.wording import (
    chance,
    level,
    listing,
    number,
    percent,
    plural,
    plural_of,
    pvalue,
    rounded,
)
from bestarm.reporting.blocks import Axis, Bar, Block, Facts, Grid

_CHANGE = ("Arm", "Mean", "Lift", "Range", "Adjusted p")


def analysis(result: Analysis) -> list[Block]:
    return [
        result.verdict.text,
        arms_grid(result),
        *metric_blocks(result),
        *segment_blocks(result),
        facts(result),
    ]


def metric_blocks(result: Analysis) -> list[Block]:
    rows = [
        _change_row(metric.name, change, metric.is_rate, _judgement(metric, change))
        for metric in result.metrics
        for change in metric.arms
    ]
    return (
        [Grid(["Metric", *_CHANGE, ""], _headed(rows), left=(0, 1, 6), optional=(4,))]
        if rows
        else []
    )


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
        Grid([result.segments.column, *_CHANGE, ""], _headed(rows), left=(0, 1, 6), optional=(4,)),
    ]


def _judgement(metric: OtherMetric, change: Change) -> str:
    if metric.harmed_by(change):
        return "harmed"
    if metric.unclear_for(change):
        return "unclear"
    return _direction(change) or "guardrail" * (metric.guardrail and change.pvalue is not None)


def _direction(change: Change) -> str:
    return ("higher" if (change.difference or 0) > 0 else "lower") * change.significant


def _change_row(name: str, change: Change, is_rate: bool, note: str) -> list[str]:
    mean = (
        "-" if not change.visitors else percent(change.mean, 4) if is_rate else number(change.mean)
    )
    if change.adjusted_pvalue is None:
        return [name, change.name, mean, "control", "", "", ""]
    ends = change.lift_interval or (math.inf,)
    span = (
        " to ".join(percent(end, signed=True) for end in ends)
        if all(map(math.isfinite, ends))
        else "unknown"
    )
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


def arms_grid(result: Analysis) -> Grid:
    is_rate, means = result.tally.in_percent, mean_texts(result.tally)
    places = len(means[0].removesuffix("%").partition(".")[2])
    seen = [arm for arm in result.arms if arm.visitors] or result.arms
    ends = [end for arm in seen for end in (*arm.interval, arm.mean) if math.isfinite(end)]
    low, high = min(ends), max(ends)

    def write(value: float) -> str:
        return (
            f"{value * (100 if is_rate else 1):,.{places}f}" if abs(value) < 1e15 else number(value)
        )

    def row(arm: Arm, mean: str) -> list[str | Bar]:
        first, last = arm.interval
        span = f"{write(first)}-{write(last)}%" if is_rate else f"{write(first)} to {write(last)}"
        places = (min(max((at - low) / (high - low or 1), 0), 1) for at in (first, arm.mean, last))
        return [
            arm.name,
            f"{arm.total:,.0f}" if is_rate else number(arm.total),
            f"{arm.visitors:,}",
            mean if arm.visitors else "-",
            span if math.isfinite(first) and arm.visitors else "unknown",
            Bar(*places),
            _lift(arm, result),
            chance(arm.prob_best),
        ]

    unit, span = "%" * is_rate, f"{level(result.settings.alpha)} range"
    units = plural_of(result.tally.noun).capitalize()
    kinds = ("Yes", units, "Rate") if is_rate else ("Total", units, "Mean")
    header: list[str | Axis] = ["Arm", *kinds, span, Axis(write(low) + unit, write(high) + unit)]
    rows = [row(arm, mean) for arm, mean in zip(result.arms, means, strict=True)]
    return Grid([*header, "Lift", "Best"], rows, optional=(4, 1) if is_rate else (1, 4))


def facts(result: Analysis) -> Facts:
    verdict, lines = result.verdict, {}
    if verdict.lasting_lift is not None:
        lasting = percent(verdict.lasting_lift, signed=True)
        lines["Expect"] = [f"About {lasting} is likely to last, since luck helps a leader."]
    if len(result.arms) > 2 and (better := [arm.name for arm in result.arms if arm.beats_control]):
        lines["Control"] = [f"Beaten by {listing(better, most=20)}."]
    if result.next_split:
        lines["Next"] = [
            ", ".join(f"{arm} {share:.1%}" for arm, share in result.next_split.items())
        ]
    if result.variance_saved is not None:
        saved, visitors = max(result.variance_saved, 0), result.tally.visitors.sum()
        lines["Saved"] = [
            f"The covariate removed {saved:.0%} of the variance: as good as "
            f"{rounded(visitors * saved / (1 - saved))} more {plural_of(result.tally.noun)}. The "
            "means are adjusted for it."
        ]
    lines["Unusable"] = [metric.error for metric in result.metrics if metric.error]
    lines["Tests"] = ["; ".join(_test(name, test) for name, test in result.tests.items())]
    if verdict.rule == "sequential":
        lines["Tests"].append("These pool all periods. The verdict follows the sequential rule.")
    elif (steady := result.checks.get("split_over_time")) and not steady.passed:
        lines["Tests"].append("These pool all periods, which the verdict does not.")
    if result.metrics or result.segments:
        lines["Tests"].append("Adjusted p-values are corrected for the number of comparisons.")
    checks, notes = dict(result.checks), list(result.notes)
    if "repeated_units" in checks and not checks["repeated_units"].passed:
        notes.append(checks.pop("repeated_units").text)  # that is usual, and no fault
    failed = [f"Failed: {check.text}" for check in checks.values() if not check.passed]
    passed = " ".join(check.text for check in checks.values() if check.passed)
    lines["Checks"] = failed + ([f"Passed: {passed}"] if passed else [])
    lines["Assumed"] = _assumed(result.assumed)
    lines["Read"] = notes
    return Facts({heading: texts for heading, texts in lines.items() if texts})


def _assumed(assumptions: Sequence[Assumption]) -> list[str]:
    return [" ".join(own.text for own in assumptions)] if assumptions else []


def _test(name: str, test: Any) -> str:
    if name == "fisher_exact":
        method = "" if test.method == "exact" else f" ({test.method})"
        return f"Fisher's exact {pvalue(test.pvalue)}{method}"
    label = {"chi_square": "chi-square", "welch": "Welch's t", "anova": "Welch's ANOVA F"}[name]
    return (
        f"{label} {test.statistic:,.{4 if abs(test.statistic) < 10 else 2}f}, {pvalue(test.pvalue)}"
    )


def analyses(results: Analyses) -> list[Block]:
    rows: list[list[str | Bar]] = []
    errors, statuses = [], Counter[str]()
    for key, result in results.items():
        if not isinstance(result, Analysis):
            errors.append(f"{key}: {result.error}")
            statuses["unusable"] += 1
            rows.append([key, "unusable", *[""] * 5])
            continue
        statuses[result.verdict.status] += 1
        leader = next(arm for arm in result.arms if arm.name == result.verdict.leader)
        rows.append([
            key,
            _status(result.verdict),
            leader.name,
            str(len(result.arms)),
            f"{sum(arm.visitors for arm in result.arms):,}",
            _lift(leader, result),
            chance(leader.prob_best),
        ])  # fmt: skip
    counts = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    summary = f"{plural(len(results), 'test')} by {results.by}: {counts}."
    if statuses["untrusted"]:
        summary += (
            f" An untrusted test failed a check; see {option('split')} if the split was not meant "
            "to be even."
        )
    units = plural_of(results.spec.noun or "visitor").capitalize()
    header = [results.by, "Verdict", "Leader", "Arms", units, "Lift", "Best"]
    lines = {"Unusable": errors, "Assumed": _assumed(results.assumed), "Read": list(results.notes)}
    return [
        summary,
        Grid(header, rows, left=(0, 1, 2)),
        Facts({k: x for k, x in lines.items() if x}),
    ]


def _status(verdict: Verdict) -> str:
    if verdict.guardrails_harmed:
        return f"{verdict.status}, harms"
    return f"{verdict.status}, unclear" if verdict.guardrails_unclear else verdict.status


def _lift(arm: Arm, result: Analysis) -> str:
    if arm.name == result.control:
        return "control"
    return "-" if arm.lift is None else percent(arm.lift, signed=True)


DESCRIBERS = {Analysis: analysis, Analyses: analyses, Verdict: lambda verdict: [verdict.text]}
