"""Whether figures that only grow are running totals."""

import numpy as np

from bestarm.core.errors import Choice, Question
from bestarm.core.tally import Tally
from bestarm.core.wording import listing
from bestarm.reading import vocabulary as v


def are_running_totals(tally: Tally, names: list[str], time: str) -> bool:
    """`names` are those of the columns that the tally's figures came from."""
    if len(tally.periods) < 2:
        return False
    if all(v.mentions(name, v.RUNNING) for name in names):
        return True
    if _only_grow(tally):
        raise Question(
            f"{listing(names)} only grow over {time}, so they may be running totals, and adding "
            "those up names false winners.",
            [
                Choice("cumulative", True, "they are"),
                Choice("cumulative", False, "each row is one period's own"),
            ],
        )
    return False


def _only_grow(tally: Tally) -> bool:
    """Say whether every arm's figures only grow, and by more than daily traffic would."""
    growing = 0
    for visitors, total in zip(tally.visitors.T, tally.total.T, strict=True):
        visitors, total = visitors[visitors > 0], total[visitors > 0]
        if (steps := len(visitors) - 1) < 1:
            continue
        falls = (np.diff(visitors) < 0) | ((np.diff(total) < 0) & tally.is_rate)
        growth = visitors[-1] / visitors[0]
        if falls.sum() > (steps // 8 if growth > 3 else 0):  # long series get small corrections
            return False
        growing += growth >= (1.5 if steps == 1 else 1.2) or (np.diff(visitors) > 0).sum() > 5
    return 2 * growing > len(tally.arms)
