"""Check reported rewards, and find the period of each, before any is credited."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from bestarm.core.errors import InputError, check_number, check_whole
from bestarm.live.decision import Decision
from bestarm.live.ledger import REPORTED, VISITORS, Ledger

LARGEST = 1e100


class Report(NamedTuple):
    name: Any
    arm: int
    reward: float
    period: Any


def spelled_out(arm: Any, reward: Any, period: Any) -> Iterable[tuple[Any, ...]]:
    """Give each of many rewards its own arm and period, where one was given for all."""
    if not is_many(reward):
        return [_of_its_period(arm, reward, period)]
    given = [
        list(part) if is_many(part) else [part] * len(reward) for part in (arm, reward, period)
    ]
    if len({len(part) for part in given}) > 1:
        raise InputError("The lists differ in length. Give an arm for each reward.")
    return map(_of_its_period, *given)


def _of_its_period(arm: Any, reward: Any, period: Any) -> tuple[Any, ...]:
    return (arm.arm, reward, arm.period) if isinstance(arm, Decision) else (arm, reward, period)


def checked(reward: Any, is_rate: bool, kind: str = "Bandit") -> float:
    reward = float(reward) if isinstance(reward, np.bool_) else reward
    amount = check_number(reward, "The reward", -LARGEST, LARGEST)
    if is_rate and amount not in (0, 1):
        raise InputError(
            f"The reward is {reward!r}, not 0 or 1. For any number, use {kind}(values=True)."
        )
    return amount


def placed(
    reports: list[Report], ledger: Ledger, open_row: Any, open_period: int
) -> list[tuple[int, int, float]]:
    """Return each reward's row in the ledger, its arm and its amount. The open row comes last."""
    newest, taken, places = len(ledger.first_periods), Counter[tuple[int, int]](), []
    searched: dict[int, int] = {}  # for each arm, the latest row that may still have room
    for name, arm, reward, period in reports:
        rows: Iterable[int] = range(searched.get(arm, newest), -1, -1)
        if period is not None:
            period = check_whole(period, "period", 0, open_period)
            rows = [newest if period == open_period else ledger.row_of(period)]
        for row in rows:
            cells = open_row if row == newest else ledger.rows[row]
            if cells[REPORTED][arm] + taken[row, arm] < cells[VISITORS][arm]:
                break
        else:
            raise InputError(
                f"Arm {name} would have more rewards than choices"
                f"{'' if period is None else f' in period {period}'}. Call choose() for each visitor, "
                "report each at most once, and pass earlier data as start=."
            )
        if period is None:
            searched[arm] = row
        taken[row, arm] += 1
        places.append((row, arm, reward))
    return places


def is_many(given: Any) -> bool:
    return (
        hasattr(given, "__len__")
        and not isinstance(given, str | Decision)
        and getattr(given, "ndim", 1) > 0
    )
