"""Play any policy in periods, all runs at once, with a look at the evidence after each."""

import numpy as np

from bestarm.core.arrays import Flags, Floats, Ints, divide
from bestarm.core.cells import Cells
from bestarm.core.moments import Moments
from bestarm.core.parallel import pulse
from bestarm.core.tally import Tally, numbered
from bestarm.policies.allocation import checked_weights, offered_arms, period_length
from bestarm.simulation.environment import Stage
from bestarm.simulation.job import Job, Played
from bestarm.stats.sequential.evidence import Evidence

_KEPT_PERIODS = 256


def play_by_period(job: Job) -> Played:
    return _Runs(job).play()


class _Runs:
    def __init__(self, job: Job) -> None:
        self.job, self.rng = job, np.random.default_rng(job.seed)
        self.shape = job.runs, len(job.arms)
        self.evidence = Evidence(
            len(job.arms), is_rate=job.noise is None, alpha=job.alpha, runs=(job.runs,)
        )
        # What the policy sees. One that ignores periods needs only their sum.
        self.traits = job.traits
        room = 2 if self.traits.step and not self.traits.half_life else _KEPT_PERIODS
        self.past, self.periods = Moments(*np.zeros((3, job.runs, room, len(job.arms)))), 0
        snapshots = np.zeros((2, len(job.marks), len(job.arms), job.runs))
        self.played = Played(
            snapshots[0],
            snapshots[1],
            np.zeros((len(job.marks), job.runs)),
            np.full(job.runs, np.nan),
            np.full(job.runs, -1),
            np.zeros((2, job.trials * job.keeps_history)),
        )

    def play(self) -> Played:
        job, played = self.job, self.played
        (trials, total), expected = np.zeros((2, *self.shape)), np.zeros(job.runs)
        period, weights = Moments(*np.zeros((3, *self.shape))), np.empty(0)
        trial = mark = period_end = 0
        for stage, following in zip(job.stages, [*job.stages[1:], None], strict=True):
            while trial < stage.end:
                if trial == period_end:
                    weights = self._weights(stage.present)
                    period_end = min(trial + period_length(job.refresh, trial), job.trials)
                end = min(period_end, stage.end, int(job.marks[mark]))
                drawn, rates = self._draw(stage, trial, end, weights)
                period, trial = period.merged(drawn), end
                trials, total = trials + drawn.visitors, total + drawn.total
                expected += np.vecdot(drawn.visitors, rates)
                if trial == job.marks[mark]:
                    played.trials[mark], played.total[mark] = trials.T, total.T
                    played.expected[mark], mark = expected, mark + 1
                if trial == stage.end and following and len(following.present) > len(stage.present):
                    period_end = trial  # a new arm starts a new period
                if trial == period_end:
                    self._close(period, trial, stage.present)
                    period = Moments(*np.zeros((3, *self.shape)))
                    pulse(trial / job.trials)
        return played

    def _draw(self, stage: Stage, start: int, end: int, weights: Floats) -> tuple[Moments, Floats]:
        rng, noise = self.rng, self.job.noise
        rates = stage.base + stage.slope * (start + end - 1) / 2
        counts = rng.multinomial(end - start, weights)
        n = counts.astype(np.float64)
        if noise is None:
            total = rng.binomial(counts, rates.clip(0, 1)).astype(np.float64)
            drawn = Moments(n, total, total * divide(n - total, n))
        else:
            total = n * rates + np.sqrt(n) * noise * rng.standard_normal(self.shape)
            drawn = Moments(n, total, 2 * noise**2 * rng.standard_gamma(np.maximum(n - 1, 0) / 2))
        if self.job.keeps_history:
            self.played.history[:, start:end] = self._one_by_one(drawn.at(0), start)
        return drawn, rates

    def _one_by_one(self, drawn: Moments, start: int) -> Floats:
        """Spell a period out as trials. Its own generator leaves the runs as they would be."""
        rng, rewards = np.random.default_rng(start), []
        for n, total, squares in zip(
            drawn.visitors.astype(int), drawn.total, drawn.squares, strict=True
        ):
            if self.job.noise is None:
                rewards.append(np.arange(n) < total)
            elif n:
                noise = rng.standard_normal(n)
                noise -= noise.mean()
                rewards.append(total / n + noise * np.sqrt(divide(squares, noise @ noise)))
        arms = np.repeat(np.arange(self.shape[1]), drawn.visitors.astype(int))
        return rng.permutation(np.stack([arms, np.concatenate(rewards)]), axis=1)

    def _close(self, period: Moments, trial: int, present: Ints) -> None:
        if self.periods == self.past.visitors.shape[1]:
            # The older half merges in pairs, so that a period costs the same at any age.
            older = max(self.periods // 2, 2)
            merged = self.past.at(np.s_[:, :older:2]).merged(self.past.at(np.s_[:, 1:older:2]))
            self.periods -= older // 2
            for part, front in zip(self.past, merged, strict=True):
                part[:, : self.periods] = np.concatenate([front, part[:, older:]], axis=1)
        for part, newest in zip(self.past, period, strict=True):
            part[:, self.periods] = newest
        self.periods += 1
        if self.job.refresh != 1:
            self.evidence.advance(period)
            left = ~self.evidence.dropped[:, present]
            named = (left.sum(axis=1) == 1) & (self.played.winner < 0) & (len(present) > 1)
            self.played.verdict_at[named] = trial
            self.played.winner[named] = present[left.argmax(axis=1)][named]

    def _weights(self, present: Ints) -> Floats:
        absent = ~np.isin(np.arange(self.shape[1]), present)
        offered = offered_arms(self.traits, ~self.evidence.dropped, absent)
        offered, weights = np.broadcast_to(offered, self.shape), np.zeros(self.shape)
        if not self.traits.takes_runs:
            for run, arms in enumerate(offered):
                weights[run, arms] = checked_weights(self.job.policy, self._tally(run, arms))
        elif offered.all():
            weights = checked_weights(self.job.policy, self._tally(slice(None), offered[0]))
        else:  # runs with as many arms left go together
            sizes = offered.sum(axis=1)
            for size in np.unique(sizes):
                runs = np.flatnonzero(sizes == size)[:, None]
                arms = offered[runs[:, 0]].nonzero()[1].reshape(-1, size)
                parts = (
                    part[runs, : max(self.periods, 1), arms].swapaxes(1, 2) for part in self.past
                )
                tally = self._of(Moments(*parts), self.job.arms[:size])
                weights[runs, arms] = checked_weights(self.job.policy, tally)
        return weights

    def _tally(self, runs: int | slice, offered: Flags) -> Tally:
        past = self.past.at((runs, slice(max(self.periods, 1))))
        names = tuple(name for name, flag in zip(self.job.arms, offered, strict=True) if flag)
        return self._of(past if isinstance(runs, slice) else past.at((..., offered)), names)

    def _of(self, past: Moments, arms: tuple[str, ...]) -> Tally:
        periods, is_rate = numbered(past.visitors.shape[-2]), self.job.noise is None
        return Tally(
            arms, periods, Cells.of_one_column(*past), ("reward",), (is_rate,), adaptive=True
        )
