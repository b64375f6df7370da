"""One period's bets that arm i beats arm j. Their product over periods is the evidence."""

from typing import Any, NamedTuple

import numpy as np

from bestarm.core.arrays import Floats, divide
from bestarm.core.moments import Moments

DEFAULT_LIFT = 0.2
_STEPS = np.arange(-8, 5)
SIZES = 2.0 ** (_STEPS / 2)
_WEIGHTS = 2.0 ** (-np.abs(_STEPS) / 2) / (2.0 ** (-np.abs(_STEPS) / 2)).sum()


class ValueBet(NamedTuple):
    stake: Floats  # λ at the middle size
    weight: Floats  # h
    gap: Floats  # mean_i − mean_j
    variance: Floats  # v

    def log_gains(self, offset: Any = 0.0) -> Floats:
        """Return each bet size's gain against the hypothesis mean_i − mean_j ≤ `offset`."""
        gain, risk = self.stake * self.weight * (self.gap - offset), self.stake**2 * self.variance
        gains: Floats = gain[..., None] * SIZES - risk[..., None] * (SIZES**2 / 2)
        return gains


def cost_of_awaited(stake: Floats, awaited: Floats, n_i: Floats, n_j: Floats) -> Floats:
    """Return what each bet size would lose, if arm j got the awaited value now."""
    loss = (stake * awaited * divide(n_i, n_i + n_j))[..., None] * SIZES
    cost: Floats = loss + loss**2 / 2
    return cost


def log_evidence(log_gains: Floats) -> Floats:
    """Average the bet sizes, which are the last axis."""
    peak = log_gains.max(axis=-1)
    mixed: Floats = peak + np.log(np.exp(np.maximum(log_gains - peak[..., None], -50)) @ _WEIGHTS)
    return mixed


def rate_log_gains(i: Moments, j: Moments, lift: float, ratio: Any = 1.0) -> Floats:
    """Bet on which arm got the pair's conversions, against rate_i ≤ `ratio` × rate_j."""
    bets = np.log1p(lift) * SIZES
    both = (i.visitors > 0) & (j.visitors > 0)
    share = divide(ratio * i.visitors, ratio * i.visitors + j.visitors)
    won, placed = i.total * both, (i.total + j.total) * both
    gains: Floats = won[..., None] * bets - placed[..., None] * np.log1p(
        share[..., None] * np.expm1(bets)
    )
    return gains


def value_bet(i: Moments, j: Moments, so_far: Moments, lift: float) -> ValueBet:
    """Bet on the difference of means. `so_far` covers the pair's values up to this period's end."""
    visitors, gap = i.visitors + j.visitors, i.mean - j.mean
    weight = divide(i.visitors * j.visitors, visitors)
    q_i = i.squares + i.visitors * (gap * divide(j.visitors, visitors)) ** 2
    q_j = j.squares + j.visitors * (gap * divide(i.visitors, visitors)) ** 2
    variance = np.maximum(
        weight * divide(q_i + q_j, visitors - 1),  # covers a small arm with no sale yet
        weight**2 * (divide(q_i, i.visitors**2) + divide(q_j, j.visitors**2)),
    )
    spread = np.sqrt(divide(so_far.squares, so_far.visitors))
    stake = divide(lift * np.clip(divide(np.abs(so_far.mean), spread), 0.1, 1), spread)
    return ValueBet(stake, weight, gap, variance)


def running(periods: Moments) -> Moments:
    """Give all the values so far, at the end of each period."""
    visitors, total = periods.visitors.cumsum(), periods.total.cumsum()
    before = Moments(visitors - periods.visitors, total - periods.total, np.zeros_like(total))
    return Moments(visitors, total, before.merged(periods).squares.cumsum())
