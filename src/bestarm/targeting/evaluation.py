"""What another policy would have earned, by a log."""

import math
import os
from typing import Any

from bestarm.core.arrays import Floats
from bestarm.core.errors import InputError, check_alpha
from bestarm.core.wording import level, plural, rounded
from bestarm.reading.guessing.leaning import names_a_harm
from bestarm.reading.logs import Columns, Log, read_log
from bestarm.targeting import sentences
from bestarm.targeting.policies import chances_under, log_of
from bestarm.targeting.results import Evaluation
from bestarm.targeting.worths import (
    CERTAIN,
    FEWEST_EFFECTIVE,
    are_too_many,
    interval_of,
    rewards_of,
    single_arms,
    worths_of,
)

_MANY = 100  # decisions


def evaluate(
    log: Any,
    policy: Any = "even",
    *,
    arm: str | None = None,
    reward: str | None = None,
    probability: str | float | None = None,
    alpha: float = 0.05,
) -> Evaluation:
    """Say what a policy would have earned, with a range that holds for a bandit's own log.

    Args:
        log: A file or a frame with a row for each decision; an export of the service; or a bandit.
        policy: An arm's name; "even"; a dict of the arms' shares; a rule or a bandit, or the file
            of one; or a function from a dict of features to an arm or to such shares.
        arm: The column of the arms, if its name does not say so. So are the next two.
        reward: That of the rewards.
        probability: That of the chances that the chosen arms had; or one chance for all, such as 0.5.
        alpha: One less the level of the ranges.

    Raises:
        InputError: The log cannot be read, or it cannot speak for this policy.
    """
    alpha = check_alpha(alpha)
    found = log_of(log) or read_log(
        log, Columns(arm, reward, None if probability is None else str(probability))
    )
    name, chances, notes = chances_under(
        os.fspath(policy) if isinstance(policy, os.PathLike) else policy, found
    )
    is_barred = (found.probability >= CERTAIN) & (chances < CERTAIN)
    barred = round(float(found.decisions[is_barred].sum()))
    if are_too_many(barred, found):
        raise InputError(
            f"The log cannot speak for {name}: in {plural(barred, 'decision')} it had only one arm to "
            "choose, and that policy would choose another. Leave those out, or follow the log there."
        )
    if found.reward.min() == found.reward.max() != 0:
        raise InputError("Every decision has the same reward. Give those that earned nothing too.")
    rewards = rewards_of(found, alpha)
    weights = chances / found.probability
    worth = rewards.worth(weights)
    mean_weight = float(found.decisions @ weights) / rewards.count
    was_barred = _was_often_barred(found, chances, weights)
    if worth.effective < FEWEST_EFFECTIVE:
        raise InputError(_why_not(name, mean_weight, was_barred, worth.effective))
    if was_barred:
        notes = (
            f"The value is of part of the log, and its range is wide: {_open_in(mean_weight)}",
            *notes,
        )

    is_rate, value, interval = found.is_rate, worth.value.value, interval_of(worth, found)
    shown = [sentences.amount(own, is_rate) for own in (value, *interval, rewards.mean)]
    difference = sentences.change_with_range(worth.gain.value, worth.gain[1:], is_rate, alpha)
    side = {1: "is higher", -1: "is lower", 0: "could be chance"}[worth.gain.side]
    is_lower = found.lower_is_better
    if is_lower is None:
        is_lower = names_a_harm(found.reward_name)
    return Evaluation(
        text=(
            f"With {name}, {found.reward_name} would have averaged {shown[0]} ({level(alpha)} range "
            f"{shown[1]} to {shown[2]}), against the log's own {shown[3]}. That {side}: "
            f"{difference}. The log's {plural(round(rewards.count), 'decision')} are worth about "
            f"{rounded(worth.effective)} of that policy's own."
        ),
        policy=name,
        value=value,
        interval=interval,
        logged=rewards.mean,
        difference=worth.gain.value,
        difference_interval=(worth.gain.low, worth.gain.high),
        decisions=round(rewards.count),
        effective=worth.effective,
        arms=worths_of(found, single_arms(found, rewards), -1 if is_lower else 1),
        outcome=found.reward_name,
        is_rate=is_rate,
        alpha=alpha,
        notes=(*notes, *found.notes),
    )


def _was_often_barred(log: Log, chances: Floats, weights: Floats) -> bool:
    """Weights average 1 where a policy's choices were open. These fall short by more than chance."""
    shortfall = log.decisions @ (1 - weights)
    return bool(
        log.decisions @ chances >= _MANY and shortfall > 5 * math.sqrt(log.decisions @ weights**2)
    )


def _open_in(share: float) -> str:
    return (
        f"those choices seem to have been open in only about {share:.0%} of its decisions, as when an "
        "arm is added or retired. Give the part in which they were."
    )


def _why_not(name: str, mean_weight: float, was_barred: bool, effective: float) -> str:
    opening = f"The log cannot speak for {name}:"
    if mean_weight > 1.5:
        return (
            f"{opening} those arms came {mean_weight:.1f} times as often as their probabilities say. "
            "Check that the column has the chance of the chosen arm, and that no row was left out."
        )
    if was_barred:
        return f"{opening} {_open_in(mean_weight)}"
    return (
        f"{opening} it so seldom made those choices that it is worth about {effective:.0f} of them. "
        "Give a longer log, or one in which those arms always had a chance."
    )
