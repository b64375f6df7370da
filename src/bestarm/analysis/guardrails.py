"""What the guardrails have against shipping an arm. One that cannot clear it blocks it too."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, Self

from bestarm.analysis.results import Change, OtherMetric
from bestarm.core.options import option
from bestarm.core.wording import listing, number, percent, short_names, shorten

_MOST_ARMS_NAMED, _MOST_ARMS_LISTED = 3, 20
_HARM_WORTH_A_WORD = 0.1


class Move(NamedTuple):
    """One variant's change in one guardrail."""

    arm: int
    metric: OtherMetric
    change: Change

    @property
    def is_harm(self) -> bool:
        return self.metric.harmed_by(self.change)

    @property
    def has_no_direction(self) -> bool:
        """Whether it needs a direction to be judged, and has none."""
        needs_one = self.change.significant or self.metric.tolerance is not None
        return needs_one and self.metric.lower_is_better is None

    @property
    def is_unproven(self) -> bool:
        """Whether it is neither shown to be harmed, nor to be within its tolerance."""
        if self.metric.tolerance is None or self.has_no_direction:
            return False
        return not (self.is_harm or self.metric.tolerates(self.change))

    @property
    def blocks(self) -> bool:
        return self.is_harm or self.has_no_direction or self.is_unproven

    @property
    def is_unsettled(self) -> bool:
        """Whether it blocks nothing, though the data allow much harm."""
        if self.metric.tolerance is not None or self.blocks:
            return False
        worst = self.change.worst
        if worst is None:
            worst = max(map(abs, self.change.lift_interval or (0,)))
        return worst > _HARM_WORTH_A_WORD

    def size(self) -> str:
        lift, difference = self.change.lift, self.change.difference or 0
        size = number(abs(difference), 3) if lift is None else percent(abs(lift))
        return f"{shorten(self.metric.name)} ({size} {'higher' if difference > 0 else 'lower'})"

    def at_worst(self) -> str:
        worst = math.inf if self.change.worst is None else self.change.worst
        return f"{percent(worst)} worse" if math.isfinite(worst) else "many times worse"

    def span(self) -> str:
        """A range that excludes zero would claim what the correction for many tests does not."""
        lift, (low, high) = self.change.lift, self.change.lift_interval or (0, math.inf)
        if lift is None or not (-math.inf < low <= 0 <= high < math.inf):
            return f"it could be {self.at_worst()}"
        seen, lowest, highest = (percent(part, signed=True) for part in (lift, low, high))
        return f"{seen}, and the data allow anything from {lowest} to {highest}"


