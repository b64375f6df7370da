"""An analysis."""

import math
from collections.abc import Sequence
from typing import Any

from bestarm.analysis import Analyses, Analysis, Arm, Change, Portfolio, Verdict
from bestarm.analysis.sentences.figures import mean_texts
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
    shorten,
)
from bestarm.reporting.blocks import Axis, Bar, Block, Facts, Grid
from bestarm.reporting.describe.changes import journey_blocks, metric_blocks, segment_blocks
from bestarm.reporting.describe.portfolio import analyses, assumed_lines, portfolio_sentences

_UNLIKE_THE_HISTORY = 3  # standard deviations


def analysis(result: Analysis) -> list[Block]:
    return [
        result.verdict.text,
        arms_grid(result),
        *journey_blocks(result),
        *metric_blocks(result.metrics, result),
        *segment_blocks(result),
        facts(result),
    ]


def arms_grid(result: Analysis) -> Grid:
    is_rate, means = result.tally.in_percent, mean_texts(result.tally)
    places = len(means[0].removesuffix("%").partition(".")[2])
    seen = [arm for arm in result.arms if arm.visitors > arm.waiting] or result.arms
    ends = [end for arm in seen for end in (*arm.interval, arm.mean) if math.isfinite(end)]
    low, high = min(ends), max(ends)
    # A ratio, or a share such as retention, is not of the units.
    is_a_ratio = result.tally.denominator is not None and result.variance_saved is None

    def write(value: float) -> str:
        return (
            f"{value * (100 if is_rate else 1):,.{places}f}" if abs(value) < 1e15 else number(value)
        )

    def amount(total: float) -> str:
        return f"{total:,.0f}" if is_rate or result.tally.is_quantile else number(total)

    def row(arm: Arm, mean: str) -> list[str | Bar]:
        first, last = arm.interval
        span = f"{write(first)}-{write(last)}%" if is_rate else f"{write(first)} to {write(last)}"
        places = (min(max((at - low) / (high - low or 1), 0), 1) for at in (first, arm.mean, last))
        visitors, total = arm.visitors - arm.waiting, arm.total - arm.waiting_total
        base = total / arm.mean if is_a_ratio and arm.mean else visitors
        return [
            f"{arm.name} (retired)" if arm.name in result.settings.retired else arm.name,
            amount(total),
            f"{base:,.0f}" if is_rate or not is_a_ratio else number(base),
            mean if visitors else "-",
            span if math.isfinite(first) and visitors else "unknown",
            Bar(*places),
            _lift(arm, result),
            chance(arm.prob_best),
        ]

    unit, span = "%" * is_rate, f"{level(result.settings.alpha)} range"
    units = plural_of(result.tally.noun).capitalize()
    kinds = ("Yes", "Of" if is_a_ratio else units, "Rate")
    if not is_rate:
        kinds = ("Total", "Per", "Ratio") if is_a_ratio else ("Total", units, "Mean")
    if result.tally.is_quantile:
        kinds = ("Rows", units, "Quantile")
    header: list[str | Axis] = ["Arm", *kinds, span, Axis(write(low) + unit, write(high) + unit)]
    rows = [row(arm, mean) for arm, mean in zip(result.arms, means, strict=True)]
    header += ["Lift", "Best"]
    if any(arm.waiting for arm in result.arms):
        header.append("Still open")
        for own, arm in zip(rows, result.arms, strict=True):
            own.append(f"{amount(arm.waiting_total)} from {arm.waiting:,}")
    key = " ".join(filter(None, (_meaning_of(heading, result) for heading in header)))
    return Grid(header, rows, optional=(4, 1) if is_rate else (1, 4), key=key)


def _meaning_of(heading: str | Axis, result: Analysis) -> str | None:
    units, below = plural_of(result.tally.noun), shorten(result.tally.denominator or "")
    meanings: dict[str | Axis, str] = {
        "Yes": f"Yes is the count of {shorten(result.metric)}.",
        "Of": f"Of is the total of {below}, of which the rate is a share.",
        "Per": f"Per is the total of {below}, by which the total is divided.",
        "Lift": "The range is where the true value is likely to be. Lift is the change from the control.",
        "Best": "Best is the chance that the arm is the best; it is no verdict.",
        "Still open": f"Still open are {units} who may yet convert; they are in no other figure.",
    }
    if heading == "Lift" and result.split_moved:
        return f"{meanings[heading]} The split changed, so it compares only periods that both arms had."
    if heading == "Total" and result.variance_saved is not None:
        return "The means are adjusted for the covariate, so they differ from the totals' own."
    return meanings.get(heading)


def facts(result: Analysis) -> Facts:
    lines = {}
    lines["Expect"] = _expectation(result)
    lines["Control"] = _against_control(result) if len(result.arms) > 2 else []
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
    if _lifts_differ_from_the_totals(result):
        lines["Lifts"] = [
            "They compare the arms within the same periods, so differ from the totals."
        ]
    lines["Unusable"] = [metric.error for metric in result.metrics if metric.error]
    lines["Tests"] = _tests(result)
    checks, notes = dict(result.checks), list(result.notes)
    if "repeated_units" in checks and not checks["repeated_units"].passed:
        notes.append(checks.pop("repeated_units").text)  # that is usual, and no fault
    failed = [f"Failed: {check.text}" for check in checks.values() if not check.passed]
    passed = " ".join(check.text for check in checks.values() if check.passed)
    lines["Checks"] = failed + ([f"Passed: {passed}"] if passed else [])
    lines["Assumed"] = assumed_lines(result.assumed)
    lines["Read"] = notes
    return Facts({heading: texts for heading, texts in lines.items() if texts})


