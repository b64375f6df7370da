"""The bandit that learns which arm suits whom."""

import math
import os
import threading
import zlib
from collections.abc import Iterable, Mapping
from copy import deepcopy
from itertools import count, repeat
from typing import Any, Self

import numpy as np
import polars as pl

from bestarm.core.arrays import Flags, Seed
from bestarm.core.envelope import Envelope
from bestarm.core.errors import InputError, check_alpha, check_choice, check_number, check_whole
from bestarm.core.wording import listing
from bestarm.live import Decision, rewards
from bestarm.live.arms import Name, checked_names, position_in
from bestarm.reading.logs import Log, read_log
from bestarm.stats.inputs import seed_of
from bestarm.targeting.labels import frame_of
from bestarm.targeting.learned import learned_from
from bestarm.targeting.learner import Learner
from bestarm.targeting.results import Learned
from bestarm.targeting.tape import ARM, ID, PROBABILITY, REWARD

MAX_ARMS, MAX_WINDOW, MAX_AT_ONCE = 100, 1_000_000, 1_000_000
_ENVELOPE = Envelope("ContextualBandit", version=1, noun="bandit")
_PEOPLE_LOOKED_AT = 20_000
_MOST_BY_CHANCE = 20  # probabilities that two logs share, such as 1/2
_LOG_COLUMNS = ("id", "arm", "probability", "reward")


