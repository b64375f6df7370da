"""The guesses, in order. Each does nothing if the spec already says."""

from bestarm.reading.guessing.arm import guess_arm
from bestarm.reading.guessing.audience import guess_audience
from bestarm.reading.guessing.blanks import guess_blanks
from bestarm.reading.guessing.cluster import guess_cluster
from bestarm.reading.guessing.direction import guess_directions
from bestarm.reading.guessing.evidence import Guesses
from bestarm.reading.guessing.merging import guess_merges
from bestarm.reading.guessing.noun import guess_noun
from bestarm.reading.guessing.outcome import guess_outcome, settle_kind, sort_metrics
from bestarm.reading.guessing.running_totals import guess_cumulative_by_name
from bestarm.reading.guessing.several_tests import guess_tests
from bestarm.reading.guessing.table import guess_shape, guess_sheet, with_varied_sample
from bestarm.reading.guessing.time import guess_conversion_time, guess_time
from bestarm.reading.guessing.totals import guess_totals
from bestarm.reading.guessing.unit import guess_unit
from bestarm.reading.results import Survey
from bestarm.reading.sources.table import Table


def guess_columns(tables: list[Table], guesses: Guesses, needs_arms: bool) -> Table:
    """From a sample, say which table holds the test, and which column plays which part."""
    table = guess_shape(guess_sheet(tables, guesses), guesses, needs_arms)
    table = with_varied_sample(table, guesses.spec)
    sort_metrics(table, guesses)
    guess_arm(table, guesses, needs_arms)
    guess_tests(table, guesses)
    guess_unit(table, guesses)
    guess_time(table, guesses)
    guess_totals(table, guesses)
    guess_cumulative_by_name(guesses)
    guess_outcome(table, guesses)
    guess_conversion_time(table, guesses)
    guess_cluster(table, guesses)
    guess_noun(table, guesses)
    return table


def guess_meanings(table: Table, survey: Survey, guesses: Guesses) -> None:
    """From a pass over all rows, say what the values mean."""
    guess_audience(table, survey, guesses)
    settle_kind(table, survey, guesses)
    guess_blanks(table, survey, guesses)
    guess_merges(table, survey, guesses)
    guess_directions(table, survey, guesses)
