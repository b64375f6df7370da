"""Posteriors of the arms. They are shown, and never decide."""

import numpy as np
from scipy.special import ndtri, stdtrit

from bestarm.arrays import Floats, divide
from bestarm.stats.period_model import arm_effects
from bestarm.stats.ranking import Ranking, rank_betas, rank_gammas, rank_normals
from bestarm.tally import Tally


def rank_arms(tally: Tally, lower_is_better: bool, moved: bool) -> Ranking:
    """Where the split moved, totals mislead, so the model that separates periods is used."""
    if moved:
        effects = arm_effects(tally)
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
