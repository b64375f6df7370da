"""What many tests show together, and each lift in the light of that."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from bestarm.analysis.results import Analysis, Arm, Portfolio, Verdict
from bestarm.reading.guessing.control import is_named
from bestarm.stats.bayes import shrinkage

FEWEST_LIFTS = 5
# A real control does not lead, or trail, such a share of its variants in so many tests.
_FEWEST_RANKED, _RANKED_SHARE = 20, 0.95
Lifted = TypeVar("Lifted", Arm, Verdict)


def portfolio_of(results: Iterable[Analysis]) -> Portfolio:
    trusted = [result for result in results if result.verdict.status != "untrusted"]
    variants = [arm for own in trusted for arm in own.arms if arm.name != own.control]
    wins = sum(bool(arm.beats_control) for arm in variants)
    measured = [
        (arm.lift, arm.lift_error)
        for arm in variants
        if arm.lift is not None and arm.lift > -1 and arm.lift_error
    ]
    spread, without_effect = None, 1.0
    are_ranked = _are_ranked(trusted)
    if len(measured) >= FEWEST_LIFTS and not are_ranked:
        lifts, errors = np.array(measured).T
        spread = shrinkage.spread_of(np.log1p(lifts), errors)
        without_effect = shrinkage.share_without_effect(np.log1p(lifts), errors)
    lasting = (
        [shrinkage.lasting_lift(lift, error, spread) for lift, error in measured] if spread else []
    )
    # Were none of a test's variants to have an effect, one would beat the control α/2 of the time.
    by_luck = without_effect * sum(result.settings.alpha / 2 for result in trusted)
    return Portfolio(
        variants=len(variants),
        wins=wins,
        losses=sum(bool(arm.loses_to_control) for arm in variants),
        lucky_wins=min(by_luck, float(wins)),
        spread=spread,
        are_ranked=are_ranked,
        lasting_lifts=tuple(filter(None, lasting)),
    )


def _are_ranked(results: list[Analysis]) -> bool:
    guessed = [own for own in results if own.spec.control is None and not is_named(own.control)]
    lifts = [arm.lift for own in guessed for arm in own.arms if arm.lift]
    rising = sum(lift > 0 for lift in lifts)
    is_one_sided = max(rising, len(lifts) - rising) > _RANKED_SHARE * len(lifts)
    return len(guessed) >= _FEWEST_RANKED and is_one_sided


def shrunk(result: Analysis, spread: float | None, history: Portfolio | None) -> Analysis:
    """Give a result the lifts that are likely to last, if real ones have this spread."""
    if spread is None:
        return result
    arms = tuple(_shrunk(arm, spread) for arm in result.arms)
    return replace(result, verdict=_shrunk(result.verdict, spread), arms=arms, history=history)


def _shrunk(figures: Lifted, spread: float) -> Lifted:
    if figures.lasting_lift is None:
        return figures
    lasting = shrinkage.lasting_lift(figures.lift, figures.lift_error, spread)
    return replace(figures, lasting_lift=lasting)
