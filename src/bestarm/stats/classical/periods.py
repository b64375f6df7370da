"""Whether a lift is the same in every period, and whether it changes with time."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from bestarm.core.arrays import Flags, Floats, Ints, divide
from bestarm.core.moments import Moments
from bestarm.stats.classical.yardsticks import PLAIN, OneLook

LEVEL = 0.05
_EVENTS_A_SPAN, _FEWEST_EVENTS = 10, 4
_MOST_SPANS = 60


class Lifts(NamedTuple):
    """Spans of neighbouring periods (rows), for some pairs of arms (columns).

    Attributes:
        lift: The span's own; a difference, where the pair's means are not both positive.
        precision: 1 over its variance, and 0 where the span has too few events to say.
        is_relative: For each pair, whether it has lifts rather than differences.
    """

    lift: Floats
    precision: Floats
    is_relative: Floats


class Disagreement(NamedTuple):
    """`factor` is how many times the variance of chance the spans' lifts have."""

    pvalue: Floats
    factor: Floats
    dof: Floats


class Trend(NamedTuple):
    """`cut` is the first span after the clearest change."""

    pvalue: float
    cut: int


def span_starts(events: Floats) -> Ints:
    """Merge neighbouring periods until each span expects enough events. Return where each begins."""
    needed = max(_EVENTS_A_SPAN, float(events.sum()) / _MOST_SPANS)
    starts, gathered = [0], 0.0
    for period, more in enumerate(events.tolist()):
        gathered += more
        if gathered >= needed:
            starts.append(period + 1)
            gathered = 0.0
    return np.array(starts[:-1] or [0])  # what is left over joins the last span


def lifts_by_span(i: Moments, j: Moments, starts: Ints, event_share: float) -> Lifts:
    """Compare arms i with arms j within each period (rows), and add that up over each span.

    `event_share` is the share of units that carry the mean: for a low rate, the rate.
    """
    weight = divide(i.visitors * j.visitors, i.visitors + j.visitors)
    level_i, level_j = (weight * i.mean).sum(axis=0), (weight * j.mean).sum(axis=0)
    is_relative = (level_i > 0) & (level_j > 0) & (np.minimum(i.total, j.total) >= 0).all(axis=0)
    ratio = np.where(is_relative, divide(level_i, level_j), 1)
    base = np.where(is_relative, divide(i.total + j.total, ratio * i.visitors + j.visitors), 1)

    # One period's own spread is too rough, so each arm has its overall one, at that period's scale.
    dof_i, dof_j = np.maximum(i.visitors - 1, 0), np.maximum(j.visitors - 1, 0)
    spread_i = divide(i.squares.sum(axis=0), dof_i.sum(axis=0))
    spread_j = divide(j.squares.sum(axis=0), dof_j.sum(axis=0))
    scale = divide(divide(i.squares, spread_i) + divide(j.squares, spread_j), dof_i + dof_j)
    scale = np.where(dof_i + dof_j > 0, scale, 1)
    variance = scale * (divide(spread_i, i.visitors) + ratio**2 * divide(spread_j, j.visitors))

    residuals = i.mean - ratio * j.mean
    has_one_value_each = (dof_i + dof_j).sum(axis=0) == 0
    if has_one_value_each.any():
        variance = np.where(
            has_one_value_each, _from_neighbours(residuals, weight > 0, base), variance
        )

    def by_span(values: Floats) -> Floats:
        return np.add.reduceat(weight * values, starts)

    bases = by_span(base)
    has_enough = by_span(np.full_like(weight, event_share)) >= _FEWEST_EVENTS
    return Lifts(
        lift=ratio - 1 + divide(by_span(residuals), bases),
        precision=has_enough * divide(bases**2, by_span(weight * variance)),
        is_relative=is_relative,
    )


def _from_neighbours(residuals: Floats, is_known: Flags, base: Floats) -> Floats:
    """A period of one value has no spread of its own, but neighbours differ by twice its variance."""
    are_pairs = is_known[1:] & is_known[:-1]
    steps = np.diff(divide(residuals, base), axis=0) * are_pairs
    variance: Floats = base**2 * divide((steps**2).sum(axis=0), 2 * are_pairs.sum(axis=0))
    return variance


def disagreement(lifts: Lifts) -> Disagreement:
    """Cochran's Q. Where the larger spans stray further, as they do in noise, they set the factor."""
    precision = lifts.precision
    share = divide(precision, precision.sum(axis=0))
    strays = precision * (lifts.lift - (share * lifts.lift).sum(axis=0)) ** 2
    q, dof = strays.sum(axis=0), np.maximum((precision > 0).sum(axis=0) - 1.0, 0)
    factor = np.maximum(divide(q, dof), divide(share * strays, 1 - share).sum(axis=0))
    return Disagreement(np.where(dof > 0, chdtrc(np.maximum(dof, 1), q), 1.0), factor, dof)


def trend(lift: Floats, precision: Floats) -> Trend:
    """Test one pair's lifts for a slope and for a step, allowing for the noise that is left."""
    spans = np.flatnonzero(precision)
    if spans.size < 2:
        return Trend(1.0, 0)
    lift, precision, order = lift[spans], precision[spans], np.arange(float(spans.size))
    steps = [_fit(lift, precision, (order >= cut).astype(np.float64)) for cut in order[1:]]
    clearest = max(range(len(steps)), key=lambda at: steps[at].explained)
    of_step = steps[clearest].pvalue * len(steps)
    of_slope = _fit(lift, precision, order).pvalue
    return Trend(min(2 * min(of_step, of_slope), 1.0), int(spans[clearest + 1]))


class _Fit(NamedTuple):
    explained: float
    left: float
    dof: int

    @property
    def pvalue(self) -> float:
        is_noisy = self.dof > 0 and chdtrc(self.dof, self.left) < LEVEL
        yardstick = OneLook(self.left / self.dof, self.dof) if is_noisy else PLAIN
        return 2 * float(yardstick.pvalue(math.sqrt(self.explained)))


def _fit(lift: Floats, precision: Floats, shape: Floats) -> _Fit:
    """Regress the lifts on a shape, by weighted least squares."""
    share = precision / precision.sum()
    lift, shape = lift - share @ lift, shape - share @ shape
    explained = float(divide((precision @ (lift * shape)) ** 2, precision @ shape**2))
    return _Fit(explained, max(float(precision @ lift**2) - explained, 0), lift.size - 2)
