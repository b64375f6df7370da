"""The bandit that a program asks for an arm, and tells the outcome."""

import os
import threading
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from typing import Any, Self, overload

import numpy as np

from bestarm.analysis import Analysis
from bestarm.analysis.decide import decide
from bestarm.analysis.run import outcome_of
from bestarm.analysis.settings import Settings
from bestarm.bandit import file_format, ledger, rewards
from bestarm.bandit.dealers import ByStep, ByWeights
from bestarm.bandit.ledger import PARTS, REPORTED, TOTAL, VISITORS, Ledger
from bestarm.core.arms import check_arms
from bestarm.core.arrays import Flags, Seed
from bestarm.core.cells import Cells
from bestarm.core.errors import InputError, check_number, check_whole
from bestarm.core.spec import Spec
from bestarm.core.tally import Tally
from bestarm.core.wording import listing
from bestarm.policies import Policy, Thompson
from bestarm.policies import allocation as rules
from bestarm.reading import Reading
from bestarm.stats.inputs import as_generator
from bestarm.stats.sequential.evidence import Evidence

Name = str | int
_DEALT_AT_ONCE = 512
_FOR_DEALERS = slice(VISITORS, TOTAL + 1, TOTAL - VISITORS)  # those two parts of a row
_MOST_AT_ONCE = 10**8
_NUMBERS = {int, float, bool, np.int64, np.float64, np.bool_}
_PROGRESS = ("period", "started_with", "closed_trials", "left", "queue", "open", "retired")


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
        self._policy = Thompson() if policy is None else policy
        self._refresh, self._window = rules.check_refresh(refresh), check_whole(window, "window", 0)
        rules.check_policy(self._policy, self._refresh)
        self._cost = check_number(cost, "cost", 0)
        control = None if control is None else str(self._arms[self._position(control)])
        self._settings = settings = Settings.of(
            Spec(control=control, alpha=alpha, margin=margin, lower_is_better=lower)
        )
        evidence = Evidence(
            len(self._arms),
            is_rate=self._is_rate,
            alpha=settings.alpha,
            margin=settings.margin,
            lower_is_better=lower,
        )
        self._ledger = Ledger(evidence, len(self._arms), self._refresh != 1)
        seed = int(as_generator(rng).integers(2**63))
        self._dealer: ByStep | ByWeights = ByWeights(self._policy, lower, seed)
        self._stepper: ByStep | None = None  # set if it learns after every trial
        if rules.step_of(self._policy):
            self._dealer = ByStep(self._policy, self._is_rate, lower, seed)
            self._stepper = self._dealer if self._refresh == 1 else None

        self._lock = threading.RLock()
        self._period = self._closed_trials = 0
        self._left = 0  # trials of this period that are not yet in the queue
        self._queue: list[int] = []
        self._retired = [False] * len(self._arms)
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
            return self.choose(), self._period

    def update(self, arm: Any, reward: Any, period: Any = None) -> None:
        """Add a reward, or many if `reward` is a list. If one is at fault, none is added.

        A reward that comes late should name the `period` of its choice. Without one, it goes to
        the latest choice of that arm that has no reward yet.
        """
        with self._lock:
            # The usual case is kept short, because it is most of a trial's cost.
            if period is None and type(reward) in _NUMBERS and type(arm) in (str, int):
                at, row = self._index.get(arm, -1), self._open
                visitors, reported = row[VISITORS], row[REPORTED]
                usable = reward in (0, 1) if self._is_rate else abs(reward) <= rewards.LARGEST
                if usable and at >= 0 and reported[at] < visitors[at]:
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
                reported_now, self._ledger, self._open, self._period
            ):
                self._credit(place, at, amount)

    def add_arm(self, arm: Name) -> None:
        """Add an arm. The others keep all that they have learned."""
        with self._lock:
            arms = _checked_names([*self._arms, arm])
            self._close()
            self._arms = arms
            self._index[self._arms[-1]] = len(self._index)
            self._retired.append(False)
            for part in self._open:
                part.append(0.0)
            self._ledger.add_arm()

    def retire_arm(self, arm: Name) -> None:
        """Stop choosing an arm. Its data stays, and its late rewards still count."""
        with self._lock:
            at = self._position(arm)
            if self._retired.count(False) == 1 and not self._retired[at]:
                raise InputError(f"{arm} is the last arm left. Add another before you retire it.")
            self._close()
            self._retired[at] = True

    def analyze(self) -> Analysis:
        """Give the verdict so far by the sequential rule, which allows any number of looks."""
        with self._lock:
            rows = self._settled_rows()
            tally, evidence = self._tally(), deepcopy(self._ledger.evidence(rows))
            retired = tuple(
                name for name, flag in zip(tally.arms, self._retired, strict=True) if flag
            )
            if self._window:
                tally = self._tally(rows)
            elif self._refresh != 1:
                ledger.advance(evidence, np.array([self._open]))
        notes = [f"Retired: {listing(retired)}."] * bool(retired)
        notes += [f"The last {self._window:,} trials or so still wait for rewards."] * bool(
            self._window
        )
        result = decide(
            Reading.of_tally(tally, self._settings.lower_is_better, *notes),
            replace(self._settings, retired=retired),
            evidence,
        )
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
        return self._period

    @property
    def tally(self) -> Tally:
        with self._lock:
            return self._tally()

    @property
    def weights(self) -> dict[Name, float]:
        """The split that the policy would choose on all the data so far."""
        with self._lock:
            shares = rules.split_among(
                self._policy, self._tally(), self._offered(), self._settings.lower_is_better
            )
            return dict(zip(self._arms, shares.tolist(), strict=True))

    @property
    def trials(self) -> int:
        """The choices made, without those of `start`."""
        return int(self.tally.visitors.sum() - self._started_with[0])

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
    def load(cls, path: str | os.PathLike[str], policy: Policy | None = None) -> Self:
        """Read a saved bandit, which goes on exactly as it would have.

        A policy of your own is not in the file, so pass it again.
        """
        state = file_format.read(path)
        try:
            return cls._of_state(state, file_format.policy_of(state["policy"], policy))
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, IndexError, OverflowError) as error:
            raise file_format.damaged(path, f"a field is missing or wrong ({error})") from None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, or a pickle, shares nothing with this bandit."""
        with self._lock:
            return self._of_state, (deepcopy(self._state()), self._policy)

    def _state(self) -> dict[str, Any]:
        settings = self._settings
        return {
            "arms": self._arms,
            "policy": file_format.describe_policy(self._policy),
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
            "progress": {name: getattr(self, f"_{name}") for name in _PROGRESS},
            "ledger": self._ledger.state(),
            "dealer": self._dealer.state(),
        }

    @classmethod
    def _of_state(cls, state: dict[str, Any], policy: Policy) -> Self:
        bandit = cls(state["arms"], policy, **state["options"])
        for name in _PROGRESS:
            setattr(bandit, f"_{name}", state["progress"][name])
        bandit._open = ledger.with_all_parts(np.array(bandit._open, dtype=np.float64)).tolist()
        bandit._ledger.restore(state["ledger"])
        bandit._dealer.restore(state["dealer"])
        return bandit

    def __repr__(self) -> str:
        return f"<Bandit of {listing(self._arms)} under {self._policy!r}, {self.trials:,} trials>"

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
        if self._left and (self._stepper or self._refresh != 1):
            return
        sums = self._ledger.sums[_FOR_DEALERS] + self._open[_FOR_DEALERS]
        self._dealer.prepare(
            self._tally, sums, self._offered()
        )  # a policy may fail, so this is first
        if not self._left:
            self._close()
            fixed = None if self._refresh == 1 else self._refresh
            self._left = rules.period_length(fixed, self._closed_trials)

    def _close(self) -> None:
        self._queue, self._left = [], 0
        if visitors := int(sum(self._open[VISITORS])):
            self._ledger.append(self._period, self._open)
            self._period, self._closed_trials = self._period + 1, self._closed_trials + visitors
            self._open = self._empty_row()

    def _empty_row(self) -> list[list[float]]:
        return [[0.0] * len(self._arms) for _ in range(PARTS)]

    def _offered(self) -> Flags:
        retired = np.array(self._retired)
        if not getattr(self._policy, "drops_arms", False):
            return ~retired
        left = self._ledger.evidence(self._settled_rows()).left(retired)
        return rules.offered_arms(self._policy, left, retired)

    def _settled_rows(self) -> int:
        sizes = self._ledger.rows[:, VISITORS].sum(axis=1)
        later = sizes.sum() - sizes.cumsum() + sum(self._open[VISITORS])
        return int((later >= self._window).sum())

    def _tally(self, only: int | None = None) -> Tally:
        rows, labels = self._ledger.rows[:only], self._ledger.first_periods[:only]
        if only is None and any(self._open[VISITORS]):
            rows, labels = np.concatenate([rows, [self._open]]), [*labels, self._period]
        if not labels:
            rows, labels = np.zeros((1, PARTS, len(self._arms))), [0]
        names, column = tuple(map(str, self._arms)), "conversions" if self._is_rate else "value"
        moments = ledger.moments_of(rows, self._is_rate)
        magnitudes = None if self._is_rate else ledger.magnitudes_of(rows, moments)
        cells = Cells.of_one_column(*moments, magnitudes)
        return Tally(
            names, tuple(map(str, labels)), cells, (column,), (self._is_rate,), adaptive=True
        )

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


def _checked_names(arms: Any) -> list[Name]:
    listed = list(arms) if isinstance(arms, Iterable) and not isinstance(arms, str) else []
    names = [arm.item() if isinstance(arm, np.generic) else arm for arm in listed]
    if not names or not all(isinstance(name, str | int) for name in names):
        raise InputError(f"The arms are {arms!r}. Give a list of names, such as ['A', 'B'].")
    check_arms([str(name) for name in names])
    return names
