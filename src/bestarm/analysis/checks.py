"""Checks of whether the data can be trusted."""

from dataclasses import replace

import numpy as np

from bestarm.analysis.periods import Periods
from bestarm.analysis.results import Check
from bestarm.analysis.scales import scale_of
from bestarm.core.arrays import Floats, divide
from bestarm.core.cells import Cells
from bestarm.core.clusters import Clusters
from bestarm.core.moments import Moments
from bestarm.core.tally import Tally
from bestarm.core.wording import listing, number, percent, plural, plural_of, pvalue
from bestarm.reading.results import Units
from bestarm.stats.classical.chi_square import goodness_of_fit, independence
from bestarm.stats.classical.means import welch_anova
from bestarm.stats.classical.periods import LEVEL, disagreement

SPLIT_LEVEL = 0.001
_CORRECTIONS, _THE_START = 0.01, 0.02  # as shares of the visitors
MIXED_SHARE = 0.1  # leaving out more visitors than this could itself make a winner


def shares_text(shares: Floats) -> str:
    if len(shares) > 6:
        return f"{percent(shares.min(), 3)} to {percent(shares.max(), 3)} an arm"
    return "/".join(f"{100 * share:.1f}".removesuffix(".0") for share in shares.tolist())


def randomized(tally: Tally) -> Floats:
    """Count what was randomized, in each period and arm."""
    return tally.clusters.counts(tally.visitors.shape) if tally.clusters else tally.visitors


def split(tally: Tally, planned: Floats, among: int = 1) -> Check:
    """`among` counts the splits that are checked together, and share the level."""
    counts = randomized(tally).sum(axis=0)
    p = goodness_of_fit(counts, planned).pvalue
    seen = shares_text(counts / max(counts.sum(), 1))
    if tally.clusters:
        seen += f" in {plural(counts.sum(), _parts_noun(tally.clusters))}"
    is_even = planned.min() == planned.max()
    plan = "an even one" if is_even else f"the planned {shares_text(planned)}"
    if SPLIT_LEVEL / among <= p < 10 * SPLIT_LEVEL / among:
        text = f"The split of {seen} is far from {plan} ({pvalue(p)}), though not enough to fail."
        return Check(True, text, p)
    if p >= SPLIT_LEVEL / among:
        return Check(True, f"The split of {seen} fits {plan}.", p)
    plan = "even" if is_even else shares_text(planned)
    return Check(False, f"The split is {seen}, not {plan} ({pvalue(p)}).", p)


def split_over_time(tally: Tally, is_cumulative: bool) -> Check:
    """Running totals are corrected now and then, which must not pass for a change of the split."""
    p = independence(randomized(tally)).pvalue
    if p >= SPLIT_LEVEL or (is_cumulative and _drift(tally.visitors) < _CORRECTIONS):
        return Check(True, f"The split is steady over {len(tally.periods):,} periods.", p)
    return Check(False, f"The split changed between periods ({pvalue(p)}).", p)


def _drift(visitors: Floats) -> float:
    """How far an arm's share of the visitors so far ever is from its last, past the very start."""
    so_far = visitors.cumsum(axis=0)
    everyone = so_far.sum(axis=1, keepdims=True)
    shares = divide(so_far, everyone)[everyone[:, 0] >= _THE_START * everyone[-1, 0]]
    return float(np.abs(shares - shares[-1]).max())


def looks_random(over_time: Check | None) -> bool:
    """Say whether the split varies by chance: not more, as a platform's, nor less, as a quota's."""
    return over_time is None or LEVEL <= (over_time.pvalue or 0) <= 1 - SPLIT_LEVEL


def arms_overlap(tally: Tally) -> Check | None:
    """Fail if at some time all arms so far end, and others begin. Nothing is said otherwise."""
    if len(tally.periods) == 1:
        return None
    is_shown = tally.visitors > 0
    before = np.logical_or.accumulate(is_shown)[:-1]
    after = np.logical_or.accumulate(is_shown[::-1])[::-1][1:]
    is_a_break = before.any(axis=1) & after.any(axis=1) & ~(before & after).any(axis=1)
    if not is_a_break.any():
        return None
    at = int(is_a_break.argmax())
    earlier, later = (listing(np.array(tally.short_arms)[own[at]]) for own in (before, after))
    return Check(
        False, f"{earlier} ran only before {tally.periods[at + 1]}, and {later} only since."
    )


