"""The weights that a bandit's latest periods had."""

from collections import deque

from bestarm.core.arrays import Floats
from bestarm.live.dealers import Split
from bestarm.live.ledger import MOST_ROWS


class Splits:
    """Each period's weights are worked out once, when they are first read."""

    def __init__(self) -> None:
        self._periods: deque[tuple[int, Split]] = deque(maxlen=MOST_ROWS)

    def add(self, period: int, split: Split) -> None:
        self._periods.append((period, split))

    def latest(self) -> Floats:
        return self._at(-1)

    def each(self) -> dict[int, list[float]]:
        periods = [period for period, _ in self._periods]
        return {period: self._at(at).tolist() for at, period in enumerate(periods)}

    def _at(self, at: int) -> Floats:
        period, split = self._periods[at]
        weights = split()
        self._periods[at] = period, weights.copy
        return weights
