"""SplitMix64, for kernels. Any position of its stream can be read directly, so loops vectorize.

numba's cache misses edits to this file: delete `__pycache__` after one.
"""

from typing import Any

import numpy as np

from bestarm.stats.compiled import inline

u64 = np.uint64
GOLDEN = u64(0x9E3779B97F4A7C15)


@inline
def random_bits(start: Any, offset: Any) -> Any:
    z = start + u64(offset) * GOLDEN
    z = (z ^ (z >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> u64(27))) * u64(0x94D049BB133111EB)
    return z ^ (z >> u64(31))


@inline
def uniform(bits: Any) -> Any:
    return (np.float64(np.int64(bits >> u64(11))) + 0.5) * 2.0**-53


@inline
def below(bits: Any, limit: Any) -> Any:
    """Map the high 32 bits to a whole number under `limit`."""
    return ((bits >> u64(32)) * u64(limit)) >> u64(32)
