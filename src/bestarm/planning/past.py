"""What past data says about a test to come: the baseline, the spread and the traffic."""

import os
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from bestarm.analysis.scales import scale_of
from bestarm.analysis.values import derive
from bestarm.core.arrays import divide
from bestarm.core.clusters import Clusters
from bestarm.core.errors import InputError
from bestarm.core.metrics import Metric
from bestarm.core.options import option
from bestarm.core.spec import Spec
from bestarm.core.tally import Tally
from bestarm.core.wording import plural
from bestarm.planning.boxes import Box
from bestarm.planning.design import ClusterShape
from bestarm.reading import Purpose, Reading, read_one
from bestarm.reading.guessing.control import control_of

_FEWEST_PERIODS = 4
_FEWEST_CLUSTERS = 4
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
    clusters: ClusterShape | None = None
    guardrails: tuple["PastGuardrail", ...] = ()
    noun: str = "visitor"
    spec: Spec = field(default_factory=Spec)


class PastGuardrail(NamedTuple):
    """`limit` is the lift that it must be shown to clear: its tolerance, with the sign of a harm."""

    name: str
    limit: float
    past: Past


def read_past(data: Any, **keywords: Any) -> Past:
    """Take the baseline from the control arm, and the traffic from all arms."""
    if _is_a_list_of_outcomes(data):
        box = Box.of(data, "The past data")
        return Past(box, None if box.values is None else float(box.values.std()), None, ())
    purpose = Purpose(needs_arms=False, keeps_values=True)
    spec = Spec().updated(**keywords)
    reading = read_one(data, spec, purpose)
    primary, *further = reading.metrics
    tally, past = reading.tally, _past_of(primary, reading)
    name = tally.arms[control_of(tally.arms)]

    notes = list(reading.reading_notes)
    if len(tally.arms) > 1:
        notes.append(f"The baseline is that of {name}.")
    if past.saving:
        notes.append(
            f"The covariate saves {past.saving:.0%} of the traffic; analyze with {option('covariate')}."
        )
    if past.sd is not None and reading.values is not None:
        past = replace(past, box=Box(past.box.mean, reading.values[name]))
    daily = tally.daily_visitors
    if tally.clusters and not _keep_coming(tally.clusters, len(tally.periods)):
        daily = None  # more days would bring the same clusters again
    return replace(
        past,
        daily=daily,
        notes=tuple(notes),
        audience=None if tally.clusters else _audience(reading),
        guardrails=tuple(_guardrail(metric, reading) for metric in further if metric.guardrail),
        noun=tally.noun,
        spec=spec,
    )


def _past_of(metric: Metric, reading: Reading) -> Past:
    tally = derive(metric, reading.tally).tally
    control = control_of(tally.arms)
    saving = max(derive(metric, reading.tally, reading.covariates).variance_saved or 0, 0)
    sd = float(np.sqrt(tally.pooled.squares[0, control] / tally.arm_visitors[control]))
    return Past(
        box=Box(float(tally.mean[control])),
        sd=None if tally.is_rate else sd,
        daily=None,
        notes=(),
        saving=saving,
        clusters=_shape_of(tally, tally.clusters) if tally.clusters else None,
    )


def _shape_of(tally: Tally, clusters: Clusters) -> ClusterShape:
    """All arms tell of the clusters, since there are seldom many."""
    count, scale, units = len(clusters.arm), scale_of(tally, paired=False), tally.arm_visitors
    if count < _FEWEST_CLUSTERS:
        raise InputError(
            f"The past data has {plural(count, clusters.noun)}, too few to show how they vary. Give "
            f"at least {_FEWEST_CLUSTERS}."
        )
    inflated = float((scale.variances * units * (units - 1)).sum())
    return ClusterShape(
        noun=clusters.noun,
        size=float(units.sum()) / count,
        evenness=float(scale.arms.visitors.sum()) / count,
        design_effect=max(float(divide(inflated, tally.pooled.squares.sum())), 1),
    )


def _keep_coming(clusters: Clusters, periods: int) -> bool:
    """Time slots do, and so do new accounts."""
    return bool(np.mean(clusters.period >= periods / 2) > _DRYING_UP)


def _guardrail(metric: Metric, reading: Reading) -> PastGuardrail:
    if metric.tolerance is None or metric.lower_is_better is None:
        example = option("guardrails", f"{metric.name}:lower:5%")
        raise InputError(
            f"To be planned for, the guardrail {metric.name} needs its direction and the harm that "
            f"is acceptable, as in {example}."
        )
    past = _past_of(metric, reading)
    if not past.box.mean or past.sd == 0 or (past.sd is None and past.box.mean == 1):
        raise InputError(
            f"The past data leaves nothing to plan {metric.name} from. Give data in which it varies."
        )
    limit = metric.tolerance if metric.lower_is_better else -metric.tolerance
    return PastGuardrail(metric.name, limit, past)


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
