"""Power by resampling: draw a sample from each box, run the test, repeat, and count."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, stdtr

from bestarm.core.arrays import Floats, Seed, divide
from bestarm.core.errors import (
    InputError,
    as_fraction,
    check_alpha,
    check_choice,
    check_number,
    check_whole,
)
from bestarm.core.options import option
from bestarm.core.result import UNLISTED, Result, plain
from bestarm.planning.boxes import Box
from bestarm.planning.inputs import as_lift
from bestarm.stats.classical.means import welch_error
from bestarm.stats.classical.pairwise import pooled_z
from bestarm.stats.classical.power import least
from bestarm.stats.exact import hypergeometric
from bestarm.stats.inputs import ALTERNATIVES, as_generator
from bestarm.stats.resampling.draws import MAX_RESAMPLES, evaluate, in_blocks, kernel_seed

TESTS = ("permutation", "z", "welch", "chi-square", "fisher")
_SHUFFLES = 1999
_MOST_PER_ARM = 10**8
_MOST_SEARCH_STEPS = 3e10


class Point(NamedTuple):
    per_arm: int
    power: float
    standard_error: float


@dataclass(frozen=True)
class Trial:
    """One way to draw two samples and test them. "greater" means that box b is higher."""

    a: Box
    b: Box
    test: str | Callable[..., Any]
    alternative: str
    alpha: float
    per_arm: int = 0

    @property
    def is_rate(self) -> bool:
        return self.a.values is None and self.b.values is None

    @cached_property
    def shuffles(self) -> bool:
        """In large samples the shuffled differences follow the t curve, so none need be drawn."""
        kurtosis = max(self.a.moment(4), self.b.moment(4)) if self.test == "permutation" else 0
        return (
            self.test == "permutation"
            and not self.is_rate
            and self.per_arm < max(200, 30 * kurtosis)
        )

    @property
    def steps(self) -> float:
        if callable(self.test):
            return 50_000 + 20 * self.per_arm
        drawing = self.a.steps(self.per_arm) + self.b.steps(self.per_arm)
        return drawing * (300 if self.shuffles else 1) + 100

    def __call__(self, count: int, rng: "np.random.Generator") -> Floats:
        """Return 1 for each of `count` trials in which the test rejects, else 0."""
        n, test = self.per_arm, self.test
        if callable(test):

            def pvalue(a: Floats, b: Floats) -> Any:
                p = getattr(result := test(a, b), "pvalue", result)
                return 1 if isinstance(p, float) and math.isnan(p) else p  # as for equal values

            found = np.array(
                [
                    evaluate(pvalue, self.a.sample(n, rng), self.b.sample(n, rng))
                    for _ in range(count)
                ]
            )
            if found.min() < 0 or found.max() > 1:
                raise InputError("The test gave a number outside 0 to 1. It must give a p-value.")
        else:
            less, greater = self._shuffled(count, rng) if self.shuffles else self._tails(count, rng)
            both = np.minimum(less, greater) * 2
            found = {"less": less, "greater": greater}.get(self.alternative, both)
        return np.asarray(found <= self.alpha, dtype=np.float64)

    def _tails(self, count: int, rng: "np.random.Generator") -> tuple[Floats, Floats]:
        n = float(self.per_arm)
        a, b = (box.summaries(self.per_arm, count, rng) for box in (self.a, self.b))
        if self.is_rate and self.test in ("fisher", "permutation"):
            # With equal arms, Fisher's two-sided p is twice the smaller tail, as a permutation's is.
            keys, at = np.unique(b.total + 1j * a.total, return_inverse=True)
            tails = np.array(
                [
                    hypergeometric.tails(k.real, k.imag, n - k.real, n - k.imag)
                    for k in keys.tolist()
                ]
            )
            return tails[at, 0], tails[at, 1]
        if self.is_rate and self.test != "welch":
            greater = ndtr(-pooled_z(b.total, n, a.total, n))
        else:
            error, dof = welch_error(n, a.squares, n, b.squares)
            t = divide(a.total - b.total, n * error)
            greater = (
                ndtr(t)
                if self.test == "z"
                else stdtr(dof if self.test == "welch" else 2 * n - 2, t)
            )
            greater = np.where((error == 0) & (a.total != b.total), a.total > b.total, greater)
        return 1 - greater, greater

    def _shuffled(self, count: int, rng: "np.random.Generator") -> tuple[Floats, Floats]:
        from bestarm.stats.resampling.kernels import permutation_pvalues

        ones = np.arange(100_000) + 0.5
        a, b = (
            1.0 * (ones < box.mean * ones.size) if box.values is None else box.values
            for box in (self.a, self.b)
        )
        origin, level = np.median(a), self.alpha / (2 if self.alternative == "two-sided" else 1)
        shuffles = max(_SHUFFLES, int(20 / level))
        less, greater = permutation_pvalues(
            a - origin, b - origin, self.per_arm, count, shuffles, level, kernel_seed(rng)
        ).T
        return less, greater


@dataclass(frozen=True)
class _Sampler:
    """Simulates a trial at any size, with the same random numbers for each."""

    trial: Trial
    runs: int
    seed: int
    workers: int | None
    executor: Executor | None
    points: dict[int, Point] = field(default_factory=dict)

    def __call__(self, size: int) -> Point:
        if size not in self.points:
            sized = replace(self.trial, per_arm=size)
            rejected = in_blocks(
                sized, self.runs, sized.steps, self.seed, self.workers, executor=self.executor
            )
            share = float(rejected.mean())
            self.points[size] = Point(size, share, math.sqrt(share * (1 - share) / self.runs))
        return self.points[size]


@dataclass(frozen=True, eq=False)
class Power(Result):
    """The share of simulated tests that rejected, with its standard error."""

    power: float
    standard_error: float
    per_arm: int
    test: str
    alternative: str
    alpha: float
    n_simulations: int
    means: tuple[float, float]
    at_size: Callable[[int], Point] = field(repr=False, metadata=UNLISTED)

    @cached_property
    def curve(self) -> tuple[Point, ...]:
        """The power from a quarter of `per_arm` to four times it. It is simulated when first read."""
        sizes = {max(round(self.per_arm * factor), 2) for factor in (0.25, 0.5, 0.75, 1, 1.5, 2, 4)}
        return tuple(map(self.at_size, sorted(sizes)))

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"curve": plain(self.curve)}


def power(
    box_a: Any,
    box_b: Any = None,
    per_arm: int | None = None,
    *,
    effect: float | None = None,
    lift: float | str | None = None,
    power: float | str | None = None,
    test: str | Callable[..., Any] = "permutation",
    alpha: float | str = 0.05,
    alternative: str = "two-sided",
    n_simulations: int = 10_000,
    rng: Seed = None,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Power:
    """Estimate a test's power by drawing samples from boxes of outcomes.

    Args:
        box_a: Past outcomes; or a rate, for a box of 0 and 1.
        box_b: The outcomes hoped for.
        per_arm: The size of each sample. Without it, the size that reaches `power` is found.
        effect: Instead of `box_b`, an amount to add to each value of `box_a`, or to its rate.
        lift: Instead of `box_b`, a relative change to each value of `box_a`, or to its rate.
        power: The power to reach. By default 80%.
        test: "permutation", "z", "welch", "chi-square", "fisher", or a function of two samples
            that returns a p-value, or a result with `.pvalue`.
        alpha: The test's level.
        alternative: "two-sided"; or "greater" or "less", for box b against box a.
        n_simulations: How many pairs of samples to draw.
        rng: A seed or a Generator. It gives the same result for any `workers` or `executor`.
        workers: How many threads to use. By default, one per core.
        executor: Where to run instead of threads, such as a Dask client's `get_executor()`.

    Examples:
        >>> round(power(0.2, 0.33, per_arm=25, test="z", n_simulations=200_000, rng=0).power, 2)
        0.19
    """
    a = Box.of(box_a, "The first box")
    name = (
        test
        if callable(test)
        else check_choice(str(test).replace("_", "-").lower(), option("test"), TESTS)
    )
    level = check_alpha(alpha)
    trial = Trial(
        a,
        _second_box(a, box_b, effect, lift),
        name,
        check_choice(alternative, option("alternative"), ALTERNATIVES),
        level,
    )
    if name in ("chi-square", "fisher") and not trial.is_rate:
        raise InputError(
            f"The {name} test needs boxes of 0 and 1. For values, use {option('test', 'permutation')}."
        )
    if per_arm is not None and power is not None:
        raise InputError(
            f"Both the size and the power are given. Drop one: {option('per_arm', 25)}, or "
            f"{option('power', '80%')}."
        )
    runs, seed = (
        check_whole(n_simulations, "n_simulations", 1, MAX_RESAMPLES),
        int(as_generator(rng).integers(2**63)),
    )
    threads = (
        1 if callable(test) and workers is None else workers
    )  # the user's function may not be safe in threads
    at_size = _Sampler(trial, runs, seed, threads, executor)
    size = (
        _size_for(trial, at_size, power, runs)
        if per_arm is None
        else check_whole(per_arm, option("per_arm"), 2, _MOST_PER_ARM)
    )
    _, share, error = at_size(size)
    label = name if isinstance(name, str) else getattr(name, "__name__", "your test")
    return Power(
        share, error, size, label, alternative, level, runs, (a.mean, trial.b.mean), at_size
    )


def _second_box(a: Box, box_b: Any, effect: float | None, lift: float | str | None) -> Box:
    if sum(given is not None for given in (box_b, effect, lift)) != 1:
        raise InputError(
            f"Give exactly one of a second box, {option('effect')} and {option('lift')}. For "
            f"example: {option('effect', 25)}."
        )
    if box_b is not None:
        return Box.of(box_b, "The second box")
    mean = (
        a.mean + check_number(effect, option("effect"))
        if lift is None
        else a.mean + abs(a.mean) * as_lift(lift)
    )
    if a.values is None and not 0 <= mean <= 1:
        raise InputError(
            f"That gives a rate of {mean:.1%}, outside 0 to 100%. For example: {option('effect', 0.02)}."
        )
    return a.moved_to(mean, scale=lift is not None and a.scales)


def _size_for(
    trial: Trial, at_size: Callable[[int], Point], power: float | str | None, runs: int
) -> int:
    wanted = check_number(
        as_fraction(0.8 if power is None else power, option("power")),
        option("power"),
        trial.alpha,
        1,
        ends=False,
    )
    variance = sum(
        b.mean * (1 - b.mean) if b.values is None else float(b.values.var())
        for b in (trial.a, trial.b)
    )
    gap = trial.b.mean - trial.a.mean
    if (
        not callable(trial.test)
        and gap * {"less": -1, "greater": 1}.get(trial.alternative, gap) <= 0
    ):
        raise InputError(
            f"The boxes do not differ in the direction tested, so no size is enough. For example: "
            f"{option('lift', '10%')}."
        )
    guess = 7.85 * variance / gap**2 if gap else 30
    dense = max(box.repeats.rest.size / box.repeats.size for box in (trial.a, trial.b))
    most = min(
        _MOST_PER_ARM, _MOST_SEARCH_STEPS / runs / (20 if callable(trial.test) else dense + 1e-9)
    )
    found = (
        None
        if guess > 2 * most
        else least(lambda n: at_size(int(n)).power, wanted, guess, 2, int(most), 0.01, whole=True)
    )
    if found is None:
        raise InputError(
            f"That power needs over {most:,.0f} an arm, too many to resample. Use the "
            "formula, or a larger effect."
        )
    return int(found)
