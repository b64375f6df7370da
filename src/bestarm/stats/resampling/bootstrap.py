"""Bootstrap confidence intervals."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from bestarm.core.arrays import Floats, Seed, divide
from bestarm.core.errors import InputError, check_choice, check_number
from bestarm.core.result import UNLISTED, Result
from bestarm.stats.inputs import as_samples
from bestarm.stats.resampling.draws import (
    Repeats,
    Statistic,
    check_resamples,
    evaluate,
    in_blocks,
    resolve,
    takes_one_sample,
)

_JACKKNIFE_PARTS = 1000


@dataclass(frozen=True, eq=False)
class BootstrapResult(Result):
    """A bootstrap interval.

    Attributes:
        measure: "mean", "median", or the name of your function.
        constant: The groups whose values are all alike. Their own uncertainty is not in the interval.
        distribution: The statistic in each resample.
    """

    statistic: float
    low: float
    high: float
    standard_error: float
    confidence_level: float
    method: str
    n_resamples: int
    measure: str
    groups: tuple[str, ...]
    is_difference: bool
    constant: tuple[str, ...]
    distribution: Floats = field(repr=False, metadata=UNLISTED)


def bootstrap(
    a: Any,
    b: Any = None,
    n_resamples: int = 9999,
    *,
    statistic: Statistic = None,
    confidence_level: float = 0.95,
    method: str = "bca",
    paired: bool = False,
    rng: Seed = None,
    workers: int | None = None,
) -> BootstrapResult:
    """Give a confidence interval for mean(a), or for mean(a) − mean(b).

    Args:
        a: The values; or a dict or data frame of one or two groups.
        b: The values to compare with.
        n_resamples: How many resamples to draw.
        statistic: "mean", "median", a function of one group to use in their place, or a function
            of both groups.
        confidence_level: How often such an interval holds the truth.
        method: "bca" corrects for bias and skew; "percentile" does not.
        paired: Whether a[i] and b[i] belong together. A statistic of one group then sees a − b.
        rng: A seed or a Generator.
        workers: How many threads to use. By default, one per core.

    Examples:
        >>> result = bootstrap(range(101), rng=0)
        >>> result.statistic, round(result.low), round(result.high)
        (50.0, 44, 56)
    """
    names, groups = as_samples([a] if b is None else [a, b], paired)
    if len(groups) > 2:
        raise InputError(
            f"There are {len(groups)} groups. The bootstrap takes one, or two to compare."
        )
    draws, measure = check_resamples(n_resamples), resolve(statistic)
    level = check_number(confidence_level, "confidence_level", 0, 1, ends=False)
    method = check_choice(str(method).lower(), "method", ("bca", "percentile"))
    of_one = isinstance(measure, str) or takes_one_sample(measure)
    constant = tuple(name for name, group in zip(names, groups, strict=True) if not np.ptp(group))
    if paired and of_one:
        groups = [groups[0] - groups[1]]

    # Built-in statistics work about an origin, which keeps the digits of large values.
    origin = float(groups[0][0]) if isinstance(measure, str) else 0.0
    groups = [group - origin for group in groups]
    plan = (
        _built_in(groups, measure)
        if isinstance(measure, str)
        else _own(groups, measure, of_one, paired)
    )
    distribution = in_blocks(
        plan.draw, draws, plan.steps, rng, workers if isinstance(measure, str) else 1
    )
    if not np.isfinite(distribution).all():
        raise InputError("The statistic is infinite for some resamples. Choose one that is not.")
    levels = np.array([1 - level, 1 + level]) / 2
    if method == "bca":
        levels = _corrected(levels, plan, distribution)
    ordered, shift = np.sort(distribution), origin * (len(groups) == 1)
    low, high = np.interp(levels * (draws - 1), np.arange(draws), ordered) + shift
    return BootstrapResult(
        plan.observed + shift,
        float(low),
        float(high),
        float(distribution.std(ddof=min(draws - 1, 1))),
        level,
        method,
        draws,
        measure if isinstance(measure, str) else getattr(measure, "__name__", "statistic"),
        names,
        of_one and len(names) == 2,
        constant,
        distribution + shift,
    )


@dataclass(frozen=True)
class _Plan:
    observed: float
    draw: Callable[[int, "np.random.Generator"], Floats]
    steps: float
    jackknife: Callable[[], list[Floats]]  # for each group, the statistic with each part left out


def _corrected(levels: Floats, plan: _Plan, distribution: Floats) -> Floats:
    """Efron's bias correction and acceleration. Resamples that tie count half."""
    gaps, size = distribution - plan.observed, distribution.size
    tolerance = 1e-9 * np.abs(gaps).max()
    below = (np.count_nonzero(gaps < -tolerance) + np.count_nonzero(gaps <= tolerance)) / 2
    bias = ndtri(min(max(below, 0.5), size - 0.5) / size)
    influence = np.concatenate(
        [(left.mean() - left) * (1 - 1 / left.size) for left in plan.jackknife()]
    )
    influence = divide(influence, np.abs(influence).max())
    acceleration = divide((influence**2 @ influence), 6 * (influence @ influence) ** 1.5)
    z = bias + ndtri(levels)
    corrected: Floats = ndtr(bias + z / np.maximum(1 - acceleration * z, 1e-9))
    return corrected


