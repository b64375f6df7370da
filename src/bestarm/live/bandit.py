"""The bandit that a program asks for an arm, and tells the outcome."""

import os
import threading
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from typing import Any, Self, overload

import numpy as np

from bestarm.analysis import Analysis
from bestarm.analysis.run import outcome_of
from bestarm.analysis.settings import Settings
from bestarm.core.arrays import Seed
from bestarm.core.errors import InputError, check_number, check_whole, exact_share
from bestarm.core.spec import Spec
from bestarm.core.tally import Tally
from bestarm.core.wording import listing
from bestarm.live import file_format, rewards
from bestarm.live.arms import Name, checked_names, position_in
from bestarm.live.decision import Decision
from bestarm.live.experiment import LiveExperiment
from bestarm.live.ledger import REPORTED, VISITORS
from bestarm.live.trial_clock import TrialClock
from bestarm.policies import Policy, Thompson, check_policy
from bestarm.policies.allocation import check_refresh
from bestarm.stats.inputs import seed_of

_MOST_AT_ONCE = 10**8
_NAMES = {str, int}
_NUMBERS = {int, float, bool, np.int64, np.float64, np.bool_}


class Bandit:
    """Sends traffic to what works, and says when the result is settled. Threads may share it.

    `choose` counts the visitor and `update` adds the outcome, so you may report conversions alone.

    Args:
        arms: The arms' names: strings or whole numbers.
        policy: By default, `Thompson()`.
        values: Whether rewards are any real numbers, rather than 0 or 1.
        refresh: The trials in a period; weights change only between periods. By default a period
            lasts 2% of the trials so far. With 1 there is never a verdict.
        window: How many later trials a period waits for its rewards before the verdict uses it.
        cost: The cost of one trial.
        start: Earlier data of these arms, as anything that `analyze` reads, or its result.
        control: The arm to compare the others with.
        alpha: The risk of a wrong winner.
        margin: A lift too small to matter, which lets a test between equal arms end.
        lower_is_better: Whether to seek the lowest reward. By default, only if `start` does.
        rng: A seed or a Generator.

    Examples:
        >>> bandit = Bandit(["A", "B"], rng=0)
        >>> for visitor in range(2000):
        ...     arm = bandit.choose()
        ...     bandit.update(arm, visitor % (10 if arm == "A" else 4) == 0)
        >>> bandit.analyze().verdict.leader
        'B'
    """

    def __init__(
        self,
        arms: Iterable[Name],
        policy: Policy | None = None,
        *,
        values: bool = False,
        refresh: int | None = None,
        window: int = 0,
        cost: float = 0.0,
        start: Any = None,
        control: Name | None = None,
        alpha: float = 0.05,
        margin: float | str | None = None,
        lower_is_better: bool | None = None,
        rng: Seed = None,
    ) -> None:
        self._arms = checked_names(arms)
        self._index = {arm: at for at, arm in enumerate(self._arms)}
        earlier, lower = None, bool(lower_is_better)
        if start is not None:
            earlier, lower, _ = outcome_of(start, lower_is_better)
        self._is_rate = not values and (earlier is None or earlier.is_rate)
        policy = Thompson() if policy is None else policy
        refresh, window = check_refresh(refresh), check_whole(window, "window", 0)
        check_policy(policy, refresh)
        self._cost = check_number(cost, "cost", 0)
        control = None if control is None else str(self._arms[position_in(self._index, control)])
        settings = Settings.of(Spec(alpha=alpha, margin=margin, lower_is_better=lower))
        self._live = LiveExperiment(
            [str(arm) for arm in self._arms],
            policy,
            replace(settings, control=control),
            is_rate=self._is_rate,
            gives_evidence=refresh != 1,
        )
        self._clock = TrialClock(self._live, refresh, window, seed_of(rng))
        self._lock = threading.RLock()
        if earlier is not None:
            self._clock.start_from(earlier)

    @overload
    def choose(self) -> Any: ...
    @overload
    def choose(self, n: int) -> list[Any]: ...
    def choose(self, n: int | None = None) -> Any:
        """Return the arm for the next visitor, or a list for the next `n`, who share a period."""
        with self._lock:
            clock = self._clock
            if n is not None:
                chosen = clock.choose_many(check_whole(n, "n", 0, _MOST_AT_ONCE))
                return [self._arms[arm] for arm in chosen]
            arm = clock.queue.pop() if clock.queue else clock.deal()
            clock.open[VISITORS][arm] += 1.0
            return self._arms[arm]

    def choose_with_period(self) -> tuple[Any, int]:
        """As `choose`, with the period of the choice. Between threads, `period` could move on."""
        with self._lock:
            return self.choose(), self.period

    def decide(self) -> Decision:
        """As `choose`, with the chance that the arm had. Pass the result to `update`."""
        with self._lock:
            trial = self._clock.trials
            arm, probability = self._clock.choose_with_probability()
            return Decision(self._arms[arm], probability, trial, self.period)

    def update(self, arm: Any, reward: Any, period: Any = None) -> None:
        """Add a reward, or many if `reward` is a list. If one is at fault, none is added.

        A reward that comes late should name the `period` of its choice, or have the `Decision` in
        place of the arm. Otherwise it goes to the latest choice of that arm that has no reward yet.
        """
        with self._lock:
            # The usual case is kept short, because it is most of a trial's cost.
            if period is None and type(reward) in _NUMBERS and type(arm) in _NAMES:
                at, row = self._index.get(arm, -1), self._clock.open
                reported = row[REPORTED]
                usable = reward in (0, 1) if self._is_rate else abs(reward) <= rewards.LARGEST
                if usable and at >= 0 and reported[at] < row[VISITORS][at]:
                    if reward or not self._is_rate:
                        self._clock.credit(None, at, float(reward))
                    else:
                        reported[at] += 1.0
                    return
            reported_now = [
                rewards.Report(
                    name,
                    position_in(self._index, name),
                    rewards.checked(amount, self._is_rate),
                    when,
                )
                for name, amount, when in rewards.spelled_out(arm, reward, period)
            ]
            for place, at, amount in rewards.placed(
                reported_now, self._live.ledger, self._clock.open, self.period
            ):
                self._clock.credit(place, at, amount)

    def add_arm(self, arm: Name) -> None:
        """Add an arm. The others keep all that they have learned."""
        with self._lock:
            arms = checked_names([*self._arms, arm])
            self._clock.add_arm(str(arms[-1]))
            self._arms = arms
            self._index[self._arms[-1]] = len(self._index)

    def retire_arm(self, arm: Name) -> None:
        """Stop choosing an arm. Its data stays, and its late rewards still count."""
        with self._lock:
            at, retired = position_in(self._index, arm), self._live.retired
            if retired.count(False) == 1 and not retired[at]:
                raise InputError(f"{arm} is the last arm left. Add another before you retire it.")
            self._clock.close()
            self._live.retire_arm(at)

    def analyze(self) -> Analysis:
        """Give the verdict so far by the sequential rule, which allows any number of looks."""
        with self._lock:
            if self._clock.window:
                note = f"The last {self._clock.window:,} trials or so still wait for rewards."
                result = self._live.analyze(self._clock.settled_rows(), notes=[note])
            else:
                result = self._live.analyze_all(self._clock.later())
        if self._clock.refresh == 1:
            text = (
                f"{result.verdict.leader} leads, but with refresh=1 a period is one trial and gives "
                "no evidence, so there will never be a verdict. Leave refresh out to get one."
            )
            return replace(result, verdict=replace(result.verdict, text=text))
        return result

    @property
    def arms(self) -> list[Name]:
        return list(self._arms)

    @property
    def period(self) -> int:
        """The period of the latest choice."""
        return self._live.period

    @property
    def tally(self) -> Tally:
        with self._lock:
            return self._live.tally(self._clock.later())

    @property
    def settled_tally(self) -> Tally:
        """That of the periods whose rewards are all in."""
        with self._lock:
            if self._clock.window:
                return self._live.tally(only=self._clock.settled_rows())
            return self.tally

    @property
    def weights(self) -> dict[Name, float]:
        """Each arm's chance of being the next choice."""
        with self._lock:
            return dict(zip(self._arms, self._clock.weights().tolist(), strict=True))

    @property
    def past_weights(self) -> dict[int, dict[Name, float]]:
        """The weights of each of the latest 1,536 periods. With `refresh=1` there are none."""
        with self._lock:
            each = self._clock.splits.each().items()
            return {period: dict(zip(self._arms, own, strict=False)) for period, own in each}

    @property
    def trials(self) -> int:
        """The choices made, without those of `start`."""
        with self._lock:
            return self._clock.trials

    @property
    def reward(self) -> float:
        return float(self.tally.total.sum() - self._clock.started_with[1])

    @property
    def cost(self) -> float:
        return self._cost * self.trials

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the bandit as JSON. A failure leaves an existing file as it was."""
        with self._lock:
            file_format.ENVELOPE.write(path, self._state())

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], policy: Policy | None = None, *, rng: Seed = None
    ) -> Self:
        """Read a saved bandit, which goes on exactly as it would have, unless it gets a new `rng`.

        A policy of your own is not in the file, so pass it again.
        """
        bandit = file_format.ENVELOPE.read(
            path, lambda state: cls._of_state(state, file_format.policy_of(state["policy"], policy))
        )
        if rng is not None:
            bandit._clock.reseed(seed_of(rng))
        return bandit

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, or a pickle, shares nothing with this bandit."""
        with self._lock:
            return self._of_state, (deepcopy(self._state()), self._live.policy)

    def _state(self) -> dict[str, Any]:
        live, settings = self._live, self._live.settings
        return {
            "arms": self._arms,
            "policy": file_format.describe_policy(live.policy),
            "options": {
                "values": not self._is_rate,
                "refresh": self._clock.refresh,
                "window": self._clock.window,
                "cost": self._cost,
                "control": next((a for a in self._arms if str(a) == settings.control), None),
                "alpha": settings.alpha,
                "margin": settings.margin,
                "lower_is_better": settings.lower_is_better,
            },
            **self._clock.state(),
        }

    @classmethod
    def _of_state(cls, state: dict[str, Any], policy: Policy) -> Self:
        options = state["options"]
        # As a bare number, a margin of 1 could mean 1%.
        bandit = cls(state["arms"], policy, **options | {"margin": exact_share(options["margin"])})
        bandit._clock.restore(state)
        return bandit

    def __repr__(self) -> str:
        policy = self._live.policy
        return f"<Bandit of {listing(self._arms)} under {policy!r}, {self.trials:,} trials>"
