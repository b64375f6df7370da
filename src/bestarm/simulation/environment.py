"""The truth that a simulated policy faces."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from bestarm.core.arms import check_arms, lettered
from bestarm.core.arrays import Floats, Ints, divide
from bestarm.core.errors import InputError, check_whole
from bestarm.core.tally import Tally
from bestarm.core.wording import listing
from bestarm.stats.inputs import as_numbers, labels_of

_BLOCK = 1 << 16
MAX_SEGMENTS = 60


class Stage(NamedTuple):
    """Trials in which the same arms are present, each with the rate `base + slope × trial`."""

    start: int
    end: int
    base: Floats  # (1 or runs, arms)
    slope: Floats
    present: Ints

    def mirrored(self, is_rate: bool) -> "Stage":
        """Turn the outcome round, so that a policy that seeks the highest finds the lowest."""
        return self._replace(base=is_rate - self.base, slope=-self.slope)


class Segments(NamedTuple):
    """Each segment has a row of rates, and its share of the visitors."""

    rates: Floats
    shares: Floats


@dataclass(frozen=True, eq=False)
class Environment:
    """Arms with known rates, which may change.

    Args:
        rates: Each arm's rate, as a list or by name. With a row per run, each run has its own.
        drift_to: Rates that the arms reach, in a straight line, by the last trial.
        switch: New rates by the trial at which they begin, such as `{240: [0.3, 0.1]}`.
        joins: The trial at which an arm becomes available, by its name.
        sd: The standard deviation of each arm's values. With it, `rates` are the means of normal
            values, not chances.
        segments: What `of_segments` sets. `rates` are then those of all visitors together.
    """

    rates: Any
    drift_to: Any = None
    switch: Mapping[int, Any] = field(default_factory=dict)
    joins: Mapping[str, int] = field(default_factory=dict)
    sd: Any = None
    segments: Segments | None = None

    def __post_init__(self) -> None:
        if len(self.arms) < 2:
            raise InputError("There is only one arm. Give a rate for each, such as [0.1, 0.3].")
        check_arms(self.arms)
        if unknown := [name for name in self.joins if str(name) not in self.arms]:
            raise InputError(
                f"There is no arm {unknown[0]!r} to join. Choose {listing(self.arms, 'or')}."
            )
        if self._join_times().min() > 0:
            raise InputError("Every arm joins late. Let at least one be there from the start.")
        if self.drift_to is not None and (self.switch or len(self._table(self.rates)) > 1):
            raise InputError("Rates that drift cannot also switch, or differ by run. Choose one.")
        if self.noise.min() < 0:
            raise InputError("sd is negative. Give each arm's standard deviation.")
        if self.segments and (self.drift_to is not None or self.switch or self.joins or self.sd):
            raise InputError(
                "A world with segments has rates that cannot change. Choose one of the two."
            )
        self.stages(1)

    @classmethod
    def of_segments(cls, rates: Mapping[str, Any], shares: Any = None) -> Self:
        """Give each segment its own rates, as a list or by the arms' names. `shares` are even by default.

        Examples:
            >>> Environment.of_segments({"phone": [0.3, 0.1], "desk": [0.1, 0.5]}).rates
            {'A': 0.2, 'B': 0.3}
        """
        if not isinstance(rates, Mapping) or not 0 < len(rates) <= MAX_SEGMENTS:
            raise InputError(f"Give the rates of 1 to {MAX_SEGMENTS} segments, by their names.")
        first = cls(next(iter(rates.values())))
        table = np.concatenate([first._table(own)[:1] for own in rates.values()])
        if isinstance(shares, Mapping):
            shares = [shares.get(name, 0) for name in rates]
        sizes = np.ones(len(table)) if shares is None else as_numbers(shares, "shares")
        if sizes.shape != (len(table),) or not sizes.min() > 0:
            raise InputError(f"Give one positive share for each of {listing(rates)}.")
        segments = Segments(table, sizes / sizes.sum())
        together = dict(zip(first.arms, (segments.shares @ table).clip(0, 1).tolist(), strict=True))
        return cls(together, segments=segments)

    @classmethod
    def of_tally(cls, tally: Tally) -> Self:
        """Take a test's observed means as the truth."""
        rates = dict(zip(tally.arms, tally.mean.tolist(), strict=True))
        variance = divide(tally.pooled.squares[0], tally.arm_visitors - 1)
        return cls(rates, sd=None if tally.is_rate else np.sqrt(np.abs(variance)))

    @cached_property
    def arms(self) -> tuple[str, ...]:
        if isinstance(self.rates, Mapping) or getattr(self.rates, "ndim", 2) == 1:
            return labels_of(self.rates) or lettered(len(self.rates))
        return lettered(np.atleast_1d(as_numbers(self.rates, "rates")).shape[-1])

    @property
    def is_rate(self) -> bool:
        return self.sd is None

    @property
    def noise(self) -> Floats:
        sd = as_numbers(0 if self.sd is None else self.sd, "sd")
        return np.full(len(self.arms), sd) if sd.ndim == 0 else self._table(sd)[0]

    def stages(self, trials: int) -> list[Stage]:
        rates = {0: self._table(self.rates)} | {
            check_whole(at, "The trial of a switch"): self._table(new)
            for at, new in self.switch.items()
        }
        slope, joins = np.zeros(len(self.arms)), self._join_times()
        if self.drift_to is not None:
            slope = (self._table(self.drift_to) - rates[0])[0] / max(trials - 1, 1)
        cuts = sorted({at for at in (*rates, *joins.tolist()) if at < trials} | {trials})
        return [
            Stage(
                start,
                end,
                rates[max(at for at in rates if at <= start)],
                slope,
                np.flatnonzero(joins <= start),
            )
            for start, end in pairwise(cuts)
        ]

    def _join_times(self) -> Ints:
        joins = {str(name): at for name, at in self.joins.items()}
        return np.array(
            [check_whole(joins.get(arm, 0), "The trial of joining", 0) for arm in self.arms]
        )

    def _table(self, given: Any) -> Floats:
        if isinstance(given, Mapping):
            named = {str(name): rate for name, rate in given.items()}
            given = [named[arm] for arm in self.arms if arm in named]
        table = np.atleast_2d(as_numbers(given, "rates"))
        if table.shape[1:] != (len(self.arms),):
            raise InputError(
                f"Give one number for each of the {len(self.arms)} arms, not {given!r}."
            )
        if self.is_rate and (outside := table[(table < 0) | (table > 1)]).size:
            raise InputError(
                f"The rate {outside[0]:g} is outside 0 to 1. Write 5% as 0.05, or give sd for values."
            )
        return table


def rates_at(stages: list[Stage], trial: int) -> Floats:
    """Return the rates at a trial, with -inf for an arm that has not joined."""
    stage = next(stage for stage in stages if trial < stage.end)
    rates = np.full_like(stage.base, -np.inf)
    rates[:, stage.present] = (stage.base + stage.slope * trial)[:, stage.present]
    return rates


def best_totals(stages: list[Stage], marks: Ints) -> Floats:
    """Return what always playing the best arm is expected to earn by each mark."""
    totals = np.zeros((len(marks), max(len(stage.base) for stage in stages)))
    for start, end, base, slope, present in stages:
        if not slope.any():
            totals += (marks.clip(start, end) - start)[:, None] * base[:, present].max(axis=1)
            continue
        for first in range(start, end, _BLOCK):
            trials = np.arange(first, min(first + _BLOCK, end))
            best = (base[0, present, None] + slope[present, None] * trials).max(axis=0)
            totals += np.append(0, best.cumsum())[(marks - first).clip(0, trials.size), None]
    return totals