def _built_in(groups: list[Floats], measure: str) -> _Plan:
    signs, is_mean = (1, -1)[: len(groups)], measure == "mean"
    prepared: list[Any] = [Repeats.of(group) if is_mean else np.sort(group) for group in groups]
    draw_one: Any = _means if is_mean else _medians

    def draw(count: int, rng: "np.random.Generator") -> Floats:
        first, *second = (draw_one(own, count, rng) for own in prepared)
        difference: Floats = first - second[0] if second else first
        return difference

    def jackknife() -> list[Floats]:
        if is_mean:
            return [
                -sign * group / max(group.size - 1, 1)
                for sign, group in zip(signs, groups, strict=True)
            ]
        return [sign * _medians_less_one(own) for sign, own in zip(signs, prepared, strict=True)]

    observed = sum(
        sign * float(getattr(np, measure)(g)) for sign, g in zip(signs, groups, strict=True)
    )
    return _Plan(
        observed, draw, sum(own.steps / 2 for own in prepared) if is_mean else 100, jackknife
    )


def _means(repeats: Repeats, count: int, rng: "np.random.Generator") -> Floats:
    return repeats.resampled(round(repeats.size), count, rng)[0] / repeats.size


def _medians(ordered: Floats, count: int, rng: "np.random.Generator") -> Floats:
    """The middle of n uniform draws is Beta, so a resample's median needs no resample."""
    size, rank = ordered.size, (ordered.size + 1) // 2
    lower = rng.beta(rank, size + 1 - rank, count)
    upper = lower if size % 2 else 1 - (1 - lower) * rng.random(count) ** (1 / (size - rank))
    ranks = (size * np.stack([lower, upper])).astype(np.int64)
    return np.asarray(ordered.take(ranks, mode="clip").mean(axis=0))


def _medians_less_one(ordered: Floats) -> Floats:
    if ordered.size == 1:
        return ordered
    left_out, ranks = np.arange(ordered.size), ((ordered.size - 2) // 2, (ordered.size - 1) // 2)
    return np.asarray(np.mean([ordered[rank + (left_out <= rank)] for rank in ranks], axis=0))


def _own(groups: list[Floats], measure: Callable[..., Any], of_one: bool, paired: bool) -> _Plan:
    function: Callable[..., float] = partial(evaluate, measure)
    if of_one and len(groups) == 2:
        one = function
        function = lambda a, b: one(a) - one(b)  # noqa: E731
    # Groups that are resampled together, as rows of one array.
    units = [np.stack(groups)] if paired else [group[None] for group in groups]

    def of_units(parts: list[Floats]) -> float:
        return function(*(row for part in parts for row in part))

    def draw(count: int, rng: "np.random.Generator") -> Floats:
        def resample(unit: Floats) -> Floats:
            return np.asarray(unit.take(rng.integers(unit.shape[1], size=unit.shape[1]), axis=1))

        return np.array([of_units([resample(unit) for unit in units]) for _ in range(count)])

    def jackknife() -> list[Floats]:
        """A large group is left out in parts, so that this costs less than the resamples do."""
        values = []
        for at, unit in enumerate(units):
            order = np.random.default_rng(0).permutation(unit.shape[1])
            parts = (
                np.array_split(order, min(order.size, _JACKKNIFE_PARTS))
                if order.size > 1
                else [order[:0]]
            )
            values.append(
                np.array(
                    [
                        of_units([*units[:at], np.delete(unit, part, axis=1), *units[at + 1 :]])
                        for part in parts
                    ]
                )
            )
        return values

    return _Plan(of_units(units), draw, 5000 + 10 * sum(unit.size for unit in units), jackknife)
