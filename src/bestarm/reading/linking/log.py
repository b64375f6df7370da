"""Exposures beside their events, and what the spec asks of them as expressions."""

import math
import time
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import narwhals as nw

from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.core.spec import NONE, Spec, listed
from bestarm.reading import vocabulary as v
from bestarm.reading.dates import DAY
from bestarm.reading.linking import journeys, left_out
from bestarm.reading.linking.clock import Clock, End
from bestarm.reading.linking.events import Pass, first_pass, used_events
from bestarm.reading.linking.exposures import START, TEST, first_exposures
from bestarm.reading.linking.frames import (
    Computed,
    all_columns,
    as_number,
    figures,
    label_of,
    left_join,
)
from bestarm.reading.linking.ids import KEY, Ids, keyed, no_match
from bestarm.reading.linking.ledger import Ledger, Span
from bestarm.reading.linking.metrics import (
    Recipe,
    Wish,
    any_row,
    recipe_of,
    tree_of,
    value_of_unit,
    wishes_of,
)
from bestarm.reading.linking.quantiles import linearized
from bestarm.reading.linking.reducing import Figure
from bestarm.reading.sources.table import Column, Frame
from bestarm.reading.sql.building import Scope
from bestarm.reading.sql.columns import Columns
from bestarm.reading.sql.tree import EVERY_ROW, Node
from bestarm.reading.units.numbers import quick_type

_GROUP = "__group"
_FEWEST_MISSED = 50


