"""Counts given directly: typed as 120/2400, or as a dict of pairs."""

import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from bestarm.core.arms import check_arms, lettered
from bestarm.core.errors import InputError
from bestarm.core.tally import Tally
from bestarm.reading import vocabulary as v

_COUNT = r"\s*(-?(?:\d{1,3}(?:[,._ ]\d{3})+|\d+))\s*"
_TYPED = re.compile(rf"(?:(.+)=)?{_COUNT}/{_COUNT}", re.DOTALL)


def is_typed(text: str) -> bool:
    return bool(_TYPED.fullmatch(text))


def parse_typed(typed: Sequence[str]) -> dict[str, tuple[int, int]]:
    """Read counts such as "120/2400" and "New=150/2380". Unnamed arms are lettered."""
    names, pairs = [], []
    for letter, text in zip(lettered(len(typed)), typed, strict=True):
        if not (found := _TYPED.fullmatch(text)):
            raise InputError(
                f"Cannot read {text!r} as whole counts. Type conversions/visitors for each arm, "
                "such as 120/2400 New=150/2380, or give one file."
            )
        conversions, visitors = (int(re.sub(r"[,._ ]", "", found[at])[:20]) for at in (2, 3))
        names.append((found[1] or letter).strip())
        pairs.append((conversions, visitors))
    check_arms(names)
    return dict(zip(names, pairs, strict=True))


def tally_of_pairs(source: Any) -> Tally | None:
    """Tally {"A": (conversions, visitors), ...}; None if the source is something else."""
    if not isinstance(source, Mapping) or not source:
        return None
    if all(isinstance(pair, str) for pair in source.values()):
        source = parse_typed([f"{arm}={pair}" for arm, pair in source.items()])
    for arm, pair in source.items():
        is_pair = isinstance(pair, tuple | list) and len(pair) == 2
        if not is_pair or not all(isinstance(count, Real | None) for count in pair):
            return None
        if isinstance(pair, list) and v.means(str(arm), v.PEOPLE - {"n"} | v.VISITS):
            return None  # the keys are columns, two rows long
    conversions, visitors = zip(*source.values(), strict=True)
    return Tally.from_counts(conversions, visitors, list(source))
