"""The names that a program gives a bandit's arms."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from bestarm.core.arms import check_arms
from bestarm.core.errors import InputError
from bestarm.core.wording import listing

Name = str | int


def checked_names(arms: Any) -> list[Name]:
    listed = list(arms) if isinstance(arms, Iterable) and not isinstance(arms, str) else []
    names = [arm.item() if isinstance(arm, np.generic) else arm for arm in listed]
    if not names or not all(isinstance(name, str | int) for name in names):
        raise InputError(f"The arms are {arms!r}. Give a list of names, such as ['A', 'B'].")
    check_arms([str(name) for name in names])
    return names


def position_in(index: Mapping[Name, int], arm: Any) -> int:
    try:
        return index[arm]
    except (KeyError, TypeError):
        raise InputError(
            f"There is no arm {arm!r}. The arms are {listing(index, most=20)}."
        ) from None
