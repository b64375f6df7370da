"""Plain statements of what the fast code must compute. They share nothing with it."""

import math
import tempfile
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import bestarm as ba


def tables_with_margins(rows, columns):
    if len(rows) == 1:
        yield [list(columns)]
        return
    for first in _rows_summing_to(rows[0], columns):
        left = [total - used for total, used in zip(columns, first, strict=True)]
        for rest in tables_with_margins(rows[1:], left):
            yield [first, *rest]


def _rows_summing_to(total, limits):
    if len(limits) == 1:
        yield from [[total]] if total <= limits[0] else []
        return
    for first in range(min(total, limits[0]) + 1):
        for rest in _rows_summing_to(total - first, limits[1:]):
            yield [first, *rest]


def table_weight(table):
    return Fraction(1, math.prod(math.factorial(cell) for row in table for cell in row))


def exact_fisher(table):
    rows, columns = [sum(row) for row in table], [sum(col) for col in zip(*table, strict=True)]
    weights = [table_weight(other) for other in tables_with_margins(rows, columns)]
    observed = table_weight(table)
    return float(sum(weight for weight in weights if weight <= observed) / sum(weights))


def at_most(share, promised, runs):
    """Whether a simulated share is within three standard errors of a promised ceiling."""
    return share <= promised + 3 * math.sqrt(promised * (1 - promised) / runs)


def revenue(rng, shape, rate=0.05, price=1.0):
    """Most visitors buy nothing, and a few buy a lot."""
    return (rng.random(shape) < rate) * price * rng.lognormal(3, 1.2, shape)


def tally_of_values(cells, **keywords):
    """Tally cells[period][arm], each an array of values."""
    parts = [
        [[measure(values) if len(values) else 0 for values in period] for period in cells]
        for measure in (
            np.sum,
            lambda values: np.var(values) * len(values),
            len,
            lambda values: np.abs(values).sum(),
            lambda values: np.square(values).sum(),
            np.count_nonzero,
        )
    ]
    tally = ba.Tally.from_values(*parts[:3], **keywords)
    magnitudes = np.stack(parts[3:], axis=-1, dtype=float)[..., None, :]
    return replace(tally, cells=tally.cells._replace(magnitudes=magnitudes))


def same(found, expected):
    """Compare results as dicts. Threads add in any order, so the last digits may differ."""
    if isinstance(expected, dict):
        return found.keys() == expected.keys() and all(
            same(found[key], expected[key]) for key in expected if key != "notes"
        )
    if isinstance(expected, list):
        return len(found) == len(expected) and all(map(same, found, expected))
    return found == (
        pytest.approx(expected, rel=1e-7, abs=1e-9) if isinstance(expected, float) else expected
    )


def assert_replays(data, **keywords):
    """Analyze, save the spec, and run that: the same result comes, with nothing guessed."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "saved.toml"
        first = ba.analyze(data, save_spec=path, **keywords)
        again = ba.analyze(data, spec=path)
    assert again.assumed == ()
    assert again.spec == first.spec
    assert same(
        [own.to_dict() for own in (*again.arms, *again.metrics)],
        [own.to_dict() for own in (*first.arms, *first.metrics)],
    )
    assert again.verdict.recommended == first.verdict.recommended
    return first
