"""Checks of whether the data can be trusted."""

from dataclasses import replace

import numpy as np

from bestarm.analysis.results import Check
from bestarm.core.arrays import Floats
from bestarm.core.tally import Cells, Tally
from bestarm.core.wording import number, percent, plural, pvalue, shorten
from bestarm.reading import Units
from bestarm.stats.classical.chi_square import goodness_of_fit, independence

SPLIT_LEVEL = 0.001
MIXED_SHARE = 0.1  # leaving out more visitors than this could itself make a winner
_OUTLIER_SHARE = 0.2  # of all the variance
DECIDING_SHARE = 0.05  # below this, a changed verdict only shows that it was a close one
_OUTLIER_DEVIATIONS = 5


def shares_text(shares: Floats) -> str:
    if len(shares) > 6:
        return f"{percent(shares.min(), 3)} to {percent(shares.max(), 3)} an arm"
    return "/".join(f"{100 * share:.1f}".removesuffix(".0") for share in shares.tolist())


def split(visitors: Floats, planned: Floats, among: int = 1) -> Check:
    """`among` counts the splits that are checked together, and share the level."""
    p = goodness_of_fit(visitors, planned).pvalue
    seen = shares_text(visitors / max(visitors.sum(), 1))
    if p >= SPLIT_LEVEL / among:
        return Check(True, f"The split of {seen} fits the plan.", p)
    plan = "even" if planned.min() == planned.max() else shares_text(planned)
    return Check(False, f"The split is {seen}, not {plan} ({pvalue(p)}).", p)


def split_over_time(tally: Tally) -> Check:
    p = independence(tally.visitors).pvalue
    if p >= SPLIT_LEVEL:
        return Check(True, f"The split is steady over {len(tally.periods):,} periods.", p)
    return Check(False, f"The split changed between periods ({pvalue(p)}).", p)


def of_units(units: Units) -> dict[str, Check]:
    name, repeated, mixed = units.column, units.repeated_rows, units.in_several_arms
    repeats = f"{name} repeats on {plural(repeated, 'row')}; each visitor counts once."
    several = f"Left out {plural(mixed, 'visitor')} seen in several arms."
    return {
        "repeated_units": Check(not repeated, repeats if repeated else f"No {name} repeats."),
        "units_in_several_arms": Check(not mixed, several if mixed else "No visitor saw two arms."),
    }


def extreme_visitor(tally: Tally) -> tuple[int, float, float] | None:
    """Find the visitor furthest from their arm's mean: the arm, the value, its share of variance."""
    cells = tally.pooled.cells
    ends = np.stack([cells.lowest[0, :, 0], cells.highest[0, :, 0]])
    if tally.is_rate or not np.isfinite(ends).any():
        return None
    gaps = np.where(np.isfinite(ends), np.abs(ends - tally.mean), 0)
    end, arm = np.unravel_index(gaps.argmax(), gaps.shape)
    squares = float(tally.pooled.squares.sum())
    return int(arm), float(ends[end, arm]), float(gaps.max()) ** 2 / squares if squares else 0.0


def without_visitor(tally: Tally, arm: int, value: float) -> Tally:
    ends = tally.cells.lowest[:, arm, 0], tally.cells.highest[:, arm, 0]
    at = int(((ends[0] == value) | (ends[1] == value)).argmax()), arm
    visitors, total, squares = tally.visitors.copy(), tally.total.copy(), tally.squares.copy()
    gap = value - total[at] / visitors[at]
    squares[at] = max(squares[at] - gap**2 * visitors[at] / max(visitors[at] - 1, 1), 0)
    visitors[at] -= 1
    total[at] -= value
    return replace(tally, cells=Cells.of_one_column(visitors, total, squares))


def outliers(
    tally: Tally, arm: int, value: float, share: float, decides: bool, is_secondary: bool
) -> Check:
    """`decides` says whether the verdict would change without this visitor."""
    stands_out = share * tally.visitors.sum() > _OUTLIER_DEVIATIONS**2
    if not (stands_out and (share > _OUTLIER_SHARE or decides)):
        return Check(True, "No single visitor dominates.")
    result, column = (
        ("Its result", f" in {shorten(tally.columns[0])}") if is_secondary else ("The verdict", "")
    )
    effect = f"{result} {'changes' if decides else 'holds'} without them; --cap 99.9% would tame such values."
    return Check(
        False,
        f"One visitor in {shorten(tally.arms[arm])} has {number(value)}{column}, which is {share:.0%} of "
        f"all the variance. {effect}",
    )
