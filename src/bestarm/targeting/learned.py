"""What a contextual bandit has learned, and whether that beats the best single arm."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bestarm.core.arrays import Floats, Ints
from bestarm.core.errors import InputError
from bestarm.core.wording import listing, percent, plural, shorten
from bestarm.reading.logs import Log
from bestarm.targeting import sentences
from bestarm.targeting.results import Group, Learned
from bestarm.targeting.rule import Rule
from bestarm.targeting.search import best_rule
from bestarm.targeting.splits import binned
from bestarm.targeting.worths import (
    FEWEST_EFFECTIVE,
    always_open,
    rewards_of,
    single_arms,
    worths_of,
)

NONE_SETTLED = (
    "No decision is settled yet: the first still waits for its reward. Report the zeros too, or wait "
    "until its window is over."
)
_WORTH_A_LINE = 0.02  # of the people


class Outline(NamedTuple):
    """A few lines that give a model's favourite arm for the share `agreement` of people.

    `shares` are those of the arms by the model itself, since the lines may miss a small one.
    """

    rule: Rule
    groups: tuple[Group, ...]
    agreement: float
    shares: dict[Any, float]

    @property
    def sentence(self) -> str:
        if len(self.shares) == 1:
            return f"It now finds {next(iter(self.shares))} the best for all of the latest people."
        shares = (f"{arm} for {percent(share)}" for arm, share in self.shares.items())
        text = f"Among the latest people, it finds the best arm to be {listing(shares, most=8, longest=220)}."
        if self.agreement < 0.995:
            text += f" The lines below simplify that, and are right for {percent(self.agreement)} of them."
        return text


def outline_of(features: pl.DataFrame, favourite: Ints, arms: tuple[Any, ...]) -> Outline:
    is_favourite = (favourite == np.arange(len(arms))[:, None]) * 1.0
    rule = best_rule(binned(features), is_favourite, arms, 0, _WORTH_A_LINE * len(favourite))
    line = rule.line_of(features) if features.width else np.zeros(len(favourite), dtype=np.int64)
    given = np.array([arms.index(own.arm) for own in rule.lines])[line]
    shares = np.bincount(line, minlength=len(rule.lines)) / len(line)
    counts = Counter(favourite.tolist()).most_common()
    return Outline(
        rule=rule,
        groups=groups_of(rule, shares),
        agreement=float((given == favourite).mean()),
        shares={arms[arm]: count / len(favourite) for arm, count in counts},
    )


def learned_from(
    log: Log, features: pl.DataFrame, chances: Floats, sign: float, alpha: float
) -> Learned:
    """`log` has the decisions whose rewards are in. `chances` are the arms' for the `features`, now."""
    if not len(log.arm):
        raise InputError(NONE_SETTLED)
    outline = outline_of(features, chances.argmax(axis=1), log.arms)

    rewards = rewards_of(log, alpha)
    each = single_arms(log, rewards)
    is_open = always_open(log)  # an arm that some may not get is no rival for everyone
    rivals = [at for at in range(len(each)) if chances[:, at].any() and is_open[at]]
    unknown = [log.arms[at] for at in rivals if each[at].effective < FEWEST_EFFECTIVE]
    known = [at for at in rivals if log.arms[at] not in unknown]
    best = max(known, key=lambda at: sign * each[at].value.value, default=None)
    gain = interval = None
    if best is not None:
        # The gain over the best arm is the least of the gains over each.
        ends = np.sort([[-sign * own for own in each[at].gain[1:]] for at in known])
        gain, interval = -sign * each[best].gain.value, tuple(ends.min(axis=0).tolist())
    # An arm of which little is known must still be beaten at the end of its wide range.
    is_ahead = all(-sign * each[at].gain.side > 0 for at in rivals) and len(rivals) > 1

    earned = sentences.amount(rewards.mean, log.is_rate)
    text = [f"The bandit has averaged {earned} over {plural(len(log.arm), 'decision')}."]
    if best is not None and gain is not None and interval:
        name, against = (
            shorten(str(log.arms[best])),
            sentences.change_with_range(gain, interval, log.is_rate, alpha),
        )
        verb = "beats" if is_ahead else "trails" if interval[1] < 0 else "is not shown to beat"
        text.append(f"That {verb} the best single arm, {name}: its gain is {against}.")
    if unknown:
        text.append(
            f"Too little is known of what {listing(unknown, 'or')} would earn for everyone."
        )
    text.append(outline.sentence)
    return Learned(
        text=" ".join(text),
        status="personalize" if is_ahead else "same_for_all",
        rule=outline.rule,
        agreement=outline.agreement,
        groups=outline.groups,
        value=rewards.mean,
        best_arm=None if best is None else log.arms[best],
        gain=gain,
        gain_interval=interval,
        decisions=len(log.arm),
        arms=worths_of(log, each, sign),
        outcome=log.reward_name,
        is_rate=log.is_rate,
        alpha=alpha,
    )


def groups_of(rule: Rule, shares: Sequence[float] | Any) -> tuple[Group, ...]:
    others = "everyone else" if len(rule.lines) > 1 else "everyone"
    return tuple(
        Group(line.who or others, line.arm, float(share))
        for line, share in zip(rule.lines, shares, strict=True)
    )
