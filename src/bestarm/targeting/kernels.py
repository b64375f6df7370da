"""The contextual bandit's arithmetic. Importing this module imports numba.

The model is a Bayesian regression for each arm, with slopes that all arms share as its last block,
at several prior scales. `means` is shaped (scales, blocks, columns), and `covariances` has one more
axis of columns. `widths` has the columns that the arms' blocks, and the shared one, use at a scale.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from bestarm.core.arrays import Flags, Floats, Ints
from bestarm.stats.compiled import inline, kernel
from bestarm.targeting.labels import FARTHEST

COUNT, MEAN, SQUARES, IS_NUMBER = range(4)  # the rows of `running`, which has each column's figures
SCORE, NOISE, NOISE_COUNT = range(3)  # the rows of `fits`, which has each scale's
OPTIMISM, SOFTNESS, EXPLORING = 1.25, 0.15, 0.01
_FAINTEST = -4.0  # a scale whose log-score is this far behind has no say
NUMBER_SCALE = 0.5  # which gives a number about the spread of a level
_TAILS = 4.0  # the degrees of freedom by which amounts are scored

# Sums may be reordered, so that they run in parallel. NaN keeps its meaning.
summing = partial(kernel, fastmath={"reassoc", "contract"}, forceinline=True)


@kernel
def standardize(raw: Floats, running: Floats, z: Floats) -> None:
    """Take a row into the running figures, and centre it. A number that is NaN is missing."""
    z[0] = 1.0
    for at in range(1, len(raw)):
        value = raw[at]
        if math.isnan(value):
            z[at] = 0.0
            continue
        gap = _add(running[:, at], value)
        if running[IS_NUMBER, at]:
            spread = math.sqrt(running[SQUARES, at] / running[COUNT, at])
            gap = NUMBER_SCALE * min(max(gap / spread, -FARTHEST), FARTHEST) if spread else 0.0
        z[at] = gap


@inline
def _add(figures: Floats, value: float) -> float:
    """Welford's update. Return the value's distance from the new mean."""
    before = value - figures[MEAN]
    figures[COUNT] += 1.0
    figures[MEAN] += before / figures[COUNT]
    figures[SQUARES] += before * (value - figures[MEAN])
    return float(value - figures[MEAN])


@summing
def _mean(means: Floats, scale: int, block: int, z: Floats, width: int) -> float:
    total = 0.0
    for at in range(width):
        total += means[scale, block, at] * z[at]
    return total


@summing
def _variance(covariances: Floats, scale: int, block: int, z: Floats, width: int) -> float:
    """Give z·Σz from Σ's lower half. Two rows at a time share their loads of z."""
    total = 0.0
    for row in range(width % 2, width, 2):
        first = second = 0.0
        for column in range(row):
            first += covariances[scale, block, row, column] * z[column]
            second += covariances[scale, block, row + 1, column] * z[column]
        first += covariances[scale, block, row, row] * z[row] / 2
        second += covariances[scale, block, row + 1, row] * z[row]
        second += covariances[scale, block, row + 1, row + 1] * z[row + 1] / 2
        total += first * z[row] + second * z[row + 1]
    return max(2 * total + width % 2 * covariances[scale, block, 0, 0] * z[0] * z[0], 0.0)


@summing
def _spread_out(
    covariances: Floats, scale: int, block: int, z: Floats, width: int, spread: Floats, part: int
) -> float:
    """Write Σz in a row of `spread`, and return z·Σz."""
    variance = 0.0
    for row in range(width):
        total = 0.0
        for column in range(width):
            total += covariances[scale, block, row, column] * z[column]
        spread[part, row] = total
        variance += total * z[row]
    return max(variance, 0.0)


@kernel
def _below(value: float) -> float:
    return 0.5 * math.erfc(-value / math.sqrt(2.0))


