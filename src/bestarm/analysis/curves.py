"""Posteriors as curves to draw."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, gammaincinv

from bestarm.core.arrays import Floats
from bestarm.stats.bayes.period_model import ArmEffects

_POINTS, _TAIL = 49, 5e-4


class Curves(NamedTuple):
    """Each arm's density, a row per arm, scaled to a peak of 1."""

    values: Floats
    heights: Floats


def normal_curves(mean: Floats, scale: Floats) -> Curves:
    z = np.linspace(-3.3, 3.3, _POINTS)
    return _scaled(mean[:, None] + np.outer(scale, z), np.outer(np.ones_like(scale), -z * z / 2))


def effect_curves(effects: ArmEffects) -> Curves:
    shape, rate, unit, shift = (part[:, None] for part in effects)
    x = _between(gammaincinv(shape, [_TAIL, 1 - _TAIL]) / shape)
    values = x * shape / rate * (unit[0] or 1) - shift
    return _scaled(values, (shape - 1) * np.log(x) - shape * (x - 1))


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
