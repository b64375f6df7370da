"""From data to a verdict."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any, TypedDict, Unpack

from bestarm.analysis.decide import decide
from bestarm.analysis.results import (
    Analyses,
    Analysis,
    Arm,
    Change,
    Check,
    OtherMetric,
    Unusable,
    Verdict,
)
from bestarm.analysis.settings import Settings, Split
from bestarm.core.errors import InputError
from bestarm.core.wording import listing
from bestarm.reading import Options, Reading, read, read_each

__all__ = [
    "Analyses",
    "Analysis",
    "Arm",
    "Change",
    "Check",
    "OtherMetric",
    "Unusable",
    "Verdict",
    "analyze",
    "analyze_each",
]


class Keywords(TypedDict, total=False):
    arm: str | None
    visitors: str | None
    conversions: str | None
    value: str | None
    unit: str | None
    time: str | None
    cumulative: bool | None
    blank: str | None
    decimal: str | None
    rate: str | None
    sheet: str | None
    metrics: str | Sequence[str] | None
    guardrails: str | Sequence[str] | None
    covariate: str | Sequence[str] | None
    segment: str | None
    cap: float | str | None
    control: str | None
    split: Split
    alpha: float | str
    margin: float | str | None
    lower_is_better: bool
    sequential: bool
    goal: str | None


def analyze(data: Any, *, by: str | None = None, **keywords: Unpack[Keywords]) -> Analysis:
    """Say which arm won, by how much, and whether to trust that.

    Args:
        data: A path, an open file, a data frame, a `Tally`, a dict of columns, or
            `{"A": (conversions, visitors), ...}`.
        by: Only "none", to pool what looks like several tests. See `analyze_each`.
        **keywords: The flags of `bestarm analyze`, with `_` for `-`.

    Raises:
        InputError: The data cannot be read, or can be read in two ways.

    Examples:
        >>> analyze({"A": (120, 2400), "B": (180, 2380)}).verdict.winner
        'B'
    """
    if by not in (None, "none"):
        raise InputError(f"analyze gives one verdict. For one per {by}, call analyze_each.")
    options, given = _sorted({**keywords, "by": by})
    reading = read(data, options)
    return decide(reading, Settings.checked(**((reading.settings or {}) | given)))


def analyze_each(data: Any, by: str, **keywords: Unpack[Keywords]) -> Analyses:
    """Analyze each test that the column `by` names. The keywords are those of `analyze`.

    A test that cannot be analyzed is an `Unusable` under its key, and does not stop the rest.
    """
    options, given = _sorted({**keywords, "by": by})
    settings = Settings.checked(**given)

    def attempt(reading: Reading | InputError) -> Analysis | Unusable:
        try:
            return (
                decide(reading, settings)
                if isinstance(reading, Reading)
                else Unusable(str(reading))
            )
        except InputError as error:
            return Unusable(str(error))

    return Analyses({key: attempt(found) for key, found in read_each(data, options).items()}, by)


def _sorted(keywords: dict[str, Any]) -> tuple[Options, dict[str, Any]]:
    """Sort keywords into those about reading and those about deciding."""
    if unknown := keywords.keys() - Keywords.__annotations__.keys() - {"by"}:
        known = listing(Keywords.__annotations__, most=40)
        raise InputError(f"There is no keyword {listing(sorted(unknown))}. There are {known}.")
    reading = {
        field.name: keywords.pop(field.name) for field in fields(Options) if field.name in keywords
    }
    given = {
        name: value for name, value in keywords.items() if value is not None and value is not False
    }
    Settings.checked(**given)  # before a long read
    return Options(**reading), given