def _parts_noun(clusters: Clusters) -> str:
    return f"{clusters.noun} part" if clusters.mixed else clusters.noun


def cluster_sizes(tally: Tally, clusters: Clusters) -> Check:
    """The split of clusters cannot show that one arm loses rows within them, but their sizes can."""
    logs = np.log(clusters.cells.visitors)
    arms = Cells.of_one_column(np.ones_like(logs), logs, 0 * logs).combine(
        clusters.arm, (len(tally.arms),)
    )
    p, nouns = _alike(arms.moments), plural_of(clusters.noun)
    if p >= SPLIT_LEVEL:
        return Check(True, f"The {nouns} are alike in size in all arms.", p)
    smallest = tally.short_arms[int(np.where(arms.visitors, arms.moments.mean, np.inf).argmin())]
    units = plural_of(tally.noun)
    return Check(False, f"The {nouns} of {smallest} hold fewer {units} ({pvalue(p)}).", p)


def periods_agree(periods: Periods, control: int, noise: float) -> Check | None:
    """`noise` is the factor that the verdict allows for. None if there is too little to compare."""
    found = disagreement(periods.lifts_over(control))
    compared = (found.dof > 0) & (np.arange(found.dof.size) != control)
    if not compared.any() and noise == 1:
        return None
    p = min(float(found.pvalue[compared].min(initial=1)) * max(int(compared.sum()), 1), 1.0)
    if noise > 1:
        varies = f"The lift varies between periods {number(noise, 2)} times as much as chance"
        return Check(False, f"{varies}, which the ranges allow for.", p)
    if p >= LEVEL:
        return Check(True, "The periods agree on the lift.", p)
    return Check(False, f"The lift varies between periods ({pvalue(p)}).", p)


def of_units(units: Units, noun: str) -> dict[str, Check]:
    name, repeated, mixed = units.column, units.repeated_rows, units.in_several_arms
    repeats = Check(True, f"No {name} repeats.")
    if repeated:
        text = f"{name} repeats on {plural(repeated, 'row')}; each {noun} counts once."
        repeats = Check(False, text)
    several = Check(True, f"No {noun} saw two arms.")
    if mixed:
        several = Check(False, f"Left out {plural(mixed, noun)} seen in several arms.")
    return {"repeated_units": repeats, "units_in_several_arms": several}


def covariates_alike(tally: Tally, covariates: tuple[int, ...], moved: bool) -> Check:
    """What was measured before the test differs between arms by chance alone."""
    pvalues = [_balance(tally.column(at), moved) for at in covariates]
    p = min(min(pvalues) * len(pvalues), 1.0)
    if p >= SPLIT_LEVEL:
        return Check(True, "The covariate is alike in all arms.", p)
    name = tally.columns[covariates[int(np.argmin(pvalues))]]
    return Check(
        False,
        f"{name} differs between the arms ({pvalue(p)}), so the test probably affected it. It was not used.",
        p,
    )


def _balance(past: Tally, moved: bool) -> float:
    if past.clusters:
        return _alike(scale_of(past, moved).arms)
    if moved:  # compare within periods, whose visitors may differ
        period_means = divide(past.total.sum(axis=1), past.visitors.sum(axis=1))[:, None]
        centred = past.total - past.visitors * period_means
        past = replace(past, cells=Cells.of_one_column(past.visitors, centred, past.squares))
    return _alike(past.pooled.moments.at(0))


def _alike(arms: Moments) -> float:
    """With no effect the arms share one variance, which a small arm would often understate."""
    n, _, squares = arms
    common = divide(squares.sum(), n.sum() - n.size) * (n - 1)
    if not (common > 1e-24 * arms.total * arms.mean).any():
        return float(n.max() < 2 or np.allclose(arms.mean[n > 0], arms.mean[n.argmax()], atol=0))
    return welch_anova(n, arms.mean, common).pvalue
