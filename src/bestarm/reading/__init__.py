"""File or frame → Tally, and notes on how it was read."""

from typing import Any

from bestarm.core.errors import InputError
from bestarm.core.tally import Tally
from bestarm.reading.counts import tally_of_pairs
from bestarm.reading.options import Metric, Options, Reading, Units

__all__ = ["Metric", "Options", "Reading", "Units", "read", "read_each"]


def read(source: Any, options: Options) -> Reading:
    if tally := source if isinstance(source, Tally) else tally_of_pairs(source):
        if given := [
            name
            for name, value in vars(options).items()
            if value not in (None, False) and name not in ("is_past", "keep_values")
        ]:
            raise InputError(f"--{given[0]} is for files and frames, not for counts. Drop it.")
        return Reading(tally)
    (found,) = read_each(source, options).values()
    if isinstance(found, InputError):
        raise found
    return found


def read_each(source: Any, options: Options) -> dict[str, Reading | InputError]:
    """Read each test of the column `options.by`. A test that cannot be read gets its error."""
    from bestarm.reading.pipeline import read_tests  # counts alone need no polars

    return read_tests(source, options)
