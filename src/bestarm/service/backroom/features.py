"""Visitors' attributes as a frame that a learner takes, whatever was sent.

Only what several visitors share gets in, so the model holds nothing of one person.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from bestarm.targeting.encoding import Encoder
from bestarm.targeting.labels import is_number, label_of

MOST_COLUMNS = 100
_FEWEST, _SMALLEST_SHARE = 5, 0.005  # of the visitors, for a new number or level
_A_NUMBER = ""  # in the place of a level


def features_of(visitors: Sequence[Mapping[str, Any]], known: Encoder) -> pl.DataFrame:
    """An attribute is of the kind that most visitors first had. Any other value is missing."""
    fewest = max(_FEWEST, _SMALLEST_SHARE * len(visitors))
    seen = Counter(name for visitor in visitors for name in visitor)
    common = [name for name, count in seen.items() if count >= fewest]
    values: dict[str, list[Any]] = {}
    counts = Counter[tuple[str, str]]()
    for name in dict.fromkeys([*known.features, *common]):
        values[name] = _of_one_kind(name, [visitor.get(name) for visitor in visitors], known)
        levels = (_level_of(own) for own in values[name] if own is not None)
        counts.update((name, level) for level in levels)

    columns = {(name, _A_NUMBER) for name in known.numbers}
    columns |= {(name, own) for name, kind in known.categories.items() for own in kind.columns}
    new = [own for own, count in counts.most_common() if count >= fewest and own not in columns]
    columns.update(new[: MOST_COLUMNS - len(columns)])
    kept = {
        name: [own if (name, _level_of(own)) in columns else None for own in values[name]]
        for name in values
    }
    return pl.DataFrame(kept)


def _of_one_kind(name: str, values: list[Any], known: Encoder) -> list[Any]:
    numbers = [float(own) if is_number(own) else None for own in values]
    are_mostly_numbers = 2 * _given(numbers) > _given(values)
    if name in known.numbers or (are_mostly_numbers and name not in known.categories):
        return numbers
    return list(map(label_of, values))


def _given(values: list[Any]) -> int:
    return len(values) - values.count(None)


def _level_of(value: Any) -> str:
    return value if isinstance(value, str) else _A_NUMBER
