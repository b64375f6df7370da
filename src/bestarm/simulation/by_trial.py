"""Play a textbook policy that learns after every trial."""

import numpy as np

from bestarm.core.parallel import pulse
from bestarm.simulation.job import Job, Played

_CELLS_A_CALL = 30_000_000  # about a tenth of a second, so that Ctrl-C is heard


def play_by_trial(job: Job) -> Played:
    from bestarm.policies import steps

    arms, size = len(job.arms), len(job.arms) * job.runs
    step, half_life = job.traits.step, job.traits.half_life
    assert step is not None
    seed = job.seed.generate_state(1, np.uint64)[0]
    state = steps.new_state(step, half_life, job.noise is None, arms, job.runs, seed)
    noise = np.zeros(arms) if job.noise is None else job.noise
    history = np.zeros((2, job.trials * job.keeps_history))
    snapshots = np.empty((len(job.marks) + 1, 2 * size + job.runs))
    stride = _CELLS_A_CALL // (size + 8)
    for stage in job.stages:
        state.cells[steps.RATE].reshape(arms, -1)[:] = stage.base.T
        for start in range(stage.start, stage.end, stride):
            end = min(start + stride, stage.end)
            first, last = job.marks.searchsorted((start, end), side="right")
            # The snapshot at `end` lands in the next mark's row, and is written over there.
            ends = np.array([start, *job.marks[first:last], end])
            steps.play(*state, stage.present, stage.slope, noise, ends, snapshots[first:], history)
            pulse(end / job.trials)
    trials, total = (snapshots[:-1, at : at + size].reshape(-1, arms, job.runs) for at in (0, size))
    no_verdict = np.full(job.runs, np.nan), np.full(job.runs, -1)
    return Played(trials, total, snapshots[:-1, 2 * size :], *no_verdict, history)
