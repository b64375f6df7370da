"""The steps from several tables, or a log, or SQL, to the tests' tallies."""

from collections.abc import Sequence
from dataclasses import replace

from bestarm.core.errors import Choice, InputError
from bestarm.core.notes import Assumption
from bestarm.core.options import option
from bestarm.core.spec import ALL, NONE, Spec, listed
from bestarm.core.wording import nearest
from bestarm.reading import vocabulary as v
from bestarm.reading.formulas import LISTED, without_endings
from bestarm.reading.guessing import events as guess
from bestarm.reading.guessing.arm import guess_arm
from bestarm.reading.guessing.evidence import Candidate, Guesses, Strength
from bestarm.reading.guessing.noun import guess_noun
from bestarm.reading.guessing.several_tests import guess_tests
from bestarm.reading.guessing.table import guess_sheet
from bestarm.reading.guessing.time import guess_time
from bestarm.reading.guessing.unit import guess_unit
from bestarm.reading.linking import journeys, metrics, rows
from bestarm.reading.linking.ids import Ids
from bestarm.reading.linking.joins import joined, with_their_units
from bestarm.reading.linking.log import Log
from bestarm.reading.linking.orders import read_orders
from bestarm.reading.linking.per_unit import Linked, link
from bestarm.reading.results import Purpose, Reading, Readings, Tables
from bestarm.reading.sources.table import Column, Table
from bestarm.reading.sql.building import Scope
from bestarm.reading.sql.columns import Columns
from bestarm.reading.tables import read_table

_METRICS = ("conversions", "value", "metrics", "guardrails", "covariate")


def read_linked(tables: Tables, given: Spec, purpose: Purpose) -> Readings:
    guesses = Guesses(given, given)
    table = guess_sheet(list(tables.first), guesses)
    names = {*table.columns, *(tables.events.columns if tables.events else ())}
    given = metrics.with_lists_parted(guesses.spec, names)
    guesses = replace(guesses, given=given, spec=given)
    if tables.events is not None:
        events, joins = with_their_units(tables.events, table, tables.joins)
        table = _of_the_chosen_test(_with_joins(table, joins, guesses), guesses)
        _guess_the_design(table, guesses, purpose)
        if guesses.spec.unit == NONE:
            return read_orders(table, events, guesses, purpose, _read_orders)
        return _read_log(table, events, guesses, purpose)
    table = _with_joins(table, tables.joins, guesses)
    if _is_a_log(table, guesses, purpose):
        return _read_log(table, table, guesses, purpose)
    return _read_rows(table, guesses, purpose)


def _of_the_chosen_test(exposures: Table, guesses: Guesses) -> Table:
    """A unit may be in several tests, so a filter that picks one must come before its exposure is found."""
    spec = guesses.spec
    if not spec.where:
        return exposures
    node = metrics.tree_of(spec.where, Scope(Columns(exposures, exposures.frame)))
    is_of_rows = not node.has_aggregate and all(map(exposures.get, node.names))
    if is_of_rows and any(v.means(name, v.SEPARATE) for name in node.names):
        return rows.where_applied(exposures, spec.where, spec.decimal)
    return exposures


def _guess_the_design(table: Table, guesses: Guesses, purpose: Purpose) -> None:
    """Guess the arm, the unit and the time, before the metrics are there to be looked for."""
    later = {name: getattr(guesses.spec, name) for name in (*_METRICS, "segment", "cluster")}
    guesses.set(**dict.fromkeys(later))
    own = {column.name for column in guess.event_columns(table)} | {guesses.spec.event}
    table = replace(
        table, columns={name: column for name, column in table.columns.items() if name not in own}
    )
    guess_arm(table, guesses, purpose.needs_arms)
    guess_tests(table, guesses)
    guess_unit(table, guesses)
    guess_time(table, guesses)
    if guesses.spec.unit is None:
        guesses.set(unit=NONE)
    if guesses.spec.unit != NONE:
        guess_noun(table, guesses)
    guesses.set(**later)


def _unit(table: Table, spec: Spec, needed_by: str) -> Column:
    if unit := table.find_one(spec.unit, "unit"):
        return unit
    raise InputError(
        f"{needed_by} needs each row's ID. Name that column with {option('unit', 'COL')}."
    )