class ContextualBandit:
    """Chooses an arm for each visitor by their features, with nothing to tune. Threads may share it.

    A decision that gets no reward within the `window` has earned 0, so you may report conversions
    alone. It learns from decisions in their order, so sooner if you report the zeros too.

    Args:
        arms: The arms' names: strings or whole numbers.
        values: Whether rewards are any real numbers, rather than 0 or 1.
        window: For how many later decisions a reward may still come.
        half_life: The decisions after which what was learned counts half as much.
        start: Past decisions to learn from: a file or a frame with their
            features, `arm` and `reward`.
        lower_is_better: Whether to seek the lowest reward.
        rng: A seed or a Generator.

    Examples:
        >>> bandit = ContextualBandit(["short", "long"], rng=0)
        >>> for device in ["phone", "desk"] * 200:
        ...     decision = bandit.choose({"device": device})
        ...     bandit.update(decision, (decision.arm == "short") == (device == "phone"))
        >>> bandit.choose({"device": "phone"}).arm
        'short'
    """

    def __init__(
        self,
        arms: Iterable[Name],
        *,
        values: bool = False,
        window: int = 1000,
        half_life: float | None = None,
        start: Any = None,
        lower_is_better: bool = False,
        rng: Seed = None,
    ) -> None:
        self._index = _index_of(arms)
        self._arms, self._offered = list(self._index), np.ones(len(self._index), dtype=bool)
        self._learner = Learner(
            arms=len(self._arms),
            values=bool(values),
            window=check_whole(window, "window", 0, MAX_WINDOW),
            half_life=None if half_life is None else check_number(half_life, "half_life", 1),
            sign=-1.0 if lower_is_better else 1.0,
            seed=seed_of(rng),
        )
        self._lock = threading.RLock()
        self._start: int | None = None  # its checksum
        if start is not None:
            self._start_from(read_log(start, needs_probabilities=False))

    def choose(self, features: Any = None, among: Iterable[Name] | None = None) -> Any:
        """Give the `Decision` for a dict of features, or a list of them for a frame or a list.

        A feature is a number, a text, true or false, or None. `among` limits the arms.
        """
        with self._lock:
            offered = self._offered if among is None else self._among(among)
            id = self._learner.tape.count
            if type(features) is dict or features is None or isinstance(features, Mapping):
                arm, probability = self._learner.choose(dict(features or ()), offered)
                return Decision(self._arms[arm], probability, id, 0)
            frame = frame_of(features)
            check_whole(len(frame), "The number of rows", 0, MAX_AT_ONCE)
            arms, chances = self._learner.choose_many(frame, offered)
            names = [self._arms[arm] for arm in arms.tolist()]
            return list(map(Decision, names, chances.tolist(), count(id), repeat(0)))

    def update(self, decision: Any, reward: Any) -> None:
        """Give a decision, or its `id`, its reward; or lists of both. If one is at fault, none counts."""
        with self._lock:
            learner = self._learner
            if type(decision) is not Decision and rewards.is_many(decision):
                rows = list(map(self._row_of, decision))
                amounts = list(
                    map(self._checked, reward if rewards.is_many(reward) else [reward] * len(rows))
                )
                if not len(amounts) == len(rows) == len(set(rows)):
                    raise InputError("The lists do not pair up. Give each decision one reward.")
                learner.tape.rows[rows, REWARD] = amounts
                learner.learn()
            else:
                learner.tape.rows[self._row_of(decision), REWARD] = self._checked(reward)

    def probabilities(self, features: Any = None) -> Any:
        """Give each arm's chance: a dict for a dict, or an array with a row for each of many.

        This makes no decision, and changes nothing.
        """
        with self._lock:
            if features is not None and not isinstance(features, Mapping):
                return self._learner.chances(frame_of(features), self._offered)
            (chances,) = self._learner.chances(features or {}, self._offered).tolist()
            return dict(zip(self._arms, chances, strict=True))

    def add_arm(self, arm: Name) -> None:
        """Add an arm. The others keep all that they have learned."""
        with self._lock:
            self._index = _index_of([*self._arms, arm])
            self._arms, self._offered = list(self._index), np.append(self._offered, True)
            self._learner.add_arm()

    def retire_arm(self, arm: Name) -> None:
        """Stop choosing an arm. Its late rewards still count."""
        with self._lock:
            at = position_in(self._index, arm)
            if self._offered.sum() == 1 and self._offered[at]:
                raise InputError(f"{arm} is the last arm left. Add another before you retire it.")
            self._offered[at] = False

    def log(self, backend: str = "polars") -> Any:
        """Give the latest decisions as a frame, of "polars" or "pandas", which `evaluate` reads.

        It has `id`, the features, `arm`, `probability` and `reward`, which is null while it may come.
        """
        check_choice(backend, "backend", ("polars", "pandas"))
        with self._lock:
            features, outcomes = self._learner.tape.features(), self._learner.tape.outcomes()
            names = pl.Series(self._arms, strict=False)
        clashes = {name: f"feature {name}" for name in features.columns if name in _LOG_COLUMNS}
        frame = features.rename(clashes | {ID: "id"}).with_columns(
            arm=names.gather(outcomes[:, ARM].astype(np.int64)),
            probability=outcomes[:, PROBABILITY],
            reward=pl.Series(outcomes[:, REWARD], nan_to_null=True),
        )
        return frame.to_pandas() if backend == "pandas" else frame

    def analyze(self, alpha: float = 0.05) -> Learned:
        """Say who gets which arm, and whether that has earned more than the best single arm would."""
        with self._lock:
            learner, tape = self._learner, self._learner.tape
            latest, outcomes = tape.features().drop(ID).tail(_PEOPLE_LOOKED_AT), tape.outcomes()
            chances = learner.chances(latest if latest.width else {}, self._offered)
            arm, probability, reward = outcomes[: len(outcomes) - (tape.count - tape.learned)].T
            log = Log(tuple(self._arms), arm.astype(np.int64), probability, reward)
        return learned_from(log, latest, chances, learner.sign, check_alpha(alpha))

    def has_learned(self, log: Log) -> bool:
        """Say whether a log is its `start`, or by the many digits of the probabilities its own."""
        if _checksum_of(log) == self._start:
            return True
        with self._lock:
            own = self._learner.tape.outcomes()[:, PROBABILITY]
        return len(np.intersect1d(own.round(12), log.probability.round(12))) > _MOST_BY_CHANCE

    @property
    def arms(self) -> list[Name]:
        return list(self._arms)

    @property
    def features(self) -> list[str]:
        """The names of those that it has seen."""
        with self._lock:
            return self._learner.encoder.features

    @property
    def trials(self) -> int:
        """The decisions made, without those of `start`."""
        return self._learner.tape.count

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the bandit, with its log, as JSON. A failure leaves an existing file as it was."""
        with self._lock:
            state = deepcopy(self._state())
        _ENVELOPE.write(path, state)

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, rng: Seed = None) -> Self:
        """Read a saved bandit, which goes on exactly as it would have, unless it gets a new `rng`."""
        bandit = _ENVELOPE.read(path, cls._of_state)
        if rng is not None:
            bandit._learner.reseed(seed_of(rng))
        return bandit

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, or a pickle, shares nothing with this bandit."""
        with self._lock:
            return self._of_state, (deepcopy(self._state()),)

    def __repr__(self) -> str:
        return f"<ContextualBandit of {listing(self._arms)}, {self.trials:,} decisions>"

    def _state(self) -> dict[str, Any]:
        learner = self._learner
        options = {
            "values": learner.values,
            "window": learner.window,
            "half_life": learner.half_life,
            "lower_is_better": learner.sign < 0,
        }
        return {
            "arms": self._arms,
            "start": self._start,
            "offered": self._offered,
            "options": options,
        } | learner.state()

    @classmethod
    def _of_state(cls, state: dict[str, Any]) -> Self:
        bandit = cls(state["arms"], **state["options"])
        bandit._offered[:], bandit._start = state["offered"], state["start"]
        bandit._learner.restore(state)
        return bandit

    def _among(self, arms: Iterable[Name]) -> Flags:
        offered = np.zeros_like(self._offered)
        for arm in [arms] if isinstance(arms, str) else arms:
            offered[position_in(self._index, arm)] = True
        offered &= self._offered
        if not offered.any():
            raise InputError("among has no arm that is in use. Name at least one.")
        return offered

    def _row_of(self, decision: Any) -> int:
        """Find a decision on the tape, if it still waits for its reward."""
        tape = self._learner.tape
        id = decision.id if isinstance(decision, Decision) else decision
        if not isinstance(id, int | np.integer) or not 0 <= id < tape.count:
            raise InputError(f"There is no decision {id!r}. Give what choose returned, or its id.")
        row = int(id) - tape.first
        if id < tape.learned or not math.isnan(tape.rows[row, REWARD]):
            raise InputError(
                f"Decision {id} has had its reward, or its window of {self._learner.window:,} later "
                "decisions is over. Report each once, and give the bandit a longer window if need be."
            )
        if id is not decision and (
            decision.probability != tape.rows[row, PROBABILITY] or decision.arm not in self._index
        ):
            raise InputError(f"Decision {id} was made by another bandit. Give it to that one.")
        return row

    def _checked(self, reward: Any) -> float:
        if type(reward) in (bool, int, float) and reward in (0, 1):
            return float(reward)
        return rewards.checked(reward, not self._learner.values, "ContextualBandit")

    def _start_from(self, log: Log) -> None:
        index: dict[Name, int] = {str(arm): at for arm, at in self._index.items()}
        positions = np.array([position_in(index, arm) for arm in log.arms])
        if log.counts is not None or not (log.is_rate or self._learner.values):
            raise InputError(
                "start needs a row for each decision, and rewards of 0 or 1 unless values=True."
            )
        self._learner.learn_from(log.features(), positions[log.arm], log.reward)
        self._start = _checksum_of(log)


def _checksum_of(log: Log) -> int:
    return zlib.crc32(np.append(log.arm, log.reward).tobytes())


def _index_of(arms: Any) -> dict[Name, int]:
    names = checked_names(arms)
    if len(names) > MAX_ARMS:
        raise InputError(f"A contextual bandit may have {MAX_ARMS} arms. Give fewer.")
    return {name: at for at, name in enumerate(names)}
