"""Keep out of a rule what the arm itself changed."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from bestarm.core.arrays import Floats, Ints, divide
from bestarm.targeting.splits import Binned

LEVEL = 0.001  # for all features together
_FEWEST_EXPECTED = 5


def changed_by_the_arm(features: Sequence[Binned], arm: Ints, shares: Floats) -> list[str]:
    """What was known before a randomized test is spread over the arms as everyone is."""
    return [own.name for own in features if _pvalue(own, arm, shares) < LEVEL / len(features)]


def _pvalue(feature: Binned, arm: Ints, shares: Floats) -> float:
    """Pearson's test, against the arms that each bin's people could expect."""
    size, arms = feature.meets.shape[1], shares.shape[1]
    seen = np.bincount(feature.bins * arms + arm, minlength=size * arms).reshape(size, arms)
    expected = np.column_stack([np.bincount(feature.bins, own, size) for own in shares.T])
    is_large = expected.min(axis=1) >= _FEWEST_EXPECTED
    dof = (is_large.sum() - 1) * (arms - 1)
    statistic = divide((seen - expected) ** 2, expected)[is_large].sum()
    return float(chdtrc(dof, statistic)) if dof > 0 else 1.0
