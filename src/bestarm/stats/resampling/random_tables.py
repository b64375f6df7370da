"""Random tables with given margins, a cell at a time for many tables at once."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.special import gammaln

from bestarm.core.arrays import Floats, Seed
from bestarm.stats.resampling.draws import in_blocks, kernel_seed

Sampler: TypeAlias = Callable[[Floats, Floats, Floats, "np.random.Generator"], Floats]
_KERNEL_DRAWS = 500_000  # fewer are done before the compiler would have loaded
_KERNEL_TOTAL = 4_000_000
_KERNEL_VARIANCE = 5000
_NUMPY_TOTAL = 10**9
_STEPS_A_CELL = 20


def log_factorials(n: float) -> Floats:
    table: Floats = gammaln(np.arange(1, n + 2))
    return table


def sampler_for(rows: Floats, columns: Floats, tables: int) -> Sampler:
    total = rows.sum()
    if total >= _NUMPY_TOTAL:
        return _by_rejection
    variance = (rows * (1 - rows / total)).max() * (columns * (1 - columns / total)).max() / total
    draws = tables * (rows.size - 1) * (columns.size - 1)
    if draws < max(_KERNEL_DRAWS, total) or total > _KERNEL_TOTAL or variance > _KERNEL_VARIANCE:
        return _by_numpy
    return partial(_by_kernel, log_factorials(total))


def cells_of_tables(
    rows: Floats, columns: Floats, tables: int, sampler: Sampler, rng: "np.random.Generator"
) -> Iterator[tuple[int, int, Floats]]:
    """Yield each cell's row, column and count in every table."""
    columns_left, total = np.repeat(columns[:, None], tables, axis=1), rows.sum()
    for row, size in enumerate(rows[:-1]):
        row_left, later = np.full(tables, size), np.full(tables, total)
        for column, left in enumerate(columns_left):
            later -= left
            cell = sampler(left, later, row_left, rng) if column < columns.size - 1 else row_left
            left -= cell
            row_left = row_left - cell
            yield row, column, cell
        total -= size
    for column, left in enumerate(columns_left):
        yield rows.size - 1, column, left


def sums_over_tables(
    counts: Floats,
    term: Callable[[int, int, Floats], Floats],
    tables: int,
    rng: Seed,
    workers: int | None,
) -> Floats:
    """Sum `term(row, column, count)` over the cells of random tables with the margins of `counts`."""
    rows, columns = counts.sum(axis=1), counts.sum(axis=0)
    sampler = sampler_for(rows, columns, tables)

    def draw(size: int, rng: "np.random.Generator") -> Floats:
        sums = np.zeros(size)
        for cell in cells_of_tables(rows, columns, size, sampler, rng):
            sums += term(*cell)
        return sums

    most = min(max(4_000_000 // columns.size, 1), 32_768)
    return in_blocks(draw, tables, _STEPS_A_CELL * counts.size / 4, rng, workers, most)


def default_tables(cells: int, effort: float = 1.0) -> int:
    """Return about as many tables as a second gives, up to 99,999."""
    return int(min(max(1e7 / cells, 1000), 100_000) * effort) - 1


def _by_kernel(
    table: Floats, good: Floats, bad: Floats, sample: Floats, rng: "np.random.Generator"
) -> Floats:
    from bestarm.stats.resampling.kernels import hypergeometric

    return hypergeometric(good, bad, sample, table, kernel_seed(rng))


def _by_numpy(good: Floats, bad: Floats, sample: Floats, rng: "np.random.Generator") -> Floats:
    whole = [part.astype(np.int64) for part in (good, bad, sample)]
    return np.asarray(rng.hypergeometric(whole[0], whole[1], whole[2]), dtype=np.float64)


def _by_rejection(good: Floats, bad: Floats, sample: Floats, rng: "np.random.Generator") -> Floats:
    """Stadlober's ratio of uniforms, for the counts above a billion that numpy refuses."""
    total = np.maximum(good + bad, 2)
    mean = sample * good / total
    width = 1.7156 * np.sqrt(mean * bad / total * (total - sample) / (total - 1) + 0.5) + 0.8990
    mode = np.floor((good + 1) * (sample + 1) / (good + bad + 2))
    at_mode = np.stack([mode, good - mode, sample - mode, bad - sample + mode])
    drawn, pending = np.empty_like(good), np.arange(good.size)
    while pending.size:
        u, v = 1 - rng.random((2, pending.size))
        x = np.floor(mean[pending] + 0.5 + width[pending] * (v - 0.5) / u)
        base, moved = at_mode[:, pending], np.outer([1, -1, -1, 1], x - mode[pending])
        possible = (base + moved >= 0).all(axis=0)
        accepted = possible & (
            2 * np.log(u) <= -log_factorial_gain(base, moved * possible).sum(axis=0)
        )
        drawn[pending[accepted]], pending = x[accepted], pending[~accepted]
    return drawn


def log_factorial_gain(base: Floats | float, moved: Floats) -> Floats:
    """Return ln((base + moved)! / base!), which a plain difference would lose for a large base."""
    n = base + 1.0
    stirling = (n + moved - 0.5) * np.log1p(moved / n) + moved * (np.log(n) - 1)
    gain: Floats = np.where(
        np.minimum(n, n + moved) > 1e6, stirling, gammaln(n + moved) - gammaln(n)
    )
    return gain
