"""Add to a file of those who converted all who saw an arm and did nothing."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bestarm.core.arms import MAX_COUNT, check_arms
from bestarm.core.cells import Cells
from bestarm.core.errors import InputError, check_whole
from bestarm.core.options import option
from bestarm.core.spec import ALL, ASK
from bestarm.core.tally import Tally
from bestarm.core.wording import listing

_PAIR = re.compile(r"\s*(.+?)\s*=\s*(\d{1,3}(?:[,_]\d{3})+|\d{1,15})\s*(?:[,/;]|$)")


def exposed_counts(given: Any) -> dict[str, int] | None:
    """Read "A=10000,B=10000", or a dict. None if the rows are everyone."""
    if given in (None, ALL, ASK):
        return None
    if isinstance(given, str) and not _PAIR.sub("", given[:20_000]):
        pairs = _PAIR.findall(given)
        check_arms([arm for arm, _ in pairs])
        given = {arm: int(re.sub("[,_]", "", count)) for arm, count in pairs}
    if not isinstance(given, Mapping) or not given:
        raise InputError(
            f"{option('exposed')} is {given!r}. Give each arm's visitors, as in "
            f"{option('exposed', 'A=10000,B=10000')}."
        )
    return {
        arm: check_whole(count, f"{option('exposed')} for {arm}", 1, MAX_COUNT)
        for arm, count in given.items()
    }


def with_everyone(
    tally: Tally, exposed: Mapping[str, int], listed: Mapping[str, float], by_period: Tally | None
) -> Tally:
    """`listed` counts each arm's units in the file, with those that the tally has left out.

    `by_period` has the same visitors as `exposed`, for each period.
    """
    spelled = {arm.casefold(): arm for arm in tally.arms}
    counts = {spelled.get(arm.casefold(), arm): count for arm, count in exposed.items()}
    if missing := [arm for arm in tally.arms if arm not in counts]:
        raise InputError(
            f"{option('exposed')} has no count for {listing(missing)}. Give one for each arm."
        )
    absent = {arm: count - listed.get(arm, 0) for arm, count in counts.items()}
    if short := [arm for arm in absent if absent[arm] < 0]:
        raise InputError(
            f"The file has {listed[short[0]]:,.0f} of arm {short[0]}, which is more than the "
            f"{counts[short[0]]:,} of {option('exposed')}. Correct that count."
        )
    if by_period and (each := _absent_by_period(tally, by_period, spelled)):
        return tally + _zeros(each, tally)
    visitors = np.array([list(absent.values())], dtype=np.float64)
    in_all = replace(
        tally.pooled, arms=tuple(absent), cells=Cells.of_one_column(visitors, 0 * visitors)
    )
    return tally.pooled + _zeros(in_all, tally)


def _absent_by_period(tally: Tally, exposed: Tally, spelled: Mapping[str, str]) -> Tally | None:
    """None if some period has more who converted than were exposed, as when they converted later."""
    arms = tuple(spelled.get(arm.casefold(), arm) for arm in exposed.arms)
    if not set(tally.periods) <= set(exposed.periods):
        return None
    absent = exposed.visitors.copy()
    places = np.ix_(
        list(map(exposed.periods.index, tally.periods)), list(map(arms.index, tally.arms))
    )
    absent[places] -= tally.visitors
    if (absent < 0).any():
        return None
    return replace(exposed, arms=arms, cells=Cells.of_one_column(absent, 0 * absent))


def _zeros(absent: Tally, tally: Tally) -> Tally:
    shape = (*absent.visitors.shape, len(tally.columns))
    zeros = Cells(
        visitors=absent.visitors,
        sums=np.zeros(shape),
        comoments=np.zeros((*shape, shape[-1])),
        lowest=np.zeros(shape),
        highest=np.zeros(shape),
        magnitudes=np.zeros((*shape, 3)),
    )
    return replace(tally, arms=absent.arms, periods=absent.periods, cells=zeros)
