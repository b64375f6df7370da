"""Which of several independent distributions is the highest, by numerical integration.

The grid is made of Gauss-Legendre panels laid where the distributions have mass, on a scale
where their densities are smooth. It resolves an arm of ten visitors beside one of a billion.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.special import expit

from bestarm.core.arrays import Floats

FINE, COARSE = 10, 5  # nodes a panel: about seven digits, or about three for a traffic split
_EDGES = np.arange(-7.5, 7.6, 1.5)  # in standard deviations


@dataclass(frozen=True)
class Ranking:
    """Leading axes, if any, are separate experiments."""

    mass: Floats  # (arms, nodes): each node's share of an arm's probability
    behind: Floats  # (arms, nodes): the chance that the arm is worse than the node
    lengths: Floats  # (1, nodes): each node's share of the outcome's own axis

    @cached_property
    def _all_behind(self) -> Floats:
        product: Floats = self.behind.prod(axis=-2, keepdims=True)
        return product

    @property
    def prob_best(self) -> Floats:
        return _shares(np.vecdot(self.mass / self.behind, self._all_behind))

    @property
    def prob_second(self) -> Floats:
        behind = np.maximum(self.behind, 1e-12)  # keeps the odds below from swamping each other
        odds = 1 / behind - 1
        one_ahead = (odds.sum(axis=-2, keepdims=True) - odds) / behind
        return _shares(np.vecdot(self.mass * one_ahead, behind.prod(axis=-2, keepdims=True)))

    @property
    def prob_beats(self) -> Floats:
        beats: Floats = np.clip(self.mass @ self.behind.T, 0, 1)
        np.fill_diagonal(beats, 0.5)
        return beats

    @property
    def expected_loss(self) -> Floats:
        loss: Floats = np.vecdot(self.behind - self._all_behind, self.lengths)
        return loss


def rank_betas(a: Floats, b: Floats, lower_is_better: bool = False, nodes: int = FINE) -> Ranking:
    a, b = a[..., None], b[..., None]
    # On the logit scale the tails are exponential, with slopes a and b.
    tails = _EDGES * np.abs(_EDGES) / (2 * np.where(_EDGES < 0, a, b))
    edges = np.log(a / b) + _EDGES * np.sqrt(1 / a + 1 / b) + tails
    grid = _Grid(edges, nodes, skewed=min(a.min(), b.min()) < 4)
    log_rest = -np.maximum(grid.nodes, 0) - np.log1p(np.exp(-np.abs(grid.nodes)))
    log_rate = log_rest + grid.nodes
    lengths = grid.lengths(np.exp(log_rate + log_rest), expit(grid.edges))
    return grid.ranking(a * log_rate + b * log_rest, lengths, lower_is_better)


def rank_gammas(
    shape: Floats, rate: Floats, lower_is_better: bool = False, nodes: int = FINE
) -> Ranking:
    shape, mode = shape[..., None], np.log(shape / rate)[..., None]
    grid = _Grid(mode + _EDGES / np.sqrt(shape) - np.minimum(_EDGES, 0) ** 2 / (2 * shape), nodes)
    gap, lengths = grid.nodes - mode, grid.lengths(np.exp(grid.nodes), np.exp(grid.edges))
    return grid.ranking(shape * (gap - np.expm1(gap)), lengths, lower_is_better)


def rank_normals(
    mean: Floats, scale: Floats, lower_is_better: bool = False, nodes: int = FINE
) -> Ranking:
    centre = mean - mean.max(axis=-1, keepdims=True)
    # A distribution with no spread gets one just wide enough for floats to resolve.
    floor = 1e-11 * np.maximum(-centre, scale).max(axis=-1, keepdims=True) + 1e-100
    centre, scale = centre[..., None], np.maximum(scale, floor)[..., None]
    grid = _Grid(centre + _EDGES * scale, nodes)
    lengths = grid.lengths(np.ones_like(grid.nodes), grid.edges)
    return grid.ranking(-0.5 * ((grid.nodes - centre) / scale) ** 2, lengths, lower_is_better)


class _Grid:
    """One grid for all arms, as fine as each arm's row of `wanted` edges asks."""

    def __init__(self, wanted: Floats, nodes: int, skewed: bool = False) -> None:
        places, self._weights, self._partial = _rule(nodes)
        # Arms that overlap share edges, because all are snapped to powers of two.
        gaps = wanted[..., 1:] - wanted[..., :-1]
        step = np.exp2(np.floor(np.log2(gaps.min(axis=-1, keepdims=True))))
        edges = np.rint(wanted / step) * step
        if skewed:  # such a density bends within one unit of the logit, however long its tail
            near = np.rint(wanted[..., len(_EDGES) // 2, None]) + np.arange(-6, 7)
            edges = np.concatenate([edges, near], axis=-1)
        self.edges = _distinct(edges.reshape(*edges.shape[:-2], 1, -1))
        self._widths = (self.edges[..., 1:] - self.edges[..., :-1])[..., None]
        self.nodes = _flat(self.edges[..., :-1, None] + self._widths * places)

    def lengths(self, stretch: Floats, edges: Floats) -> Floats:
        """Share each panel's true length among its nodes, so that a gap between arms is exact."""
        shares = (self._panels(stretch) + 1e-300) * self._weights
        return _flat(shares * ((edges[..., 1:] - edges[..., :-1]) / self._sums(shares))[..., None])

    def ranking(self, log_density: Floats, lengths: Floats, lower_is_better: bool) -> Ranking:
        log_density -= log_density.max(axis=-1, keepdims=True)
        # Subnormal numbers are slow, so densities stop short of them.
        mass = _shares(np.exp(np.maximum(log_density, -80)) * _flat(self._widths * self._weights))
        if lower_is_better:
            mass, lengths = mass[..., ::-1], lengths[..., ::-1]
        panels = self._panels(mass)
        whole = self._sums(panels)
        behind = (panels.reshape(-1, len(self._weights)) @ self._partial).reshape(panels.shape)
        behind += (whole.cumsum(axis=-1) - whole)[..., None]
        return Ranking(mass, np.minimum(np.maximum(_flat(behind), 1e-30), 1), lengths)

    def _panels(self, flat: Floats) -> Floats:
        return flat.reshape(*flat.shape[:-1], -1, len(self._weights))

    def _sums(self, panels: Floats) -> Floats:
        nodes = len(self._weights)
        return (panels.reshape(-1, nodes) @ np.ones(nodes)).reshape(panels.shape[:-1])


def _flat(panels: Floats) -> Floats:
    return panels.reshape(*panels.shape[:-2], -1)


def _shares(amounts: Floats) -> Floats:
    shares: Floats = amounts / amounts.sum(axis=-1, keepdims=True)
    return shares


def _distinct(points: Floats) -> Floats:
    """Sort each row and drop its repeats. Shorter rows are padded with their last point."""
    points.sort(axis=-1)
    repeated = points[..., :-1] == points[..., 1:]
    np.copyto(points[..., :-1], points[..., -1:], where=repeated)
    points.sort(axis=-1)
    return points[..., : points.shape[-1] - repeated.sum(axis=-1).min()]


@cache
def _rule(count: int) -> tuple[Floats, Floats, Floats]:
    """Return nodes and weights on [0, 1], and the matrix from masses to partial integrals."""
    from numpy.polynomial import legendre

    nodes, weights = legendre.leggauss(count)
    basis = np.linalg.inv(legendre.legvander(nodes, count - 1))
    partial = legendre.legval(nodes, legendre.legint(basis, lbnd=-1)) / weights[:, None]
    return (nodes + 1) / 2, weights / 2, partial