@dataclass(frozen=True)
class Objections:
    """`running` are the variants that could be shipped, and so are worth a warning.

    `stopped` has the guardrails for which the service took each arm out of use.
    """

    arms: Sequence[str]
    control: int
    running: Sequence[int]
    guardrails: Sequence[OtherMetric]
    moves: Sequence[Move]
    stopped: Mapping[str, Sequence[str]]

    @classmethod
    def of(
        cls,
        metrics: Sequence[OtherMetric],
        arms: Sequence[str],
        control: int,
        running: list[int],
        stopped: Mapping[str, Sequence[str]],
    ) -> Self:
        variants = [arm for arm in running if arm != control]
        guardrails = [metric for metric in metrics if metric.guardrail] if variants else []
        moves = [
            Move(arm, metric, change)
            for metric in guardrails
            for arm, change in enumerate(metric.arms)
            if arm != control
        ]
        return cls(arms, control, variants, guardrails, moves, stopped)

    @property
    def unread(self) -> list[OtherMetric]:
        return [metric for metric in self.guardrails if metric.error and not metric.is_constant]

    @property
    def harmed_names(self) -> tuple[str, ...]:
        shown = _names([move.metric for move in self._where(lambda move: move.is_harm)])
        return tuple(dict.fromkeys(chain(shown, *self.stopped.values())))

    @property
    def unclear_names(self) -> tuple[str, ...]:
        unclear = self._where(lambda move: move.blocks and not move.is_harm)
        return _names([*(move.metric for move in unclear), *self.unread])

    def block(self, arm: int) -> bool:
        has_moved = any(move.arm == arm and move.blocks for move in self.moves)
        is_stopped = self.arms[arm] in self.stopped
        return arm != self.control and (has_moved or is_stopped or bool(self.unread))

    @property
    def block_all(self) -> bool:
        return bool(self.running) and all(map(self.block, self.running))

    def warnings(self) -> list[str]:
        """These sentences come before the verdict's own."""
        stopped = list(self.stopped.items())[:_MOST_ARMS_LISTED]
        warnings = [stop_sentence(arm, names) for arm, names in stopped] + self._harm_warnings()
        undirected = self._where(lambda move: move.has_no_direction)
        warnings += [
            f"Do not ship {arm} yet: it moves {guardrails}, and which way is better is not known."
            for arm, guardrails in self._by_arm(undirected)
        ]
        warnings += [
            f"Do not ship {self._name(move.arm)} yet: the guardrail {shorten(move.metric.name)} is "
            f"not shown to be within {percent(move.metric.tolerance or 0)}, and could be "
            f"{move.at_worst()}."
            for move in self._where(lambda move: move.is_unproven)[:_MOST_ARMS_NAMED]
        ]
        if self.unread:
            names = _the_guardrails([metric.name for metric in self.unread])
            warnings.append(f"Ship no variant yet: {names} could not be read.")
        return warnings

    def doubts(self, arm: int) -> list[str]:
        """Say how much harm the data still allow for an arm that nothing blocks."""
        if self.block(arm):
            return []
        unsettled = [move for move in self.moves if move.arm == arm and move.is_unsettled]
        silent = [metric.name for metric in self.guardrails if metric.is_constant]
        sentences = []
        if silent:
            sentences.append(f"Nothing varies in {_the_guardrails(silent)}, so check the tracking.")
        return sentences + [
            f"The guardrail {shorten(move.metric.name)} is unsettled for {self._name(arm)}: "
            f"{move.span()}."
            for move in unsettled[:_MOST_ARMS_NAMED]
        ]

    def assurances(self, arm: int) -> list[str]:
        """Say which tolerances an arm keeps, and which direction each guardrail was given."""
        kept = [
            f"{shorten(move.metric.name)} is within {percent(move.metric.tolerance or 0)}"
            for move in self.moves
            if move.arm == arm and move.metric.tolerates(move.change)
        ]
        directions = [
            f"{'lower' if metric.lower_is_better else 'higher'} {shorten(metric.name)}"
            for metric in self.guardrails
            if metric.lower_is_better is not None
        ]
        sentences = [f"For {self._name(arm)}, {listing(kept, longest=90)}."] if kept else []
        if directions:
            sentences.append(f"This takes {listing(directions, longest=90)} as better.")
        return sentences

    def advice(self, leader: int) -> str:
        """This takes the place of the advice to ship a blocked leader."""
        control = self._name(self.control)
        own = [move for move in self.moves if move.arm == leader]
        if self.arms[leader] in self.stopped or any(move.is_harm for move in own):
            return f"Keep {control}, unless that gain is worth the harm."
        if self.unread:
            return f"Keep {control} until that is mended: {self.unread[0].error}"
        name = next((move.metric.name for move in own if move.has_no_direction), None)
        if name is None:
            return f"Keep {control} until more data settle that."
        lower, higher = (option("guardrails", f"{name}:{way}") for way in ("lower", "higher"))
        return f"Keep {control} until you have said which is better: {lower} or {higher}."

    def _harm_warnings(self) -> list[str]:
        harms = self._where(lambda move: move.is_harm and self.arms[move.arm] not in self.stopped)
        harmful = sorted({move.arm for move in harms})
        if len(harmful) <= _MOST_ARMS_NAMED:
            return [
                f"Do not ship {arm} as it is: it harms {guardrails}."
                for arm, guardrails in self._by_arm(harms)
            ]
        arms = listing(map(self._name, harmful), "or", most=_MOST_ARMS_LISTED)
        guardrails = listing(self.harmed_names, "or")
        return [f"Do not ship {arms}: each harms the guardrail {guardrails}."]

    def _where(self, holds: Callable[[Move], bool]) -> list[Move]:
        return [move for move in self.moves if move.arm in self.running and holds(move)]

    def _name(self, arm: int) -> str:
        return short_names(self.arms)[arm]

    def _by_arm(self, moves: Sequence[Move]) -> list[tuple[str, str]]:
        arms = list(dict.fromkeys(move.arm for move in moves))[:_MOST_ARMS_NAMED]
        return [
            (self._name(arm), _the_guardrails([move.size() for move in moves if move.arm == arm]))
            for arm in arms
        ]


def stop_sentence(arm: str, guardrails: Sequence[str]) -> str:
    return f"{arm} was stopped, as it harms {_the_guardrails(guardrails)}."


def _names(metrics: list[OtherMetric]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(metric.name for metric in metrics))


def _the_guardrails(names: Sequence[str]) -> str:
    return f"the guardrail{'s' if len(names) > 1 else ''} {listing(names, longest=90)}"
