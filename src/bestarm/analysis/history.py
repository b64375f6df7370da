"""Read past tests, to learn how large real lifts are."""

import os
from typing import Any

from bestarm.analysis.doubts import decide_each
from bestarm.analysis.portfolio import FEWEST_LIFTS, portfolio_of
from bestarm.analysis.results import Analyses, Analysis, Portfolio
from bestarm.core.errors import InputError, Question
from bestarm.core.options import option
from bestarm.core.spec import Spec
from bestarm.reading import Readings, Source, open_source, read


def history_of(past: Any, today: Spec) -> Portfolio:
    """`past` is data with several tests, the spec file of such data, or their `Analyses`."""
    try:
        portfolio = past.portfolio if isinstance(past, Analyses) else _portfolio(past, today)
    except Question as question:
        raise InputError(
            f"In the history: {question.text} Analyze it once with {option('by')} and "
            f"{option('save_spec', 'past.toml')}, then pass {option('history', 'past.toml')}."
        ) from None
    except InputError as error:
        raise InputError(f"In the history: {error}") from None
    if portfolio.are_ranked:
        raise InputError(
            "In the history, each test's first arm seems to have been chosen by its result. Name "
            "the real controls control."
        )
    if portfolio.spread is None:
        raise InputError(
            f"The history has fewer than {FEWEST_LIFTS} variants with a lift in a trusted test, too "
            f"few to learn from. Give more past tests, or drop {option('history')}."
        )
    return portfolio


def _portfolio(past: Any, today: Spec) -> Portfolio:
    spec = past if isinstance(past, Spec) else Spec()
    if isinstance(past, str | os.PathLike) and str(past).endswith(".toml"):
        past = spec = Spec.load(past)
    if past is spec and spec.data is None:
        raise InputError("Its spec names no data. Save it from an analysis of a file.")
    with open_source(spec.data if past is spec else past, spec) as source:
        results = decide_each(_read(source, spec, today))
    return portfolio_of(own for own in results.values() if isinstance(own, Analysis))


def _read(source: Source, spec: Spec, today: Spec) -> Readings:
    """A history is several tests, and a column that it shares with today's plays the same part."""
    while True:
        try:
            return read(source, spec)
        except Question as question:
            name, offered = question.option, [choice.value for choice in question.choices]
            answer = offered[0] if name == "by" else _as_today(today, name, offered)
            if answer is None or getattr(spec, name) == answer:
                raise
            spec = spec.updated(**{name: answer})


def _as_today(today: Spec, name: str, offered: list[Any]) -> Any:
    """Today's metric may have its direction added, as in orders:higher."""
    own = getattr(today, name)
    return next((value for value in offered if value in (own, str(own).partition(":")[0])), None)
