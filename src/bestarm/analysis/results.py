"""What an analysis holds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from bestarm.analysis.settings import Settings
from bestarm.core.arrays import Floats
from bestarm.core.notes import Assumption
from bestarm.core.result import UNLISTED, Result
from bestarm.core.spec import Spec
from bestarm.core.tally import Tally
from bestarm.reading.results import EventCounts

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
        recommended: The arm to ship: the winner, or one that is good enough, unless a guardrail
            blocks it or its gain is gone in the later periods.
        guardrails_harmed: The guardrails that an arm still in the running harms.
        guardrails_unclear: Those that could not be read, that moved in a direction not known to be
            good, or that are not shown to be within their tolerance.
        rule: "fixed" holds for one look at a finished test, "sequential" for any number.
        safe_to_stop: Whether the win holds however often the test was looked at.
        compared: The two arms that the text compares: the second is the base, and is the control
            if either is.
        lift: The first of those against the second.
        lift_interval: The range that the text gives for it, from the test that decided.
        pvalue: That test's, two-sided, for that pair.
        lasting_lift: For a winner, `lift` less the luck that helped it to lead. None if it fades.
        later_lift: If the first one's lift over the control fades, what it is in the later periods.
        not_worse: With `not_worse_than`, the variants that are shown to be within that.
        still_needed: If undecided, what would settle a lift worth having.
        text: The verdict in plain sentences.
    """

    status: Status
    winner: str | None
    shortlist: tuple[str, ...]
    leader: str
    recommended: str | None
    guardrails_harmed: tuple[str, ...]
    guardrails_unclear: tuple[str, ...]
    rule: Rule
    safe_to_stop: bool
    compared: tuple[str, str]
    lift: float | None
    lift_interval: Interval | None
    pvalue: float
    lasting_lift: float | None
    later_lift: float | None
    not_worse: tuple[str, ...]
    lift_error: float | None = field(repr=False, metadata=UNLISTED)
    still_needed: StillNeeded | None
    text: str


@dataclass(frozen=True)
class Arm(Result):
    """One arm. Its lift and difference are against the control, for which they are None.

    Attributes:
        lift_error: The standard error of log(1 + lift).
        lasting_lift: The lift, shrunk by how large real lifts usually are.
        waiting: In a live experiment, those of the `visitors` who may still convert. They and
            their `waiting_total` are in the counts, and in no other figure.
    """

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
    difference_interval: Interval | None = None
    beats_control: bool | None = None
    loses_to_control: bool | None = None
    lift_error: float | None = None
    lasting_lift: float | None = None
    waiting: int = 0
    waiting_total: float = 0


@dataclass(frozen=True)
class Check(Result):
    passed: bool
    text: str
    pvalue: float | None = None


@dataclass(frozen=True)
class Change(Result):
    """An arm against the control, in a further metric or a segment.

    `adjusted_pvalue` is corrected for the number of such comparisons; the intervals are not.
    For a guardrail, `worst` is the most harm that the data allow, as a share of the control's mean:
    by the one-sided range if it has a tolerance, and else by the one that is shown.
    """

    name: str
    visitors: int
    mean: float
    lift: float | None = None
    lift_interval: Interval | None = None
    difference: float | None = None
    difference_interval: Interval | None = None
    pvalue: float | None = None
    adjusted_pvalue: float | None = None
    significant: bool = False
    worst: float | None = None


@dataclass(frozen=True)
class OtherMetric(Result):
    """A metric beside the primary one.

    Attributes:
        lower_is_better: None if it is not known which way is better.
        tolerance: The harm that is acceptable, as a share of the control's mean.
        error: Why it could not be used, if it could not.
        is_constant: Whether that is only because every unit has the same value.
    """

    name: str
    guardrail: bool
    lower_is_better: bool | None
    tolerance: float | None = None
    is_rate: bool = False
    arms: tuple[Change, ...] = ()
    variance_saved: float | None = None
    error: str | None = None
    is_constant: bool = False

    def harmed_by(self, change: Change) -> bool:
        has_risen = (change.difference or 0) > 0
        is_worse = change.significant and has_risen == self.lower_is_better
        return self.guardrail and is_worse and not self.tolerates(change)

    def tolerates(self, change: Change) -> bool:
        """Say whether an arm is shown to be within the tolerance."""
        if self.tolerance is None or change.worst is None:
            return False
        return change.worst < self.tolerance

    def unclear_for(self, change: Change) -> bool:
        """Say whether a guardrail moved, and it is not known whether for the worse."""
        return self.guardrail and change.significant and self.lower_is_better is None


