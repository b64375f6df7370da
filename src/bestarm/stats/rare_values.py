"""Where few units have a value, a gap must survive one large value that has not come yet."""

import numpy as np

from bestarm.core.arrays import Floats, divide
from bestarm.core.moments import Magnitudes

# These were set by simulation; docs/methods.md has the formula and its error rates.
_FOR_FEW_SALES, _FOR_LARGER_SALES, _FOR_A_LONGER_TAIL = 12, 6, 1.5
_USUAL_TAIL = 0.25  # arms with one distribution differ by about this much


def awaited(higher: Magnitudes, lower: Magnitudes, visitors: Floats) -> Floats:
    """Return the value to credit the lower arm with, against the claim that it is lower.

    `visitors` counts those of both arms. It is 0 for values that most units have.
    """
    absolute, squares = higher.absolute + lower.absolute, higher.squares + lower.squares
    rarity = np.clip(1 - 4 * divide(absolute, squares) * divide(absolute, visitors), 0, 1)
    higher_sale, lower_sale = typical_sale(higher), typical_sale(lower)
    for_few = np.maximum(higher_sale, lower_sale) / np.sqrt(1 + effective_sales(lower))
    for_larger = np.maximum(lower_sale - higher_sale, 0)
    longer_tail = np.maximum(_tail(lower) - _tail(higher) - _USUAL_TAIL, 0)
    value: Floats = rarity * (
        _FOR_FEW_SALES * for_few
        + _FOR_LARGER_SALES * for_larger
        + _FOR_A_LONGER_TAIL * longer_tail * np.sqrt(lower.squares)
    )
    return value


def awaited_by_pair(arms: Magnitudes, visitors: Floats) -> Floats:
    """Return, at [i, j], what to credit arm j with against the claim that arm i is higher."""
    i, j = np.s_[..., :, None], np.s_[..., None, :]
    return awaited(arms.at(i), arms.at(j), visitors[i] + visitors[j])


def typical_sale(sales: Magnitudes) -> Floats:
    """The size of the sale that a random part of the total comes from."""
    return divide(sales.squares, sales.absolute)


def effective_sales(sales: Magnitudes) -> Floats:
    """How many sales of that size make up the total."""
    return divide(sales.absolute, typical_sale(sales))


def _tail(sales: Magnitudes) -> Floats:
    """0 for sales of one size; for lognormal ones, the variance of their logs."""
    return np.log(np.maximum(divide(sales.nonzero, effective_sales(sales)), 1))
