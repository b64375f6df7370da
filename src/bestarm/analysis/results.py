"""What an analysis holds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from bestarm.analysis.settings import Settings
from bestarm.arrays import Floats
from bestarm.result import UNLISTED, Result
from bestarm.tally import Tally

Status = Literal["winner", "shortlist", "equivalent", "undecided", "untrusted"]
Rule = Literal["fixed", "sequential"]
Interval = tuple[float, float]


@dataclass(frozen=True)
class StillNeeded(Result):
    """Roughly what more it takes to find this lift 80% of the time, if it is real."""

    lift: float
    visitors: int
    days: int | None


@dataclass(frozen=True)
class Verdict(Result):
    """The decision.

    Attributes:
        status: "winner", "shortlist", "equivalent", "undecided" or "untrusted".
        winner: The winning arm, if the status is "winner".
        shortlist: The arms still in the running.
        leader: The arm that is ahead, or that is good enough if the status is "equivalent".
        rule: "fixed" holds for one look at a finished test, "sequential" for any number.
        safe_to_stop: Whether the sequential rule names the winner too.
        lasting_lift: The winner's lift, less the luck that helped it to lead.
        still_needed: If undecided, what would settle a lift worth having.
        text: The verdict in plain sentences.
    """

    status: Status
    winner: str | None
    shortlist: tuple[str, ...]
    leader: str
    rule: Rule
    safe_to_stop: bool
    lasting_lift: float | None
    still_needed: StillNeeded | None
    text: str


@dataclass(frozen=True)
class Arm(Result):
    """One arm. Its lift and difference are against the control, for which they are None."""

    name: str
    visitors: int
    total: float
    mean: float
    interval: Interval
    prob_best: float
    expected_loss: float
    lift: float | None = None
    lift_interval: Interval | None = None
    difference: float | None = None
    beats_control: bool | None = None


@dataclass(frozen=True)
class Check(Result):
    passed: bool
    text: str
    pvalue: float | None = None


@dataclass(frozen=True, eq=False)
class Analysis(Result):
    """A verdict, with the figures and checks behind it.

    Attributes:
        prob_beats: The chance, at [i, j], that arm i is better than arm j.
        split_moved: Whether the split changed, so that arms are compared within periods.
        next_split: With a goal, each arm's share of the traffic to come.
        notes: How the data was read, and which rows were left out.
    """

    verdict: Verdict
    arms: tuple[Arm, ...]
    tests: Mapping[str, Any]
    checks: Mapping[str, Check]
    periods: int
    notes: tuple[str, ...]
    metric: str
    control: str
    split_moved: bool
    next_split: Mapping[str, float] | None
    prob_beats: Floats = field(repr=False)
    tally: Tally = field(repr=False, metadata=UNLISTED)
    settings: Settings = field(repr=False, metadata=UNLISTED)


@dataclass(frozen=True)
class Unusable(Result):
    """A test that could not be analyzed, among others that could."""

    error: str


class Analyses(Result, Mapping[str, Analysis | Unusable]):
    """Each test's `Analysis` by its key, or `Unusable` with the reason."""

    def __init__(self, tests: Mapping[str, Analysis | Unusable], by: str) -> None:
        self._tests, self.by = dict(tests), by

    def __getitem__(self, key: Any) -> Analysis | Unusable:
        return self._tests[str(key)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tests)

    def __len__(self) -> int:
        return len(self._tests)

    def __repr__(self) -> str:
        return f"<Analyses of {len(self):,} tests by {self.by}>"
