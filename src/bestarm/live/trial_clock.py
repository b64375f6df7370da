"""A live experiment whose periods are counted in trials."""

from typing import Any

import numpy as np

from bestarm.core.arrays import Floats
from bestarm.core.errors import InputError
from bestarm.core.tally import Tally
from bestarm.core.wording import listing
from bestarm.live import ledger
from bestarm.live.dealers import ByStep, ByWeights
from bestarm.live.experiment import LiveExperiment, Rows
from bestarm.live.ledger import PARTS, TOTAL, VISITORS
from bestarm.live.splits import Splits
from bestarm.policies.allocation import period_length

_DEALT_AT_ONCE = 512


class TrialClock:
    """Deals the arms, counts the period under way, and closes it when its trials are used up.

    Arms go by their positions. The caller holds the lock.

    Attributes:
        open: This period's row of the ledger.
        queue: Arms that are dealt, and not yet chosen.
        started_with: The trials and the reward of the earlier data.
    """

    def __init__(self, live: LiveExperiment, refresh: int | None, window: int, seed: int) -> None:
        self._live, self.refresh, self.window = live, refresh, window
        self._dealer: ByStep | ByWeights
        self._stepper: ByStep | None = None  # set if it learns after every trial
        if step := live.traits.step:
            self._dealer = ByStep(live, step, seed)
            self._stepper = self._dealer if refresh == 1 else None
        else:
            self._dealer = ByWeights(live, seed)
        self.splits = Splits()
        self.open = self._empty_row()
        self.queue: list[int] = []
        self.started_with = [0.0, 0.0]
        self._closed_trials = 0
        self._left = 0  # trials of this period that are not yet in the queue

    @property
    def trials(self) -> int:
        return int(self._closed_trials + sum(self.open[VISITORS]) - self.started_with[0])

    def start_from(self, earlier: Tally) -> None:
        position = {arm: at for at, arm in enumerate(self._live.arms)}
        if unknown := [arm for arm in earlier.arms if arm not in position]:
            raise InputError(f"The earlier data has the arm {listing(unknown)}. Add it to arms.")
        if earlier.clusters:
            raise InputError(
                f"The earlier data was randomized by {earlier.clusters.noun}, and a bandit takes "
                "each trial as independent. Start without it."
            )
        absolute, _, nonzero = earlier.magnitudes
        for parts in zip(earlier.visitors, *earlier.moments, absolute, nonzero, strict=True):
            row = np.zeros((PARTS, len(position)))
            row[:, [position[arm] for arm in earlier.arms]] = parts
            self.open = row.tolist()
            self.close()
        self.started_with = [float(self._closed_trials), float(self._live.ledger.sums[TOTAL].sum())]

    def deal(self) -> int:
        """Give the next arm, once the queue is empty. The caller counts it."""
        self._begin()
        if self._stepper:
            self._left -= 1
            return self._stepper.take()
        count = min(self._left, _DEALT_AT_ONCE if self.refresh != 1 else 1)
        self.queue, self._left = self._dealer.deal(count), self._left - count
        return self.queue.pop()

    def choose_many(self, n: int) -> list[int]:
        if n and not self.queue:
            self._begin()
        chosen = [self.queue.pop() for _ in range(min(n, len(self.queue)))]
        if more := n - len(chosen):
            stepper = self._stepper
            chosen += [stepper.take() for _ in range(more)] if stepper else self._dealer.deal(more)
            self._left = max(self._left - more, 0)
        for arm in chosen:
            self.open[VISITORS][arm] += 1.0
        return chosen

    def choose_with_probability(self) -> tuple[int, float]:
        if self._stepper:  # its weights move with the choice, so they are read first
            self._begin()
            weights = self._stepper.split()()
        arm = self.queue.pop() if self.queue else self.deal()
        self.open[VISITORS][arm] += 1.0
        if not self._stepper:
            weights = self._dealer.split()() if self.refresh == 1 else self.splits.latest()
        return arm, float(weights[arm])

    def weights(self) -> Floats:
        """Give the weights of the next choice, and change nothing."""
        if self._keeps_its_split() or self.queue:
            return self._dealer.split()()
        return self._live.weights(self.settled_rows(), self.later())

    def credit(self, row: int | None, arm: int, reward: float) -> None:
        if row is not None and row < len(self._live.ledger.first_periods):
            self._live.ledger.credit(row, arm, reward)
        else:
            _, reported, total, squares, absolute, nonzero = self.open
            if not self._live.is_rate:
                squares[arm] += ledger.added_squares(reported[arm], total[arm], reward)
                absolute[arm] += abs(reward)
                nonzero[arm] += reward != 0
            reported[arm] += 1.0
            total[arm] += reward
        if self._stepper and self._left:
            self._stepper.learn(arm, reward)

    def add_arm(self, name: str) -> None:
        self.close()
        self._live.add_arm(name)
        for part in self.open:
            part.append(0.0)

    def close(self) -> None:
        self.queue, self._left = [], 0
        if visitors := int(sum(self.open[VISITORS])):
            self._live.close_period(self.open)
            self._closed_trials += visitors
            self.open = self._empty_row()

    def later(self) -> Rows:
        """The period under way, unless it has had no trial."""
        return [self.open] if any(self.open[VISITORS]) else []

    def settled_rows(self) -> int:
        sizes = self._live.ledger.rows[:, VISITORS].sum(axis=1)
        later = sizes.sum() - sizes.cumsum() + sum(self.open[VISITORS])
        return int((later >= self.window).sum())

    def reseed(self, seed: int) -> None:
        self._dealer.reseed(seed)
        self._left += len(self.queue)
        self.queue = []

    def state(self) -> dict[str, Any]:
        progress = {
            "started_with": self.started_with,
            "closed_trials": self._closed_trials,
            "left": self._left,
            "queue": self.queue,
            "open": self.open,
            "period": self._live.period,
            "retired": self._live.retired,
        }
        return {
            "progress": progress,
            "ledger": self._live.ledger.state(),
            "dealer": self._dealer.state(),
            "weights": list(self.splits.each().items()),
        }

    def restore(self, state: dict[str, Any]) -> None:
        live, progress = self._live, state["progress"]
        self.started_with, self._closed_trials = progress["started_with"], progress["closed_trials"]
        self._left, self.queue = progress["left"], progress["queue"]
        self.open = ledger.with_all_parts(np.array(progress["open"], dtype=np.float64)).tolist()
        live.period, live.retired = progress["period"], progress["retired"]
        live.ledger.restore(state["ledger"])
        self._dealer.restore(state["dealer"])
        for period, weights in state.get("weights", ()):  # format version 1 has none
            self.splits.add(period, np.array(weights).copy)
        if (self._left or self.queue) and self.refresh != 1 and "weights" not in state:
            self.splits.add(live.period, self._dealer.split())

    def _begin(self) -> None:
        """Start a new period if this one is over.

        With `refresh=1`, the ledger's rows grow as by default, and only the weights follow each trial.
        """
        if self._keeps_its_split():
            return
        settled = self.settled_rows() if self._live.traits.drops_arms else 0
        self._dealer.prepare(settled, self.later())  # a policy may fail, so this is first
        if self._left:
            return
        self.close()
        if self.refresh == 1:
            self._left = period_length(None, self._closed_trials)
        else:
            self._left = period_length(self.refresh, self._closed_trials)
            self.splits.add(self._live.period, self._dealer.split())

    def _keeps_its_split(self) -> bool:
        return bool(self._left and (self._stepper or self.refresh != 1))

    def _empty_row(self) -> list[list[float]]:
        return [[0.0] * len(self._live.arms) for _ in range(PARTS)]
