"""All that a caller may know of a policy, beside its weights."""

from enum import IntEnum
from typing import NamedTuple


class Kind(IntEnum):
    GREEDY, THOMPSON, UCB, FEWEST = range(4)


class Step(NamedTuple):
    """A policy's settings for its compiled twin in `steps.py`."""

    kind: Kind
    first: float = 0.0
    second: float = 0.0


class Traits(NamedTuple):
    """The defaults are those of a policy that has only `weights`.

    Attributes:
        step: Its twin, which chooses an arm with no integration. Such a policy ignores periods.
        half_life: The trials after which data counts half as much.
        prior: The Beta prior of the posteriors that are drawn for it.
        drops_arms: Whether an arm that the sequential rule drops gets no more traffic.
        takes_runs: Whether `weights` takes a tally with a leading axis of runs, and ignores names.
    """

    step: Step | None = None
    half_life: float | None = None
    prior: tuple[float, float] = (1.0, 1.0)
    drops_arms: bool = False
    takes_runs: bool = False


class Declared:
    """A policy that states its traits."""

    @property
    def traits(self) -> Traits:
        raise NotImplementedError
