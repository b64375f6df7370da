"""What resampling tests share: blocks of draws, repeated values, statistics and p-values."""

import inspect
import math
import statistics
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, SupportsInt, TypeAlias

import numpy as np

from bestarm.core.arrays import Floats, Ints, Seed
from bestarm.core.errors import InputError, check_choice, check_whole
from bestarm.core.parallel import run_jobs
from bestarm.stats.exact.hypergeometric import NEGLIGIBLE, reach
from bestarm.stats.inputs import as_generator

Statistic: TypeAlias = str | Callable[..., Any] | None
MAX_RESAMPLES = 10**8
_BLOCK_STEPS = 20_000_000  # a few hundredths of a second, so that Ctrl-C is heard
_THREADED_STEPS = 3_000_000
_COMMON = 100  # drawing how often a value comes costs about as much as this many single draws
_NAMED: dict[Any, str] = {
    None: "mean",
    np.mean: "mean",
    statistics.mean: "mean",
    np.median: "median",
    statistics.median: "median",
}


def check_resamples(n_resamples: Any) -> int:
    return check_whole(n_resamples, "n_resamples", 1, MAX_RESAMPLES)


def in_blocks(
    draw: Callable[[int, "np.random.Generator"], Floats],
    count: int,
    steps_each: float,
    rng: Seed,
    workers: int | None,
    most: int = 32_768,
    executor: Executor | None = None,
) -> Floats:
    """Join `draw(size, rng)` over blocks. Their sizes and seeds do not depend on `workers`."""
    generator = as_generator(rng)
    if count * steps_each < _THREADED_STEPS and count <= most:
        return draw(count, generator)
    blocks = min(2 * math.ceil(max(count * steps_each / _BLOCK_STEPS, count / most) / 2), count)
    entropy = generator.integers(2**63, size=2).tolist()

    cuts = [count * at // blocks for at in range(blocks + 1)]
    jobs = [
        partial(draw, end - start, np.random.default_rng([*entropy, at]))
        for at, (start, end) in enumerate(pairwise(cuts))
    ]
    return np.concatenate(list(run_jobs(jobs, workers, executor, "Resampling")))


def kernel_seed(rng: "np.random.Generator") -> np.uint64:
    return np.uint64(rng.bit_generator.random_raw())


class Repeats(NamedTuple):
    """Values so common that it pays to draw their counts, and the rest."""

    values: Floats
    counts: Floats
    rest: Floats

    @classmethod
    def of(cls, values: Floats) -> "Repeats":
        if values.size < _COMMON:
            return cls(values[:0], values[:0], values)
        distinct, counts = np.unique(values, return_counts=True)
        common = (counts >= _COMMON) | (distinct.size <= 2)
        return cls(
            distinct[common],
            counts[common].astype(float),
            distinct[~common].repeat(counts[~common]),
        )

    @property
    def steps(self) -> int:
        return self.rest.size + _COMMON * self.values.size

    @property
    def size(self) -> float:
        return float(self.counts.sum()) + self.rest.size

    def resampled(self, size: int, count: int, rng: "np.random.Generator") -> tuple[Floats, Floats]:
        """Sum `size` draws with replacement, and their squares, `count` times."""
        left, sums = np.full(count, size), np.zeros((2, count))
        pools = self.counts[::-1].cumsum()[::-1] + self.rest.size
        for value, times, pool in zip(self.values, self.counts, pools, strict=True):
            drawn = _binomial(left, times / pool, rng) if times < pool else left
            if value:
                sums += np.multiply.outer((value, value * value), drawn)
            left = left - drawn
        if self.rest.size:
            from bestarm.stats.resampling.kernels import resampled_sums

            sums += resampled_sums(self.rest, left, kernel_seed(rng))
        return sums[0], sums[1]


def _binomial(trials: Ints, chance: float, rng: "np.random.Generator") -> Ints:
    """Where all have as many trials, it is quicker to draw how often each outcome comes."""
    n = int(trials[0])
    far, mode = reach(n * chance * (1 - chance), NEGLIGIBLE), int(n * chance)
    if 2 * far > trials.size or (trials != n).any():
        return rng.binomial(trials, chance)
    outcomes = np.arange(max(mode - far, 0), min(mode + far, n) + 1)
    logs = np.append(0, np.log((n - outcomes[:-1]) / outcomes[1:] * chance / (1 - chance)).cumsum())
    weights = np.exp(logs - logs.max())
    drawn = outcomes.repeat(rng.multinomial(trials.size, weights / weights.sum()))
    rng.shuffle(drawn)
    return drawn


def resolve(statistic: Statistic) -> str | Callable[..., Any]:
    """Return "mean" or "median" for what has a fast route, else the function itself."""
    if statistic is None or callable(statistic):
        return next((name for known, name in _NAMED.items() if known is statistic), statistic or "")
    choice = check_choice(statistic, "statistic", ("mean", "proportion", "median"))
    return "median" if choice == "median" else "mean"


def takes_one_sample(function: Callable[..., Any]) -> bool:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # built in, such as max
        return True
    positional = [p for p in parameters if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)]
    needed = [p for p in positional if p.default is p.empty]
    return len(needed) == 1 and needed[0].kind != needed[0].VAR_POSITIONAL


def evaluate(function: Callable[..., Any], *samples: Floats) -> float:
    value = function(*samples)
    try:
        if math.isnan(value := float(value)):
            raise TypeError
    except (TypeError, ValueError):
        raise InputError(
            f"The statistic gave {value!r}. It must give one number, for any resample."
        ) from None
    return value


def simulated_pvalue(extreme: SupportsInt, resamples: int) -> tuple[float, float]:
    """Return the p-value and its standard error. The observed data counts too, so p is never 0."""
    p = (int(extreme) + 1) / (resamples + 1)
    return p, math.sqrt(p * (1 - p) / resamples)
