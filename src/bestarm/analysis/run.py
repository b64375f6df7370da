"""The way from a source to a verdict: open it, read it, decide, and ask if a doubt matters."""

import os
from dataclasses import replace
from typing import Any, TypeAlias

from bestarm.analysis.doubts import Results, ask_if_a_doubt_matters, decide_each
from bestarm.analysis.results import Analyses, Analysis, Unusable
from bestarm.analysis.values import derive
from bestarm.core.errors import InputError, Question
from bestarm.core.notes import Assumption, Note
from bestarm.core.options import option
from bestarm.core.saving import check_suffix
from bestarm.core.spec import ASK, NONE, Spec, spec_of
from bestarm.core.tally import Tally
from bestarm.core.wording import listing
from bestarm.reading import Reading, Readings, Source, open_source, read, read_one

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
    results, _ = _run(data, given, save_spec)
    (result,) = results.values()
    if isinstance(result, InputError):
        raise result
    return result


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
    """
    given = spec_of(spec, {**keywords, "by": by})
    if given.by is None:
        raise InputError(f"Name the column of the tests, as in {option('by', 'test')}.")
    results, readings = _run(data, given, save_spec)
    tests = {
        key: Unusable(str(result)) if isinstance(result, InputError) else result
        for key, result in results.items()
    }
    first = next((own for own in readings.tests.values() if isinstance(own, Reading)), None)
    notes = [note.text for note in first.notes if note.about == "file"] if first else []
    assumed = tuple(own for own in first.assumed if own.about != "control") if first else ()
    if first and given.control is None:
        text = "Each test's control is the arm that is named like one, else its first."
        assumed += (Assumption("control", None, text, "control", has_evidence=False),)
    return Analyses(tests, readings.spec, tuple(notes), assumed)


def tally_of(data: Any) -> Tally:
    """Return the outcome of an analysis, or of data, for a caller that takes no keywords about it."""
    if isinstance(data, Analysis):
        return data.tally
    try:
        return outcome_of(read_one(data, Spec()))
    except Question as question:
        raise InputError(f"{question} Pass that to analyze, and give its result here.") from None


def outcome_of(reading: Reading) -> Tally:
    return derive(reading.metrics[0], reading.tally).tally


def _run(data: Any, given: Spec, save_spec: Path | None) -> tuple[Results, Readings]:
    if save_spec is not None:
        check_suffix(save_spec, ".toml")  # before a long read
    source = open_source(_data_of(data, given), given)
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
    """Name the files in the spec. Each arm's visitors are not kept: next week's will differ."""
    spec = replace(readings.spec, data=source.paths)
    if spec.has_only_converters:
        spec = replace(spec, exposed=ASK)
    tests = dict(readings.tests)
    if is_from_spec:
        note = Note(f"Read {listing(source.paths, longest=200)}, which the spec names.")
        for key, reading in tests.items():
            if isinstance(reading, Reading):
                tests[key] = replace(reading, notes=(*reading.notes, note))
    return replace(readings, tests=tests, spec=spec)
