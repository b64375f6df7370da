"""People, and what each arm is worth to them."""

import numpy as np
import polars as pl

ARMS = ["A", "B", "C"]


def people(rng, count):
    return pl.DataFrame(
        {
            "device": rng.choice(["phone", "desk", "tablet"], count, p=[0.5, 0.4, 0.1]),
            "visits": rng.poisson(4, count),
            "age": rng.normal(40, 12, count).round(),
            "member": rng.random(count) < 0.3,
        }
    )


def rates_of(frame, effect, base=(0.10, 0.16, 0.10)):
    """Members buy more under every arm. With an `effect`, C suits those on phones who are 35 or under."""
    rates = np.array(base) + 0.08 * frame["member"].to_numpy()[:, None]
    rates[:, 2] += effect * ((frame["device"] == "phone") & (frame["age"] <= 35)).to_numpy()
    return rates


def a_test(seed, count=6000, effect=0.0, **keywords):
    rng = np.random.default_rng(seed)
    frame, arm = people(rng, count), rng.integers(3, size=count)
    rates = rates_of(frame, effect, **keywords)[np.arange(count), arm]
    return frame.with_columns(
        variant=np.array(ARMS)[arm], converted=(rng.random(count) < rates) * 1
    )


def play(bandit, frame, rates, rng, step=50):
    """Return the rate of each choice."""
    earned = []
    for start in range(0, len(frame), step):
        decisions = bandit.choose(frame[start : start + step])
        arms = [bandit.arms.index(own.arm) for own in decisions]
        earned.append(rates[np.arange(start, start + len(arms)), arms])
        bandit.update(decisions, rng.random(len(arms)) < earned[-1])
    return np.concatenate(earned)


def thompson_log(rng, rates, count, step=20, floor=0.01, sale=None):
    """Two arms, whose chances follow their rewards."""
    from scipy.special import ndtr

    seen, won, parts = np.ones(2) * 2, np.ones(2), []
    for _ in range(count // step):
        mean = won / seen
        second = np.clip(
            ndtr((mean[1] - mean[0]) / np.sqrt((mean * (1 - mean) / seen).sum())), floor, 1 - floor
        )
        arm = (rng.random(step) < second) * 1
        reward = (rng.random(step) < np.array(rates)[arm]) * 1.0
        seen, won = seen + np.bincount(arm, minlength=2), won + np.bincount(arm, reward, 2)
        parts.append((arm, np.where(arm, second, 1 - second), reward))
    arm, probability, reward = map(np.concatenate, zip(*parts, strict=True))
    return arm, probability, reward * (sale(rng, len(arm)) if sale else 1)
