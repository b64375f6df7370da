"""The part of a spec that a verdict goes by, with its defaults filled in."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from bestarm.core.arms import find_arm
from bestarm.core.arrays import Floats
from bestarm.core.errors import InputError, as_fraction
from bestarm.core.options import option
from bestarm.core.spec import Spec, Split, is_platform
from bestarm.core.wording import listing
from bestarm.reading import Reading
from bestarm.reading.guessing.control import control_of

DEFAULT_ALPHA = 0.05


@dataclass(frozen=True)
class Settings:
    control: str | None = None
    split: Split = None
    alpha: float = DEFAULT_ALPHA
    margin: float | None = None
    not_worse_than: float | None = None
    lower_is_better: bool = False
    sequential: bool = False
    goal: str | None = None
    # A live experiment's: arms out of use, the arm that everyone sees once it is finished, the
    # first periods that drop no arm, and the periods that count.
    retired: tuple[str, ...] = ()
    rolled_out: str | None = None
    held_periods: int = 0
    closed_periods: int | None = None
    # The service's: the guardrails for which it stopped each arm, whether everyone sees the
    # control for now, and what is wrong with its split.
    stopped: Mapping[str, Sequence[str]] = field(default_factory=dict)
    rolled_back: bool = False
    split_fault: str | None = None
    # If one arm chooses among the others for each visitor: the period since which those are the same.
    personalized_since: int | None = None

    @classmethod
    def of(cls, spec: Spec, reading: Reading | None = None) -> Self:
        """A reading knows its own control and direction, and the state of a live experiment."""
        return cls(
            control=reading.control if reading else spec.control,
            split=spec.split,
            alpha=DEFAULT_ALPHA if spec.alpha is None else float(spec.alpha),
            margin=None if spec.margin is None else as_fraction(spec.margin, "margin"),
            not_worse_than=None if spec.not_worse_than is None else float(spec.not_worse_than),
            lower_is_better=bool((reading.metrics[0] if reading else spec).lower_is_better),
            sequential=bool(spec.sequential),
            goal=spec.goal,
            **(reading.live if reading else {}),
        )

    @property
    def platform_split(self) -> bool:
        return is_platform(self.split)

    @property
    def sign(self) -> int:
        return -1 if self.lower_is_better else 1

    def control_among(self, arms: tuple[str, ...]) -> int:
        return control_of(arms) if self.control is None else find_arm(self.control, arms, "control")

    def planned_shares(self, arms: tuple[str, ...]) -> Floats:
        """Return each arm's planned share. Bare numbers go to the control, then the rest in order."""
        split: Any = self.split
        if split is None or (isinstance(split, str) and split.casefold() == "even"):
            return np.full(len(arms), 1 / len(arms))
        if isinstance(split, str):
            split = _parsed(split)
        control = self.control_among(arms)
        order = [control, *(arm for arm in range(len(arms)) if arm != control)]
        if isinstance(split, Mapping):
            order = [find_arm(name, arms, "split") for name in split]
            split = list(split.values())
        try:
            given = np.array(split, dtype=np.float64, ndmin=1)
        except (TypeError, ValueError):
            given = np.empty(0)
        has_one_each = len(set(order)) == len(arms) and given.shape == (len(arms),)
        if not has_one_each or not all(0 < share < np.inf for share in given):
            raise InputError(
                f"{option('split')} is {self.split!r}, but it needs one positive share for each of "
                f"{listing(arms)}. Write it as 90/10, the control first, or as A=90/B=10, or "
                "as platform."
            )
        shares = np.empty(len(arms))
        shares[order] = given / given.sum()
        return shares


def _parsed(split: str) -> list[str] | dict[str, str]:
    split = split.replace("%", "")
    if "=" not in split:
        return re.split(r"[/:,]", split)
    pairs = [part.rpartition("=") for part in re.split(r"[/,]", split)]
    return {arm: share for arm, _, share in pairs}