def _lifts_differ_from_the_totals(result: Analysis) -> bool:
    """Say whether a reader would notice: a lift has the other sign, or is a tenth away."""
    tables: list[Sequence[Arm | Change]] = [result.arms, *(own.arms for own in result.metrics)]
    for arms in tables if result.periods > 1 else ():
        base = next((arm.mean for arm in arms if arm.name == result.control), 0)
        pairs = [(arm.lift, arm.mean / base - 1) for arm in arms if arm.lift and base and base > 0]
        if any(
            own * plain < 0 or abs(own - plain) > 0.1 * max(1, abs(plain)) for own, plain in pairs
        ):
            return True
    return False


def _expectation(result: Analysis) -> list[str]:
    verdict, history = result.verdict, result.history
    if verdict.lasting_lift is None:
        return []
    lasting, arm = percent(verdict.lasting_lift, signed=True), verdict.compared[0]
    name = result.tally.short_arms[result.tally.arms.index(arm)]
    whose = "" if arm == verdict.winner else f" for {name}"
    if not (history and history.spread):
        lucky = "a leader" if arm == verdict.winner else "a leader, even the control"
        return [f"About {lasting}{whose} is likely to last, since luck helps {lucky}."]
    past, usual = plural(history.variants, "past variant"), f"typically ±{percent(history.spread)}"
    by_chance = math.hypot(history.spread, verdict.lift_error or 0)
    if abs(math.log1p(verdict.lift or 0)) > _UNLIKE_THE_HISTORY * by_chance:
        return [
            f"This lift is far beyond those of {past} ({usual}), so check the tracking. Were the "
            f"change like theirs, about {lasting}{whose} would last; if it is bolder, they cannot say."
        ]
    return [f"About {lasting}{whose} is likely to last, since {past} show real lifts of {usual}."]


def _against_control(result: Analysis) -> list[str]:
    lines, named = [], list(zip(result.tally.short_arms, result.arms, strict=True))
    if better := [name for name, arm in named if arm.beats_control]:
        lines.append(f"Beaten by {listing(better, most=20)}.")
    if worse := [name for name, arm in named if arm.loses_to_control]:
        lines.append(f"Beats {listing(worse, most=20)}.")
    if doubtful := [name for name, arm in named if _only_alone(arm, result)]:
        lines.append(
            f"For {listing(doubtful)} the lift's range excludes zero, but among "
            f"{len(result.arms) - 1} variants that could be chance."
        )
    return lines


def _only_alone(arm: Arm, result: Analysis) -> bool:
    """Say whether a range excludes zero, though allowing for all variants shows no difference."""
    low, high = arm.difference_interval or (0, 0)
    is_shown = arm.beats_control or arm.loses_to_control
    return (low > 0 or high < 0) and not is_shown and result.verdict.status != "untrusted"


def _tests(result: Analysis) -> list[str]:
    verdict = result.verdict
    lines = ["; ".join(_test(name, test) for name, test in result.tests.items())]
    decisive = f"{pvalue(verdict.pvalue)} for {listing(verdict.compared, longest=200)}"
    if result.cluster:
        lines[0] = f"By {result.cluster}: {lines[0]}"
    elif verdict.rule == "sequential":
        lines.append("These pool all periods. The verdict follows the sequential rule.")
    elif result.split_moved or result.noise > 1:
        lines.append(f"These pool all periods. The verdict does not, and has {decisive}.")
    elif verdict.status == "undecided" and _passes_alone(result):
        lines.append(f"The verdict's own test is more cautious, and has {decisive}.")
    if result.metrics or result.segments:
        lines.append("Adjusted p-values are corrected for the number of comparisons.")
    return lines


def _passes_alone(result: Analysis) -> bool:
    return len(result.arms) == 2 and any(
        test.pvalue < result.settings.alpha for test in result.tests.values()
    )


def _test(name: str, test: Any) -> str:
    if name == "fisher_exact":
        method = "" if test.method == "exact" else f" ({test.method})"
        return f"Fisher's exact {pvalue(test.pvalue)}{method}"
    label = {"chi_square": "chi-square", "welch": "Welch's t", "anova": "Welch's ANOVA F"}[name]
    return (
        f"{label} {test.statistic:,.{4 if abs(test.statistic) < 10 else 2}f}, {pvalue(test.pvalue)}"
    )


def _lift(arm: Arm, result: Analysis) -> str:
    if arm.name == result.control:
        return "control"
    return "-" if arm.lift is None else percent(arm.lift, signed=True)


DESCRIBERS = {
    Analysis: analysis,
    Analyses: analyses,
    Verdict: lambda verdict: [verdict.text],
    Portfolio: lambda portfolio: [" ".join(portfolio_sentences(portfolio))],
}
