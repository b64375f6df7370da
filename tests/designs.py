"""Simulated experiments of each design, as the tables that a user would bring."""

from datetime import date, datetime, timedelta

import numpy as np
import polars as pl

import bestarm as ba

ARMS = np.array(["control", "treatment"])
START = date(2026, 1, 5)


def winner(data, **keywords):
    """A question counts as no winner."""
    try:
        return ba.analyze(data, **keywords).verdict.winner
    except ba.Question:
        return None


def shares_won(draw, runs, **keywords):
    """Return how often any arm wins, and how often the treatment does."""
    rng = np.random.default_rng(0)
    winners = [winner(draw(rng), **keywords) for _ in range(runs)]
    return np.mean([own is not None for own in winners]), np.mean(
        [own == ARMS[1] for own in winners]
    )


def accounts(rng, per_arm, lift=0.0, size_sd=1.5, typical_size=8):
    """Sizes are lognormal, and rates vary between accounts as Beta(2, 8) does."""
    sizes = np.ceil(typical_size * rng.lognormal(0, size_sd, 2 * per_arm)).astype(int)
    arm = rng.permutation(2 * per_arm) % 2
    rate = rng.beta(2, 8, 2 * per_arm) * (1 + lift * arm)
    account = rng.permutation(np.repeat(np.arange(2 * per_arm), sizes))
    return pl.DataFrame(
        {
            "user_id": np.arange(account.size),
            "account_id": account,
            "variant": ARMS[arm[account]],
            "converted": (rng.random(account.size) < rate[account]).astype(int),
        }
    )


def switchback(rng, lift=0.0, slots=112, hours=3):
    """Each slot has its own luck, some of which lasts into the next, on top of the time of day."""
    arm, luck = rng.integers(0, 2, slots), rng.normal(0, 0.1, slots + 1)
    level = luck[1:] + 0.5 * luck[:-1] + 0.1 * np.sin(np.arange(slots) * hours * np.pi / 12)
    slot = np.repeat(np.arange(slots), rng.poisson(rng.uniform(10, 50, slots)))
    seconds = ((slot + rng.random(slot.size)) * hours * 3600).astype("timedelta64[s]")
    return pl.DataFrame(
        {
            "order_id": np.arange(slot.size),
            "timestamp": (np.datetime64(datetime(2026, 1, 5)) + seconds).astype("datetime64[ms]"),
            "slot": slot,
            "variant": ARMS[arm[slot]],
            "revenue": rng.lognormal(3 + level[slot], 0.5) * (1 + lift * arm[slot]),
        }
    )


def by_day(visitors, conversions):
    dates = [START + timedelta(days=day) for day in range(len(visitors))]
    return pl.DataFrame(
        {
            "date": np.repeat(np.array(dates, dtype="datetime64[D]"), 2),
            "variant": np.tile(ARMS, len(visitors)),
            "visitors": np.ravel(visitors),
            "conversions": np.ravel(conversions),
        }
    )


def noisy_days(rng, noise, days=14, lift=0.0, daily=5000, rate=0.1, traffic_sd=None):
    """Each arm's daily traffic and rate have `noise` times the variance of chance."""
    if traffic_sd is None:
        traffic_sd = np.sqrt((noise - 1) / daily)
    visitors = rng.poisson(daily * rng.lognormal(0, traffic_sd, (days, 2)))
    size = daily / max(noise - 1, 1e-6)
    rates = rng.beta(rate * size, (1 - rate) * size, (days, 2)) * [1, 1 + lift]
    return by_day(visitors, rng.binomial(visitors, rates))


def prices(rng, visitors, dearer=10, lift=0.0, log_sds=(0, 0), days=1):
    """3% of the control buy. The treatment sells for `dearer` times as much, and that much less often."""
    arm = np.repeat([0, 1], visitors)
    price, log_sd = np.array([1, dearer])[arm], np.array(log_sds)[arm]
    buys = rng.random(arm.size) < 0.03 / price * (1 + lift * arm)
    revenue = buys * 20 * price * rng.lognormal(-(log_sd**2) / 2, log_sd)
    frame = pl.DataFrame({"variant": ARMS[arm], "revenue": revenue})
    if days == 1:
        return frame
    return frame.with_columns(date=np.datetime64(START) + rng.integers(0, days, arm.size))
