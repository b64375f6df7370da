"""In a switchback the arms take turns. A run is a stretch of minutes that one arm has."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bestarm.core.arrays import Floats, Ints


def runs_of(minute: NDArray[Any], arm: Ints, units: Floats) -> tuple[Ints, Ints]:
    """Return the number of each entry's run, and that run's arm.

    A minute belongs to the arm of its largest entry, since a switch may fall within one.
    """
    _, position = np.unique(minute, return_inverse=True)
    by_size = np.lexsort((arm, units, position))
    is_largest = np.diff(position[by_size], append=-1) != 0
    owner = arm[by_size][is_largest]
    run = np.cumsum(np.diff(owner, prepend=owner[:1]) != 0)
    return run[position], owner[position]
