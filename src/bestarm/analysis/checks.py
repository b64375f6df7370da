"""Checks of whether the data can be trusted."""

from dataclasses import replace

import numpy as np

from bestarm.analysis.results import Check
from bestarm.core.arrays import Floats, divide
from bestarm.core.tally import Cells, Tally
from bestarm.core.wording import percent, plural, pvalue
from bestarm.reading.results import Units
from bestarm.stats.classical.chi_square import goodness_of_fit, independence
from bestarm.stats.classical.means import welch_anova

SPLIT_LEVEL = 0.001
MIXED_SHARE = 0.1  # leaving out more visitors than this could itself make a winner


def shares_text(shares: Floats) -> str:
    if len(shares) > 6:
        return f"{percent(shares.min(), 3)} to {percent(shares.max(), 3)} an arm"
    return "/".join(f"{100 * share:.1f}".removesuffix(".0") for share in shares.tolist())


def split(visitors: Floats, planned: Floats, among: int = 1) -> Check:
    """`among` counts the splits that are checked together, and share the level."""
    p = goodness_of_fit(visitors, planned).pvalue
    seen = shares_text(visitors / max(visitors.sum(), 1))
    is_even = planned.min() == planned.max()
    plan = "an even one" if is_even else f"the planned {shares_text(planned)}"
    if p >= SPLIT_LEVEL / among:
        return Check(True, f"The split of {seen} fits {plan}.", p)
    plan = "even" if is_even else shares_text(planned)
    return Check(False, f"The split is {seen}, not {plan} ({pvalue(p)}).", p)


def split_over_time(tally: Tally) -> Check:
    p = independence(tally.visitors).pvalue
    if p >= SPLIT_LEVEL:
        return Check(True, f"The split is steady over {len(tally.periods):,} periods.", p)
    return Check(False, f"The split changed between periods ({pvalue(p)}).", p)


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
    if moved:  # compare within periods, whose visitors may differ
        period_means = divide(past.total.sum(axis=1), past.visitors.sum(axis=1))[:, None]
        centred = past.total - past.visitors * period_means
        past = replace(past, cells=Cells.of_one_column(past.visitors, centred, past.squares))
    n, squares = past.arm_visitors, past.pooled.squares[0]
    # With no effect the arms share one variance, which a small arm would often understate.
    common = divide(squares.sum(), n.sum() - n.size) * (n - 1)
    if not common.any():
        return float(np.ptp(past.mean[n > 0]) == 0)
    return welch_anova(n, past.mean, common).pvalue