def _with_joins(table: Table, others: Sequence[Table], guesses: Guesses) -> Table:
    """The arm may be in what is joined, so only the unit is guessed first."""
    if not others:
        return table
    own = Guesses(Spec(), Spec(arm=NONE, unit=guesses.spec.unit))
    guess_unit(table, own)
    guesses.set(unit=own.spec.unit)
    guesses.assumed += own.assumed
    guesses.doubts += own.doubts
    given = guesses.spec.join_unit
    for other in others:
        unit = _unit(table, guesses.spec, option("join"))
        # One name cannot be meant for every table.
        guesses.set(join_unit=given if given and (other.get(given) or len(others) == 1) else None)
        table = joined(
            Ids(table, unit), Ids(other, guess.guess_id(other, unit, "join_unit", guesses))
        )
        given = guesses.spec.join_unit or given
    guesses.set(join_unit=given)
    return table


def _is_a_log(table: Table, guesses: Guesses, purpose: Purpose) -> bool:
    """Say whether the rows are events. If so, the design has been guessed."""
    spec = guesses.spec
    if asked := [name for name in ("window", "funnel", "retention") if getattr(spec, name)]:
        _guess_the_design(table, guesses, purpose)
        _unit(table, guesses.spec, option(asked[0]))
        return True
    has_totals = spec.visitors not in (None, NONE)
    if has_totals or not (_has_events_named(table, spec) or _asks_for_units(table, spec)):
        return False
    trial = replace(guesses, assumed=list(guesses.assumed), doubts=list(guesses.doubts))
    _guess_the_design(table, trial, purpose)
    if trial.spec.unit == NONE:
        return False
    guesses.spec, guesses.assumed, guesses.doubts = trial.spec, trial.assumed, trial.doubts
    return True


def _has_events_named(table: Table, spec: Spec) -> bool:
    """The proof is an event that is the exposure, or the outcome."""
    if spec.event is not None:
        return spec.event != NONE
    wishes = metrics.wishes_of(spec)
    used = {str(name).casefold() for name in (*listed(spec.by), *listed(spec.segment), spec.arm)}
    columns = [own for own in guess.event_columns(table) if own.name.casefold() not in used]
    labels = {
        label.casefold() for own in columns for label in table.distinct(own, guess.MAX_EVENT_NAMES)
    }
    if any(map(guess.names_an_exposure, labels)):
        return True
    if wishes:
        texts = [wish.text for wish in wishes if wish.text not in table.columns]
        is_misspelt = any(nearest(text, labels) for text in texts if table.get(text) is None)
        return is_misspelt or any(label in text.casefold() for label in labels for text in texts)
    has_an_outcome = any(own.flag and v.is_conversion(own.name) for own in table.columns.values())
    return len(labels) > 1 and any(map(v.is_conversion, labels)) and not has_an_outcome


def _asks_for_units(table: Table, spec: Spec) -> bool:
    scope = Scope(Columns(table, table.frame, spec.decimal))
    wishes = [wish for wish in metrics.wishes_of(spec) if metrics.is_sql(wish, table)]
    of_units = bool(spec.where) and metrics.tree_of(str(spec.where), scope).has_aggregate
    return of_units or any(rows.needs_units(metrics.recipe_of(wish, scope)) for wish in wishes)


def _read_rows(table: Table, guesses: Guesses, purpose: Purpose) -> Readings:
    spec = guesses.spec
    if spec.where:
        table = rows.where_applied(table, spec.where, spec.decimal)
    scope = Scope(Columns(table, table.frame, spec.decimal))
    wishes = [wish for wish in metrics.wishes_of(spec) if metrics.is_sql(wish, table)]
    if recipes := {wish.text: metrics.recipe_of(wish, scope) for wish in wishes}:
        arms: list[Column] = []
        if any(recipe.is_quantile for recipe in recipes.values()):
            _guess_the_design(table, guesses, purpose)
            arms = [
                own
                for name in ("by", "arm")
                for own in table.find_all(getattr(guesses.spec, name), name)
            ]
        table = rows.with_metrics(table, recipes, scope, arms)
    return _read(table, guesses.spec, guesses, purpose)


