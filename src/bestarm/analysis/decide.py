"""Reading → Analysis. Every verdict, whatever its source, is reached here."""

from dataclasses import replace

from bestarm.analysis import checks
from bestarm.analysis.case import Case
from bestarm.analysis.metrics import covariate_check, derive
from bestarm.analysis.results import Analysis, Check
from bestarm.analysis.secondary import other_metrics
from bestarm.analysis.segments import compare_segments
from bestarm.analysis.settings import Settings
from bestarm.core.errors import InputError
from bestarm.reading import Reading
from bestarm.stats.sequential.evidence import Evidence


def decide(reading: Reading, settings: Settings, evidence: Evidence | None = None) -> Analysis:
    """Analyze a tally. A live experiment passes the evidence that it has kept up."""
    tally, (primary, *others), covariates = reading.tally, reading.metrics, reading.covariates
    if len(tally.arms) < 2:
        raise InputError(
            "There is only one arm; a test needs at least two. Give counts for each, such as "
            "120/2400 150/2380."
        )
    tally = replace(tally, adaptive=True) if settings.goal else tally
    moved = len(tally.columns) > 1 and not checks.split_over_time(tally).passed
    more: dict[str, Check] = {}
    derived, saving = derive(tally, primary, covariates, moved)
    if covariates:
        more["covariate"] = covariate_check(tally, covariates, moved)
        if not more["covariate"].passed:
            covariates = ()
            derived, saving = derive(tally, primary, covariates, moved)
    case = Case(replace(reading, tally=derived), settings, evidence)
    metrics = other_metrics(tally, others, covariates, settings, moved) if others else ()

    columns = [
        primary.column,
        *(m.column for m, found in zip(others, metrics, strict=True) if not found.error),
    ]
    plain = (
        case if tally.column(at) is derived else Case(Reading(tally.column(at)), settings)
        for at in dict.fromkeys(columns)
        if not tally.rates[at]
    )
    if outliers := [
        check
        for own in plain
        if (check := own.outlier_check(own.tally.columns[0] != tally.columns[0]))
    ]:
        failed = dict.fromkeys(check.text for check in outliers if not check.passed)
        more["outliers"] = Check(False, " ".join(failed)) if failed else outliers[0]
    segments = None
    if reading.segments:
        segments, split = compare_segments(*reading.segments, primary, covariates, settings, case)
        more |= {"split_by_segment": split} if split else {}
    result = case.analysis(tally.arm_total, metrics, segments, saving)
    return replace(result, checks={**result.checks, **more}) if more else result
