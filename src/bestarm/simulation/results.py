"""What a simulation found."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bestarm.core.arrays import Floats, Ints, divide
from bestarm.core.cells import Cells
from bestarm.core.errors import InputError
from bestarm.core.moments import Magnitudes
from bestarm.core.result import UNLISTED, Result, plain
from bestarm.core.tally import Tally
from bestarm.core.wording import listing
from bestarm.policies.allocation import period_length


@dataclass(frozen=True, eq=False)
class Average:
    """A mean over runs, its standard error, and the standard deviation between runs."""

    mean: Any
    standard_error: Any
    sd: Any


@dataclass(frozen=True, eq=False)
class Course:
    """Averages over runs after each of `trials`. All are totals so far."""

    trials: Ints
    reward: Average
    regret: Average
    trials_per_arm: Average
    found_best: Average
    verdict: Average


@dataclass(frozen=True, eq=False)
class History:
    """One run, trial by trial: the position of the arm that was chosen, and its reward."""

    arms: Ints
    rewards: Floats
    names: tuple[str, ...]
    is_rate: bool
    refresh: int | None

    @property
    def tally(self) -> Tally:
        """The run in its own periods, to analyze, or to start a `Bandit` from."""
        ends = [0]
        while ends[-1] < self.arms.size:
            ends.append(min(ends[-1] + period_length(self.refresh, ends[-1]), self.arms.size))
        return self.tally_at(np.array(ends[1:]))

    def tally_at(self, ends: Ints) -> Tally:
        """The run in periods that end after these many trials."""
        shape = len(ends), len(self.names)
        cell = np.repeat(np.arange(len(ends)) * shape[1], np.diff(ends, prepend=0)) + self.arms

        def summed(weights: Floats | None) -> Floats:
            return np.bincount(cell, weights, shape[0] * shape[1]).reshape(shape).astype(np.float64)

        visitors, total = summed(None), summed(self.rewards)
        if self.is_rate:
            return Tally.from_counts(total, visitors, self.names, adaptive=True)
        squares = summed((self.rewards - divide(total, visitors).ravel()[cell]) ** 2)
        tally = Tally.from_values(total, squares, visitors, self.names, adaptive=True)
        parts = np.abs(self.rewards), self.rewards**2, 1.0 * (self.rewards != 0)
        cells = Cells.of_one_column(*tally.moments, Magnitudes(*map(summed, parts)))
        return replace(tally, cells=cells)


@dataclass(frozen=True, eq=False)
class PolicyRuns(Result):
    """One policy's runs. The arrays have a row per run; `summary` has their averages.

    Attributes:
        reward: The total reward.
        regret: The sum over trials of the best rate less the chosen arm's rate.
        trials_per_arm: How often each arm was chosen.
        estimates: Each arm's observed mean; NaN if it was never tried.
        found_best: Whether the highest observed mean is a truly best arm's. Ties count in part.
        verdict_at: The trial after which the sequential rule named a winner; NaN if it never did.
        winner: The position of that winner, or -1.
    """

    name: str
    summary: dict[str, Average]
    over_time: Course = field(repr=False)
    reward: Floats = field(repr=False, metadata=UNLISTED)
    regret: Floats = field(repr=False, metadata=UNLISTED)
    trials_per_arm: Floats = field(repr=False, metadata=UNLISTED)
    estimates: Floats = field(repr=False, metadata=UNLISTED)
    found_best: Floats = field(repr=False, metadata=UNLISTED)
    verdict_at: Floats = field(repr=False, metadata=UNLISTED)
    winner: Ints = field(repr=False, metadata=UNLISTED)
    history: History | None = field(repr=False, metadata=UNLISTED)
    policy: Any = field(repr=False, metadata=UNLISTED)


@dataclass(frozen=True, eq=False)
class Simulation(Result, Mapping[str, PolicyRuns]):
    """Each policy's runs, by its name.

    Attributes:
        true_rates: The arms' rates at the last trial, averaged over runs if they differ.
        refresh: The trials in a period, or "growing".
        cost: The cost of one trial.
        lower_is_better: Whether the policies sought the lowest reward, so that regret is the excess.
    """

    arms: tuple[str, ...]
    true_rates: Floats
    is_rate: bool
    trials: int
    runs: int
    refresh: int | str
    cost: float
    policies: dict[str, PolicyRuns]
    notes: tuple[str, ...] = ()
    lower_is_better: bool = False
    rates_change: bool = False

    def __getitem__(self, name: str) -> PolicyRuns:
        return self.policies[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.policies)

    def __len__(self) -> int:
        return len(self.policies)

    def to_dict(self) -> dict[str, Any]:
        return {name: plain(value) for name, value in vars(self).items()}

    def one(self, name: str | None = None) -> PolicyRuns:
        """Return the policy of this name, or the last one."""
        if name is not None and name not in self:
            raise InputError(f"There is no policy {name!r}. Choose {listing(self, 'or')}.")
        return self[list(self)[-1] if name is None else name]


def average(per_run: Floats) -> Average:
    """Average over the first axis, leaving out NaN."""
    known = ~np.isnan(per_run)
    count = np.where(known.any(axis=0), known.sum(axis=0), np.nan)
    mean = np.where(known, per_run, 0).sum(axis=0) / count
    return of_moments(count, mean, (np.where(known, per_run - mean, 0) ** 2).sum(axis=0))


def of_moments(count: Any, mean: Any, squares: Any) -> Average:
    sd = np.sqrt(squares / np.where(count > 1, count - 1, np.nan))
    return Average(mean, sd / np.sqrt(count), sd)
