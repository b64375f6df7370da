"""Posteriors of the arms. They are shown, and never decide.

Where the split moved, totals mislead, so the model that separates periods is used.
"""

from bestarm.analysis.curves import Curves, effect_curves
from bestarm.analysis.scales import Scale, scale_of
from bestarm.core.tally import Tally
from bestarm.policies.effects import effects_of
from bestarm.stats.bayes.ranking import Ranking, rank_gammas


def rank_arms(scale: Scale, lower_is_better: bool, split_moved: bool) -> Ranking:
    if not split_moved:
        return scale.ranking(lower_is_better)
    effects = effects_of(scale.tally)
    return rank_gammas(effects.shape, effects.rate / (effects.unit[0] or 1), lower_is_better)


def curves_of(tally: Tally, split_moved: bool) -> Curves:
    """Trace the posteriors that `rank_arms` compares."""
    return effect_curves(effects_of(tally)) if split_moved else scale_of(tally).curves()
