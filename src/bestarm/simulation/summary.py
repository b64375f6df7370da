"""Reduce blocks of runs as they finish, so that memory does not grow with runs × trials."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from bestarm.core.arrays import Floats
from bestarm.core.moments import Moments
from bestarm.simulation.by_period import play_by_period
from bestarm.simulation.by_segment import is_contextual, play_by_segment
from bestarm.simulation.by_trial import play_by_trial
from bestarm.simulation.environment import rates_at
from bestarm.simulation.job import Job, Played
from bestarm.simulation.results import Course, History, PolicyRuns, average, of_moments


class Block(NamedTuple):
    per_run: dict[str, np.ndarray]
    over_time: dict[str, Moments]
    history: Floats


def run_block(job: Job, best_totals: Floats) -> Block:
    compiled = job.refresh == 1 and job.traits.step
    if is_contextual(job.policy):
        played = play_by_segment(job)
    else:
        played = play_by_trial(job) if compiled else play_by_period(job)
    rates = np.stack(np.broadcast_arrays(*(rates_at(job.stages, mark - 1).T for mark in job.marks)))
    is_best = rates == rates.max(axis=1, keepdims=True)
    with np.errstate(invalid="ignore"):
        estimates = played.total / played.trials
    leading = estimates == np.fmax.reduce(estimates, axis=1, keepdims=True)
    if job.is_mirrored:
        played, estimates = _turned_back(played, job.noise is None), (job.noise is None) - estimates
    courses = {
        "reward": played.total.sum(axis=1),
        "regret": np.maximum(best_totals - played.expected, 0),
        "trials_per_arm": played.trials,
        "found_best": (leading & is_best).sum(axis=1, dtype=np.int16)
        / leading.sum(axis=1, dtype=np.int16),
        "verdict": 1.0 * (played.verdict_at <= job.marks[:, None]),
    }
    # A winner is right if it was the only best arm when it was named.
    only_best = is_best & (is_best.sum(axis=1, keepdims=True) == 1)
    at = job.marks.searchsorted(np.nan_to_num(played.verdict_at))
    right = only_best[at, played.winner, np.arange(job.runs) % only_best.shape[2]]
    per_run = {name: course[-1].T.copy() for name, course in courses.items()} | {
        "estimates": estimates[-1].T.copy(),
        "reward_per_arm": played.total[-1].T.copy(),
        "verdict_at": played.verdict_at,
        "winner": played.winner,
        "wrong_verdict": 1.0 * ((played.winner >= 0) & ~right),
    }
    return Block(
        per_run, {name: _moments(course) for name, course in courses.items()}, played.history
    )


def _turned_back(played: Played, is_rate: bool) -> Played:
    arms, rewards = played.history
    history = np.stack([arms, is_rate - rewards])
    return played._replace(total=is_rate * played.trials - played.total, history=history)


def _moments(course: Floats) -> Moments:
    gaps, runs = course - course[..., :1], course.shape[-1]
    gap = gaps.sum(axis=-1)
    squares = np.maximum(np.vecdot(gaps, gaps) - gap**2 / runs, 0)
    return Moments(np.full_like(gap, runs), gap + runs * course[..., 0], squares)


def summarize(name: str, job: Job, blocks: Sequence[Block], cost: float) -> PolicyRuns:
    runs = {key: np.concatenate([b.per_run[key] for b in blocks]) for key in blocks[0].per_run}
    merged = {
        key: reduce(Moments.merged, [b.over_time[key] for b in blocks])
        for key in blocks[0].over_time
    }
    courses = {key: of_moments(m.visitors, m.mean, m.squares) for key, m in merged.items()}
    derived = {
        "cost": np.full(len(runs["reward"]), cost * job.trials),
        "return_per_trial": runs["reward"] / job.trials,
        "net_return": runs["reward"] - cost * job.trials,
    }
    summary = {key: average(values) for key, values in (runs | derived).items() if key != "winner"}
    arms, rewards = blocks[0].history
    del runs["verdict"], runs["wrong_verdict"], runs["reward_per_arm"]
    return PolicyRuns(
        name,
        summary,
        Course(job.marks, **courses),
        history=History(arms.astype(np.int64), rewards, job.arms, job.noise is None, job.refresh)
        if arms.size
        else None,
        policy=job.policy,
        **runs,
    )
