"""What the guardrails have against shipping an arm. One that cannot clear it blocks it too."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from bestarm.analysis.results import Change, OtherMetric
from bestarm.core.options import option
from bestarm.core.wording import listing, number, percent, shorten

_MOST_ARMS_NAMED = 3


class Move(NamedTuple):
    """A guardrail that is shown to differ between an arm and the control."""

    arm: int
    metric: OtherMetric
    change: Change

    def __str__(self) -> str:
        lift, difference = self.change.lift, self.change.difference or 0
        size = number(abs(difference), 3) if lift is None else percent(abs(lift))
        return f"{shorten(self.metric.name)} ({size} {'higher' if difference > 0 else 'lower'})"


@dataclass(frozen=True)
class Objections:
    """`unclear` moves are in a direction that is not known to be good or bad."""

    arms: Sequence[str]
    control: int
    harms: Sequence[Move] = ()
    unclear: Sequence[Move] = ()
    unread: Sequence[OtherMetric] = ()

    @classmethod
    def of(
        cls, metrics: Sequence[OtherMetric], arms: Sequence[str], control: int, running: list[int]
    ) -> Self:
        """Only the variants among the arms still `running` could be shipped."""
        variants = [arm for arm in running if arm != control]
        guardrails = [metric for metric in metrics if metric.guardrail] if variants else []
        moves = [
            Move(arm, metric, metric.arms[arm])
            for metric in guardrails
            if metric.arms
            for arm in variants
        ]
        return cls(
            arms=arms,
            control=control,
            harms=[move for move in moves if move.metric.harmed_by(move.change)],
            unclear=[move for move in moves if move.metric.unclear_for(move.change)],
            unread=[metric for metric in guardrails if metric.error and not metric.is_constant],
        )

    @property
    def harmed_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(move.metric.name for move in self.harms))

    @property
    def unclear_names(self) -> tuple[str, ...]:
        metrics = [*(move.metric for move in self.unclear), *self.unread]
        return tuple(dict.fromkeys(metric.name for metric in metrics))

    def block(self, arm: int) -> bool:
        has_moved = any(move.arm == arm for move in (*self.harms, *self.unclear))
        return arm != self.control and (has_moved or bool(self.unread))

    def warnings(self) -> list[str]:
        """These sentences come before the verdict's own."""
        warnings = [
            f"Do not ship {arm} as it is: it harms {guardrails}."
            for arm, guardrails in self._by_arm(self.harms)
        ]
        warnings += [
            f"Do not ship {arm} yet: it moves {guardrails}, and which way is better is not known."
            for arm, guardrails in self._by_arm(self.unclear)
        ]
        if self.unread:
            names = _the_guardrails([metric.name for metric in self.unread])
            warnings.append(f"Ship no variant yet: {names} could not be read.")
        return warnings

    def advice(self, leader: int) -> str:
        """This takes the place of the advice to ship a blocked leader."""
        control = shorten(self.arms[self.control])
        if any(move.arm == leader for move in self.harms):
            return f"Keep {control}, unless that gain is worth the harm."
        if self.unread:
            return f"Keep {control} until that is mended: {self.unread[0].error}"
        name = next(move.metric.name for move in self.unclear if move.arm == leader)
        lower, higher = (option("guardrails", f"{name}:{way}") for way in ("lower", "higher"))
        return f"Keep {control} until you have said which is better: {lower} or {higher}."

    def _by_arm(self, moves: Sequence[Move]) -> list[tuple[str, str]]:
        arms = list(dict.fromkeys(move.arm for move in moves))[:_MOST_ARMS_NAMED]
        return [
            (shorten(self.arms[arm]), _the_guardrails([str(m) for m in moves if m.arm == arm]))
            for arm in arms
        ]


def _the_guardrails(names: list[str]) -> str:
    return f"the guardrail{'s' if len(names) > 1 else ''} {listing(names, longest=90)}"
