"""Exposures and their events → a table with a row for each unit."""

from dataclasses import replace
from typing import NamedTuple

import narwhals as nw

from bestarm.core.spec import listed
from bestarm.reading.linking import journeys, left_out
from bestarm.reading.linking.frames import (
    figures,
    kept,
    resampled,
)
from bestarm.reading.linking.log import Log
from bestarm.reading.linking.metrics import (
    recipe_of,
)
from bestarm.reading.linking.rows import filtered
from bestarm.reading.results import EventCounts, Units
from bestarm.reading.sources.table import Table


class Linked(NamedTuple):
    """`units` are by the test's name in lower case, which is "" if there is only one.

    `last_day` is the last of the days of retention that some unit is old enough for.
    `unjudged` counts the units that had no event for the filter to look at.
    """

    table: Table
    units: dict[str, Units]
    counts: EventCounts
    last_day: int | None
    unjudged: int


def link(log: Log) -> Linked:
    """Enter in the ledger all that is asked for, pass over the events, and keep who counts."""
    spec, ledger = log.spec, log.ledger
    metrics, quantiles = {}, {}
    for wish in log.wishes:
        if own := log.own_column(wish):
            metrics[wish.text] = own
            continue
        recipe = recipe_of(wish, ledger.events)
        if recipe.is_quantile:
            ledger.value(recipe.top)
            quantiles[wish.text] = recipe
        else:
            metrics[wish.text] = log.computed(recipe)
    covariates = {
        text: log.before(text) for text in listed(spec.covariate) if log.is_of_events(text)
    }
    is_kept, is_unjudged = log.condition(spec.where) if spec.where else (None, None)
    funnel = journeys.Funnel(listed(spec.funnel), ledger)
    retention = journeys.Retention(log.days, ledger)

    done = funnel.followed(log.first_pass())

    end = log.end(done)
    units, found = left_out.in_one_arm(done.units, log.exposed.column.name)
    units, too_new = left_out.old_enough(units, ledger.clock.window, end, log.noun)
    counts = left_out.event_counts(done.counts, too_new)
    notes = left_out.notes_on(counts, ledger.clock, end, spec)
    unjudged = (
        0 if is_unjudged is None else figures(units.filter(is_unjudged), count=nw.len())["count"]
    )
    if spec.where and is_kept is not None:
        units, note = filtered(units, spec.where, is_kept, log.noun)
        notes.append(note)
    done = replace(done, units=kept(units))

    for at, (text, recipe) in enumerate(quantiles.items()):
        done, metrics[text] = log.quantile(recipe, done, f"__quantile{at}")
    metrics |= funnel.metrics() | retention.metrics(end.at)
    table = log.exposed.table
    table = replace(table, notes=(*table.notes, *notes))
    table = resampled(table, done.units, log.carried, metrics, covariates)
    return Linked(table, found, counts, log.last_day(done.units, end.at), unjudged)
