"""The end of a range, as the last value that a test rejects."""

import math
from collections.abc import Callable

_STEPS = 36


def last_rejected(rejects: Callable[[float], bool], reach: float) -> float:
    """Search ±`reach` with a test that rejects every value below some point; -inf if none.

    Zero is tried first, so the result is above zero exactly when zero is rejected.
    """
    low, high = (0.0, reach) if rejects(0.0) else (-reach, 0.0)
    if low < 0 and not rejects(low):
        return -math.inf
    for _ in range(_STEPS):
        middle = (low + high) / 2
        low, high = (middle, high) if rejects(middle) else (low, middle)
    return (low + high) / 2
