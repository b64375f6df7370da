"""The 2×k table. Its log-probability is a sum of one cost per arm, so halves can be joined."""

import math
import sys
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, rel_entr

from bestarm.core.arrays import Floats, Ints
from bestarm.stats.exact.hypergeometric import NEGLIGIBLE, TIE, reach

TAIL_DEPTH = 27.0  # tables this much costlier than the observed one add under 1e-9 of p
SMALL_P = 1e-5
_NUMPY_WORK = 300_000
_WORK_BINS = 64
_MAX_POSITIONS = 2_000_000


@dataclass(frozen=True)
class Problem:
    """The tables that matter, as choices of one position in each row of `costs`.

    Attributes:
        costs: Minus the log weight of each count, from the arm's lowest count that matters.
        sizes: How many counts matter for each arm.
        total: The sum that the positions must have.
        observed: The observed table's cost in each arm.
        line: Tables that cost at least this are as extreme as the observed one.
        limit: Tables that cost more than this are left out.
        whole: The weight of all tables.
    """

    costs: Floats
    sizes: Ints
    total: int
    observed: Floats
    line: float
    limit: float
    whole: float

    @property
    def sums_tail(self) -> bool:
        """Whether to sum the extreme tables themselves: 1 − the rest would lose a tiny p."""
        return self.limit > self.line

    def pvalue(self, weight: float) -> float:
        return min(weight / self.whole if self.sums_tail else 1 - weight / self.whole, 1.0)

    @cached_property
    def halves(self) -> tuple[list[int], list[int]]:
        """Deal the arms into two groups with about as many combinations each."""
        groups: tuple[list[int], list[int]] = ([], [])
        loads = [0.0, 0.0]
        for size, arm in sorted(zip(self.sizes.tolist(), range(len(self.sizes)), strict=True))[
            ::-1
        ]:
            lighter = int(loads[1] < loads[0])
            groups[lighter].append(arm)
            loads[lighter] += math.log(size + 1)
        return groups[0][::-1], groups[1][::-1]

    def work(self) -> float:
        """Estimate the combinations to list; a rough count will do if they are few."""
        halves, sizes = self.halves, self.sizes.tolist()
        rough = sum(math.prod(sizes[arm] for arm in half) for half in halves)
        if rough <= _NUMPY_WORK:
            return rough
        work = 0.0
        for half in halves:
            ways = np.ones(1)
            for arm in half:
                bins = np.rint(self.costs[arm, : self.sizes[arm]] * (_WORK_BINS / self.limit))
                ways = np.convolve(ways, np.bincount(bins.astype(int)))[: _WORK_BINS + 1]
                ways = np.minimum(ways, 1e30)
            work += ways.sum()
        return work


def pose(counts: Floats) -> Problem | None:
    """Weigh each arm's counts by a binomial at the pooled rate, which conditioning cancels.

    Returns None where even listing each arm's counts would be too much.
    """
    x, n = counts[0], counts[0] + counts[1]
    total, visitors = float(x.sum()), float(n.sum())
    rate, odds, largest = total / visitors, total / (visitors - total), float(n.max())
    deviance = float(rel_entr(counts, np.outer((rate, 1 - rate), n)).sum())
    far = reach(largest * rate * (1 - rate), deviance + NEGLIGIBLE)
    if min(far, largest) * n.size > _MAX_POSITIONS:
        return None
    mode, steps = np.floor((n[:, None] + 1) * rate), np.arange(min(far, largest) + 1)
    rest = n[:, None] - mode
    with np.errstate(divide="ignore"):  # an impossible count costs infinity
        up = np.log((mode + 1 + steps) / (np.maximum(rest - steps, 0) * odds))
        down = np.log((rest + 1 + steps) * odds / np.maximum(mode - steps, 0))
    wide = np.hstack([down.cumsum(axis=1)[:, ::-1], np.zeros_like(mode), up.cumsum(axis=1)])
    arms, first = np.arange(n.size), mode[:, 0] - steps.size
    observed = wide[arms, (x - first).astype(int)]
    line = float(observed.sum()) - TIE
    limit = line + TAIL_DEPTH if chdtrc(n.size - 1, 2 * deviance) < SMALL_P else line
    matters = wide < limit + 2 * TIE
    starts, sizes = matters.argmax(axis=1), matters.sum(axis=1)
    columns = np.minimum(starts[:, None] + np.arange(sizes.max()), wide.shape[1] - 1)
    log_whole = np.log(np.exp(-np.minimum(wide, 700)).sum(axis=1)).sum()
    log_whole += _log_peak(visitors) - _log_peak(total) - _log_peak(visitors - total)
    if log_whole > 600:
        return None
    offset = int(total - (first + starts).sum())
    return Problem(
        wide[arms[:, None], columns], sizes, offset, observed, line, limit, math.exp(log_whole)
    )


