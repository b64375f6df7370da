"""Whether the lift differs between segments, and each segment's own."""

from dataclasses import replace

import numpy as np

from bestarm.analysis import checks
from bestarm.analysis.comparison import Comparison
from bestarm.analysis.design import Design
from bestarm.analysis.results import Change, Check, Segment, Segments
from bestarm.analysis.scales import scale_of
from bestarm.analysis.secondary import changes_of, corrected
from bestarm.analysis.values import derive
from bestarm.core.arrays import Floats
from bestarm.core.errors import InputError
from bestarm.core.metrics import Metric
from bestarm.core.tally import Tally
from bestarm.core.wording import listing, pvalue, shorten
from bestarm.reading import Reading
from bestarm.stats.classical.chi_square import Pearson
from bestarm.stats.classical.interaction import lifts_differ
from bestarm.stats.classical.yardsticks import PLAIN


def compare_segments(
    reading: Reading, whole: Comparison
) -> tuple[Segments | None, dict[str, Check]]:
    """The whole test's design holds in each segment, whatever that segment's own split looks like."""
    if reading.segments is None:
        return None, {}
    column, tallies = reading.segments
    derived = {
        name: _derived(reading.metrics[0], own, whole.design) for name, own in tallies.items()
    }
    usable = {name: own for name, own in derived.items() if own is not None}
    test = _interaction(list(usable.values()), whole)
    differ = test.pvalue < whole.settings.alpha
    changes = _changes(usable, whole, differ)
    splits = _splits(tallies, whole)
    each = tuple(
        Segment(name, int(own.visitors.sum()), splits.get(name), changes.get(name, ()))
        for name, own in tallies.items()
    )
    segments = Segments(column, differ, test.pvalue, _text(shorten(column), test, differ), each)
    return segments, _split_check(splits)


def _derived(metric: Metric, tally: Tally, design: Design) -> Tally | None:
    """A covariate may be constant within a segment, and a small one may have no denominator."""
    for covariates in dict.fromkeys((design.covariates, ())):
        try:
            return derive(metric, tally, covariates, design.split_moved).tally
        except InputError:
            continue
    return None


def _interaction(tallies: list[Tally], whole: Comparison) -> Pearson:
    shape = (len(tallies), len(whole.tally.arms))
    visitors = np.reshape([own.arm_visitors for own in tallies], shape)
    means = np.reshape([own.mean for own in tallies], shape)
    squares = np.reshape([_squares(own, whole) for own in tallies], shape)
    is_binomial = whole.tally.is_rate and not whole.tally.clusters and whole.most_noise == 1
    return lifts_differ(visitors, means, squares, is_binomial)


def _squares(tally: Tally, whole: Comparison) -> Floats:
    """Those that independent units would need, for their mean to be as unsure as this one."""
    if not tally.clusters:
        return whole.most_noise * tally.pooled.moments.at(0).squares
    scale, visitors = scale_of(tally), tally.arm_visitors
    alpha, dof = whole.settings.alpha, max(float((scale.arms.visitors - 1).sum()), 1)
    widening = PLAIN.critical(alpha, dof) / PLAIN.critical(alpha)
    return widening**2 * scale.variances * visitors * (visitors - 1)


def _changes(
    tallies: dict[str, Tally], whole: Comparison, differ: bool
) -> dict[str, tuple[Change, ...]]:
    design = replace(whole.design, is_watched=whole.rule == "sequential")
    families = [changes_of(own, design, whole.settings) for own in tallies.values()]
    return {
        name: tuple(replace(change, significant=change.significant and differ) for change in own)
        for name, own in zip(tallies, corrected(families, whole.settings.alpha), strict=True)
    }


def _splits(tallies: dict[str, Tally], whole: Comparison) -> dict[str, Check]:
    if "split" not in whole.design.checks:
        return {}
    planned = whole.settings.planned_shares(whole.tally.arms)
    return {name: checks.split(own, planned, among=len(tallies)) for name, own in tallies.items()}


def _split_check(splits: dict[str, Check]) -> dict[str, Check]:
    if not splits:
        return {}
    if uneven := [name for name, check in splits.items() if not check.passed]:
        return {"split_by_segment": Check(False, f"The split is off for {listing(uneven)}.")}
    return {"split_by_segment": Check(True, "The split fits in each segment.")}


def _text(column: str, test: Pearson, differ: bool) -> str:
    if differ:
        return f"The lift differs by {column} ({pvalue(test.pvalue)}), so look at each one's own."
    if not test.dof:
        return f"There is too little data to tell whether the lift differs by {column}."
    return (
        f"There is no sign that the lift differs by {column} ({pvalue(test.pvalue)}): the gaps "
        "between segments could be chance, so go by the overall result."
    )