@dataclass(frozen=True)
class Log:
    """In one table of both, `exposed` and `acting` are of that same table."""

    exposed: Ids
    acting: Ids
    spec: Spec
    exposures: Scope
    ledger: Ledger

    @classmethod
    def of(cls, exposed: Ids, acting: Ids, labels: tuple[str, ...], spec: Spec) -> Self:
        event = acting.table.find_one(spec.event, "event")
        numbers = {
            column.key: quick_type(acting.table, column)
            for column in acting.table.columns.values()
            if acting.table.typed
            and spec.decimal != "comma"
            and column.is_number
            and not v.is_id(column.name)
            and not column.flag
        }
        numbers.pop(acting.column.key, None)
        exposures = Scope(Columns(exposed.table, keyed(exposed, acting), spec.decimal))
        events = Scope(
            Columns(acting.table, keyed(acting, exposed, numbers), spec.decimal), event, labels
        )
        exposed_at = exposed.table.find_one(spec.time, "time")
        happened = acting.table.find_one(spec.event_time, "event_time")
        clock = Clock.of(exposed_at, exposures, happened, events, spec)
        exposure = None if spec.exposure in (None, NONE) else spec.exposure
        return cls(exposed, acting, spec, exposures, Ledger(events, clock, exposure))

    @property
    def is_one_table(self) -> bool:
        return self.exposed.table is self.acting.table

    @property
    def noun(self) -> str:
        return self.spec.noun or "visitor"

    @property
    def days(self) -> list[int]:
        return list(map(int, self.spec.retention or ()))

    @property
    def wishes(self) -> list[Wish]:
        own = {*map(journeys.reached, listed(self.spec.funnel)), *map(journeys.retained, self.days)}
        return [wish for wish in wishes_of(self.spec) if wish.text not in own]

    def columns(self, *options: str) -> list[Column]:
        return [
            own
            for name in options
            for own in self.exposed.table.find_all(getattr(self.spec, name), name)
        ]

    @property
    def carried(self) -> list[Column]:
        """The columns that a unit has from its first exposure. In a log, most are an event's."""
        table = self.exposed.table
        columns = [own for own in all_columns(table) if own is not self.exposed.column]
        if not self.is_one_table:
            return columns
        names = [text for text in listed(self.spec.covariate) if not self.is_of_events(text)]
        if self.spec.where:
            names += tree_of(self.spec.where, self.ledger.events).names
        named = {*self.columns("arm", "by", "time", "segment", "cluster"), *map(table.get, names)}
        return [own for own in columns if own in named or v.names_clusters(own.name)]

    def is_of_events(self, covariate: str) -> bool:
        """A covariate is a unit's own column, unless it has none such, or a metric is named so too."""
        is_a_metric = covariate in (wish.text for wish in self.wishes) and self.ledger.events.has(
            covariate
        )
        return is_a_metric or self.exposed.table.get(covariate) is None

    def _units(self, span: Span) -> Scope:
        return replace(self.exposures, aggregate=partial(self.ledger.figure, span=span))

    def computed(self, recipe: Recipe) -> Computed:
        top, bottom, subject = recipe
        if top.operation == "avg" and bottom is None:
            top, bottom = top._replace(operation="sum"), top._replace(operation="count")
        units = self._units("window")
        may_be_blank = any(node.operation in ("avg", "max", "min", "div") for node in top.walk())
        below = bottom and value_of_unit(bottom, units)
        return Computed(value_of_unit(top, units), below, subject, {"skips_blanks": may_be_blank})

    def before(self, text: str) -> nw.Expr:
        if not self.ledger.clock.is_known:
            raise InputError(
                f"To take {text} from before the exposure, both tables need times. Name them with "
                f"{option('time')} and {option('event_time')}."
            )
        wish = next((own for own in self.wishes if own.text == text), Wish(text, "covariate"))
        recipe = recipe_of(wish, self.ledger.events)
        node = Node("div", tuple(recipe.sides)) if recipe.bottom else recipe.top
        if recipe.is_quantile:
            node = node._replace(operation="avg", value=None)
        return value_of_unit(node, self._units("before"))

    def condition(self, where: str) -> tuple[nw.Expr, nw.Expr | None]:
        """Say who passes. A condition on the events alone holds if any of them meets it.

        For such a one, also say who has no event for it to look at.
        """
        node, events, units = (
            tree_of(where, self.ledger.events),
            self.ledger.events,
            self._units("window"),
        )
        own = {name for name in node.names if self.exposures.has(name)}
        own -= {events.event and events.event.name}
        if node.has_aggregate or own or not all(map(events.has, node.names)):
            return units.truth(node), None
        if self.is_one_table:
            return units.truth(any_row(node)), None
        return units.truth(any_row(node)), ~units.truth(any_row(EVERY_ROW))

    def own_column(self, wish: Wish) -> Computed | None:
        """A metric may be a column of the units, which the events do not have."""
        column = self.exposed.table.get(wish.text)
        if column is None or self.ledger.events.has(wish.text):
            return None
        value = self.exposures.columns.number(column)
        if wish.option == "conversions":
            value = as_number(value > 0)
        return Computed(value, None, column.name, {"skips_blanks": wish.option != "conversions"})

    def first_pass(self) -> Pass:
        ledger, table = self.ledger, self.acting.table
        happened = table.find_one(self.spec.event_time, "event_time")
        at = ledger.clock.seconds(happened, ledger.events)
        names = [name for aggregate in ledger.aggregates for name in aggregate.names]
        used = [column for name in names if (column := table.get(name))]
        events = used_events(ledger, at, table.find_one(self.spec.event_id, "event_id"), used)

        done = first_pass(self._first_exposures(), events, ledger)
        if happened and done.counts["undated"]:
            ledger.events.columns.refuse(happened, at.is_null(), "a time")
        if done.counts["all"] and not done.counts["known"] and not self.is_one_table:
            raise no_match(self.exposed, self.acting, "events", "event_unit")
        if ledger.clock.is_known and not (self.is_one_table or self.spec.zone):
            left_out.check_the_clocks(done.counts, self.noun)
        return done

    def _first_exposures(self) -> Frame:
        ledger = self.ledger
        exposed_at = self.exposed.table.find_one(self.spec.time, "time")
        start = ledger.clock.seconds(exposed_at, self.exposures)
        frame = self.exposures.columns.frame.with_columns(start.alias(START))
        if ledger.exposure and ledger.events.event:
            frame = frame.filter(ledger.events.is_of_event(ledger.exposure))
        identity = [KEY]
        if tests := self.columns("by"):
            frame = frame.with_columns(label_of(tests).alias(TEST)).drop_nulls(TEST)
            identity = [TEST, KEY]
        arms = self.columns("arm") or [self.exposed.column]
        units = first_exposures(frame, arms, identity, self.carried)
        if exposed_at and figures(units, undated=nw.col(START).null_count())["undated"]:
            self.exposures.columns.refuse(exposed_at, start.is_null(), "a time")
        return units

    def end(self, done: Pass) -> End:
        """The data run to the latest exposure or event, of any kind, unless the events stop short."""
        clock = self.ledger.clock
        if not clock.is_known or (self.is_one_table and not (clock.window or self.days)):
            return End(math.inf)
        exposed = figures(done.units, first=nw.col(START).min(), last=nw.col(START).max())
        first, last = exposed["first"] or 0, exposed["last"] or 0
        happened = self.acting.table.find_one(self.spec.event_time, "event_time")
        at = clock.seconds(happened, self.ledger.events)
        if last <= (tomorrow := time.time() + DAY):  # a device's clock may be years ahead
            at = nw.when(at <= tomorrow).then(at)
        latest = figures(self.ledger.events.columns.frame, at=at.max())["at"] or 0
        # At the pace that they had kept, so many more events should have come.
        missing = done.counts["known"] * (last - latest) / max(latest - first, DAY)
        if missing > _FEWEST_MISSED and last - latest > DAY:
            return End(clock.end_after(latest), is_early=True)
        return End(clock.end_after(max(latest, last)))

    def last_day(self, units: Frame, end: float) -> int | None:
        if not self.days:
            return None
        first = figures(units, at=nw.col(START).min())["at"]
        return max(
            (day for day in self.days if first + (day + 1) * DAY <= end), default=self.days[0]
        )

    def quantile(self, recipe: Recipe, done: Pass, name: str) -> tuple[Pass, Computed]:
        arms = self.columns("by", "arm")
        group = label_of(arms) if arms else nw.col(START).is_null().cast(nw.String)
        done = replace(done, units=done.units.with_columns(group.alias(_GROUP)))
        value = nw.when(self.ledger.is_in("window")).then(self.ledger.value(recipe.top))
        beside = left_join(done.events, done.units.select(KEY, START, _GROUP), KEY)
        linear = linearized(beside, value, nw.col(_GROUP), KEY, recipe.top.value)
        wanted = {
            name: Figure("sum", linear),
            f"{name}_rows": Figure("sum", as_number(~value.is_null())),
        }
        top, bottom = map(nw.col, wanted)
        return done.again(wanted, [_GROUP]), Computed(
            top, bottom, recipe.subject, {"is_quantile": True}
        )
