"""What policies share, and what their callers share."""

from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from bestarm.core.arrays import Flags, Floats
from bestarm.core.errors import InputError, check_number, check_whole
from bestarm.core.tally import Tally
from bestarm.policies.traits import Traits

GROWTH = 0.02


@runtime_checkable
class Policy(Protocol):
    def weights(self, tally: Tally) -> ArrayLike:
        """Return each arm's share of the next period's traffic. The shares sum to 1."""


def leaders(scores: Floats) -> Floats:
    """Share the traffic evenly among the highest scores."""
    best = scores == scores.max(axis=-1, keepdims=True)
    shares: Floats = best / best.sum(axis=-1, keepdims=True)
    return shares


def mixed_with_even(weights: Floats, spread: float) -> Floats:
    """Spread a share of the traffic evenly, so that each arm gets at least `spread` / arms."""
    mixed: Floats = (1 - spread) * weights + spread / weights.shape[-1]
    return mixed


def check_half_life(half_life: float | None) -> None:
    if half_life is not None:
        check_number(half_life, "half_life", 1)


def check_refresh(refresh: int | str | None) -> int | None:
    """Return the trials in a period, or None for periods that grow."""
    return None if refresh in (None, "growing") else check_whole(refresh, "refresh")


def period_length(refresh: int | None, trials_so_far: int) -> int:
    return refresh or max(int(GROWTH * trials_so_far), 1)


def offered_arms(traits: Traits, left: Flags, retired: Flags) -> Flags:
    """Say which arms get traffic. Only a policy that seeks a verdict gives up dropped arms."""
    offered = left & ~retired if traits.drops_arms else ~retired
    chosen: Flags = np.where(offered.any(axis=-1, keepdims=True), offered, ~retired)
    return chosen


def split_among(
    policy: Policy, tally: Tally, offered: Flags, lower_is_better: bool = False
) -> Floats:
    shares = np.zeros(len(tally.arms))
    tally = tally if offered.all() else tally.select_arms(offered)
    shares[offered] = checked_weights(policy, tally.mirrored() if lower_is_better else tally)
    return shares


def checked_weights(policy: Policy, tally: Tally) -> Floats:
    if len(tally.arms) == 1:
        return np.ones((*tally.visitors.shape[:-2], 1))
    given = policy.weights(tally)
    try:
        weights = np.array(given, dtype=np.float64)
    except (TypeError, ValueError):
        weights = np.empty(0)
    if weights.shape != tally.arm_visitors.shape:
        fault = f"are not {len(tally.arms)} numbers, one per arm"
    elif not (weights >= 0).all():
        fault = "hold a negative or missing number"
    elif (np.abs((sums := weights.sum(axis=-1, keepdims=True)) - 1) > 1e-6).any():
        fault = f"sum to {sums.flat[0]:g}, not to 1"
    else:
        weights /= sums
        return weights
    raise InputError(
        f"The weights {given!r} from {type(policy).__name__} {fault}. Correct its weights()."
    )