def _log_peak(n: float) -> float:
    """Return ln(n!) − n·ln(n) + n, without the cancellation."""
    if n < 100:
        return math.lgamma(n + 1) - n * math.log(n) + n
    return math.log(2 * math.pi * n) / 2 + 1 / (12 * n) - 1 / (360 * n**3) + 1 / (1260 * n**5)


def exact(problem: Problem, work: float, budget: Floats) -> float:
    """Both routes give the same value; the kernel is quicker once it is loaded."""
    loaded = "bestarm.stats.exact.two_by_k_kernels" in sys.modules
    return join_large(problem, budget) if loaded or work > _NUMPY_WORK else join_small(problem)


def join_small(problem: Problem) -> float:
    """Return the exact p-value with numpy alone, which spares a small table the compiler."""
    (left_sums, left_costs), (sums, costs) = (_combinations(problem, h) for h in problem.halves)
    wanted = problem.total - left_sums
    possible = (wanted >= 0) & (wanted <= sums.max(initial=-1))
    if not possible.any():
        return problem.pvalue(0.0)
    wanted, left_costs = wanted[possible], left_costs[possible]
    # One row of running weights per subtotal, from the end whose tables are summed.
    sign, span = -1 if problem.sums_tail else 1, 2 * problem.limit + 2
    keys = sums * span + sign * costs
    order = keys.argsort()
    sums, sizes = sums[order], np.bincount(sums)
    starts = sizes.cumsum() - sizes
    running = np.zeros((sizes.size, sizes.max() + 1))
    running[sums, np.arange(sums.size) - starts[sums] + 1] = np.exp(-costs[order])
    taken = keys[order].searchsorted(wanted * span + sign * (problem.line - left_costs))
    weights = running.cumsum(axis=1)[wanted, taken - starts[wanted]]
    return problem.pvalue(float(np.exp(-left_costs) @ weights))


def _combinations(problem: Problem, arms: list[int]) -> tuple[Ints, Floats]:
    sums, costs = np.zeros(1, dtype=np.int64), np.zeros(1)
    for arm in arms:
        extended = costs[:, None] + problem.costs[arm, : problem.sizes[arm]]
        earlier, count = (extended < problem.limit).nonzero()
        sums, costs = sums[earlier] + count, extended[earlier, count]
    return sums, costs


def join_large(problem: Problem, budget: Floats) -> float:
    from bestarm.stats.exact.two_by_k_kernels import join_halves

    both = np.zeros((*problem.costs.shape, 3))
    both[..., 0], both[..., 1] = problem.costs, np.exp(-problem.costs)
    left, right = problem.halves
    halves = both[left], problem.sizes[left], both[right], problem.sizes[right]
    return problem.pvalue(join_halves(*halves, problem.total, problem.line, problem.limit, budget))


def bracket(problem: Problem, operations: float) -> tuple[float, float, float] | None:
    """Return a p-value and bounds that are sure to hold it, or None if they would be loose."""
    arms = len(problem.sizes)
    subtotals = math.sqrt((problem.sizes**2.0).sum()) / 2 + 1
    bins = int(min(operations / (subtotals * problem.sizes.sum()), 1e7 / subtotals, 20_000))
    if problem.line * arms > bins * (3.0 if problem.sums_tail else 0.25):
        return None
    from bestarm.stats.exact.two_by_k_kernels import weights_by_rounded_cost

    step = problem.line / bins
    weights = weights_by_rounded_cost(
        problem.costs, problem.sizes, problem.total, problem.limit, step, bins
    )
    # Rounding took less than one step from each arm, and about half a step on average.
    # The estimate also keeps the tables that tie with the observed one.
    estimate = min(bins - (arms - 1) // 2, int((problem.observed / step).astype(int).sum()))
    cuts = estimate, bins, max(bins - arms, 0)
    middle, low, high = (
        problem.pvalue(float((weights[cut:] if problem.sums_tail else weights[:cut]).sum()))
        for cut in cuts
    )
    low = max(low, math.exp(-problem.line) / problem.whole)  # the observed table itself
    return max(middle, low), low * (1 - 1e-8), min(high * (1 + 1e-8), 1.0)
