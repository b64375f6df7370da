"""The fixed rule and the sequential rule: which arms stay in the running."""

from typing import NamedTuple

import numpy as np

from bestarm.analysis.settings import Settings
from bestarm.core.arrays import Flags, Floats
from bestarm.core.tally import Tally
from bestarm.stats.classical import pairwise
from bestarm.stats.sequential.evidence import Evidence


class Standing(NamedTuple):
    left: Flags
    beats_control: Flags
    good_enough: Flags

    @property
    def winner(self) -> int | None:
        return int(self.left.argmax()) if self.left.sum() == 1 else None


def pvalues_of(tally: Tally, settings: Settings, moved: bool) -> Floats:
    """Return, at [i, j], the one-sided p-value that arm i is better than arm j."""
    pooled = tally.pooled
    if not tally.is_rate:
        above = pairwise.value_pvalues(pooled.moments.at(0))
    elif moved:
        above = pairwise.moved_rate_pvalues(tally.total, tally.visitors)
    else:
        above = pairwise.rate_pvalues(pooled.total[0], pooled.visitors[0])
    return above.T if settings.lower_is_better else above


def fixed_left(pvalues: Floats, alpha: float) -> Flags:
    """Return the arms left. Leading axes, if any, are separate experiments."""
    arms = pvalues.shape[-1]
    wins = (pvalues < alpha / 2).sum(axis=-1) == arms - 1
    strongest = pvalues.min(axis=-2)
    differ = strongest.min(axis=-1, keepdims=True) < alpha / (arms * (arms - 1))
    left = ~(differ & (strongest < alpha / max(2, arms - 1)))
    left |= ~left.any(axis=-1, keepdims=True)  # arms that beat each other in a circle
    chosen: Flags = np.where(wins.any(axis=-1, keepdims=True), wins, left)
    return chosen


def fixed(tally: Tally, settings: Settings, control: int, moved: bool) -> Standing:
    pvalues = pvalues_of(tally, settings, moved)
    variants = np.arange(len(tally.arms)) != control
    beats_control = np.zeros_like(variants)
    beats_control[variants] = pairwise.holm(pvalues[variants, control]) < settings.alpha / 2
    return Standing(fixed_left(pvalues, settings.alpha), beats_control, np.zeros_like(variants))


def new_evidence(tally: Tally, settings: Settings) -> Evidence:
    return Evidence(
        len(tally.arms),
        is_rate=tally.is_rate,
        alpha=settings.alpha,
        margin=settings.margin,
        lower_is_better=settings.lower_is_better,
    )


def sequential(evidence: Evidence, control: int, retired: Flags) -> Standing:
    return Standing(evidence.left(retired), evidence.beats(control), evidence.good_enough)
