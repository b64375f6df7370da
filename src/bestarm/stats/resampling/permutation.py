"""Permutation tests."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import Any

import numpy as np

from bestarm.core.arrays import Floats, Ints, Seed
from bestarm.core.errors import InputError, check_choice
from bestarm.core.result import UNLISTED, Result
from bestarm.stats.inputs import ALTERNATIVES, as_samples
from bestarm.stats.resampling import random_tables
from bestarm.stats.resampling.draws import (
    Repeats,
    Statistic,
    check_resamples,
    evaluate,
    in_blocks,
    kernel_seed,
    resolve,
    simulated_pvalue,
    takes_one_sample,
)

Draw = Callable[[int, "np.random.Generator"], Floats]
_PYTHON_STEPS = 5000  # what a call of the user's function costs, beside its values


@dataclass(frozen=True, eq=False)
class PermutationResult(Result):
    """A permutation test.

    Attributes:
        method: "exact" if every arrangement was tried, else "simulated".
        standard_error: That of a simulated p-value.
        measure: "mean", "median", or the name of your function.
        distribution: The statistic under each arrangement.
    """

    statistic: float
    pvalue: float
    method: str
    standard_error: float | None
    alternative: str
    n_resamples: int
    measure: str
    is_difference: bool
    paired: bool
    groups: tuple[str, ...]
    distribution: Floats = field(repr=False, metadata=UNLISTED)


def permutation_test(
    *samples: Any,
    statistic: Statistic = None,
    n_resamples: int = 9999,
    alternative: str = "two-sided",
    paired: bool = False,
    rng: Seed = None,
    workers: int | None = None,
) -> PermutationResult:
    """Test whether groups differ, by shuffling their values among them.

    With two groups the statistic is mean(a) − mean(b), and two-sided is twice the smaller tail.
    With more it is the standard deviation of the groups' means, weighted by size, and only its
    upper tail counts. If there are at most `n_resamples` arrangements, all are tried.

    Args:
        *samples: Two or more groups; or one dict or data frame of them.
        statistic: "mean", "median", a function of one group to use in their place, or a function
            of all the groups.
        n_resamples: How many shuffles to draw.
        alternative: "two-sided", "less" or "greater".
        paired: Whether a[i] and b[i] belong together. They are then only swapped with each other,
            and a statistic of one group is applied to a − b.
        rng: A seed or a Generator.
        workers: How many threads to use. By default, one per core.

    Examples:
        >>> permutation_test([3, 5, 0], [4, 0, 1]).pvalue
        0.8
    """
    names, groups = as_samples(samples, paired)
    if len(groups) < 2:
        raise InputError("There is only one group. Give two or more, such as [3, 5], [4, 1].")
    check_choice(alternative, "alternative", ALTERNATIVES)
    draws, measure = check_resamples(n_resamples), resolve(statistic)
    function = _of_all_groups(measure, paired)
    if len(groups) > 2 and alternative == "less" and isinstance(measure, str):
        raise InputError("Three or more groups have no direction. Leave alternative out.")
    observed = evaluate(function, *groups)

    sizes = np.array([group.size for group in groups])
    exact = _log_arrangements(sizes, paired) <= math.log(draws + 0.5)
    if exact:
        null = (_all_swaps if paired else _all_shuffles)(groups, function, measure == "mean")
    elif measure == "mean" or (measure == "median" and not paired):
        fast = (
            _flipped_means
            if paired
            else _shuffled_means
            if measure == "mean"
            else _shuffled_medians
        )
        null = in_blocks(*fast(groups, draws), rng, workers)
    else:  # the user's function may not be safe in threads
        null = in_blocks(
            _by_calls(groups, function, paired), draws, _PYTHON_STEPS + 10 * sizes.sum(), rng, 1
        )

    tolerance = _tolerance(np.concatenate(groups), null, observed)
    tails = {"less": null <= observed + tolerance, "greater": null >= observed - tolerance}
    alternative = "greater" if len(groups) > 2 and alternative == "two-sided" else alternative
    extreme = min(
        int(tail.sum()) for side, tail in tails.items() if alternative in (side, "two-sided")
    )
    tail, error = (max(extreme, 1) / null.size, 0.0) if exact else simulated_pvalue(extreme, draws)
    sides = 2 if alternative == "two-sided" else 1
    return PermutationResult(
        observed,
        min(sides * float(tail), 1.0),
        "exact" if exact else "simulated",
        None if exact else sides * error,
        alternative,
        null.size,
        measure if isinstance(measure, str) else getattr(measure, "__name__", "statistic"),
        function is not measure,
        paired,
        names,
        null,
    )


def _contrast(centres: Floats, sizes: Ints) -> Floats:
    """Compare the groups' centres, which are the last axis."""
    if len(sizes) == 2:
        return centres[..., 0] - centres[..., 1]
    shares, gaps = sizes / sizes.sum(), centres - centres[..., :1]
    spread: Floats = np.sqrt((gaps - (gaps @ shares)[..., None]) ** 2 @ shares)
    return spread


def _of_all_groups(measure: str | Callable[..., Any], paired: bool) -> Callable[..., Any]:
    centre = getattr(np, measure) if isinstance(measure, str) else measure
    if not isinstance(measure, str) and not takes_one_sample(measure):
        return measure
    if paired:
        return lambda a, b: centre(a - b)

    def compare(*groups: Floats) -> Floats:
        origin = groups[0][0] if isinstance(measure, str) else 0  # keeps the digits of large values
        centres = [evaluate(centre, group - origin) for group in groups]
        return _contrast(np.array(centres), np.array([group.size for group in groups]))

    return compare


