"""Posteriors of the arms. They are shown, and never decide."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, gammaincinv, ndtri, stdtrit

from bestarm.core.arrays import Floats, divide
from bestarm.core.tally import Tally
from bestarm.policies.effects import effects_of
from bestarm.stats.bayes.ranking import Ranking, rank_betas, rank_gammas, rank_normals

_POINTS, _TAIL = 49, 5e-4


class Curves(NamedTuple):
    """Each arm's density, a row per arm, scaled to a peak of 1."""

    values: Floats
    heights: Floats


def curves_of(tally: Tally, moved: bool) -> Curves:
    """Trace the posteriors that `rank_arms` compares."""
    if moved:
        shape, rate, unit, shift = (part[:, None] for part in effects_of(tally))
        x = _between(gammaincinv(shape, [_TAIL, 1 - _TAIL]) / shape)
        return _scaled(
            x * shape / rate * (unit[0] or 1) - shift, (shape - 1) * np.log(x) - shape * (x - 1)
        )
    if tally.is_rate:
        return beta_curves(1 + tally.arm_total, 1 + tally.arm_visitors - tally.arm_total)
    (mean, scale), z = normal_posteriors(tally), np.linspace(-3.3, 3.3, _POINTS)
    return _scaled(mean[:, None] + np.outer(scale, z), np.outer(np.ones_like(scale), -z * z / 2))


def beta_curves(a: Floats, b: Floats) -> Curves:
    a, b = a[:, None], b[:, None]
    x = _between(betaincinv(a, b, [_TAIL, 1 - _TAIL])).clip(1e-15, 1 - 1e-15)
    return _scaled(x, np.maximum(a - 1, 0) * np.log(x) + np.maximum(b - 1, 0) * np.log1p(-x))


def sample_curves(draws: Floats) -> Curves:
    """Smooth draws, a column per arm, with a normal kernel."""
    x = _between(np.quantile(draws, [_TAIL, 1 - _TAIL], axis=0).T)
    widths = draws.std(axis=0) * len(draws) ** -0.2
    sums = [
        np.exp(-(((at[:, None] - own) / h) ** 2) / 2).sum(axis=1)
        for at, own, h in zip(x, draws.T, widths, strict=True)
    ]
    return _scaled(x, np.log(np.array(sums) + 1e-300))


def _between(ends: Floats) -> Floats:
    return np.linspace(ends[:, 0], ends[:, 1], _POINTS, axis=1)


def _scaled(values: Floats, logs: Floats) -> Curves:
    return Curves(values, np.exp(logs - logs.max(axis=1, keepdims=True)))


def rank_arms(tally: Tally, lower_is_better: bool, moved: bool) -> Ranking:
    """Where the split moved, totals mislead, so the model that separates periods is used."""
    if moved:
        effects = effects_of(tally)
        return rank_gammas(effects.shape, effects.rate / (effects.unit[0] or 1), lower_is_better)
    visitors, total = tally.pooled.visitors[0], tally.pooled.total[0]
    if tally.is_rate:
        return rank_betas(1 + total, 1 + visitors - total, lower_is_better)
    return rank_normals(*normal_posteriors(tally), lower_is_better)


def normal_posteriors(tally: Tally) -> tuple[Floats, Floats]:
    """Return means and scales, widened so that the central 95% matches Student's t."""
    visitors, squares = tally.pooled.visitors[0], tally.pooled.squares[0]
    dof = np.maximum(visitors - 1, 0)
    # An arm that has shown no spread yet borrows that of all arms.
    variance = np.where(squares > 0, divide(squares, dof), divide(squares.sum(), dof.sum()))
    widening = stdtrit(np.maximum(dof, 1), 0.975) / ndtri(0.975)
    mean = np.where(visitors > 0, tally.mean, divide(tally.total.sum(), visitors.sum()))
    return mean, widening * np.sqrt(variance / np.maximum(visitors, 1))
