"""What each single arm would have earned, by a log."""

import numpy as np

from bestarm.reading.logs import Log
from bestarm.stats import off_policy
from bestarm.targeting.results import Worth

FEWEST_EFFECTIVE = 10
CERTAIN = 1 - 1e-9


def rewards_of(log: Log, alpha: float) -> off_policy.Rewards:
    """A log in which each arm always had the same chance is of a plain randomized test."""
    usual = np.zeros(len(log.arms))
    usual[log.arm] = log.probability
    is_adaptive = bool((usual[log.arm] != log.probability).any())
    return off_policy.Rewards(log.reward, log.decisions, alpha, is_adaptive)


def single_arms(log: Log, rewards: off_policy.Rewards) -> list[off_policy.Worth]:
    order = np.argsort(log.arm.astype(np.int16), kind="stable")
    ends = np.bincount(log.arm, minlength=len(log.arms)).cumsum()
    return [
        rewards.worth(1 / log.probability[own], own) if is_open else off_policy.UNKNOWN_WORTH
        for own, is_open in zip(np.split(order, ends[:-1]), always_open(log), strict=True)
    ]


def always_open(log: Log) -> list[bool]:
    """Say of each arm whether another was hardly ever the only choice."""
    forced = np.bincount(log.arm, log.decisions * (log.probability >= CERTAIN), len(log.arms))
    return [not are_too_many(forced.sum() - own, log) for own in forced]


def are_too_many(unjudged: float, log: Log) -> bool:
    """Fewer decisions than this cannot move a value by much of its standard error."""
    return bool(unjudged > 0.2 * np.sqrt(log.decisions.sum()))


def interval_of(worth: off_policy.Worth, log: Log) -> tuple[float, float]:
    _, low, high = worth.value
    return (max(low, 0.0), min(high, 1.0)) if log.is_rate else (low, high)


def worths_of(log: Log, each: list[off_policy.Worth], sign: float) -> tuple[Worth, ...]:
    """List those that the log can speak for, the best first."""
    worths = [
        Worth(str(arm), own.value.value, interval_of(own, log), own.effective)
        for arm, own in zip(log.arms, each, strict=True)
        if own.effective >= FEWEST_EFFECTIVE
    ]
    return tuple(sorted(worths, key=lambda own: -sign * own.value))
