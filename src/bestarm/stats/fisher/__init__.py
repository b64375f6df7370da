"""Fisher's exact test: choose the method that the table allows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import gammaln

from bestarm.arrays import Floats, Seed
from bestarm.errors import InputError, check_choice
from bestarm.result import Result
from bestarm.stats.fisher import two_by_k, two_by_two
from bestarm.stats.inputs import ALTERNATIVES, as_generator, as_table, without_empty

_NUMPY_WORK = 300_000
_EXACT_WORK = 150_000_000
_BRACKET_OPERATIONS = 5e9
_RESAMPLES = 99_999


@dataclass(frozen=True)
class FisherResult(Result):
    pvalue: float
    method: str
    bounds: tuple[float, float] | None = None
    standard_error: float | None = None


def fisher_exact(table: Any, alternative: str = "two-sided", *, rng: Seed = 0) -> FisherResult:
    """Test a 2×k table of counts for independence.

    Examples:
        >>> round(fisher_exact([[14, 8, 12], [986, 992, 988]]).pvalue, 6)
        0.482414
    """
    counts = as_table(table).counts
    if check_choice(alternative, "alternative", ALTERNATIVES) != "two-sided":
        if counts.shape != (2, 2):
            raise InputError("A one-sided test needs a 2×2 table. Use two-sided for a larger one.")
        tails = two_by_two.tails(*counts.ravel().tolist())
        return FisherResult(tails[alternative == "greater"], "exact")
    return two_sided(counts, rng=rng)


def two_sided(counts: Floats, effort: float = 1.0, rng: Seed = 0) -> FisherResult:
    counts = without_empty(counts)
    if min(counts.shape) < 2:
        return FisherResult(1.0, "exact")
    if counts.shape == (2, 2):
        return FisherResult(two_by_two.two_sided(*counts.ravel().tolist()), "exact")
    counts = counts if len(counts) == 2 else counts.T
    if len(counts) > 2:
        raise InputError("The table needs two rows or two columns.")
    if problem := two_by_k.pose(counts):
        if problem.line <= 0:
            return FisherResult(1.0, "exact")
        work = problem.work(_NUMPY_WORK)
        if work <= _NUMPY_WORK:
            return FisherResult(two_by_k.join_small(problem), "exact")
        if work <= _EXACT_WORK * effort:
            return FisherResult(two_by_k.join_large(problem), "exact")
        if found := two_by_k.bracket(problem, _BRACKET_OPERATIONS * effort):
            return FisherResult(found[0], "bounded", found[1:])
    n, draws = counts.sum(axis=0).astype(np.int64), int(_RESAMPLES * effort)
    x = as_generator(rng).multivariate_hypergeometric(n, int(counts[0].sum()), draws)
    costs = (gammaln(x + 1) + gammaln(n - x + 1)).sum(axis=1)
    p = float((costs >= gammaln(counts + 1).sum() * (1 - 1e-13)).sum() + 1) / (draws + 1)
    return FisherResult(p, "simulated", standard_error=math.sqrt(p * (1 - p) / draws))