@kernel
def _chances(model: Any, z: Floats, offered: Flags, scratch: Floats, into: Floats) -> None:
    """Each arm's chance falls with how far its optimistic estimate is behind the best one's."""
    means, covariances, widths, fits = model
    hopes, variances, odds = scratch[0], scratch[1], scratch[2]
    arms, best_score = len(offered), fits[SCORE].max()
    into[:] = 0.0
    for scale in range(len(widths)):
        lead = fits[SCORE, scale] - best_score
        if lead < _FAINTEST:
            continue
        best, width = -1, widths[scale, 0]
        for arm in range(arms):
            if offered[arm]:
                variances[arm] = _variance(covariances, scale, arm, z, width)
                hopes[arm] = _mean(means, scale, arm, z, width) + OPTIMISM * math.sqrt(
                    variances[arm]
                )
                if best < 0 or hopes[arm] > hopes[best]:
                    best = arm
        for arm in range(arms):
            odds[arm] = 0.0
            if offered[arm]:
                doubt = SOFTNESS * math.sqrt(variances[arm] + variances[best]) + 1e-300
                behind = _below((hopes[arm] - hopes[best]) / doubt)
                odds[arm] = behind / (1.0 - behind)
        say = math.exp(lead) / odds.sum()
        for arm in range(arms):
            into[arm] += say * odds[arm]
    whole, count = into.sum(), offered.sum()
    for arm in range(arms):
        into[arm] = (1.0 - EXPLORING) * into[arm] / whole + EXPLORING * offered[arm] / count


@kernel
def chances(model: Any, running: Floats, raw: Floats, offered: Flags) -> Floats:
    """Give each row's chances, and change nothing."""
    found, z = np.empty((len(raw), len(offered))), np.empty(raw.shape[1])
    scratch = np.empty((3, len(offered)))
    for row in range(len(raw)):
        standardize(raw[row], running.copy(), z)
        _chances(model, z, offered, scratch, found[row])
    return found


@kernel
def choose(
    model: Any, running: Floats, raw: Floats, offered: Flags, luck: float, entry: Floats
) -> tuple[int, float]:
    """Draw an arm, write it in a row of the tape, and return it with its chance.

    Such a row has the arm, its chance, the reward (NaN so far), and then the features.
    """
    scratch = np.empty((4, len(offered)))
    shares = scratch[3]
    standardize(raw, running, entry[3:])
    _chances(model, entry[3:], offered, scratch, shares)
    arm = 0
    for candidate in range(len(shares)):
        if shares[candidate] > 0.0:
            arm, luck = candidate, luck - shares[candidate]
            if luck < 0.0:
                break
    entry[0], entry[1], entry[2] = arm, shares[arm], math.nan
    return arm, shares[arm]


@kernel
def choose_each(
    model: Any, running: Floats, raw: Floats, offered: Flags, luck: Floats, tape: Floats
) -> None:
    for row in range(len(raw)):
        choose(model, running, raw[row], offered, luck[row], tape[row])


@kernel
def learn(
    model: Any, rewards: Floats, tape: Floats, first: int, due: int, stop: int, sign: float
) -> int:
    """Learn from the tape in order, up to a row that has no reward and is not yet `due`.

    Return that row. `rewards` has the running figures of amounts, and is empty for a rate.
    """
    spread = np.empty((2, tape.shape[1] - 3))
    for row in range(first, stop):
        if math.isnan(tape[row, 2]):
            if row >= due:
                return row
            tape[row, 2] = 0.0
        outcome = 2.0 * tape[row, 2] - 1.0
        if len(rewards):
            gap = _add(rewards, tape[row, 2])
            deviation = math.sqrt(rewards[SQUARES] / rewards[COUNT])
            outcome = gap / deviation if deviation > 0.0 else 0.0
        _learn_one(
            model, tape[row, 3:], int(tape[row, 0]), sign * outcome, len(rewards) > 0, spread
        )
    return stop


