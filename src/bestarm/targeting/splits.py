"""The ways in which a rule may part people by one feature."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from bestarm.core.arrays import Flags, Ints
from bestarm.reading import vocabulary as v
from bestarm.targeting.labels import label_of, labels_of
from bestarm.targeting.rule import Condition

_MOST_BINS = 20
_ROWS_LOOKED_AT = 20_000  # for the thresholds


class Binned(NamedTuple):
    """A feature, with each row in a bin. `meets` says which bins meet each of the `conditions`."""

    name: str
    bins: Ints
    conditions: list[Condition]
    meets: Flags


def binned(features: pl.DataFrame) -> list[Binned]:
    """Only the features say where the bins lie, and never the outcomes."""
    return [
        _of_numbers(own) if own.dtype.is_numeric() and not v.is_id(own.name) else _of_labels(own)
        for own in features
    ]


def _of_numbers(column: pl.Series) -> Binned:
    values = column.cast(pl.Float64).to_numpy()
    is_missing = np.isnan(values)
    known = values[~is_missing]
    sample = known[:: len(known) // _ROWS_LOOKED_AT + 1]
    limits = np.unique(sample)[:-1]
    if len(limits) >= _MOST_BINS:
        limits = _round_limits(
            np.quantile(sample, np.linspace(0, 1, _MOST_BINS + 1), method="lower")
        )
    bins = np.where(is_missing, len(limits) + 1, np.searchsorted(limits, values))
    meets = np.tri(len(limits), len(limits) + 2, dtype=bool)
    conditions = [Condition(column.name, at_most=limit) for limit in limits.tolist()]
    if is_missing.any():
        conditions.append(Condition(column.name))
        meets = np.vstack([meets, np.arange(len(limits) + 2) > len(limits)])
    return Binned(column.name, bins, conditions, meets)


def _round_limits(quantiles: np.ndarray) -> np.ndarray:
    """Round each inner quantile as far as it stays nearer to itself than to its neighbours."""
    limits = []
    for before, own, after in zip(quantiles, quantiles[1:], quantiles[2:], strict=False):
        roundings = (float(f"{own:.{digits}g}") for digits in range(1, 18))
        limits.append(next(x for x in roundings if (before + own) / 2 <= x <= (own + after) / 2))
    return np.unique(limits)


def _of_labels(column: pl.Series) -> Binned:
    """The commonest labels have a bin each, and the others share the last."""
    labels, positions = labels_of(column)
    counts = np.bincount(positions)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_BINS]
    bin_of = np.full(len(labels), len(commonest))
    bin_of[commonest] = range(len(commonest))
    spellings: dict[str | None, list[str | bool | float]] = {labels[at]: [] for at in commonest}
    for value in column.drop_nulls().unique(maintain_order=True):
        spellings.get(label_of(value) or "", []).append(value)
    conditions = [Condition(column.name, labels=tuple(own)) for own in spellings.values()]
    meets = np.eye(len(commonest), len(commonest) + 1, dtype=bool)
    return Binned(column.name, bin_of[positions], conditions, meets)


def with_groups_of_labels(feature: Binned, merits: Iterable[np.ndarray]) -> Binned:
    """Also let a rule name several labels at once: the best few by each of the bins' `merits`."""
    named = [at for at, own in enumerate(feature.conditions) if own.labels]
    groups = set()
    for merit in merits:
        order = sorted(named, key=lambda at: -merit[at])
        groups |= {tuple(sorted(order[:size])) for size in range(2, len(named) - 1)}
    conditions, meets = list(feature.conditions), list(feature.meets)
    for group in sorted(groups, key=lambda own: (len(own), own)):
        labels = tuple(label for at in group for label in feature.conditions[at].labels)
        conditions.append(Condition(feature.name, labels=labels))
        meets.append(feature.meets[list(group)].any(axis=0))
    return feature._replace(
        conditions=conditions, meets=np.reshape(meets, (-1, feature.meets.shape[1]))
    )
