"""What reading finds out, and what it gives back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

from bestarm.core.arrays import Floats
from bestarm.core.cells import Cells
from bestarm.core.errors import InputError, Question
from bestarm.core.metrics import Mean, Metric, Rate
from bestarm.core.notes import Assumption, Note, Subject
from bestarm.core.spec import Spec
from bestarm.core.tally import Tally

if TYPE_CHECKING:
    from bestarm.reading.formulas import Term
    from bestarm.reading.sources.table import Table


class Tables(NamedTuple):
    """`first` holds the exposures: one table, or a workbook's sheets."""

    first: Sequence["Table"]
    events: "Table | None" = None
    joins: Sequence["Table"] = ()

    def each(self) -> list["Table"]:
        return [*self.first, *filter(None, [self.events]), *self.joins]

    def careful(self) -> "Tables":
        """Open each again in its slower way, if it has one."""

        def slower(table: "Table") -> "Table":
            return table.careful() if table.careful else table

        events = self.events and slower(self.events)
        return Tables(list(map(slower, self.first)), events, list(map(slower, self.joins)))


class Purpose(NamedTuple):
    """What the caller needs of a reading.

    Attributes:
        needs_arms: False for data from before a test, which may have one arm or none.
        needs_direction: Whether it matters which way is better, for a job with no verdict.
        keeps_values: Whether to bring back each unit's value, for resampling.
        numbered_arms: The arms' names, if the table has only their numbers.
        exposures: The visitors of each period and arm, if the rows are only those who converted.
    """

    needs_arms: bool = True
    needs_direction: bool = False
    keeps_values: bool = False
    numbered_arms: tuple[str, ...] = ()
    exposures: Tally | None = None


class Doubt(NamedTuple):
    """A guess that had no evidence. The question's first choice was taken."""

    question: Question
    about: Subject


class Facts(NamedTuple):
    """What a pass over all rows found in one column."""

    known: int
    blanks: int
    blank_share: float  # of the units, at most
    lowest: float
    highest: float
    is_yes_no: bool
    is_readable: bool


@dataclass(frozen=True)
class Survey:
    """What a sample cannot tell. `facts` go by a column's key and its term's test."""

    arms: list[str]
    units_repeat: bool
    facts: Mapping[tuple[str, str | None], Facts]

    def facts_of(self, term: "Term") -> Facts:
        return self.facts[term.column.key, term.test]


@dataclass(frozen=True)
class Units:
    """What counting each ID once found."""

    column: str
    kept: int
    repeated_rows: int = 0
    in_several_arms: int = 0


@dataclass(frozen=True)
class EventCounts:
    """What became of the events that some metric uses, and of the units.

    Attributes:
        early: Before their unit's first exposure.
        late: After its window.
        repeated: Further copies of an event.
        unknown: Of units that were never exposed.
        too_new: The units that were left out, as their window is still open.
    """

    counted: int
    early: int
    late: int
    repeated: int
    unknown: int
    too_new: int


class StepMetrics(NamedTuple):
    """A funnel's step, as a share of all units, and of those who took the step before."""

    name: str
    reached: Metric
    onward: Metric


class Segmented(NamedTuple):
    column: str
    tallies: dict[str, Tally]


@dataclass(frozen=True)
class Reading:
    """One test, ready to be judged.

    Attributes:
        metrics: The first decides.
        covariates: Their positions among the tally's columns.
        values: Each arm's own values, if they were asked for.
        control: Its name; None for the arm that is named like one.
        control_doubt: The question to ask, if another control would change the verdict.
        is_cumulative: Whether the periods come from running totals, so that a period's
            conversions are not those of its own visitors.
        retention: For each day after the exposure, the share of units that were active on it.
        where: The filter that the units passed.
        unjudged: The units that it left out only because they have no event for it to look at.
        live: The state of the live experiment that this is an export of.
    """

    tally: Tally
    metrics: tuple[Metric, ...]
    covariates: tuple[int, ...] = ()
    segments: Segmented | None = None
    units: Units | None = None
    values: dict[str, Floats] | None = None
    control: str | None = None
    control_doubt: Question | None = None
    notes: tuple[Note, ...] = ()
    assumed: tuple[Assumption, ...] = ()
    is_cumulative: bool = False
    events: EventCounts | None = None
    funnel: tuple[StepMetrics, ...] = ()
    retention: Mapping[int, Metric] = field(default_factory=dict)
    where: str | None = None
    unjudged: int = 0
    live: Mapping[str, Any] = field(default_factory=dict)

    @property
    def reading_notes(self) -> tuple[str, ...]:
        """The notes, and the assumptions that shaped the figures, for a job with no verdict."""
        shaping = [own.text for own in self.assumed if own.about == "data"]
        return *(note.text for note in self.notes), *shaping

    def beside(self, further: Sequence["Reading"]) -> "Reading":
        """Add readings of one column each, and of the same visitors, as further metrics."""
        if not further:
            return self
        tallies, first = [self.tally, *(own.tally for own in further)], len(self.tally.columns)
        tally = replace(
            self.tally,
            cells=Cells.side_by_side([own.cells for own in tallies]),
            columns=tuple(name for own in tallies for name in own.columns),
            rates=tuple(is_rate for own in tallies for is_rate in own.rates),
        )
        metrics = [replace(own.metrics[0], column=at) for at, own in enumerate(further, first)]
        return replace(self, tally=tally, metrics=(*self.metrics, *metrics))

    @classmethod
    def of_tally(cls, tally: Tally, lower_is_better: bool, *notes: str, **traits: Any) -> "Reading":
        """`traits` are the metric's other fields."""
        kind = Rate if tally.is_rate else Mean
        metric = kind(tally.columns[0], lower_is_better=lower_is_better, **traits)
        return cls(tally, (metric,), notes=tuple(map(Note, notes)))


@dataclass(frozen=True)
class Readings:
    """Each test of a source by its key, which is "" if there is only one.

    Attributes:
        tests: A test that cannot be read has its error.
        spec: What was given, with every guess filled in.
    """

    tests: dict[str, Reading | InputError]
    spec: Spec
    doubts: tuple[Doubt, ...] = ()

    @property
    def only(self) -> Reading:
        (found,) = self.tests.values()
        if isinstance(found, InputError):
            raise found
        return found
