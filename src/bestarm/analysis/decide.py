"""Reading → Analysis. Every verdict, whatever its source, is reached here."""

from dataclasses import replace

from bestarm.analysis.arms import arm_rows
from bestarm.analysis.beliefs import rank_arms
from bestarm.analysis.checks import periods_agree
from bestarm.analysis.comparison import Comparison
from bestarm.analysis.design import assess
from bestarm.analysis.findings import find
from bestarm.analysis.journeys import funnel_of, retention_of
from bestarm.analysis.outliers import outlier_checks
from bestarm.analysis.results import Analysis, Check
from bestarm.analysis.scales import ClassicalTests
from bestarm.analysis.secondary import other_metrics
from bestarm.analysis.segments import compare_segments
from bestarm.analysis.sentences.verdict import Context, verdict_text
from bestarm.analysis.settings import Settings
from bestarm.analysis.values import primary_values
from bestarm.analysis.verdict import next_split_of, verdict_of
from bestarm.analysis.waiting import judged_part, with_the_waiting
from bestarm.core.spec import Spec
from bestarm.reading import Reading
from bestarm.stats.sequential.evidence import Evidence


def decide(
    reading: Reading, settings: Settings, evidence: Evidence | None = None, spec: Spec | None = None
) -> Analysis:
    """Analyze a tally. A live experiment passes the evidence that it has kept up."""
    whole = reading
    reading, settings = judged_part(whole, settings)
    primary, *further = reading.metrics
    design = assess(reading, settings)
    values = primary_values(reading, design)
    comparison = Comparison(values.tally, design, settings, evidence)
    ranking = rank_arms(comparison.shown_scale, settings.lower_is_better, design.split_moved)
    metrics = other_metrics(further, reading.tally, design, settings)
    segments, segment_checks = compare_segments(reading, comparison)
    next_split = next_split_of(comparison)
    found = find(comparison, ranking, metrics)
    checks = design.checks | _period_checks(comparison, has_shifted=found.shift is not None)
    checks |= outlier_checks(reading, comparison, metrics) | segment_checks
    text = verdict_text(found, Context(reading, checks, segments, next_split))
    arms = arm_rows(found, ranking, primary.totals(reading.tally))
    return Analysis(
        verdict=verdict_of(found, text),
        arms=arms if whole is reading else with_the_waiting(arms, whole),
        tests=ClassicalTests(comparison.scale),
        checks=checks,
        periods=len(whole.tally.periods),
        notes=(*(note.text for note in reading.notes), *design.notes),
        metric=primary.name,
        control=reading.tally.arms[design.control],
        split_moved=design.split_moved,
        next_split=next_split,
        metrics=metrics,
        segments=segments,
        variance_saved=values.variance_saved,
        cluster=values.tally.clusters.noun if values.tally.clusters else None,
        noise=comparison.most_noise,
        history=None,
        events=reading.events,
        funnel=funnel_of(reading, design, settings),
        retention=retention_of(reading, design, settings),
        has_own_periods=design.has_own_periods,
        noise_of_pairs=comparison.noise.factor,
        prob_beats=ranking.prob_beats,
        assumed=reading.assumed,
        tally=values.tally,
        settings=settings,
        spec=spec or Spec(),
    )


def _period_checks(comparison: Comparison, has_shifted: bool) -> dict[str, Check]:
    """Between periods of different clusters, lifts differ as the clusters do."""
    design = comparison.design
    if not design.has_own_periods or comparison.tally.clusters:
        return {}
    check = periods_agree(comparison.periods, design.control, comparison.most_noise)
    if check and check.passed and has_shifted:  # a test of early against late is the keener one
        check = replace(check, passed=False, text="The lift changed with time.")
    return {"periods_agree": check} if check else {}
