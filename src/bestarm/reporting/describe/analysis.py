"""An analysis, and a summary of many."""

import math
from collections import Counter
from typing import Any

from bestarm.analysis import Analyses, Analysis, Arm, Verdict
from bestarm.analysis.sentences import mean_texts
from bestarm.reporting.blocks import Axis, Bar, Block, Facts, Grid
from bestarm.wording import chance, level, listing, number, percent, plural, pvalue


def analysis(result: Analysis) -> list[Block]:
    return [result.verdict.text, arms_grid(result), facts(result)]


def arms_grid(result: Analysis) -> Grid:
    is_rate, means = result.tally.is_rate, mean_texts(result.tally)
    places = len(means[0].removesuffix("%").partition(".")[2])
    ends = [end for arm in result.arms for end in (*arm.interval, arm.mean) if math.isfinite(end)]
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
            span if math.isfinite(first) else "unknown",
            Bar(*places),
            _lift(arm, result),
            chance(arm.prob_best),
        ]

    unit, span = "%" * is_rate, f"{level(result.settings.alpha)} range"
    kinds = ("Yes", "Visitors", "Rate") if is_rate else ("Total", "Visitors", "Mean")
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
    lines["Tests"] = ["; ".join(_test(name, test) for name, test in result.tests.items())]
    if verdict.rule == "sequential":
        lines["Tests"].append("These pool all periods. The verdict follows the sequential rule.")
    elif (steady := result.checks.get("split_over_time")) and not steady.passed:
        lines["Tests"].append("These pool all periods, which the verdict does not.")
    failed = [f"Failed: {check.text}" for check in result.checks.values() if not check.passed]
    passed = " ".join(check.text for check in result.checks.values() if check.passed)
    lines["Checks"] = failed + ([f"Passed: {passed}"] if passed else [])
    lines["Read"] = list(result.notes)
    return Facts({heading: texts for heading, texts in lines.items() if texts})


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
            result.verdict.status,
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
            " An untrusted test failed a check; see --split if the split was not meant to be even."
        )
    first = next((result for result in results.values() if isinstance(result, Analysis)), None)
    read = [note.partition("; ")[2] or note for note in first.notes] if first else []
    header = [results.by, "Verdict", "Leader", "Arms", "Visitors", "Lift", "Best"]
    lines = {"Unusable": errors, "Read": read}
    return [
        summary,
        Grid(header, rows, left=(0, 1, 2)),
        Facts({k: x for k, x in lines.items() if x}),
    ]


def _lift(arm: Arm, result: Analysis) -> str:
    if arm.name == result.control:
        return "control"
    return "-" if arm.lift is None else percent(arm.lift, signed=True)


DESCRIBERS = {Analysis: analysis, Analyses: analyses, Verdict: lambda verdict: [verdict.text]}
