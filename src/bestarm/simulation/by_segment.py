"""Play the contextual bandit, which is told each visitor's segment and learns after every trial."""

from typing import Any

import numpy as np

from bestarm.core.parallel import pulse
from bestarm.simulation.job import Job, Played


def is_contextual(policy: Any) -> bool:
    """Importing the class would import numba and polars, which other simulations may not need."""
    return isinstance(policy, type) and policy.__name__ == "ContextualBandit"


def play_by_segment(job: Job) -> Played:
    from bestarm.targeting import kernels
    from bestarm.targeting.model import Model

    assert job.segments is not None
    rates, shares = job.segments
    (segments, arms), rng = rates.shape, np.random.default_rng(job.seed)
    features = np.column_stack([np.ones(segments), np.eye(segments)])
    trials, total = np.zeros((2, len(job.marks), arms, job.runs))
    expected, history = np.zeros((len(job.marks), job.runs)), []
    for run in range(job.runs):
        model, running = Model(arms), np.zeros((4, segments + 1))
        model.grow(arms, segments + 1)
        for at, count in enumerate(np.diff(job.marks, prepend=0).tolist()):
            segment = rng.choice(segments, count, p=shares)
            arm, reward = kernels.play(
                model.arrays, running, features, rates, segment, rng.random((2, count))
            )
            trials[at, :, run] = np.bincount(arm, minlength=arms)
            total[at, :, run] = np.bincount(arm, reward, arms)
            expected[at, run] = rates[segment, arm].sum()
            if job.keeps_history and run == 0:
                history.append(np.stack([arm, reward]))
            pulse((run + at / len(job.marks)) / job.runs)
    return Played(
        trials=trials.cumsum(axis=0),
        total=total.cumsum(axis=0),
        expected=expected.cumsum(axis=0),
        verdict_at=np.full(job.runs, np.nan),
        winner=np.full(job.runs, -1),
        history=np.concatenate([np.zeros((2, 0)), *history], axis=1),
    )
