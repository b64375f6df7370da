"""Whether figures that only grow are running totals."""

from collections.abc import Iterable

import numpy as np

from bestarm.core.errors import Choice, InputError, Question
from bestarm.core.spec import NONE
from bestarm.core.tally import Tally
from bestarm.reading import vocabulary as v
from bestarm.reading.guessing.evidence import Candidate, Guesses, Strength
from bestarm.reading.results import Reading

_TELLING = 3  # periods


def guess_cumulative_by_name(guesses: Guesses) -> None:
    spec = guesses.spec
    names = [
        spec.count or spec.misses or spec.visitors or NONE,
        spec.conversions or spec.value or "",
    ]
    is_named_so = all(v.mentions(name, v.RUNNING) for name in names)
    if spec.cumulative is None and spec.time != NONE and is_named_so:
        guesses.take(Candidate(Choice("cumulative", True), Strength.SURE))


def refuse_if_only_growing(tally: Tally, time: str) -> None:
    if len(tally.periods) > 1 and _only_grow(tally):
        raise Question(
            f"The figures only grow over {time}, so they may be running totals, and adding those "
            "up names false winners.",
            [
                Choice("cumulative", True, "they are"),
                Choice("cumulative", False, "each row is one period's own"),
            ],
        )


def settle_not_cumulative(tests: Iterable[Reading | InputError], guesses: Guesses) -> None:
    """Totals that were seen not to grow are each period's own, next week too."""
    periods = [len(own.tally.periods) if isinstance(own, Reading) else 0 for own in tests]
    spec = guesses.spec
    are_totals = bool(spec.count or spec.misses) or spec.visitors not in (None, NONE)
    if spec.cumulative is None and are_totals and min(periods, default=0) >= _TELLING:
        guesses.set(cumulative=False)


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
