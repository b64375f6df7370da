"""The way from a source to a verdict: open it, read it, decide, and ask if a doubt matters."""

import os
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from bestarm.analysis.doubts import Results, ask_if_a_doubt_matters, decide_each
from bestarm.analysis.history import history_of
from bestarm.analysis.portfolio import portfolio_of, shrunk
from bestarm.analysis.results import Analyses, Analysis, Unusable
from bestarm.analysis.values import derive
from bestarm.core.addresses import without_password
from bestarm.core.errors import InputError, Question
from bestarm.core.notes import Assumption, Note
from bestarm.core.options import option
from bestarm.core.saving import check_suffix
from bestarm.core.spec import ASK, NONE, Spec, spec_of
from bestarm.core.tally import Tally
from bestarm.core.wording import listing
from bestarm.reading import Purpose, Reading, Readings, Source, open_source, read, read_one

Path: TypeAlias = str | os.PathLike[str]


def analyze(
    data: Any = None,
    *,
    spec: Spec | Path | None = None,
    save_spec: Path | None = None,
    **keywords: Any,
) -> Analysis:
    """Say which arm won, by how much, and whether to trust that.

    Args:
        data: A path or a list of them, an open file, a data frame, a `Tally`, a dict of columns,
            or `{"A": (conversions, visitors), ...}`. By default, the files that the spec names.
        spec: A `Spec`, or the TOML file of one.
        save_spec: Where to save this analysis's spec, guesses included.
        **keywords: Any fields of `Spec`. They take precedence over `spec`.

    Raises:
        InputError: The data cannot be read. A `Question`, if it can be read in several ways.

    Examples:
        >>> analyze({"A": (120, 2400), "B": (180, 2380)}).verdict.winner
        'B'
    """
    given = spec_of(spec, keywords)
    if given.by not in (None, NONE):
        raise InputError(f"analyze gives one verdict. For one per {given.by}, call analyze_each.")
    results, readings = _run(data, given, save_spec)
    (result,) = results.values()
    if isinstance(result, InputError):
        raise result
    if given.history is None:
        return result
    history = history_of(given.history, readings.spec)
    return shrunk(result, history.spread, history)


def analyze_each(
    data: Any = None,
    by: str | list[str] | None = None,
    *,
    spec: Spec | Path | None = None,
    save_spec: Path | None = None,
    **keywords: Any,
) -> Analyses:
    """Analyze each test that the columns `by` name. The other arguments are those of `analyze`.

    A test that cannot be analyzed is an `Unusable` under its key, and does not stop the rest.
    Each lift that is likely to last is shrunk by what the tests show together.
    """
    given = spec_of(spec, {**keywords, "by": by})
    if given.by is None:
        raise InputError(f"Name the column of the tests, as in {option('by', 'test')}.")
    results, readings = _run(data, given, save_spec)
    portfolio = portfolio_of(own for own in results.values() if isinstance(own, Analysis))
    history = None if given.history is None else history_of(given.history, readings.spec)
    spread = (history or portfolio).spread
    tests = {
        key: Unusable(str(result))
        if isinstance(result, InputError)
        else shrunk(result, spread, history)
        for key, result in results.items()
    }
    first = next((own for own in readings.tests.values() if isinstance(own, Reading)), None)
    notes = [note.text for note in first.notes if note.about == "file"] if first else []
    assumed = tuple(own for own in first.assumed if own.about != "control") if first else ()
    if first and given.control is None:
        text = "Each test's control is the arm that is named like one, else its first."
        assumed += (Assumption("control", None, text, "control", has_evidence=False),)
    return Analyses(tests, readings.spec, tuple(notes), assumed, portfolio)


class Outcome(NamedTuple):
    """A test's deciding metric, as a tally of one column."""

    tally: Tally
    lower_is_better: bool
    notes: tuple[str, ...] = ()


def read_outcome(data: Any, spec: Spec) -> Outcome:
    reading = read_one(data, spec, Purpose(needs_direction=True))
    metric = reading.metrics[0]
    tally = derive(metric, reading.tally).tally
    return Outcome(tally, bool(metric.lower_is_better), reading.reading_notes)


def outcome_of(data: Any, lower_is_better: bool | None) -> Outcome:
    """Read an analysis, or data, for a caller that may know its direction and nothing else."""
    if isinstance(data, Analysis):
        is_lower = data.settings.lower_is_better if lower_is_better is None else lower_is_better
        return Outcome(data.tally, bool(is_lower))
    try:
        return read_outcome(data, Spec(lower_is_better=lower_is_better))
    except Question as question:
        raise InputError(f"{question} Pass that to analyze, and give its result here.") from None


def _run(data: Any, given: Spec, save_spec: Path | None) -> tuple[Results, Readings]:
    if save_spec is not None:
        check_suffix(save_spec, ".toml")  # before a long read
    with open_source(_data_of(data, given), given) as source:
        readings = _with_its_files(read(source, given), source, is_from_spec=data is None)
        results = decide_each(readings)
        ask_if_a_doubt_matters(source, given, readings, results)
    if save_spec is not None and any(isinstance(own, Analysis) for own in results.values()):
        readings.spec.save(save_spec)
    return results, readings


def _data_of(data: Any, given: Spec) -> Any:
    if data is None and given.data is None:
        raise InputError("There is nothing to analyze. Give a file, or counts: 120/2400 150/2380.")
    return given.data if data is None else data


def _with_its_files(readings: Readings, source: Source, is_from_spec: bool) -> Readings:
    """Name the files in the spec. It keeps no frame, no password, and no counts that would go stale."""
    spec = replace(readings.spec, data=source.paths)
    for name in ("events", "join"):
        given = getattr(spec, name)
        if not isinstance(given[0] if isinstance(given, tuple) else given, str):
            spec = replace(spec, **{name: None})
    if spec.connect:
        spec = replace(spec, connect=without_password(spec.connect))
    if spec.has_only_converters:
        spec = replace(spec, exposed=ASK)
    tests = dict(readings.tests)
    if is_from_spec:
        note = Note(f"Read {listing(source.paths, longest=200)}, which the spec names.")
        for key, reading in tests.items():
            if isinstance(reading, Reading):
                tests[key] = replace(reading, notes=(*reading.notes, note))
    return replace(readings, tests=tests, spec=spec)
