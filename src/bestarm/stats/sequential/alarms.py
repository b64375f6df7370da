"""Alarms for live traffic, which may be looked at after every period: harm, and a faulty split."""

from typing import NamedTuple

import numpy as np

from bestarm.core.arrays import Floats
from bestarm.core.moments import Moments
from bestarm.stats.sequential.bets import (
    DEFAULT_LIFT,
    log_evidence,
    rate_log_gains,
    running,
    value_bet,
)
from bestarm.stats.sequential.evidence import FIRST_VISITORS, HIGH_RATE

_SPLIT_PRIOR = 100.0  # a variance, in visitors squared; it keeps the first few from ringing


def log_evidence_above(i: Moments, j: Moments, is_rate: bool, ratio: float = 1.0) -> float:
    """Weigh the sequential rule's bets against mean_i ≤ `ratio` × mean_j. Each has a row a period."""
    so_far = running(i.merged(j))
    if so_far.visitors[-1] < FIRST_VISITORS:
        return 0.0
    if is_rate and so_far.mean[-1] <= HIGH_RATE:
        gains = rate_log_gains(i, j, DEFAULT_LIFT, ratio)
    else:
        gains = value_bet(i, j, so_far, DEFAULT_LIFT).log_gains((ratio - 1) * np.abs(so_far.mean))
    return float(log_evidence(gains.sum(axis=0)))


class Draws(NamedTuple):
    """The visitors that each arm got, those that its weights promised, and their variance."""

    seen: Floats
    expected: Floats
    variance: Floats

    @classmethod
    def of(cls, visitors: Floats, weights: Floats) -> "Draws":
        """Both have a row for each period."""
        expected = visitors.sum(axis=1, keepdims=True) * weights
        variance = expected * (1 - weights)
        return cls(visitors.sum(axis=0), expected.sum(axis=0), variance.sum(axis=0))

    def plus(self, other: "Draws") -> "Draws":
        return Draws(*map(np.add, self, other))

    def stray_arm(self, level: float) -> int | None:
        """Find an arm whose count is not chance, by Robbins's normal mixture. Prefer one that is short."""
        spread, gap = self.variance + _SPLIT_PRIOR, self.seen - self.expected
        log_e = gap**2 / (2 * spread) - np.log(spread / _SPLIT_PRIOR) / 2
        if log_e.max() < np.log(len(log_e) / level):
            return None
        return int((log_e - 1e-6 * np.sign(gap)).argmax())
