"""A block of runs of one policy, and what playing it leaves behind."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bestarm.core.arrays import Floats, Ints
from bestarm.policies import Policy, traits_of
from bestarm.policies.traits import Traits
from bestarm.simulation.environment import Segments, Stage


@dataclass(frozen=True)
class Job:
    policy: Policy
    arms: tuple[str, ...]
    stages: list[Stage]
    noise: Floats | None  # None for rates
    marks: Ints  # the trial counts at which to record
    runs: int
    refresh: int | None
    alpha: float
    keeps_history: bool
    seed: np.random.SeedSequence
    is_mirrored: bool  # whether the stages are turned round, since lower is better
    segments: Segments | None = None  # turned round likewise

    @property
    def traits(self) -> Traits:
        return traits_of(self.policy)

    @property
    def trials(self) -> int:
        return self.stages[-1].end


class Played(NamedTuple):
    trials: Floats  # (marks, arms, runs), so far
    total: Floats  # (marks, arms, runs), so far
    expected: Floats  # (marks, runs): the sum of the chosen arms' true rates
    verdict_at: Floats  # (runs,): NaN where no winner was named
    winner: Ints  # (runs,): -1 likewise
    history: Floats  # (2, trials): the first run's arms and rewards; or (2, 0)
