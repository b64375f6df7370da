"""Exposures as totals for each day and arm, beside a row for each order."""

from collections.abc import Callable
from dataclasses import replace

import narwhals as nw

from bestarm.core.errors import InputError
from bestarm.core.notes import Note
from bestarm.core.options import option
from bestarm.core.spec import NONE, Spec
from bestarm.core.wording import plural, plural_of
from bestarm.reading import vocabulary as v
from bestarm.reading.guessing.arm import guess_arm
from bestarm.reading.guessing.events import guess_event_time
from bestarm.reading.guessing.evidence import Guesses
from bestarm.reading.guessing.unit import guess_unit
from bestarm.reading.linking.frames import Computed, all_columns, figures, label_of, resampled
from bestarm.reading.results import Purpose, Reading, Readings
from bestarm.reading.sources.table import Column, Table
from bestarm.reading.sql.building import Scope
from bestarm.reading.sql.columns import Columns
from bestarm.reading.tables import read_table

_NOTHING = "no outcome"
_NEEDS_UNITS = ("window", "funnel", "retention", "join", "where", "by")


def read_orders(
    totals: Table,
    orders: Table,
    guesses: Guesses,
    purpose: Purpose,
    read: Callable[[Table, Spec, Purpose], Readings],
) -> Readings:
    """`guesses` have the totals' arm and time. `read` reads one table."""
    given = guesses.given
    for name in _NEEDS_UNITS:
        if getattr(given, name) is not None:
            raise InputError(
                f"{option(name)} needs an ID on each exposure, and these are totals. Export a row for "
                f"each, or name its ID with {option('unit', 'COL')}."
            )
    seen = _visitors(totals, guesses.spec, purpose)
    visitors = seen.only.tally

    own = Guesses(
        Spec(),
        Spec(
            arm=_same_column(guesses.spec.arm, orders),
            unit=given.event_unit,
            event_time=given.event_time,
        ),
    )
    guess_arm(orders, own, needs_arms=True)
    guess_unit(orders, own)
    guess_event_time(orders, own)
    buyer = orders.find_one(own.spec.unit, "event_unit")
    # A visit has its own order, and a person all of theirs.
    are_visits = v.mentions(str(seen.spec.visitors), v.VISITS)
    spec = given.updated(
        arm=own.spec.arm,
        unit=NONE if are_visits else own.spec.unit,
        time=own.spec.event_time if len(visitors.periods) > 1 else NONE,
        visitors=NONE,
        cluster=NONE,
        noun=seen.spec.noun,
        exposed=dict(zip(visitors.arms, map(int, visitors.arm_visitors), strict=True)),
    )
    readings = read(orders, spec, purpose._replace(exposures=visitors))
    notes = [
        Note(f"Took each arm's {plural_of(visitors.noun)} from {seen.spec.visitors} in the totals.")
    ]
    if are_visits and buyer and (both := _in_several_arms(orders, buyer, own.spec)):
        notes.append(
            Note(
                f"{plural(both, 'value')} of {buyer.name} have orders in several arms; each "
                "order counts in its own."
            )
        )
    tests = {
        key: replace(found, notes=(*found.notes, *notes)) if isinstance(found, Reading) else found
        for key, found in readings.tests.items()
    }
    of_totals = {name: getattr(seen.spec, name) for name in ("arm", "time", "visitors")}
    whole = replace(
        readings.spec,
        **of_totals,
        unit=NONE,
        exposed=None,
        event_unit=own.spec.unit,
        event_time=own.spec.event_time,
    )
    return replace(readings, tests=tests, spec=whole)


def _visitors(totals: Table, spec: Spec, purpose: Purpose) -> Readings:
    counts = [
        own.name for own in totals.columns.values() if own.is_number and v.is_audience(own.name)
    ]
    if spec.visitors in (None, NONE) and len(counts) != 1:
        raise InputError(
            "The exposures have neither an ID to match the events by, nor one count of visitors. Name "
            f"the one with {option('unit', 'COL')}, or the other with {option('visitors', 'COL')}."
        )
    zero = Scope(Columns(totals, totals.frame)).everywhere(0.0)
    table = resampled(
        totals, totals.frame, all_columns(totals), {_NOTHING: Computed(zero, None, _NOTHING)}
    )
    visitors = counts[0] if spec.visitors in (None, NONE) else spec.visitors
    own = Spec(
        arm=spec.arm,
        time=spec.time,
        noun=spec.noun,
        visitors=visitors,
        cluster=NONE,
        conversions=f"{_NOTHING}:higher",
        cumulative=spec.cumulative,
    )
    return read_table([table], own, purpose)


def _same_column(arm: object, orders: Table) -> str | None:
    return arm if isinstance(arm, str) and orders.get(arm) else None


def _in_several_arms(orders: Table, buyer: Column, spec: Spec) -> int:
    pairs = orders.frame.select(
        buyer=buyer.text, arm=label_of(orders.find_all(spec.arm, "arm"))
    ).drop_nulls()
    arms = pairs.unique().group_by("buyer").agg(arms=nw.len())
    return int(figures(arms.filter(nw.col("arms") > 1), count=nw.len())["count"])
