"""What past data says about a test to come: the baseline, the spread and the traffic."""

import os
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bestarm.analysis.values import derive
from bestarm.core.options import option
from bestarm.core.spec import Spec
from bestarm.planning.boxes import Box
from bestarm.reading import Purpose, Reading, read_one
from bestarm.reading.guessing.control import control_of

_FEWEST_PERIODS = 4
_DRYING_UP = 1 / 3  # of the average number of new visitors a period


class Audience(NamedTuple):
    """How many different visitors the past data saw, and about how many there are."""

    seen: int
    everyone: int


@dataclass(frozen=True)
class Past:
    """`audience` is known only if new visitors were running out."""

    box: Box
    sd: float | None  # None for a rate
    daily: float | None
    notes: tuple[str, ...]
    saving: float = 0.0  # the share of the variance that a covariate removes
    audience: Audience | None = None


def read_past(data: Any, **keywords: Any) -> Past:
    """Take the baseline from the control arm, and the traffic from all arms."""
    if _is_a_list_of_outcomes(data):
        box = Box.of(data, "The past data")
        return Past(box, None if box.values is None else float(box.values.std()), None, ())
    purpose = Purpose(needs_arms=False, keeps_values=True)
    reading = read_one(data, Spec().updated(**keywords), purpose)
    metric = reading.metrics[0]
    tally = derive(metric, reading.tally).tally
    control = control_of(tally.arms)
    name = tally.arms[control]
    saving = max(derive(metric, reading.tally, reading.covariates).variance_saved or 0, 0)

    notes = list(reading.reading_notes)
    if len(tally.arms) > 1:
        notes.append(f"The baseline is that of {name}.")
    if saving:
        notes.append(
            f"The covariate saves {saving:.0%} of the traffic; analyze with {option('covariate')}."
        )
    values = None if tally.is_rate or reading.values is None else reading.values[name]
    sd = float(np.sqrt(tally.pooled.squares[0, control] / tally.arm_visitors[control]))
    return Past(
        box=Box(float(tally.mean[control]), values),
        sd=None if tally.is_rate else sd,
        daily=tally.daily_visitors,
        notes=tuple(notes),
        saving=saving,
        audience=_audience(reading),
    )


def _is_a_list_of_outcomes(data: Any) -> bool:
    if isinstance(data, list | tuple | range):
        return not (data and isinstance(data[0], dict | str | os.PathLike))
    return getattr(data, "ndim", 0) == 1 or hasattr(data, "dtype")


def _audience(reading: Reading) -> Audience | None:
    """Where visitors come back and few are new of late, estimate how many there are in all.

    If each half of the time finds the same share of those not yet seen, the two halves' counts
    give the audience as first² / (first − second): the removal estimator.
    """
    arrivals = reading.tally.visitors.sum(axis=1)
    if not (reading.units and reading.units.repeated_rows) or len(arrivals) < _FEWEST_PERIODS:
        return None
    if arrivals[-(len(arrivals) // 4) :].mean() > _DRYING_UP * arrivals.mean():
        return None
    half = len(arrivals) // 2
    first, second = arrivals[:half].sum(), arrivals[half : 2 * half].sum()
    if second >= first:
        return None
    seen = int(arrivals.sum())
    return Audience(seen, max(round(first**2 / (first - second)), seen))
