"""Whether the lift differs between segments, and each segment's own."""

from dataclasses import replace

import numpy as np

from bestarm.analysis import checks
from bestarm.analysis.case import Case
from bestarm.analysis.metrics import derive
from bestarm.analysis.results import Check, Segment, Segments
from bestarm.analysis.secondary import changes_of, corrected
from bestarm.analysis.settings import Settings
from bestarm.core.errors import InputError
from bestarm.core.tally import Tally
from bestarm.core.wording import listing, pvalue, shorten
from bestarm.reading import Metric, Reading
from bestarm.stats.classical.interaction import lifts_differ


def compare_segments(
    column: str,
    tallies: dict[str, Tally],
    metric: Metric,
    covariates: tuple[int, ...],
    settings: Settings,
    whole: Case,
) -> tuple[Segments, Check | None]:
    derived = {
        name: _derived(tally, metric, covariates, whole.moved) for name, tally in tallies.items()
    }
    usable = {name: own for name, own in derived.items() if own is not None}
    # The whole test's rule holds in each part, whatever that part's own split looks like.
    rule = replace(settings, margin=None, sequential=whole.rule == "sequential")
    families = corrected(
        [changes_of(Case(Reading(own), rule)) for own in usable.values()], settings.alpha
    )
    changes = dict(zip(usable, families, strict=True))
    parts = np.array(
        [[t.arm_visitors, t.mean, t.pooled.squares[0]] for t in usable.values()]
    ).reshape(-1, 3, len(whole.tally.arms))
    test = lifts_differ(parts[:, 0], parts[:, 1], parts[:, 2], whole.tally.is_rate)
    differ = test.pvalue < settings.alpha

    splits: dict[str, Check] = {}
    if "split" in whole.checks:
        planned = settings.planned_shares(whole.tally.arms)
        splits = {
            name: checks.split(own.arm_visitors, planned, len(tallies))
            for name, own in tallies.items()
        }
    segments = tuple(
        Segment(
            name,
            int(own.visitors.sum()),
            splits.get(name),
            tuple(replace(c, significant=c.significant and differ) for c in changes.get(name, ())),
        )
        for name, own in tallies.items()
    )
    if differ:
        text = f"The lift differs by {shorten(column)} ({pvalue(test.pvalue)}), so look at each one's own."
    elif not test.dof:
        text = f"There is too little data to tell whether the lift differs by {shorten(column)}."
    else:
        text = (
            f"There is no sign that the lift differs by {shorten(column)} ({pvalue(test.pvalue)}): "
            "the gaps between segments could be chance, so go by the overall result."
        )
    uneven = [name for name, check in splits.items() if not check.passed]
    check = Check(
        not uneven,
        f"The split is off for {listing(uneven)}." if uneven else "The split fits in each segment.",
    )
    return Segments(column, differ, test.pvalue, text, segments), check if splits else None


def _derived(
    tally: Tally, metric: Metric, covariates: tuple[int, ...], moved: bool
) -> Tally | None:
    """A covariate may be constant within a segment, and a small one may have no denominator."""
    for used in dict.fromkeys((covariates, ())):
        try:
            return derive(tally, metric, used, moved).tally
        except InputError:
            continue
    return None
