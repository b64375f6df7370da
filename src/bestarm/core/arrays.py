"""Array types, and the two numpy idioms that every layer needs."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = "int | np.random.Generator | None"


def divide(top: Any, bottom: Any) -> Floats:
    """Return `top / bottom`, and 0 where `bottom` is 0."""
    quotient: Floats = top / np.where(bottom == 0, np.inf, bottom)
    return quotient


def pairs(per_arm: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """View the last axis as arm i and as arm j of a square of ordered pairs."""
    return per_arm[..., :, None], per_arm[..., None, :]