@dataclass(frozen=True)
class Segment(Result):
    name: str
    visitors: int
    split: Check | None
    arms: tuple[Change, ...]


@dataclass(frozen=True)
class Segments(Result):
    """Unless the lifts `differ` at all, no segment's own is marked significant."""

    column: str
    differ: bool
    pvalue: float
    text: str
    each: tuple[Segment, ...]


@dataclass(frozen=True)
class Step(Result):
    """A funnel's step: each arm's rate of it `from_start`, and `from_previous` step."""

    name: str
    from_start: tuple[Change, ...]
    from_previous: tuple[Change, ...]


@dataclass(frozen=True)
class Funnel(Result):
    """`parts_at` is the first step whose rate from the one before is shown to differ, if any is."""

    steps: tuple[Step, ...]
    parts_at: str | None
    text: str


@dataclass(frozen=True)
class RetentionDay(Result):
    """The share that was active, of the `units` old enough to tell. With none, `arms` is empty."""

    day: int
    units: int
    arms: tuple[Change, ...]


@dataclass(frozen=True)
class Portfolio(Result):
    """What many tests show together. Each variant of a trusted test counts once.

    Attributes:
        wins: The variants that beat their control.
        losses: Those that their control beats.
        lucky_wins: About how many of the wins are of variants with no real effect.
        spread: The standard deviation of the real log-lifts; None if there are too few to tell.
        are_ranked: Whether the control nearly always leads, or nearly always trails. It was then
            most likely chosen by its result, as in a sorted file, and lifts over it say nothing.
    """

    variants: int
    wins: int
    losses: int
    lucky_wins: float
    spread: float | None
    are_ranked: bool = False
    lasting_lifts: tuple[float, ...] = field(
        default=(), repr=False, compare=False, metadata=UNLISTED
    )


@dataclass(frozen=True, eq=False)
class Analysis(Result):
    """A verdict, with the figures and checks behind it.

    Attributes:
        prob_beats: The chance, at [i, j], that arm i is better than arm j.
        split_moved: Whether the split changed, so that arms are compared within periods.
        next_split: With a goal, each arm's share of the traffic to come.
        metrics: The further metrics and guardrails.
        variance_saved: With a covariate, the share of the variance, and so of the traffic, that it saved.
        cluster: What was randomized, if not the unit: "account", "time slot".
        noise: How many times the variance of chance the periods have, as far as ranges allow for it.
        history: What the past tests show, if any were given.
        events: With events, how many counted, and how many were left out and why.
        notes: How the data was read, and which rows were left out.
        assumed: What was guessed, beside which column is which.
        spec: All that was given and guessed. With it, the same analysis guesses nothing.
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
    metrics: tuple[OtherMetric, ...]
    segments: Segments | None
    variance_saved: float | None
    cluster: str | None
    noise: float
    history: Portfolio | None
    events: EventCounts | None
    funnel: Funnel | None
    retention: tuple[RetentionDay, ...]
    has_own_periods: bool = field(repr=False, metadata=UNLISTED)
    noise_of_pairs: Floats | float = field(repr=False, metadata=UNLISTED)
    prob_beats: Floats = field(repr=False)
    assumed: tuple[Assumption, ...]
    tally: Tally = field(repr=False, metadata=UNLISTED)
    settings: Settings = field(repr=False, metadata=UNLISTED)
    spec: Spec = field(repr=False, metadata=UNLISTED)


@dataclass(frozen=True)
class Unusable(Result):
    """A test that could not be analyzed, among others that could."""

    error: str


class Analyses(Result, Mapping[str, Analysis | Unusable]):
    """Each test's `Analysis` by its key, or `Unusable` with the reason.

    `spec`, `notes` and `assumed` are those of an `Analysis`, as far as they hold for every test.
    `portfolio` is what the tests show together.
    """

    def __init__(
        self,
        tests: Mapping[str, Analysis | Unusable],
        spec: Spec,
        notes: tuple[str, ...],
        assumed: tuple[Assumption, ...],
        portfolio: Portfolio,
    ) -> None:
        self.portfolio = portfolio
        self._tests = dict(tests)
        self.spec = spec
        self.notes = notes
        self.assumed = assumed
        self.by = spec.by if isinstance(spec.by, str) else ",".join(spec.by or ())

    def __getitem__(self, key: Any) -> Analysis | Unusable:
        return self._tests[str(key)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tests)

    def __len__(self) -> int:
        return len(self._tests)

    def __repr__(self) -> str:
        return f"<Analyses of {len(self):,} tests by {self.by}>"
