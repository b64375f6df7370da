"""Pearson's chi-square test."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import chdtrc

from bestarm.core.arrays import Floats, Seed, divide
from bestarm.core.errors import InputError, check_choice
from bestarm.core.result import UNLISTED, Result
from bestarm.stats.exact.hypergeometric import log_weights
from bestarm.stats.inputs import Labels, aligned, as_numbers, as_table, without_empty
from bestarm.stats.resampling import random_tables
from bestarm.stats.resampling.draws import check_resamples, in_blocks, simulated_pvalue

_TIE = 1 - 1e-10


@dataclass(frozen=True)
class Pearson(Result):
    statistic: float
    pvalue: float
    dof: int


@dataclass(frozen=True, eq=False)
class ChiSquareResult(Pearson):
    """A chi-square test.

    Attributes:
        method: Where the p-value is from: "asymptotic" (the chi-square curve), "exact" or "simulated".
        standard_error: That of a simulated p-value.
        effect_size: Cramér's V; for one row, Cohen's w.
        residuals: Pearson's: (observed − expected) / √expected.
        distribution: The statistic in each random table, if simulated.
    """

    method: str
    standard_error: float | None
    effect_size: float
    observed: Floats = field(repr=False)
    expected: Floats = field(repr=False)
    residuals: Floats = field(repr=False)
    rows: Labels = field(repr=False)
    columns: Labels = field(repr=False)
    distribution: Floats | None = field(repr=False, metadata=UNLISTED)


def chi_square(
    table: Any,
    correction: bool = False,
    n_resamples: int | None = None,
    *,
    expected: Any = None,
    method: str = "auto",
    rng: Seed = 0,
    workers: int | None = None,
) -> ChiSquareResult:
    """Test whether a table's rows and columns are independent, or how well one row fits.

    The chi-square curve is poor if an expected count is under 1, or a fifth of them are under 5.
    The p-value is then exact for 2×2, and otherwise from random tables with the same margins.

    Args:
        table: Counts, as lists, an array or a data frame.
        correction: Whether to use Yates' correction, for one degree of freedom, with the curve.
        n_resamples: Get the p-value from this many random tables.
        expected: For one row, the expected counts or shares. By default they are equal.
        method: "auto", or "asymptotic" to insist on the curve.
        rng: A seed or a Generator.
        workers: How many threads to use. By default, one per core.

    Examples:
        >>> round(chi_square([[14, 8, 12], [986, 992, 988]]).pvalue, 4)
        0.4348
    """
    counts, rows, columns = as_table(table)
    if check_choice(method, "method", ("auto", "asymptotic")) == "asymptotic" and n_resamples:
        raise InputError("The asymptotic method draws no tables. Drop method or n_resamples.")
    one_row, total = len(counts) == 1, counts.sum()
    if expected is not None and not one_row:
        raise InputError("expected is for a single row of counts. Drop it, or give one row.")
    due = (
        total * _shares(aligned(expected, columns, "expected"), counts[0])[None]
        if one_row
        else _independent(counts)
    )
    dof = np.count_nonzero(due) - 1 if one_row else _dof(counts)
    correction = correction and dof == 1 and n_resamples is None
    statistic, pvalue, dof = vars(_pearson(counts, due, max(int(dof), 0), correction)).values()

    sparse = dof > 0 and (due[due > 0].min() < 1 or np.mean(due[due > 0] < 5) > 0.2)
    how, error, distribution = "asymptotic", None, None
    if n_resamples is not None or (sparse and method == "auto" and not correction):
        if n_resamples is None and dof == 1 and not one_row:
            how, pvalue = "exact", _exact_two_by_two(without_empty(counts))
        else:
            draws = (
                random_tables.default_tables(counts.size)
                if n_resamples is None
                else check_resamples(n_resamples)
            )
            distribution = _resampled(counts, due, draws, rng, workers) if dof else np.zeros(draws)
            how = "simulated"
            pvalue, error = simulated_pvalue(
                np.count_nonzero(distribution >= statistic * _TIE - 1e-12), draws
            )
    residuals = divide(counts - due, np.sqrt(due))
    sides = 1 if one_row else max(min(without_empty(counts).shape) - 1, 1)
    effect = math.sqrt((residuals**2).sum() / (max(total, 1) * sides))
    return ChiSquareResult(
        statistic,
        pvalue,
        dof,
        how,
        error,
        effect,
        counts,
        due,
        residuals,
        rows,
        columns,
        distribution,
    )


def independence(counts: Floats) -> Pearson:
    return _pearson(counts, _independent(counts), _dof(counts))


def goodness_of_fit(counts: Floats, shares: Floats) -> Pearson:
    return _pearson(counts, counts.sum() * shares, int(np.count_nonzero(shares)) - 1)


def _independent(counts: Floats) -> Floats:
    expected: Floats = counts.sum(axis=1, keepdims=True) * (
        counts.sum(axis=0) / max(counts.sum(), 1)
    )
    return expected


def _dof(counts: Floats) -> int:
    return math.prod(max(side - 1, 0) for side in without_empty(counts).shape)


def _pearson(counts: Floats, expected: Floats, dof: int, correction: bool = False) -> Pearson:
    gap = np.abs(counts - expected)
    if correction:
        gap = np.maximum(gap - 0.5, 0)  # Yates' half unit must not overshoot the gap
    statistic = float(divide(gap * gap, expected).sum()) if dof else 0.0
    return Pearson(statistic, float(chdtrc(dof, statistic)) if dof else 1.0, dof)


def _shares(expected: Any, counts: Floats) -> Floats:
    shares = np.ones_like(counts) if expected is None else as_numbers(expected, "expected")
    if (
        shares.shape != counts.shape
        or shares.min() < 0
        or not shares.any()
        or counts[shares == 0].any()
    ):
        raise InputError(
            f"expected needs {counts.size} shares, positive wherever there is a count."
        )
    return shares / float(shares.sum())


def _exact_two_by_two(counts: Floats) -> float:
    """With fixed margins the statistic grows with the distance of one cell from its expected count."""
    (a, b), (c, d) = counts.tolist()
    logs, at = log_weights(a, b, c, d)
    gaps = np.abs(np.arange(logs.size) - at + (a * d - b * c) / (a + b + c + d))
    return min(float(np.exp(logs[gaps >= gaps[at] * _TIE]).sum() / np.exp(logs).sum()), 1.0)


def _resampled(counts: Floats, due: Floats, draws: int, rng: Seed, workers: int | None) -> Floats:
    if len(counts) == 1:
        due, total = due[due > 0], int(counts.sum())

        def draw(size: int, rng: "np.random.Generator") -> Floats:
            statistics: Floats = (rng.multinomial(total, due / total, size) - due) ** 2 @ (1 / due)
            return statistics

        return in_blocks(draw, draws, 30 * due.size, rng, workers)
    due = without_empty(due)

    def term(row: int, column: int, cell: Floats) -> Floats:
        gap: Floats = cell - due[row, column]
        gap *= gap
        gap *= 1 / due[row, column]
        return gap

    return random_tables.sums_over_tables(without_empty(counts), term, draws, rng, workers)
