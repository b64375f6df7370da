"""How the test was run, assessed once for all its metrics: can the arms be compared, and how?"""

from dataclasses import dataclass

import numpy as np

from bestarm.analysis import checks
from bestarm.analysis.results import Check
from bestarm.analysis.settings import Settings
from bestarm.core.arrays import Flags
from bestarm.core.errors import InputError
from bestarm.reading import Reading


@dataclass(frozen=True)
class Design:
    """What holds for every metric of a test.

    Attributes:
        control: Its position among the arms.
        retired: The arms that a live experiment no longer shows.
        is_adaptive: Whether a bandit chose the split.
        is_watched: Whether the test is looked at while it runs, so needs the sequential rule.
        split_moved: Whether the split changed, so that arms are compared within periods.
        split_failed: Whether the split is not the planned one.
        covariates: The columns that may be adjusted for.
    """

    control: int
    retired: Flags
    is_adaptive: bool
    is_watched: bool
    split_moved: bool
    split_failed: bool
    is_trusted: bool
    covariates: tuple[int, ...]
    checks: dict[str, Check]
    notes: tuple[str, ...]


def assess(reading: Reading, settings: Settings) -> Design:
    tally = reading.tally
    if len(tally.arms) < 2:
        raise InputError(
            "There is only one arm; a test needs at least two. Give counts for each, such as "
            "120/2400 150/2380."
        )
    over_time = checks.split_over_time(tally) if len(tally.periods) > 1 else None
    split_moved = over_time is not None and not over_time.passed
    is_adaptive = tally.adaptive or settings.goal is not None

    found: dict[str, Check] = {}
    notes = []
    split_failed = False
    if not (is_adaptive or settings.platform_split):
        if split_moved and settings.split is None:
            notes.append(
                "The split could not be checked, because it changed. Arms are compared within "
                "each period."
            )
        else:
            found["split"] = checks.split(tally.arm_visitors, settings.planned_shares(tally.arms))
            split_failed = split_moved or not found["split"].passed
        if over_time:
            found["split_over_time"] = over_time

    too_many_mixed = False
    if units := reading.units:
        found |= checks.of_units(units, tally.noun)
        too_many_mixed = units.in_several_arms > checks.MIXED_SHARE * units.kept
    covariates = reading.covariates
    if covariates:
        found["covariate"] = checks.covariates_alike(tally, covariates, split_moved)
        covariates = covariates if found["covariate"].passed else ()

    return Design(
        control=settings.control_among(tally.arms),
        retired=np.array([arm in settings.retired for arm in tally.arms]),
        is_adaptive=is_adaptive,
        is_watched=is_adaptive or settings.sequential,
        split_moved=split_moved,
        split_failed=split_failed,
        is_trusted=not (split_failed or too_many_mixed),
        covariates=covariates,
        checks=found,
        notes=tuple(notes),
    )
