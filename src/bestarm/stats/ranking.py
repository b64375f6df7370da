"""Which of several independent distributions is the highest, by numerical integration.

The grid is made of Gauss-Legendre panels laid where the distributions have mass, on a scale
where their densities are smooth. It resolves an arm of ten visitors beside one of a billion.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.special import expit

from bestarm.arrays import Floats

_NODES = 10
_EDGES = np.arange(-7.5, 7.6, 1.5)  # in standard deviations


@dataclass(frozen=True)
class Ranking:
    mass: Floats  # (arms, nodes): each node's share of an arm's probability
    behind: Floats  # (arms, nodes): the chance that the arm is worse than the node
    lengths: Floats  # (nodes,): each node's share of the outcome's own axis

    @cached_property
    def _all_behind(self) -> Floats:
        product: Floats = self.behind.prod(axis=0)
        return product

    @property
    def prob_best(self) -> Floats:
        best: Floats = (self.mass / self.behind) @ self._all_behind
        return best / float(best.sum())

    @property
    def prob_second(self) -> Floats:
        behind = np.maximum(self.behind, 1e-12)  # keeps the odds below from swamping each other
        odds = 1 / behind - 1
        second: Floats = (self.mass / behind * (odds.sum(axis=0) - odds)) @ behind.prod(axis=0)
        return second / float(second.sum())

    @property
    def prob_beats(self) -> Floats:
        beats: Floats = np.clip(self.mass @ self.behind.T, 0, 1)
        np.fill_diagonal(beats, 0.5)
        return beats

    @property
    def expected_loss(self) -> Floats:
        return (self.behind - self._all_behind) @ self.lengths


def rank_betas(a: Floats, b: Floats, lower_is_better: bool = False) -> Ranking:
    a, b = a[:, None], b[:, None]
    mode = np.log(a / b)
    # On the logit scale the tails are exponential, with slopes a and b.
    tails = _EDGES * np.abs(_EDGES) / (2 * np.where(_EDGES < 0, a, b))
    logit, edges = _grid(mode + _EDGES * np.sqrt(1 / a + 1 / b) + tails, a.min(), b.min())
    log_rate, log_rest = -np.logaddexp(0, -logit), -np.logaddexp(0, logit)
    log_density = a * log_rate + b * log_rest
    lengths = _lengths(np.exp(log_rate + log_rest), expit(edges))
    return _ranking(log_density, edges, lengths, lower_is_better)


def rank_gammas(shape: Floats, rate: Floats, lower_is_better: bool = False) -> Ranking:
    shape, mode = shape[:, None], np.log(shape / rate)[:, None]
    tail = np.minimum(_EDGES, 0) ** 2 / (2 * shape)
    log_value, edges = _grid(mode + _EDGES / np.sqrt(shape) - tail)
    gap = log_value - mode
    lengths = _lengths(np.exp(log_value), np.exp(edges))
    return _ranking(shape * (gap - np.expm1(gap)), edges, lengths, lower_is_better)


def rank_normals(mean: Floats, scale: Floats, lower_is_better: bool = False) -> Ranking:
    centre = (mean - mean.max())[:, None]
    # A distribution with no spread gets one just wide enough for floats to resolve.
    floor = 1e-11 * max(np.ptp(mean), scale.max()) or 1e-100
    scale = np.maximum(scale, floor)[:, None]
    value, edges = _grid(centre + _EDGES * scale)
    lengths = _lengths(np.ones_like(value), edges)
    return _ranking(-0.5 * ((value - centre) / scale) ** 2, edges, lengths, lower_is_better)


def _grid(edges: Floats, *shapes: float) -> tuple[Floats, Floats]:
    """Return the nodes and panel edges of a grid as fine as each row of `edges` asks."""
    # Arms that overlap share edges, because all are snapped to powers of two.
    gaps = edges[:, 1:] - edges[:, :-1]
    step = np.exp2(np.floor(np.log2(gaps.min(axis=1, keepdims=True))))
    points = (np.rint(edges / step) * step).ravel()
    if min(shapes, default=np.inf) < 4:
        # A small shape bends the density within one unit of the logit, however long its tail.
        near = np.rint(edges[:, len(_EDGES) // 2, None]) + np.arange(-6, 7)
        points = np.concatenate([points, near.ravel()])
    points = np.unique(points)
    widths = points[1:] - points[:-1]
    return (points[:-1, None] + widths[:, None] * _rule()[0]).ravel(), points


def _lengths(stretch: Floats, edges: Floats) -> Floats:
    """Share each panel's length among its nodes, so that a wide gap between arms stays exact."""
    shares = (stretch.reshape(-1, _NODES) + 1e-300) * _rule()[1]
    return np.ravel(shares * ((edges[1:] - edges[:-1]) / shares.sum(axis=1))[:, None])


def _ranking(log_density: Floats, edges: Floats, lengths: Floats, lower_is_better: bool) -> Ranking:
    _, weights, partial = _rule()
    widths = ((edges[1:] - edges[:-1])[:, None] * weights).ravel()
    # Subnormal numbers are slow, so densities stop short of them.
    mass = np.exp(np.maximum(log_density - log_density.max(axis=1, keepdims=True), -80)) * widths
    mass /= mass.sum(axis=1, keepdims=True)
    if lower_is_better:
        mass, lengths = mass[:, ::-1], lengths[::-1]
    panels = mass.reshape(len(mass), -1, _NODES)
    whole = panels @ np.ones(_NODES)
    behind = panels @ partial + (whole.cumsum(axis=1) - whole)[:, :, None]
    return Ranking(mass, behind.reshape(mass.shape).clip(1e-30, 1), lengths)


@cache
def _rule() -> tuple[Floats, Floats, Floats]:
    """Return nodes and weights on [0, 1], and the matrix from masses to partial integrals."""
    from numpy.polynomial import legendre

    nodes, weights = legendre.leggauss(_NODES)
    basis = np.linalg.inv(legendre.legvander(nodes, _NODES - 1))
    partial = legendre.legval(nodes, legendre.legint(basis, lbnd=-1)) / weights[:, None]
    return (nodes + 1) / 2, weights / 2, partial
