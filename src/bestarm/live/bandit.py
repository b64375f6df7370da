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
from bestarm.core.arms import check_arms
from bestarm.core.arrays import Seed
from bestarm.core.errors import InputError, check_number, check_whole, exact_share
from bestarm.core.spec import Spec
from bestarm.core.tally import Tally
from bestarm.core.wording import listing
from bestarm.live import file_format, ledger, rewards
from bestarm.live.dealers import ByStep, ByWeights
from bestarm.live.decision import Decision
from bestarm.live.experiment import LiveExperiment, Rows
from bestarm.live.ledger import PARTS, REPORTED, TOTAL, VISITORS
from bestarm.live.splits import Splits
from bestarm.policies import Policy, Thompson, check_policy
from bestarm.policies.allocation import check_refresh, period_length
from bestarm.stats.inputs import as_generator

Name = str | int
_DEALT_AT_ONCE = 512
_MOST_AT_ONCE = 10**8
_NAMES = {str, int}
_NUMBERS = {int, float, bool, np.int64, np.float64, np.bool_}
_PROGRESS = ("started_with", "closed_trials", "left", "queue", "open")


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
        self._arms = _checked_names(arms)
        self._index = {arm: at for at, arm in enumerate(self._arms)}
        earlier, lower = None, bool(lower_is_better)
        if start is not None:
            earlier, lower, _ = outcome_of(start, lower_is_better)
        self._is_rate = not values and (earlier is None or earlier.is_rate)
        policy = Thompson() if policy is None else policy
        self._refresh, self._window = check_refresh(refresh), check_whole(window, "window", 0)
        check_policy(policy, self._refresh)
        self._cost = check_number(cost, "cost", 0)
        control = None if control is None else str(self._arms[self._position(control)])
        settings = Settings.of(Spec(alpha=alpha, margin=margin, lower_is_better=lower))
        self._live = LiveExperiment(
            [str(arm) for arm in self._arms],
            policy,
            replace(settings, control=control),
            is_rate=self._is_rate,
            gives_evidence=self._refresh != 1,
        )
        self._ledger = self._live.ledger
        self._dealer: ByStep | ByWeights
        self._stepper: ByStep | None = None  # set if it learns after every trial
        if step := self._live.traits.step:
            self._dealer = ByStep(self._live, step, _seed_of(rng))
            self._stepper = self._dealer if self._refresh == 1 else None
        else:
            self._dealer = ByWeights(self._live, _seed_of(rng))

        self._lock = threading.RLock()
        self._splits = Splits()
        self._closed_trials = 0
        self._left = 0  # trials of this period that are not yet in the queue
        self._queue: list[int] = []
        self._open = self._empty_row()  # this period's row of the ledger
        if earlier is not None:
            self._start_from(earlier)
        self._started_with = [float(self._closed_trials), float(self._ledger.sums[TOTAL].sum())]

    @overload
    def choose(self) -> Any: ...
    @overload
    def choose(self, n: int) -> list[Any]: ...
    def choose(self, n: int | None = None) -> Any:
        """Return the arm for the next visitor, or a list for the next `n`, who share a period."""
        with self._lock:
            if n is not None:
                return self._choose_many(check_whole(n, "n", 0, _MOST_AT_ONCE))
            arm = self._queue.pop() if self._queue else self._next()
            self._open[VISITORS][arm] += 1.0
            return self._arms[arm]

    def choose_with_period(self) -> tuple[Any, int]:
        """As `choose`, with the period of the choice. Between threads, `period` could move on."""
        with self._lock:
            return self.choose(), self.period

    def decide(self) -> Decision:
        """As `choose`, with the chance that the arm had. Pass the result to `update`."""
        with self._lock:
            if self._stepper:
                self._begin()
                weights = self._stepper.split()()
            trial, arm = self.trials, self.choose()
            if not self._stepper:
                weights = self._dealer.split()() if self._refresh == 1 else self._splits.latest()
            return Decision(arm, float(weights[self._index[arm]]), trial, self.period)

    def update(self, arm: Any, reward: Any, period: Any = None) -> None:
        """Add a reward, or many if `reward` is a list. If one is at fault, none is added.

        A reward that comes late should name the `period` of its choice, or have the `Decision` in
        place of the arm. Otherwise it goes to the latest choice of that arm that has no reward yet.
        """
        with self._lock:
            # The usual case is kept short, because it is most of a trial's cost.
            if period is None and type(reward) in _NUMBERS and type(arm) in _NAMES:
                at, row = self._index.get(arm, -1), self._open
                reported = row[REPORTED]
                usable = reward in (0, 1) if self._is_rate else abs(reward) <= rewards.LARGEST
                if usable and at >= 0 and reported[at] < row[VISITORS][at]:
                    if reward or not self._is_rate:
                        self._credit(None, at, float(reward))
                    else:
                        reported[at] += 1.0
                    return
            reported_now = [
                rewards.Report(
                    name, self._position(name), rewards.checked(amount, self._is_rate), when
                )
                for name, amount, when in rewards.spelled_out(arm, reward, period)
            ]
            for place, at, amount in rewards.placed(
                reported_now, self._ledger, self._open, self.period
            ):
                self._credit(place, at, amount)

    def add_arm(self, arm: Name) -> None:
        """Add an arm. The others keep all that they have learned."""
        with self._lock:
            arms = _checked_names([*self._arms, arm])
            self._close()
            self._arms = arms
            self._index[self._arms[-1]] = len(self._index)
            for part in self._open:
                part.append(0.0)
            self._live.add_arm(str(arms[-1]))

    def retire_arm(self, arm: Name) -> None:
        """Stop choosing an arm. Its data stays, and its late rewards still count."""
        with self._lock:
            at, retired = self._position(arm), self._live.retired
            if retired.count(False) == 1 and not retired[at]:
                raise InputError(f"{arm} is the last arm left. Add another before you retire it.")
            self._close()
            self._live.retire_arm(at)

    def analyze(self) -> Analysis:
        """Give the verdict so far by the sequential rule, which allows any number of looks."""
        with self._lock:
            if self._window:
                note = f"The last {self._window:,} trials or so still wait for rewards."
                result = self._live.analyze(self._settled_rows(), notes=[note])
            else:
                result = self._live.analyze_all(self._later())
        if self._refresh == 1:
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
            return self._live.tally(self._later())

    @property
    def weights(self) -> dict[Name, float]:
        """Each arm's chance of being the next choice."""
        with self._lock:
            if self._keeps_its_split() or self._queue:
                shares = self._dealer.split()()
            else:
                shares = self._live.weights(self._settled_rows(), self._later())
            return dict(zip(self._arms, shares.tolist(), strict=True))

    @property
    def past_weights(self) -> dict[int, dict[Name, float]]:
        """The weights of each of the latest 1,536 periods. With `refresh=1` there are none."""
        with self._lock:
            each = self._splits.each().items()
            return {period: dict(zip(self._arms, own, strict=False)) for period, own in each}

    @property
    def trials(self) -> int:
        """The choices made, without those of `start`."""
        with self._lock:
            return int(self._closed_trials + sum(self._open[VISITORS]) - self._started_with[0])

    @property
    def reward(self) -> float:
        return float(self.tally.total.sum() - self._started_with[1])

    @property
    def cost(self) -> float:
        return self._cost * self.trials

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the bandit as JSON. A failure leaves an existing file as it was."""
        with self._lock:
            file_format.write(path, self._state())

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], policy: Policy | None = None, *, rng: Seed = None
    ) -> Self:
        """Read a saved bandit, which goes on exactly as it would have, unless it gets a new `rng`.

        A policy of your own is not in the file, so pass it again.
        """
        state = file_format.read(path)
        try:
            bandit = cls._of_state(state, file_format.policy_of(state["policy"], policy))
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, IndexError, OverflowError) as error:
            raise file_format.damaged(path, f"a field is missing or wrong ({error})") from None
        if rng is not None:
            bandit._dealer.reseed(_seed_of(rng))
            bandit._left += len(bandit._queue)
            bandit._queue = []
        return bandit

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, or a pickle, shares nothing with this bandit."""
        with self._lock:
            return self._of_state, (deepcopy(self._state()), self._live.policy)

    def _state(self) -> dict[str, Any]:
        live, settings = self._live, self._live.settings
        progress = {name: getattr(self, f"_{name}") for name in _PROGRESS}
        return {
            "arms": self._arms,
            "policy": file_format.describe_policy(live.policy),
            "options": {
                "values": not self._is_rate,
                "refresh": self._refresh,
                "window": self._window,
                "cost": self._cost,
                "control": next((a for a in self._arms if str(a) == settings.control), None),
                "alpha": settings.alpha,
                "margin": settings.margin,
                "lower_is_better": settings.lower_is_better,
            },
            "progress": progress | {"period": live.period, "retired": live.retired},
            "ledger": self._ledger.state(),
            "dealer": self._dealer.state(),
            "weights": list(self._splits.each().items()),
        }

    @classmethod
    def _of_state(cls, state: dict[str, Any], policy: Policy) -> Self:
        options, progress = state["options"], state["progress"]
        # As a bare number, a margin of 1 could mean 1%.
        bandit = cls(state["arms"], policy, **options | {"margin": exact_share(options["margin"])})
        live = bandit._live
        for name in _PROGRESS:
            setattr(bandit, f"_{name}", progress[name])
        live.period, live.retired = progress["period"], progress["retired"]
        bandit._open = ledger.with_all_parts(np.array(bandit._open, dtype=np.float64)).tolist()
        bandit._ledger.restore(state["ledger"])
        bandit._dealer.restore(state["dealer"])
        for period, weights in state.get("weights", ()):  # format version 1 has none
            bandit._splits.add(period, np.array(weights).copy)
        if (bandit._left or bandit._queue) and bandit._refresh != 1 and "weights" not in state:
            bandit._splits.add(live.period, bandit._dealer.split())
        return bandit

    def __repr__(self) -> str:
        policy = self._live.policy
        return f"<Bandit of {listing(self._arms)} under {policy!r}, {self.trials:,} trials>"

    def _next(self) -> int:
        self._begin()
        if self._stepper:
            self._left -= 1
            return self._stepper.take()
        count = min(self._left, _DEALT_AT_ONCE if self._refresh != 1 else 1)
        self._queue, self._left = self._dealer.deal(count), self._left - count
        return self._queue.pop()

    def _choose_many(self, n: int) -> list[Name]:
        if n and not self._queue:
            self._begin()
        chosen = [self._queue.pop() for _ in range(min(n, len(self._queue)))]
        if more := n - len(chosen):
            stepper = self._stepper
            chosen += [stepper.take() for _ in range(more)] if stepper else self._dealer.deal(more)
            self._left = max(self._left - more, 0)
        for arm in chosen:
            self._open[VISITORS][arm] += 1.0
        return [self._arms[arm] for arm in chosen]

    def _begin(self) -> None:
        """Start a new period if this one is over.

        With `refresh=1`, the ledger's rows grow as by default, and only the weights follow each trial.
        """
        if self._keeps_its_split():
            return
        settled = self._settled_rows() if self._live.traits.drops_arms else 0
        self._dealer.prepare(settled, self._later())  # a policy may fail, so this is first
        if self._left:
            return
        self._close()
        if self._refresh == 1:
            self._left = period_length(None, self._closed_trials)
        else:
            self._left = period_length(self._refresh, self._closed_trials)
            self._splits.add(self.period, self._dealer.split())

    def _keeps_its_split(self) -> bool:
        return bool(self._left and (self._stepper or self._refresh != 1))

    def _close(self) -> None:
        self._queue, self._left = [], 0
        if visitors := int(sum(self._open[VISITORS])):
            self._live.close_period(self._open)
            self._closed_trials += visitors
            self._open = self._empty_row()

    def _empty_row(self) -> list[list[float]]:
        return [[0.0] * len(self._arms) for _ in range(PARTS)]

    def _later(self) -> Rows:
        """The period under way, unless it has had no trial."""
        return [self._open] if any(self._open[VISITORS]) else []

    def _settled_rows(self) -> int:
        sizes = self._ledger.rows[:, VISITORS].sum(axis=1)
        later = sizes.sum() - sizes.cumsum() + sum(self._open[VISITORS])
        return int((later >= self._window).sum())

    def _start_from(self, earlier: Tally) -> None:
        position = {str(arm): at for at, arm in enumerate(self._arms)}
        if unknown := [arm for arm in earlier.arms if arm not in position]:
            raise InputError(f"The earlier data has the arm {listing(unknown)}. Add it to arms.")
        if earlier.clusters:
            raise InputError(
                f"The earlier data was randomized by {earlier.clusters.noun}, and a bandit takes "
                "each trial as independent. Start without it."
            )
        absolute, _, nonzero = earlier.magnitudes
        for parts in zip(earlier.visitors, *earlier.moments, absolute, nonzero, strict=True):
            row = np.zeros((PARTS, len(self._arms)))
            row[:, [position[arm] for arm in earlier.arms]] = parts
            self._open = row.tolist()
            self._close()

    def _position(self, arm: Any) -> int:
        try:
            return self._index[arm]
        except (KeyError, TypeError):
            raise InputError(
                f"There is no arm {arm!r}. The arms are {listing(self._arms, most=20)}."
            ) from None

    def _credit(self, row: int | None, arm: int, reward: float) -> None:
        if row is not None and row < len(self._ledger.first_periods):
            self._ledger.credit(row, arm, reward)
        else:
            _, reported, total, squares, absolute, nonzero = self._open
            if not self._is_rate:
                squares[arm] += ledger.added_squares(reported[arm], total[arm], reward)
                absolute[arm] += abs(reward)
                nonzero[arm] += reward != 0
            reported[arm] += 1.0
            total[arm] += reward
        if self._stepper and self._left:
            self._stepper.learn(arm, reward)


def _seed_of(rng: Seed) -> int:
    return int(as_generator(rng).integers(2**63))


def _checked_names(arms: Any) -> list[Name]:
    listed = list(arms) if isinstance(arms, Iterable) and not isinstance(arms, str) else []
    names = [arm.item() if isinstance(arm, np.generic) else arm for arm in listed]
    if not names or not all(isinstance(name, str | int) for name in names):
        raise InputError(f"The arms are {arms!r}. Give a list of names, such as ['A', 'B'].")
    check_arms([str(name) for name in names])
    return names
