"""How the test was run, assessed once for all its metrics: can the arms be compared, and how?"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from bestarm.analysis import checks
from bestarm.analysis.periods import FEWEST_PERIODS
from bestarm.analysis.results import Check
from bestarm.analysis.settings import Settings
from bestarm.core.arrays import Flags
from bestarm.core.errors import InputError
from bestarm.core.tally import Tally
from bestarm.reading import Reading

Fault = Literal["before_and_after", "split", "filter", "cluster_sizes", "units_in_several_arms"]


@dataclass(frozen=True)
class Design:
    """What holds for every metric of a test.

    Attributes:
        control: Its position among the arms.
        retired: The arms that a live experiment no longer shows.
        is_adaptive: Whether a bandit chose the split.
        is_watched: Whether the test is looked at while it runs, so needs the sequential rule.
        split_moved: Whether the split changed, so that arms are compared within periods.
        counts_noise: Whether lifts that differ between periods add to the uncertainty. They do
            not where the split shows that units were randomized: their average is then real.
        has_own_periods: Whether there are several periods, each with its own units' outcomes.
        is_cumulative: Whether they come from running totals, whose outcomes may be of earlier units.
        fault: Why the arms cannot be compared, if they cannot.
        covariates: The columns that may be adjusted for.
    """

    control: int
    retired: Flags
    is_adaptive: bool
    is_watched: bool
    split_moved: bool
    counts_noise: bool
    has_own_periods: bool
    is_cumulative: bool
    fault: Fault | None
    covariates: tuple[int, ...]
    checks: dict[str, Check]
    notes: tuple[str, ...]

    @property
    def is_trusted(self) -> bool:
        return self.fault is None


def assess(reading: Reading, settings: Settings) -> Design:
    tally = reading.tally
    if len(tally.arms) < 2:
        raise InputError(
            "There is only one arm; a test needs at least two. Give counts for each, such as "
            "120/2400 150/2380."
        )
    is_adaptive = tally.adaptive or settings.goal is not None
    over_time = None
    if len(tally.periods) > 1:
        over_time = checks.split_over_time(tally, reading.is_cumulative)
    split_moved = over_time is not None and not over_time.passed
    found, notes = ({}, []) if is_adaptive else _of_the_split(tally, settings, over_time)

    faults: list[Fault] = []
    if not is_adaptive and (in_turn := checks.arms_overlap(tally)):
        found["arms_overlap"] = in_turn
        faults.append("before_and_after")
    if settings.split_fault:
        found["split"] = Check(False, settings.split_fault)
    if "split" in found and (split_moved or not found["split"].passed):
        faults.append("split")
    if reading.unjudged > checks.MIXED_SHARE * tally.visitors.sum():
        faults.append("filter")
    if tally.clusters and not is_adaptive:
        found["cluster_sizes"] = checks.cluster_sizes(tally, tally.clusters)
        if not found["cluster_sizes"].passed:
            faults.append("cluster_sizes")
    if units := reading.units:
        found |= checks.of_units(units, tally.noun)
        if units.in_several_arms > checks.MIXED_SHARE * units.kept:
            faults.append("units_in_several_arms")
    covariates = reading.covariates
    if covariates:
        found["covariate"] = checks.covariates_alike(tally, covariates, split_moved)
        covariates = covariates if found["covariate"].passed else ()

    has_own_periods = len(tally.periods) > 1 and not reading.is_cumulative
    is_randomized = tally.adaptive or (
        checks.looks_random(over_time) and not settings.platform_split
    )
    can_show_noise = has_own_periods and len(tally.periods) >= FEWEST_PERIODS and not tally.clusters
    rows_are_periods = bool(tally.visitors.max() <= 1)  # their spread is then the periods' own
    return Design(
        control=settings.control_among(tally.arms),
        retired=np.array([arm in settings.retired for arm in tally.arms]),
        is_adaptive=is_adaptive,
        is_watched=is_adaptive or settings.sequential,
        split_moved=split_moved,
        counts_noise=can_show_noise and not (is_randomized or rows_are_periods),
        has_own_periods=has_own_periods,
        is_cumulative=reading.is_cumulative,
        fault=faults[0] if faults else None,
        covariates=covariates,
        checks=found,
        notes=tuple(notes),
    )


def _of_the_split(
    tally: Tally, settings: Settings, over_time: Check | None
) -> tuple[dict[str, Check], list[str]]:
    """Runs take turns whatever the split, so their number says nothing."""
    if settings.platform_split or (tally.clusters and tally.clusters.are_runs):
        return {}, []
    if over_time and not over_time.passed and settings.split is None:
        note = "The split could not be checked, because it changed. Arms are compared within each period."
        return {"split_over_time": over_time}, [note]
    found = {"split": checks.split(tally, settings.planned_shares(tally.arms))}
    if over_time:
        found["split_over_time"] = over_time
    return found, []
