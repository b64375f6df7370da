"""What the user decides about a verdict."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from bestarm.core.arrays import Floats
from bestarm.core.errors import InputError, as_fraction, check_alpha, check_choice, check_number
from bestarm.core.wording import listing
from bestarm.policies import GOALS
from bestarm.reading.vocabulary import control_of

Split: TypeAlias = str | Sequence[float] | Mapping[str, float] | None


@dataclass(frozen=True)
class Settings:
    control: str | None = None
    split: Split = None
    alpha: float = 0.05
    margin: float | None = None
    lower_is_better: bool = False
    sequential: bool = False
    goal: str | None = None
    # A live experiment's: arms out of use, the first periods that drop no arm, those that count.
    retired: tuple[str, ...] = ()
    held_periods: int = 0
    closed_periods: int | None = None

    @classmethod
    def checked(cls, *, alpha: Any = None, margin: Any = None, **others: Any) -> "Settings":
        alpha = check_alpha(0.05 if alpha is None else alpha)
        if margin is not None:
            margin = check_number(as_fraction(margin, "--margin"), "--margin", 0, ends=False)
        if others.get("goal") is not None:
            check_choice(others["goal"], "--goal", tuple(GOALS))
        return cls(alpha=alpha, margin=margin, **others)

    @property
    def platform_split(self) -> bool:
        return isinstance(self.split, str) and self.split.casefold() == "platform"

    @property
    def sign(self) -> int:
        return -1 if self.lower_is_better else 1

    def control_among(self, arms: tuple[str, ...]) -> int:
        return (
            control_of(arms) if self.control is None else find_arm(self.control, arms, "--control")
        )

    def planned_shares(self, arms: tuple[str, ...]) -> Floats:
        """Return each arm's planned share. Bare numbers go to the control, then the rest in order."""
        split: Any = self.split
        if split is None or (isinstance(split, str) and split.casefold() == "even"):
            return np.full(len(arms), 1 / len(arms))
        if isinstance(split, str):
            parts = re.split(r"[/,]" if "=" in split else r"[/:,]", split.replace("%", ""))
            split = dict(part.rpartition("=")[::2] for part in parts) if "=" in split else parts
        control = self.control_among(arms)
        order = [control, *(arm for arm in range(len(arms)) if arm != control)]
        if isinstance(split, Mapping):
            order, split = [find_arm(name, arms, "--split") for name in split], list(split.values())
        try:
            given = np.array(split, dtype=np.float64, ndmin=1)
        except (TypeError, ValueError):
            given = np.empty(0)
        if not len(set(order)) == given.size == len(arms) or not all(0 < x < np.inf for x in given):
            raise InputError(
                f"--split is {self.split!r}, but it needs one positive share for each of "
                f"{listing(arms)}. Write it as 90/10, the control first, or as A=90/B=10, or "
                "as platform."
            )
        shares = np.empty(len(arms))
        shares[order] = given / given.sum()
        return shares


def find_arm(name: Any, arms: tuple[str, ...], flag: str) -> int:
    name = str(name).strip()
    alike = [at for at, arm in enumerate(arms) if arm.casefold() == name.casefold()]
    if name in arms or len(alike) == 1:
        return arms.index(name) if name in arms else alike[0]
    raise InputError(f"There is no arm {name!r} for {flag}. Choose {listing(arms, 'or', most=20)}.")
