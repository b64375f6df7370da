"""The chart of each kind for each result, where more than one result has it."""

from typing import Any

import numpy as np

from bestarm.analysis import Analysis
from bestarm.core.arrays import Floats
from bestarm.core.errors import InputError
from bestarm.core.wording import level
from bestarm.reporting.charts import arms, courses, parts
from bestarm.reporting.charts.parts import Spec
from bestarm.simulation import Simulation
from bestarm.stats.inputs import as_numbers


def _caption(result: Simulation, policy: str | None) -> str:
    return f"Under {parts.label(result.one(policy).name)}; the mean of {result.runs:,} runs"


def trials(result: Analysis | Simulation, policy: str | None = None) -> Spec:
    if isinstance(result, Analysis):
        tally = result.tally
        return arms.trials(
            tally.arms, tally.arm_visitors, tally.arm_total if tally.is_rate else None
        )
    summary = result.one(policy).summary
    successes = summary["reward_per_arm"].mean if result.is_rate else None
    return arms.trials(
        result.arms, summary["trials_per_arm"].mean, successes, _caption(result, policy)
    )


def estimates(
    result: Analysis | Simulation, policy: str | None = None, true_rates: Any = None
) -> Spec:
    if isinstance(result, Simulation):
        seen = result.one(policy).summary["estimates"]
        ends = seen.mean[:, None] + np.outer(np.nan_to_num(seen.sd), [-1, 1])
        ranges = (
            f"one standard deviation between runs of {parts.label(result.one(policy).name, 16)}"
        )
        if result.rates_change:
            ranges += "; the truth is that at the end"
        return arms.estimates(
            result.arms, seen.mean, ends, result.true_rates, result.is_rate, ranges
        )
    truth: Floats | None = None if true_rates is None else as_numbers(true_rates, "true_rates")
    if truth is not None and truth.shape != (len(result.arms),):
        raise InputError(f"Give one true rate for each of the {len(result.arms)} arms.")
    tally, ends = result.tally, np.array([arm.interval for arm in result.arms])
    means = np.where(tally.arm_visitors > 0, tally.mean, np.nan if tally.visitors.any() else 0)
    return arms.estimates(
        tally.arms, means, ends, truth, tally.in_percent, f"{level(result.settings.alpha)} ranges"
    )


def traffic(result: Analysis | Simulation, policy: str | None = None) -> Spec:
    if isinstance(result, Analysis):
        return courses.traffic(
            result.tally.arms,
            result.tally.visitors.cumsum(axis=0),
            *courses.time_axis(result.tally),
            is_out=courses.are_out(result),
        )
    course, x = result.one(policy).over_time, parts.measure("time", "Trials", nice=False)
    return courses.traffic(
        result.arms, course.trials_per_arm.mean, course.trials, x, _caption(result, policy)
    )
