"""Posteriors of the arms. They are shown, and never decide.

Where the split moved, totals mislead, so the model that separates periods is used. Where periods
are noisy, each visitor counts for less.
"""

from dataclasses import replace

from bestarm.analysis.curves import Curves, effect_curves
from bestarm.analysis.scales import Scale, scale_of
from bestarm.core.cells import Cells
from bestarm.core.tally import Tally
from bestarm.policies.effects import effects_of
from bestarm.stats.bayes.ranking import Ranking, rank_gammas


def scale_in_noise(tally: Tally, split_moved: bool, noise: float) -> Scale:
    if noise > 1:
        visitors, total, squares = (part / noise for part in tally.moments)
        tally = replace(tally, cells=Cells.of_one_column(visitors, total, squares))
    return scale_of(tally, split_moved)


def rank_arms(scale: Scale, lower_is_better: bool, split_moved: bool) -> Ranking:
    if not split_moved or scale.tally.clusters:
        return scale.ranking(lower_is_better)
    effects = effects_of(scale.tally)
    return rank_gammas(effects.shape, effects.rate / (effects.unit[0] or 1), lower_is_better)


def curves_of(scale: Scale, split_moved: bool) -> Curves:
    """Trace the posteriors that `rank_arms` compares."""
    if not split_moved or scale.tally.clusters:
        return scale.curves()
    return effect_curves(effects_of(scale.tally))
