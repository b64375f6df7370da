"""Fisher's exact test: choose the method that the table allows."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc, rel_entr

from bestarm.core.arrays import Floats, Seed
from bestarm.core.errors import InputError, check_choice, check_number
from bestarm.core.result import UNLISTED, Result, plain
from bestarm.stats.classical.intervals import Estimate
from bestarm.stats.exact import hypergeometric, r_by_c, two_by_k
from bestarm.stats.exact.odds_ratio import odds_ratio
from bestarm.stats.inputs import ALTERNATIVES, Table, as_table, without_empty
from bestarm.stats.resampling import random_tables
from bestarm.stats.resampling.draws import check_resamples, simulated_pvalue

# Each is about a second. Counting work, not time, makes the choice depend on the table alone.
_EXACT_WORK = 150_000_000
_NETWORK_STEPS = 1.2e8
_BRACKET_OPERATIONS = 5e9
_INSISTED_WORK, _INSISTED_ROWS = 1e10, 6e7  # a few gigabytes


class PValue(NamedTuple):
    pvalue: float
    method: str = "exact"
    bounds: tuple[float, float] | None = None
    standard_error: float | None = None


@dataclass(frozen=True, eq=False)
class FisherResult(Result):
    """Fisher's exact test.

    Attributes:
        method: "exact"; "bounded", for an estimate within `bounds` that are sure to hold the exact
            value; or "simulated", with its `standard_error`.
    """

    pvalue: float
    method: str
    bounds: tuple[float, float] | None
    standard_error: float | None
    table: Table = field(repr=False, metadata=UNLISTED)
    alternative: str = "two-sided"
    confidence_level: float = field(default=0.95, repr=False, metadata=UNLISTED)

    @property
    def statistic(self) -> float:
        """As in scipy: the sample odds ratio for 2×2, else the table's probability."""
        if (counts := self.table.counts).shape != (2, 2):
            return math.exp(r_by_c.log_probability(counts))
        (a, b), (c, d) = counts.tolist()
        return float(a * d / (b * c)) if b * c else math.inf if a * d else 1.0

    @property
    def odds_ratio(self) -> float | None:
        """For 2×2, the likeliest odds ratio given the margins; None if a margin is empty."""
        return None if self._odds is None or math.isnan(self._odds.value) else self._odds.value

    @property
    def odds_ratio_interval(self) -> tuple[float, float] | None:
        """For 2×2, the exact interval at `confidence_level`."""
        return None if self._odds is None else (self._odds.low, self._odds.high)

    @cached_property
    def _odds(self) -> Estimate | None:
        counts = self.table.counts
        return (
            odds_ratio(counts, self.alternative, self.confidence_level)
            if counts.shape == (2, 2)
            else None
        )

    def to_dict(self) -> dict[str, Any]:
        derived = {
            name: getattr(self, name) for name in ("statistic", "odds_ratio", "odds_ratio_interval")
        }
        more: dict[str, Any] = plain(
            derived | {"rows": self.table.rows, "columns": self.table.columns}
        )
        return super().to_dict() | more


def fisher_exact(
    table: Any,
    alternative: str = "two-sided",
    n_resamples: int | None = None,
    *,
    method: str = "auto",
    confidence_level: float = 0.95,
    rng: Seed = 0,
    workers: int | None = None,
) -> FisherResult:
    """Test any table of counts for independence, with both margins held fixed.

    The p-value is the chance of a table no likelier than this one. It is exact where that takes
    about a second or less; otherwise it is bounded or simulated, and `.method` says which.

    Args:
        table: Counts, as lists, an array or a data frame.
        alternative: "two-sided"; for 2×2 also "less" or "greater", of the odds ratio against 1.
        n_resamples: Simulate, with this many random tables.
        method: "auto", or insist on "exact" or "simulated".
        confidence_level: That of the odds ratio's interval.
        rng: A seed or a Generator. The default gives the same answer on every call.
        workers: How many threads a simulation uses. By default, one per core.

    Examples:
        >>> round(fisher_exact([[14, 8, 12], [986, 992, 988]]).pvalue, 6)
        0.482414
    """
    read = as_table(table)
    counts = read.counts
    check_choice(method, "method", ("auto", "exact", "simulated"))
    check_number(confidence_level, "confidence_level", 0, 1, ends=False)
    if method == "exact" and n_resamples is not None:
        raise InputError("The exact method draws no tables. Drop method or n_resamples.")
    if check_choice(alternative, "alternative", ALTERNATIVES) != "two-sided" and counts.shape != (
        2,
        2,
    ):
        raise InputError("A one-sided test needs a 2×2 table. Use two-sided for a larger one.")
    if len(counts) < 2:
        raise InputError("The table has one row. Give two or more, or use chi_square for a fit.")
    if method == "simulated" or n_resamples is not None:
        draws = (
            random_tables.default_tables(counts.size)
            if n_resamples is None
            else check_resamples(n_resamples)
        )
        found = _simulated(counts, draws, alternative, rng, workers)
    elif alternative != "two-sided":
        found = PValue(hypergeometric.tails(*counts.ravel().tolist())[alternative == "greater"])
    else:
        found = two_sided(counts, math.inf if method == "exact" else 1.0, rng, workers)
    return FisherResult(*found, read, alternative, confidence_level)


