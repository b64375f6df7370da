"""One choice of an arm."""

from typing import Any, NamedTuple


class Decision(NamedTuple):
    """An arm that was chosen, to be logged, and to be passed to `update` with its reward.

    Attributes:
        arm: Its name.
        probability: The chance that it had of being chosen.
        id: The count of the trials before it.
        period: The period of the choice. A contextual bandit has none, and gives 0.
    """

    arm: Any
    probability: float
    id: int
    period: int