@kernel
def learn_and_choose(
    model: Any,
    running: Floats,
    rewards: Floats,
    tape: Floats,
    first: int,
    due: int,
    stop: int,
    sign: float,
    raw: Floats,
    offered: Flags,
    luck: float,
) -> tuple[int, int, float]:
    """A call from Python costs as much as a small model's arithmetic, so one does both."""
    reached = learn(model, rewards, tape, first, due, stop, sign)
    arm, chance = choose(model, running, raw, offered, luck, tape[stop])
    return reached, arm, chance


@kernel
def _learn_one(
    model: Any, z: Floats, arm: int, outcome: float, is_amount: bool, spread: Floats
) -> None:
    means, covariances, widths, fits = model
    blocks = (arm, means.shape[1] - 1)
    for scale in range(len(widths)):
        mean, variance = 0.0, fits[NOISE, scale]
        for part in range(2):
            block, width = blocks[part], widths[scale, part]
            mean += _mean(means, scale, block, z, width)
            variance += _spread_out(covariances, scale, block, z, width, spread, part)
        if is_amount:
            step, shrink, score = _normal(outcome - mean, variance)
            # The noise is the mean of the errors' squares, less what was the model's own doubt.
            fits[NOISE_COUNT, scale] += 1.0
            seen = (outcome - mean) ** 2 * fits[NOISE, scale] / variance
            fits[NOISE, scale] += (seen - fits[NOISE, scale]) / fits[NOISE_COUNT, scale]
        else:
            step, shrink, score = _probit(outcome, mean, variance)
        fits[SCORE, scale] += score
        for part in range(2):
            block, width = blocks[part], widths[scale, part]
            _move(means[scale, block], covariances[scale, block], spread[part], width, step, shrink)


@kernel
def _probit(outcome: float, mean: float, variance: float) -> tuple[float, float, float]:
    """Return the step along Σz, how much of Σz·Σzᵀ leaves the covariance, and the log-likelihood."""
    t = max(outcome * mean / math.sqrt(variance), -30.0)
    likelihood = _below(t)
    surprise = math.exp(-t * t / 2.0) / math.sqrt(2.0 * math.pi) / likelihood
    step = outcome * surprise / math.sqrt(variance)
    return step, surprise * (surprise + t) / variance, math.log(likelihood)


@kernel
def _normal(error: float, variance: float) -> tuple[float, float, float]:
    """As `_probit`. The score is Student's, so that one large sale does not choose the scale."""
    score = -(_TAILS + 1.0) / 2.0 * math.log1p(error * error / variance / _TAILS)
    return error / variance, 1.0 / variance, score - math.log(variance) / 2.0


@summing
def _move(
    mean: Floats, covariance: Floats, spread: Floats, width: int, step: float, shrink: float
) -> None:
    for row in range(width):
        mean[row] += step * spread[row]
        own = shrink * spread[row]
        for column in range(width):
            covariance[row, column] -= own * spread[column]


@kernel
def play(
    model: Any, running: Floats, features: Floats, rates: Floats, segment: Ints, luck: Floats
) -> tuple[Ints, Floats]:
    """Simulate a visitor of each `segment`, which has its `features` and its `rates`."""
    arms, rewards = np.empty(len(segment), np.int64), np.empty(len(segment))
    tape, offered = np.empty((1, 3 + features.shape[1])), np.ones(rates.shape[1], np.bool_)
    no_amounts = np.empty(0)
    for at, own in enumerate(segment):
        arms[at], _ = choose(model, running, features[own], offered, luck[0, at], tape[0])
        rewards[at] = tape[0, 2] = luck[1, at] < rates[own, arms[at]]
        learn(model, no_amounts, tape, 0, 1, 1, 1.0)
    return arms, rewards


@kernel
def standardize_each(raw: Floats, running: Floats, tape: Floats) -> None:
    for row in range(len(raw)):
        standardize(raw[row], running, tape[row, 3:])


def widths_of(priors: Floats, columns: int) -> Ints:
    """`priors` has each scale's standard deviations of an arm's own slopes, and of the shared ones."""
    return np.where(priors > 0, columns, [1, 0]).astype(np.int64)
