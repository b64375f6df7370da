"""Funnels and retention, as metrics of each unit."""

from collections.abc import Sequence
from dataclasses import replace

import narwhals as nw

from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.core.spec import MAX_STEPS
from bestarm.reading.dates import DAY
from bestarm.reading.linking.events import Pass
from bestarm.reading.linking.exposures import START
from bestarm.reading.linking.frames import Computed, as_number
from bestarm.reading.linking.ledger import AT, Ledger
from bestarm.reading.linking.metrics import tree_of
from bestarm.reading.linking.reducing import Figure
from bestarm.reading.results import Reading, StepMetrics
from bestarm.reading.sql import tree
from bestarm.reading.sql.tree import EVERY_ROW, Node

_ONE = tree.literal(1.0)


def reached(step: str) -> str:
    return f"reaching {step}"


def retained(day: int) -> str:
    return f"retention on day {day}"


def _step(at: int, kind: str) -> str:
    return f"step {at + 1} {kind}"


def _day(day: int) -> str:
    return f"day {day} active"


class Funnel:
    """A step counts at its first time that is in the window, and not before the step before it."""

    def __init__(self, steps: Sequence[str], ledger: Ledger) -> None:
        if len(steps) == 1 or len(steps) > MAX_STEPS:
            raise InputError(
                f"{option('funnel')} takes 2 to {MAX_STEPS} steps, such as view,cart,purchase."
            )
        self.steps, self._ledger = steps, ledger
        counts = (Node("count", (_ONE, tree_of(step, ledger.events))) for step in steps)
        self._marks = [ledger.value(count) for count in counts]

    def followed(self, done: Pass) -> Pass:
        for at, mark in enumerate(self._marks):
            counts, needed = ~mark.is_null() & self._ledger.is_in("window"), []
            if at:
                needed, before = [f"__step{at - 1}"], nw.col(f"__step{at - 1}")
                is_again = self.steps[at].lower() == self.steps[at - 1].lower()
                counts &= nw.col(AT) > before if is_again else nw.col(AT) >= before
            only_these = replace(done, events=done.events.filter(~mark.is_null()))
            first = Figure("min", nw.when(counts).then(nw.col(AT)))
            done = replace(done, units=only_these.again({f"__step{at}": first}, needed).units)
        return done

    def metrics(self) -> dict[str, Computed]:
        """The first is the whole funnel, which may decide."""
        took = [as_number(~nw.col(f"__step{at}").is_null()) for at in range(len(self.steps))]
        metrics = (
            {reached(self.steps[-1]): Computed(took[-1], None, self.steps[-1])} if took else {}
        )
        for at, step in enumerate(self.steps):
            metrics[_step(at, "reached")] = Computed(took[at], None, step)
            if at:
                metrics[_step(at, "onward")] = Computed(took[at], took[at - 1], step)
        return metrics


class Retention:
    """A unit is active on day d if it has an event from d to d + 1 days after its exposure."""

    def __init__(self, days: Sequence[int], ledger: Ledger) -> None:
        self._events = {day: ledger.figure(Node("count", (_ONE, EVERY_ROW)), day) for day in days}

    def metrics(self, end: float) -> dict[str, Computed]:
        """Each day is of the units that are old enough to have had all of it."""
        metrics = {}
        for day, events in self._events.items():
            is_old_enough = nw.col(START) + (day + 1) * DAY <= end
            share = Computed(
                as_number(is_old_enough & (events > 0)), as_number(is_old_enough), "retention"
            )
            metrics[retained(day)] = metrics[_day(day)] = share
        return metrics


def own_metrics(steps: Sequence[str], days: Sequence[int]) -> list[str]:
    """The metrics that are read beside the user's, and then taken apart from them."""
    kinds = [
        (at, kind)
        for at in range(len(steps))
        for kind in ("reached", "onward")
        if at or kind == "reached"
    ]
    return [*(_step(at, kind) for at, kind in kinds), *map(_day, days)]


def with_journeys(reading: Reading, steps: Sequence[str], days: Sequence[int]) -> Reading:
    own = set(own_metrics(steps, days))
    found = {metric.name: metric for metric in reading.metrics if metric.name in own}
    funnel = tuple(
        StepMetrics(
            step, found[_step(at, "reached")], found[_step(at, "onward" if at else "reached")]
        )
        for at, step in enumerate(steps)
    )
    return replace(
        reading,
        metrics=tuple(metric for metric in reading.metrics if metric.name not in own),
        funnel=funnel,
        retention={day: replace(found[_day(day)], name=retained(day)) for day in days},
    )
