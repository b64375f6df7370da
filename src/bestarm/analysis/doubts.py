"""Decide each test, and ask a question only if another answer to it would change the verdict."""

from dataclasses import replace
from typing import TypeAlias

from bestarm.analysis.decide import decide
from bestarm.analysis.results import Analysis
from bestarm.analysis.settings import Settings
from bestarm.core.errors import InputError
from bestarm.core.spec import Spec
from bestarm.reading import Reading, Readings, Source, read

Results: TypeAlias = dict[str, Analysis | InputError]


def decide_each(readings: Readings) -> Results:
    """Decide every test. One that cannot be read or decided has its error for a result."""
    results: Results = {}
    for key, reading in readings.tests.items():
        if isinstance(reading, InputError):
            results[key] = reading
            continue
        try:
            results[key] = _decide(reading, readings.spec)
        except InputError as error:
            results[key] = error
    return results


def _decide(reading: Reading, spec: Spec) -> Analysis:
    """Another control needs no second reading, so that doubt is settled test by test."""
    settings = Settings.of(spec, reading)
    result = decide(reading, settings, spec=spec)
    if question := reading.control_doubt:
        for choice in question.choices[1:]:
            if _differ(result, decide(reading, replace(settings, control=choice.value))):
                raise question
    return result


def ask_if_a_doubt_matters(
    source: Source, given: Spec, readings: Readings, results: Results
) -> None:
    """Try the other answers to each question that had no evidence, and ask if the verdict changes."""
    for doubt in readings.doubts:
        for choice in doubt.question.choices[1:]:
            try:
                others = decide_each(read(source, given.updated(**{choice.option: choice.value})))
            except InputError:
                continue  # the data cannot be read that way
            if any(_differ(results.get(key), other) for key, other in others.items()):
                raise doubt.question


def _differ(first: Analysis | InputError | None, other: Analysis | InputError) -> bool:
    """A reading that fails its checks is no rival to one that passes them."""
    if not isinstance(other, Analysis) or other.verdict.status == "untrusted":
        return False
    if not isinstance(first, Analysis):
        return True
    ours, theirs = first.verdict, other.verdict
    return (
        ours.status != theirs.status
        or ours.recommended != theirs.recommended
        or set(ours.shortlist) != set(theirs.shortlist)
        or (bool(ours.safe_to_stop) and not theirs.safe_to_stop)
    )