def _read_orders(orders: Table, spec: Spec, purpose: Purpose) -> Readings:
    return _read_rows(orders, Guesses(spec, spec), purpose)


def _read_log(table: Table, events: Table, guesses: Guesses, purpose: Purpose) -> Readings:
    unit, spec = table.find(str(guesses.spec.unit), "unit"), guesses.spec
    steps, days = listed(spec.funnel), list(map(int, spec.retention or ()))
    wishes = metrics.wishes_of(spec)
    labels = guess.guess_event(events, guesses, {*steps, *(wish.text for wish in wishes)})
    if events is table:
        guesses.set(event_time=spec.event_time or spec.time)
        guess.guess_exposure(labels, guesses)
    acting = unit if events is table else guess.guess_id(events, unit, "event_unit", guesses)
    guess.guess_event_time(events, guesses)
    guess.guess_event_id(events, guesses)
    if spec.conversions and spec.conversions == guesses.spec.event:
        # Every event has a name, so this cannot tell who converted.
        guesses.set(conversions=None)
        wishes = [wish for wish in wishes if wish.option != "conversions"]
    if spec.conversions == LISTED:
        guesses.set(conversions=guess.ANY_EVENT)
    if events is table:
        guess.guess_own_values(table, unit, guesses)
    has_an_outcome = any(wish.option != "guardrails" for wish in wishes)
    if not (has_an_outcome or steps or days):
        guess.guess_outcome_of_events(events, labels, guesses)

    linked = link(Log.of(Ids(table, unit), Ids(events, acting), labels, guesses.spec))
    if (steps or days) and not (spec.conversions or spec.value):
        _let_the_journey_decide(steps, linked.last_day, guesses)
    own = journeys.own_metrics(steps, days)
    inner = guesses.spec.updated(
        unit=NONE, visitors=NONE, exposed=ALL, converted_at=NONE, shape="plain", cumulative=False
    )
    inner = replace(inner, metrics=[*listed(inner.metrics), *own] or None)
    readings = _read(linked.table, inner, guesses, purpose)

    tests = {
        key: _of_units(found, linked, key, steps, days) if isinstance(found, Reading) else found
        for key, found in readings.tests.items()
    }
    further = [text for text in listed(readings.spec.metrics) if without_endings(text) not in own]
    whole = replace(
        readings.spec, unit=unit.name, metrics=further or None, exposed=None, shape=None
    )
    return replace(readings, tests=tests, spec=whole)


def _let_the_journey_decide(steps: list[str], last_day: int | None, guesses: Guesses) -> None:
    if steps:
        choice, says = (
            Choice("conversions", journeys.reached(steps[-1])),
            "The funnel's last step decides.",
        )
    else:
        choice = Choice("value", journeys.retained(last_day or 0))
        says = f"Day {last_day} decides, as the last that can be told."
    guesses.take(Candidate(choice, Strength.SURE, says))


def _of_units(
    reading: Reading, linked: Linked, key: str, steps: list[str], days: list[int]
) -> Reading:
    reading = replace(
        reading, units=linked.units.get(key.lower()), events=linked.counts, unjudged=linked.unjudged
    )
    return journeys.with_journeys(reading, steps, days)


def _read(table: Table, spec: Spec, guesses: Guesses, purpose: Purpose) -> Readings:
    """Read the table that linking has made, and add what was guessed on the way to it."""
    if spec.segment and any(own.is_quantile for own in table.derived.values()):
        raise InputError(
            f"A quantile is of a whole arm, so it has no segments. For each one's own, pass "
            f"{option('by', spec.segment)}."
        )
    readings = read_table([table], spec, purpose)
    assumed: tuple[Assumption, ...] = tuple(guesses.assumed)
    tests = {
        key: replace(found, assumed=(*assumed, *found.assumed), where=spec.where)
        if isinstance(found, Reading)
        else found
        for key, found in readings.tests.items()
    }
    return replace(readings, tests=tests, doubts=(*guesses.doubts, *readings.doubts))
