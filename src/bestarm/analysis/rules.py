"""The fixed rule and the sequential rule: which arms stay in the running."""

from typing import NamedTuple

import numpy as np

from bestarm.analysis.settings import Settings
from bestarm.core.arrays import Flags, Floats
from bestarm.core.tally import Tally
from bestarm.stats.classical import pairwise
from bestarm.stats.sequential.evidence import Evidence


class Standing(NamedTuple):
    """`left` marks the arms that are still in the running."""

    left: Flags
    beats_control: Flags
    loses_to_control: Flags

    @property
    def winner(self) -> int | None:
        return int(self.left.argmax()) if self.left.sum() == 1 else None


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


def fixed(pvalues: Floats, alpha: float, control: int) -> Standing:
    """`pvalues` has, at [i, j], the one-sided p-value that arm i is better than arm j."""
    return Standing(
        left=fixed_left(pvalues, alpha),
        beats_control=_shown_by_holm(pvalues[:, control], alpha / 2, control),
        loses_to_control=_shown_by_holm(pvalues[control], alpha / 2, control),
    )


def _shown_by_holm(pvalues: Floats, level: float, control: int) -> Flags:
    shown = np.zeros(len(pvalues), dtype=bool)
    if pvalues.min() < level:
        variants = np.arange(len(pvalues)) != control
        shown[variants] = pairwise.holm(pvalues[variants]) < level
    return shown


def new_evidence(tally: Tally, settings: Settings, noise: Floats | float = 1.0) -> Evidence:
    return Evidence(
        len(tally.arms),
        is_rate=tally.is_rate,
        alpha=settings.alpha,
        margin=settings.margin,
        lower_is_better=settings.lower_is_better,
        noise=noise,
    )


def sequential(evidence: Evidence, control: int, retired: Flags) -> Standing:
    beats = evidence.beats
    return Standing(evidence.left(retired), beats[:, control], beats[control])
