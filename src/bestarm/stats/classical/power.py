"""The chance that the fixed rule names the one better arm, when all others are at the baseline.

The better arm's size comes first in `sizes`. `level` is the one-sided level of each comparison.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import gammaln, nctdtr, ndtr, ndtri, stdtrit

from bestarm.core.arrays import Floats
from bestarm.stats.classical.pairwise import needs_exact, pooled_z
from bestarm.stats.exact.hypergeometric import reach, tails

_Z = np.linspace(-8, 8, 801)
_Z_WEIGHTS = np.exp(-(_Z**2) / 2) / np.exp(-(_Z**2) / 2).sum()


def rate_power(baseline: float, target: float, sizes: Floats, level: float) -> float:
    """By the normal approximation, with the pooled variance under the null."""
    own, others = sizes[0], sizes[1:]
    pooled = (target * own + baseline * others) / (own + others)
    bars = -ndtri(level) * np.sqrt(pooled * (1 - pooled) * (1 / own + 1 / others))
    errors = math.sqrt(target * (1 - target) / own), np.sqrt(baseline * (1 - baseline) / others)
    return _beats_all(abs(target - baseline) - bars, *errors)


def no_worse_rate_power(
    baseline: float, target: float, ratio: float, sizes: Floats, level: float
) -> float:
    """The chance of showing that one variant is on its own side of `ratio` times the control."""
    own, other = sizes
    at_the_limit = min((target * own + baseline * other) / (ratio * own + other), 1, 1 / ratio)

    def error(own_rate: float, rate: float) -> float:
        return math.sqrt(own_rate * (1 - own_rate) / own + ratio**2 * rate * (1 - rate) / other)

    bar = -ndtri(level) * error(ratio * at_the_limit, at_the_limit)
    return float(ndtr((abs(target - ratio * baseline) - bar) / error(target, baseline)))


def mean_power(
    gap: float, sd: float, own_sd: float, sizes: Floats, level: float, awaited: Any = 0.0
) -> float:
    """For normal values: by the noncentral t for two arms, and in the limit for more.

    `awaited` is what the rule for rare large values takes from the gap to each other arm.
    """
    own, others = sizes[0], sizes[1:]
    mine, theirs = own_sd**2 / own, sd**2 / others
    dof = (mine + theirs) ** 2 / (mine**2 / (own - 1) + theirs**2 / (others - 1))
    pooled = (own_sd**2 * own + sd**2 * others) / (own * others)
    bars = -stdtrit(dof, level) * np.sqrt(np.maximum(mine + theirs, pooled) + awaited**2) + awaited
    if others.size == 1 and dof[0] < 1e5:
        error = math.sqrt(mine + theirs[0])
        missed = float(nctdtr(dof[0], min(abs(gap) / error, 1e3), bars[0] / error))
        return 1.0 if math.isnan(missed) else 1 - missed
    return _beats_all(abs(gap) - bars, math.sqrt(mine), np.sqrt(theirs))


def _beats_all(margins: Floats, own_error: float, errors: Floats) -> float:
    """Every comparison shares the better arm's luck, so integrate over that."""
    if margins.size == 1:
        return float(ndtr(margins[0] / math.hypot(own_error, errors[0])))
    return float(ndtr((margins + own_error * _Z[:, None]) / errors).prod(axis=1) @ _Z_WEIGHTS)


def exact_rate_power(baseline: float, target: float, sizes: Floats, level: float) -> float:
    """By summing over all outcomes, each judged as the rule itself would."""
    if target < baseline:
        baseline, target = 1 - baseline, 1 - target
    own = float(sizes[0])
    hits, chances = _binomial(own, target)
    for size, arms in zip(*np.unique(sizes[1:], return_counts=True), strict=True):
        theirs, their_chances = _binomial(size, baseline)
        beaten = pooled_z(hits[:, None], own, theirs, size) > -ndtri(level)
        by_fisher = needs_exact(hits[:, None], own, theirs, size)
        if chances @ by_fisher @ their_chances > 1e-5:
            # More hits beat more of theirs, so one walk finds the edge in every row.
            edges, edge = [], 0
            for x in hits.tolist():
                while (
                    edge < theirs.size
                    and tails(x, theirs[edge], own - x, size - theirs[edge])[1] < level
                ):
                    edge += 1
                edges.append(edge)
            beaten = np.where(by_fisher, np.arange(theirs.size) < np.array(edges)[:, None], beaten)
        chances = chances * (beaten @ their_chances) ** arms
    return float(chances.sum())


def _binomial(n: float, rate: float) -> tuple[Floats, Floats]:
    far, mode = reach(n * rate * (1 - rate), 12), int(n * rate)
    x = np.arange(max(mode - far, 0), min(mode + far, n) + 1, dtype=np.float64)
    logs = x * math.log(rate / (1 - rate)) - gammaln(x + 1) - gammaln(n - x + 1)
    weights = np.exp(logs - logs.max())
    return x, weights / weights.sum()


@lru_cache(maxsize=256)
def errors_needed(arms: int, level: float, power: float = 0.8) -> float:
    """Return the gap that equal arms need, in standard errors of one arm's mean."""
    bars, ones = -ndtri(level) * math.sqrt(2), np.ones(arms - 1)
    return (
        least(lambda gap: _beats_all(gap - bars * ones, 1.0, ones), power, 4.0, 1e-3, 100, 1e-3)
        or 100
    )


def least(
    rising: Callable[[float], float],
    goal: float,
    guess: float,
    lowest: float,
    highest: float,
    precision: float,
    whole: bool = False,
) -> float | None:
    """Find about the least positive x at which a rising function reaches `goal`; None if it never does."""
    rounded: Callable[[float], float] = math.ceil if whole else float
    low = high = rounded(min(max(guess, lowest), highest))
    factor = 1.15
    if rising(high) >= goal:
        while low == high:
            if high <= lowest:
                return high
            low, factor = max(min(rounded(high / factor), high - whole), lowest), factor**2
            high = low if rising(low) >= goal else high
    else:
        while low == high:
            if low >= highest:
                return None
            high, factor = min(rounded(low * factor), highest), factor**2
            low = low if rising(high) >= goal else high
    while high - low > max(precision * high, whole):
        middle = min(rounded(math.sqrt(low * high)), high - whole)
        low, high = (low, middle) if rising(middle) >= goal else (middle, high)
    return high
