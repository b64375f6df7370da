"""Source → Spec → Tally, with notes on how it was read. Start at `tables.read_table`, then `linking`."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

from bestarm.core.arms import find_arm
from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.core.parallel import working
from bestarm.core.spec import Spec, declarations, names_in
from bestarm.core.tally import Tally
from bestarm.reading.guessing.control import with_control
from bestarm.reading.guessing.evidence import Guesses
from bestarm.reading.guessing.leaning import guess_direction_of_counts, stated_direction
from bestarm.reading.results import Purpose, Reading, Readings, Tables
from bestarm.reading.sources.counts import tally_of_pairs

__all__ = ["Purpose", "Reading", "Readings", "Source", "open_source", "read", "read_one"]

_FOR_COUNTS_TOO = ("exclude", "noun", "data")


@dataclass(frozen=True)
class Source:
    """Opened data, which can be read any number of times: counts, or tables."""

    counts: Tally | None = None
    tables: Tables | None = None
    paths: tuple[str, ...] = ()


@contextmanager
def open_source(data: Any, spec: Spec) -> Iterator[Source]:
    """A database stays open for as long as the block lasts."""
    if isinstance(data, Source):
        yield data
        return
    if counts := data if isinstance(data, Tally) else tally_of_pairs(data):
        yield Source(counts=counts)
        return
    # Counts alone need no polars, so these are imported late.
    from bestarm.reading.attempts import open_tables
    from bestarm.reading.sources.databases import connected
    from bestarm.reading.sources.opening import paths_of

    with working("Reading"), connected(spec.connect) if spec.connect else nullcontext() as database:
        yield Source(tables=open_tables(data, spec, database), paths=paths_of(data))


def read(source: Source, spec: Spec, purpose: Purpose | None = None) -> Readings:
    """Read each test of the source, guessing what the spec leaves open."""
    if source.counts:
        return _read_counts(source.counts, spec)
    from bestarm.reading.attempts import read_tables

    assert source.tables is not None
    return read_tables(source.tables, spec, purpose or Purpose())


def read_one(data: Any, spec: Spec, purpose: Purpose | None = None) -> Reading:
    """Read one test for a job other than a verdict. With none to compare, each doubt is asked."""
    with open_source(data, spec) as source:
        readings = read(source, spec, purpose)
    if len(readings.tests) > 1:
        raise InputError(f"{option('by')} is only for an analysis. Keep one test in the file.")
    for doubt in readings.doubts:
        if doubt.about == "data" or (purpose and purpose.needs_direction):
            raise doubt.question
    return readings.only


def _read_counts(tally: Tally, spec: Spec) -> Readings:
    for name, value in spec.to_dict().items():
        is_for_tables = declarations()[name].topic != "verdict" and name not in _FOR_COUNTS_TOO
        if is_for_tables and not (isinstance(value, bool | str) and value in (False, "none")):
            raise InputError(f"{option(name)} is for files and frames, not for counts. Drop it.")
    excluded = [
        find_arm(name, tally.arms, "exclude")
        for name in names_in(spec.exclude, tally.arms.__contains__)
    ]
    if excluded:
        tally = tally.select_arms([arm for arm in range(len(tally.arms)) if arm not in excluded])
    if spec.noun:
        tally = replace(tally, noun=spec.noun)
    guesses = Guesses(spec, spec)
    guess_direction_of_counts(tally.columns[0], tally.arms, guesses)
    reading = Reading.of_tally(tally, stated_direction(guesses.spec) == "lower")
    reading = with_control(replace(reading, assumed=tuple(guesses.assumed)), spec)
    guesses.set(control=reading.control)
    return Readings({"": reading}, guesses.spec, tuple(guesses.doubts))
