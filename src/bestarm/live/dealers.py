"""Two ways to turn a policy into choices. Both keep the split fixed within a period."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from bestarm.core.arrays import Floats, divide
from bestarm.core.cells import Cells
from bestarm.core.tally import Tally
from bestarm.live.experiment import LiveExperiment, Rows
from bestarm.live.ledger import TOTAL, VISITORS
from bestarm.policies.allocation import split_among
from bestarm.policies.traits import Step

Split: TypeAlias = Callable[[], Floats]  # gives a period's weights, perhaps working them out
_COUNTS = slice(VISITORS, TOTAL + 1, TOTAL - VISITORS)  # those two parts of a row


class ByWeights:
    """Draws from `policy.weights`."""

    def __init__(self, experiment: LiveExperiment, seed: int) -> None:
        self._experiment, self._weights = experiment, np.empty(0)
        self.reseed(seed)

    def reseed(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def prepare(self, settled: int, later: Rows) -> None:
        self._weights = self._experiment.weights(settled, later)

    def split(self) -> Split:
        return self._weights.copy

    def deal(self, count: int) -> list[int]:
        limits = self._weights.cumsum()
        arms: list[int] = limits.searchsorted(
            self._rng.random(count) * limits[-1], "right"
        ).tolist()
        return arms

    def state(self) -> dict[str, Any]:
        return {"rng": self._rng.bit_generator.state, "weights": self._weights.tolist()}

    def restore(self, state: dict[str, Any]) -> None:
        self._rng.bit_generator.state = state["rng"]
        self._weights = np.array(state["weights"], dtype=np.float64)


class ByStep:
    """Runs a textbook policy's compiled step, which needs no integration."""

    def __init__(self, experiment: LiveExperiment, step: Step, seed: int) -> None:
        from bestarm.policies import steps

        self._steps, self._experiment = steps, experiment
        self._is_rate = experiment.is_rate
        self._lower_is_better = experiment.settings.lower_is_better
        self._half_life = experiment.traits.half_life
        self._state = steps.new_state(step, self._half_life, self._is_rate, 0, 1, seed)
        self._present, self._one = np.empty(0, np.int64), np.empty(1, np.int64)

    def reseed(self, seed: int) -> None:
        self._state.counter[0] = seed

    def prepare(self, settled: int, later: Rows) -> None:
        steps, state, experiment = self._steps, self._state, self._experiment
        arms = len(experiment.arms)
        if state.cells.shape[1] != arms:
            state = self._state = state._replace(cells=np.zeros((len(state.cells), arms)))
        self._present = experiment.offered(settled).nonzero()[0]
        if self._half_life or not self._is_rate:
            faded = experiment.tally(later).faded(self._half_life)
            visitors, total = faded.arm_visitors, faded.arm_total
            state.lanes[steps.COUNT], state.lanes[steps.SQUARES] = 1, faded.grand_variance
        else:
            visitors, total = sum((row[_COUNTS] for row in later), experiment.ledger.sums[_COUNTS])
        state.cells[steps.SEEN] = visitors
        state.cells[steps.GAINED] = (
            self._is_rate * visitors - total if self._lower_is_better else total
        )

    def split(self) -> Split:
        """The weights cost as much as hundreds of choices, so they wait until they are asked for."""
        steps, state = self._steps, self._state
        count, squares = state.lanes.item(steps.COUNT), state.lanes.item(steps.SQUARES)
        memory = state.cells[steps.SEEN : steps.GAINED + 1].copy()
        return partial(self._weights_of, memory, squares / max(count, 1e-100), self._present)

    def _weights_of(self, memory: Floats, variance: float, present: Any) -> Floats:
        """Ask the policy about one period that holds what its step remembers."""
        seen, gained = memory[:, None, present]
        gaps = divide(gained, seen) - divide(gained.sum(), seen.sum())
        within = max(variance - float(divide((seen * gaps**2).sum(), seen.sum())), 0)
        cells = Cells.of_one_column(seen, gained, None if self._is_rate else within * seen)
        tally = Tally(tuple(map(str, present)), ("0",), cells, rates=(self._is_rate,))
        weights = np.zeros(memory.shape[1])
        weights[present] = split_among(self._experiment.policy, tally, np.full(len(present), True))
        return weights

    def deal(self, count: int) -> list[int]:
        out = np.empty(count, np.int64)
        self._steps.deal(*self._state, self._present, out)
        arms: list[int] = out.tolist()
        return arms

    def take(self) -> int:
        """Choose one arm, and count the trial at once."""
        self._steps.take(*self._state, self._present, self._one)
        arm: int = self._one.item()
        if self._lower_is_better and self._is_rate:
            self._state.cells[self._steps.GAINED, arm] += 1  # a miss, until a reward says otherwise
        return arm

    def learn(self, arm: int, reward: float) -> None:
        self._state.cells[self._steps.GAINED, arm] += -reward if self._lower_is_better else reward

    def state(self) -> dict[str, Any]:
        steps, state = self._steps, self._state
        return {
            "seen": state.cells[steps.SEEN].tolist(),
            "gained": state.cells[steps.GAINED].tolist(),
            "spread": state.lanes[[steps.COUNT, steps.SQUARES], 0].tolist(),
            "counter": str(state.counter[0]),  # other readers of JSON would round it
            "present": self._present.tolist(),
        }

    def restore(self, saved: dict[str, Any]) -> None:
        steps, cells = self._steps, np.zeros((len(self._state.cells), len(saved["seen"])))
        state = self._state = self._state._replace(cells=cells)
        cells[[steps.SEEN, steps.GAINED]] = saved["seen"], saved["gained"]
        state.lanes[[steps.COUNT, steps.SQUARES], 0] = saved["spread"]
        state.counter[0] = int(saved["counter"])
        self._present = np.arange(cells.shape[1])[np.array(saved["present"], dtype=np.int64)]