def two_sided(
    counts: Floats, effort: float = 1.0, rng: Seed = 0, workers: int | None = None
) -> PValue:
    """`effort` is about the seconds to spend; infinity insists on the exact value."""
    counts = without_empty(counts)
    if min(counts.shape) < 2:
        return PValue(1.0)
    if counts.shape == (2, 2):
        return PValue(hypergeometric.two_sided(*counts.ravel().tolist()))
    counts, insists = counts if counts.shape[0] <= counts.shape[1] else counts.T, math.isinf(effort)
    budget = np.array([_NETWORK_STEPS * effort, _INSISTED_ROWS if insists else 8e6, 0])
    run = _interruptible if insists else lambda work, _: work()
    if len(counts) > 2:
        if (exact := run(lambda: r_by_c.exact(counts, budget), budget)) is not None:
            return PValue(exact)
    elif problem := two_by_k.pose(counts):
        if problem.line <= 0:
            return PValue(1.0)
        if (work := problem.work()) <= min(_EXACT_WORK * effort, _INSISTED_WORK):
            return PValue(run(lambda: two_by_k.exact(problem, work, budget), budget))
        if not insists and (found := two_by_k.bracket(problem, _BRACKET_OPERATIONS * effort)):
            return PValue(found[0], "bounded", found[1:])

    # No table counts for more than the observed one, which settles a p-value too small to simulate.
    lowest = r_by_c.log_probability(counts)
    highest = lowest + r_by_c.log_table_count(counts)
    if highest < -hypergeometric.UNDERFLOW:
        return PValue(0.0)
    if insists:
        raise InputError(
            "An exact p-value for this table would take too much memory. Leave method out, for a "
            "bounded or simulated one."
        )
    draws = random_tables.default_tables(counts.size, effort)
    if highest < -math.log(draws):
        slack = 1e-14 * math.lgamma(counts.sum() + 1)
        low, high = math.exp(lowest - slack), math.exp(highest + slack)
        deviance = (
            2
            * rel_entr(
                counts, np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
            ).sum()
        )
        estimate = float(chdtrc((counts.shape[0] - 1) * (counts.shape[1] - 1), deviance))
        return PValue(min(max(estimate, low), high), "bounded", (low, high))
    return _simulated(counts, draws, "two-sided", rng, workers)


def _interruptible(work: Callable[[], Any], budget: Floats) -> Any:
    """A kernel cannot hear Ctrl-C, so it runs in a thread and watches the budget's flag."""
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(work).result()
        finally:
            budget[2] = 1


def _simulated(
    counts: Floats, draws: int, alternative: str, rng: Seed, workers: int | None
) -> PValue:
    counts = without_empty(counts)
    if min(counts.shape) < 2:
        return PValue(1.0, "simulated", standard_error=0.0)
    most = np.minimum.outer(counts.sum(axis=1), counts.sum(axis=0)).max()
    table = random_tables.log_factorials(most) if most <= draws * counts.size else None

    def term(row: int, column: int, cell: Floats) -> Floats:
        """How much more extreme this cell makes a table than the observed one."""
        seen: float = counts[row, column]
        if alternative != "two-sided":
            return (cell - seen) * ((row == column == 0) * (1 if alternative == "greater" else -1))
        if table is None:
            return random_tables.log_factorial_gain(seen, cell - seen)
        gains: Floats = table.take(cell.astype(np.intp), mode="clip")
        gains -= table[int(seen)]
        return gains

    excess = random_tables.sums_over_tables(counts, term, draws, rng, workers)
    pvalue, error = simulated_pvalue(np.count_nonzero(excess >= -1e-7), draws)
    return PValue(pvalue, "simulated", standard_error=error)