def _tolerance(values: Floats, null: Floats, observed: float) -> float:
    """Scale the rounding of the data to the statistic, so that ties survive in any unit."""
    spread, finite = values.std(), null[np.isfinite(null)]
    if not spread or not finite.size or not math.isfinite(observed):
        return 0.0 if spread else math.inf
    rounding = 4 * math.sqrt(values.size) * np.abs(values).max() / spread * finite.std()
    return float(np.finfo(float).eps * (rounding + 64 * max(abs(observed), np.abs(finite).mean())))


def _log_arrangements(sizes: Ints, paired: bool) -> float:
    if paired:
        return float(sizes[0] * math.log(2))
    return math.lgamma(sizes.sum() + 1) - sum(math.lgamma(size + 1) for size in sizes)


def _all_swaps(groups: list[Floats], function: Callable[..., Any], is_mean: bool) -> Floats:
    a, b = groups
    if is_mean:
        sums = np.zeros(1)
        for gap in a - b:
            sums = np.concatenate([sums + gap, sums - gap])
        return sums / a.size
    swaps = product((False, True), repeat=a.size)
    return np.array([evaluate(function, np.where(s, b, a), np.where(s, a, b)) for s in swaps])


def _all_shuffles(groups: list[Floats], function: Callable[..., Any], is_mean: bool) -> Floats:
    """List the members of every group but the largest, which gets what is left."""
    values, sizes = np.concatenate(groups), np.array([group.size for group in groups])
    largest = int(sizes.argmax())
    others = np.delete(sizes, largest)
    choices, cuts = _choices(tuple(range(values.size)), others.tolist()), others.cumsum()
    if is_mean:
        values = values - values[0]
        sums = np.add.reduceat(
            values[np.fromiter(choices, (int, (cuts[-1],)))], cuts - others, axis=1
        )
        return _contrast(
            np.insert(sums, largest, values.sum() - sums.sum(axis=1), axis=1) / sizes, sizes
        )
    null = []
    for chosen in map(list, choices):
        parts = np.split(values[chosen], cuts[:-1])
        parts.insert(largest, np.delete(values, chosen))
        null.append(evaluate(function, *parts))
    return np.array(null)


def _choices(pool: tuple[int, ...], sizes: list[int]) -> Iterator[tuple[int, ...]]:
    if len(sizes) == 1:
        return combinations(pool, sizes[0])
    return (
        first + rest
        for first in combinations(pool, sizes[0])
        for rest in _choices(tuple(at for at in pool if at not in first), sizes[1:])
    )


def _shuffled_means(groups: list[Floats], draws: int) -> tuple[Draw, int, float]:
    """How often each common value falls in each group is a random table. The rest are shuffled."""
    values, sizes = (
        np.concatenate(groups) - groups[0][0],
        np.array([group.size for group in groups]),
    )
    repeats, largest, total = Repeats.of(values), int(sizes.argmax()), values.sum()
    rows, columns = (
        np.append(repeats.counts, repeats.rest.size)[
            : repeats.counts.size + bool(repeats.rest.size)
        ],
        1.0 * sizes,
    )
    sampler = random_tables.sampler_for(rows, columns, draws)
    others = np.arange(sizes.size) != largest

    def draw(count: int, rng: "np.random.Generator") -> Floats:
        sums, taken = np.zeros((count, sizes.size)), np.zeros((count, sizes.size), dtype=np.int64)
        for row, group, cell in random_tables.cells_of_tables(rows, columns, count, sampler, rng):
            if row < repeats.values.size:
                sums[:, group] += repeats.values[row] * cell
            else:
                taken[:, group] = cell
        if repeats.rest.size:
            from bestarm.stats.resampling.kernels import shuffled_sums

            sums += shuffled_sums(repeats.rest, taken * others, kernel_seed(rng))
        sums[:, largest] = total - sums @ others
        return _contrast(sums / sizes, sizes)

    return draw, draws, repeats.steps


def _shuffled_medians(groups: list[Floats], draws: int) -> tuple[Draw, int, float]:
    from bestarm.stats.resampling.kernels import shuffled_medians

    ordered, sizes = (
        np.sort(np.concatenate(groups) - groups[0][0]),
        np.array([g.size for g in groups]),
    )

    def draw(count: int, rng: "np.random.Generator") -> Floats:
        return _contrast(shuffled_medians(ordered, sizes, count, kernel_seed(rng)), sizes)

    return draw, draws, 2 * ordered.size


def _flipped_means(groups: list[Floats], draws: int) -> tuple[Draw, int, float]:
    from bestarm.stats.resampling.kernels import flipped_sums

    gaps, pairs = groups[0] - groups[1], groups[0].size
    repeats = Repeats.of(np.abs(gaps[gaps != 0]))

    def draw(count: int, rng: "np.random.Generator") -> Floats:
        sums = flipped_sums(repeats.rest, count, kernel_seed(rng))
        for value, times in zip(repeats.values, repeats.counts, strict=True):
            sums += value * (2 * rng.binomial(int(times), 0.5, count) - times)
        return sums / pairs

    return draw, draws, repeats.steps / 4


def _by_calls(groups: list[Floats], function: Callable[..., Any], paired: bool) -> Draw:
    values, cuts = np.concatenate(groups), np.cumsum([0] + [group.size for group in groups])

    def shuffled(rng: "np.random.Generator") -> list[Floats]:
        if paired:
            swapped = rng.random(groups[0].size) < 0.5
            return [np.where(swapped, groups[1 - at], groups[at]) for at in (0, 1)]
        mixed = rng.permutation(values)
        return [mixed[cuts[at] : cuts[at + 1]] for at in range(len(groups))]

    return lambda count, rng: np.array([evaluate(function, *shuffled(rng)) for _ in range(count)])
