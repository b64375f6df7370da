"""The sequential rule: evidence that may be looked at after every period."""

import math
from typing import Any, Self

import numpy as np

from bestarm.core.arrays import Flags, Floats
from bestarm.core.moments import Magnitudes, Moments
from bestarm.stats.rare_values import awaited
from bestarm.stats.sequential.bets import (
    DEFAULT_LIFT,
    SIZES,
    cost_of_awaited,
    log_evidence,
    rate_log_gains,
    value_bet,
)

FIRST_VISITORS = 100
HIGH_RATE = 0.2
_STATE = (
    "so_far", "dropped", "good_enough", "log_e", "log_peak", "by_values",
    "_margin_peak", "_rule_open", "_log_gains",
)  # fmt: skip
_I, _J = np.s_[..., :, None], np.s_[..., None, :]


class Evidence:
    """Evidence E[i, j] that arm i beats arm j, advanced one period at a time.

    `runs` adds leading axes, so that many simulated experiments advance together. `noise` is how
    many times the variance of chance each pair's periods have; the log-gains are divided by it.

    Attributes:
        log_e: The log of the evidence now.
        log_peak: The highest that it has been.
        dropped: The arms shown not to be the best. They stay dropped.
        good_enough: The arms that no arm still in the running beats by more than `margin`.
        by_values: Whether the rule for values applies, as it does to high rates.
    """

    def __init__(
        self,
        arms: int,
        *,
        is_rate: bool,
        alpha: float = 0.05,
        margin: float | None = None,
        lower_is_better: bool = False,
        lift: float = DEFAULT_LIFT,
        runs: tuple[int, ...] = (),
        noise: Floats | float = 1.0,
    ) -> None:
        self.is_rate, self.alpha, self.margin = is_rate, alpha, margin
        self.lower_is_better, self.lift = lower_is_better, lift
        self.so_far = Moments(*np.zeros((3, *runs, arms)))
        self.magnitudes = Magnitudes(*np.zeros((3, *runs, arms)))
        self._noise = np.asarray(noise)[..., None]
        self.dropped: Flags = np.zeros((*runs, arms), dtype=bool)
        self.good_enough: Flags = self.dropped.copy()
        self.log_e: Floats = np.zeros((*runs, arms, arms))
        self.log_peak, self._margin_peak = self.log_e.copy(), self.log_e.copy()
        self.by_values: Flags = np.full(runs, not is_rate)
        self._rule_open: Flags = np.full(runs, is_rate)
        # Axes: the rule (rates, values), the hypothesis (no better, worse by the margin).
        self._log_gains = np.zeros((2, 1 if margin is None else 2, *runs, arms, arms, SIZES.size))

    def advance(
        self, period: Moments, magnitudes: Magnitudes | None = None, *, may_drop: bool = True
    ) -> None:
        """Take in one period of each arm. Values that may be rare and large need `magnitudes`."""
        self.so_far = self.so_far.merged(period)
        i, j = period.at(_I), period.at(_J)
        if self.lower_is_better:
            i, j = j, i
        if (self._rule_open | ~self.by_values).any():
            self._log_gains[0, 0] += rate_log_gains(i, j, self.lift)
            if self.margin is not None:
                self._log_gains[0, 1] += rate_log_gains(i, j, self.lift, 1 / (1 + self.margin))
        cost: Floats | float = 0.0
        if (self._rule_open | self.by_values).any():
            pair = self.so_far.at(_I).merged(self.so_far.at(_J))
            bet = value_bet(i, j, pair, self.lift)
            self._log_gains[1, 0] += bet.log_gains()
            if self.margin is not None:
                self._log_gains[1, 1] += bet.log_gains(-self.margin * np.abs(pair.mean))
            if magnitudes is not None and not self.is_rate:
                self.magnitudes = self.magnitudes.plus(magnitudes)
                cost = self._cost_of_awaited(bet.stake)

        visitors = self.so_far.visitors.sum(axis=-1)
        started = visitors >= FIRST_VISITORS
        high = self.so_far.total.sum(axis=-1) > HIGH_RATE * visitors
        self.by_values = self.by_values | (self._rule_open & started & high)
        self._rule_open = self._rule_open & ~started
        for_rates, for_values = self._log_gains
        gains = np.where(self.by_values[..., None, None, None], for_values, for_rates)
        gains /= self._noise
        gains -= cost
        log_e = log_evidence(gains)
        itself = np.eye(log_e.shape[-1], dtype=bool)
        self.log_e = np.where(itself, 0, log_e[0])
        if may_drop:
            counted = started[..., None, None]
            self.log_peak = np.maximum(self.log_peak, self.log_e * counted)
            self._drop(started)
            if self.margin is not None:
                self._margin_peak = np.maximum(self._margin_peak, log_e[1] * counted)
                shown = self._margin_peak >= np.log(self.threshold)[..., None, None]
                matched = (shown | itself | self.dropped[..., None, :]).all(axis=-1)
                self.good_enough = matched & ~self.dropped

    def _cost_of_awaited(self, stake: Floats) -> Floats:
        """This is taken off when the evidence is read, and never off the gains that are kept."""
        higher, lower = (_J, _I) if self.lower_is_better else (_I, _J)
        n_higher, n_lower = self.so_far.visitors[higher], self.so_far.visitors[lower]
        value = awaited(self.magnitudes.at(higher), self.magnitudes.at(lower), n_higher + n_lower)
        return cost_of_awaited(stake, value, n_higher, n_lower)

    def through(
        self,
        periods: Moments,
        magnitudes: Magnitudes | None = None,
        held: int = 0,
    ) -> Self:
        """Advance through the periods, dropping no arm in the first `held`."""
        for at, period in enumerate(periods.each()):
            self.advance(period, magnitudes and magnitudes.at(at), may_drop=at >= held)
        return self

    def add_arm(self) -> None:
        """A late arm starts with E = 1 against every other, and no arm is good enough beside it."""

        def grown(part: Any, *axes: int) -> Any:
            return np.pad(part, [(0, int(axis - part.ndim in axes)) for axis in range(part.ndim)])

        self.so_far = Moments(*(grown(part, -1) for part in self.so_far))
        self.magnitudes = Magnitudes(*(grown(part, -1) for part in self.magnitudes))
        self.dropped = grown(self.dropped, -1)
        self.good_enough = np.zeros_like(self.dropped)
        self.log_e, self.log_peak = grown(self.log_e, -1, -2), grown(self.log_peak, -1, -2)
        self._margin_peak = grown(self._margin_peak, -1, -2)
        self._log_gains = grown(self._log_gains, -2, -3)

    def state(self) -> dict[str, Any]:
        """Return all that has been learned, as arrays."""
        names = (*_STATE, "magnitudes")
        return {name.strip("_"): np.array(getattr(self, name)) for name in names}

    def restore(self, state: dict[str, Any]) -> None:
        for name in _STATE:
            blank = np.asarray(getattr(self, name))
            saved = np.array(state[name.strip("_")], dtype=blank.dtype).reshape(blank.shape)
            setattr(self, name, Moments(*saved) if name == "so_far" else saved)
        # The first stored format has no magnitudes.
        magnitudes = state.get("magnitudes", Magnitudes.of_totals(self.so_far))
        self.magnitudes = Magnitudes(*np.reshape(magnitudes, np.shape(self.so_far)))

    def left(self, retired: Flags) -> Flags:
        """Say which arms are still in the running.

        An arm that was retired undefeated must not hand its victories to the arms that remain.
        """
        left = ~self.dropped & ~retired
        if (~retired).sum() < 2:
            return ~self.dropped
        if left.sum() > 1 or not (retired & ~self.dropped).any():
            return left
        left = ~retired & ~(self.log_peak[~retired] >= np.log(self.threshold)).any(axis=0)
        return left if left.any() else ~retired

    @property
    def joined(self) -> Flags:
        return self.so_far.visitors > 0

    @property
    def threshold(self) -> Floats:
        """The evidence against an arm at which it is dropped."""
        line: Floats = np.maximum(self.joined.sum(axis=-1), 1) / self.alpha
        return line

    @property
    def against(self) -> Floats:
        """The evidence against each arm, summed over its rivals."""
        rivals = self.joined[..., :, None] & ~np.eye(self.log_e.shape[-1], dtype=bool)
        summed: Floats = (np.exp(self.log_e.clip(-600, 600)) * rivals).sum(axis=-2)
        return summed

    def _drop(self, started: Flags) -> None:
        against = np.where(self.joined & ~self.dropped, self.against, np.inf)
        beaten = self.joined & (against >= self.threshold[..., None]) & started[..., None]
        # Dropping the largest sum first leaves the smallest standing.
        last = np.arange(against.shape[-1]) == against.argmin(axis=-1)[..., None]
        self.dropped = self.dropped | (beaten & ~last)

    @property
    def beats(self) -> Flags:
        """Whether arm i is shown to beat arm j, where one of the two is the control."""
        rivals = max(self.log_e.shape[-1] - 1, 1)
        return self.log_peak >= math.log(2 * rivals / self.alpha)
