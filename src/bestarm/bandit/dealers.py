"""Two ways to turn a policy into choices. Both keep the split fixed within a period."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bestarm.core.arrays import Flags, Floats
from bestarm.core.tally import Tally
from bestarm.policies.allocation import Policy, split_among


class ByWeights:
    """Draws from `policy.weights`."""

    def __init__(self, policy: Policy, lower_is_better: bool, seed: int) -> None:
        self._policy, self._lower_is_better = policy, lower_is_better
        self._rng, self._weights = np.random.default_rng(seed), np.empty(0)

    def prepare(self, tally: Callable[[], Tally], sums: Floats, offered: Flags) -> None:
        self._weights = split_among(self._policy, tally(), offered, self._lower_is_better)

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

    def __init__(self, policy: Any, is_rate: bool, lower_is_better: bool, seed: int) -> None:
        from bestarm.policies import steps

        self._steps, self._is_rate, self._lower_is_better = steps, is_rate, lower_is_better
        self._half_life = getattr(policy, "half_life", None)
        self._state = steps.new_state(policy.step, self._half_life, is_rate, 0, 1, seed)
        self._present, self._one = np.empty(0, np.int64), np.empty(1, np.int64)

    def prepare(self, tally: Callable[[], Tally], sums: Floats, offered: Flags) -> None:
        """`sums` holds the arms' visitors and totals, which is all that plain rates need."""
        steps, state = self._steps, self._state
        if state.cells.shape[1] != len(offered):
            state = self._state = state._replace(cells=np.zeros((len(state.cells), len(offered))))
        self._present = offered.nonzero()[0]
        visitors, total = sums
        if self._half_life or not self._is_rate:
            faded = tally().faded(self._half_life)
            visitors, total = faded.arm_visitors, faded.arm_total
            state.lanes[steps.COUNT], state.lanes[steps.SQUARES] = 1, faded.grand_variance
        state.cells[steps.SEEN] = visitors
        state.cells[steps.GAINED] = (
            self._is_rate * visitors - total if self._lower_is_better else total
        )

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
