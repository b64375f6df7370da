"""Find the best rule of depth two, given what each arm is worth to each row."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bestarm.core.arrays import Floats, Ints, divide
from bestarm.targeting.rule import Condition, Line, Rule
from bestarm.targeting.splits import Binned, with_groups_of_labels

_SMALLEST_SHARE, _FEWEST_ROWS = 0.02, 30
_MOST_PAIRED = 25  # features


class Branch(NamedTuple):
    """The best that can be done with some rows: its worth, and its lines, whose arms are positions."""

    worth: float
    lines: list[Line]


def best_rule(
    features: Sequence[Binned], scores: Floats, arms: Sequence[Any], caution: float, price: float
) -> Rule:
    """`scores` has a row for each arm.

    A group leaves the best single arm only for a gain above `caution` standard errors. Each
    further line must add `price` to the total.
    """
    search = _Search(scores, caution, price)
    grouped = [search.with_groups(own) for own in features if own.conditions]
    if len(grouped) > _MOST_PAIRED:
        grouped = sorted(grouped, key=search.promise)[-_MOST_PAIRED:]
    lines = search.best(grouped).lines
    while len(lines) > 1 and lines[-2].arm == lines[-1].arm:
        del lines[-2]
    return Rule(tuple(Line(line.conditions, arms[line.arm]) for line in lines))


class _Search:
    """A group of rows is known by its sums: the count, each arm's gain, and the squares of those."""

    def __init__(self, scores: Floats, caution: float, price: float) -> None:
        self._arms, self._caution, self._price = len(scores), caution, price
        self._usual = int(scores.sum(axis=1).argmax())
        gains = scores - scores[self._usual]
        self._parts = np.vstack([np.ones(scores.shape[1]), gains, gains**2])
        self._fewest = max(_SMALLEST_SHARE * scores.shape[1], _FEWEST_ROWS)

    def with_groups(self, feature: Binned) -> Binned:
        sums = self._sums(feature.bins, feature.meets.shape[1])
        gains = divide(sums[:, 1 : 1 + self._arms], sums[:, :1]).T
        return with_groups_of_labels(feature, np.delete(gains, self._usual, axis=0))

    def promise(self, feature: Binned) -> float:
        """How far apart its conditions put the arms' gains, in squared standard errors."""
        sums = self._sums(feature.bins, feature.meets.shape[1])
        inside, whole = feature.meets @ sums, sums.sum(axis=0)
        share, gains = inside[:, :1] / whole[0], slice(1, 1 + self._arms)
        excess = inside[:, gains] - share * whole[gains]
        return float(divide(excess**2, share * (1 - share) * whole[1 + self._arms :]).max())

    def best(self, features: Sequence[Binned]) -> Branch:
        best, whole = Branch(0.0, [Line((), self._usual)]), self._parts.sum(axis=1)
        if not features:
            return best
        conditions = [condition for own in features for condition in own.conditions]
        alone = np.concatenate(
            [own.meets @ self._sums(own.bins, own.meets.shape[1]) for own in features]
        )
        tables: dict[tuple[int, int], Floats] = {}
        for at, root in enumerate(features):
            both = []
            for other_at, other in enumerate(features):
                if other_at < at:
                    table = tables.pop((other_at, at)).swapaxes(0, 1)
                else:
                    table = tables[at, other_at] = self._table(root, other)
                both.append(other.meets @ np.tensordot(root.meets, table, 1))
            inside = np.concatenate(both, axis=1)  # by the root's condition, and then the second
            met = root.meets @ self._sums(root.bins, root.meets.shape[1])
            yes, no = self._sides(met, inside), self._sides(whole - met, alone - inside)
            worths = yes.max(axis=1) + no.max(axis=1) - self._price
            if worths[own := int(worths.argmax())] > best.worth:
                first = (root.conditions[own],)
                lines = self._lines(first, met[own], inside[own], yes[own], conditions)
                lines += self._lines((), whole - met[own], alone - inside[own], no[own], conditions)
                best = Branch(float(worths[own]), lines)
        return best

    def _sides(self, groups: Floats, parts: Floats) -> Floats:
        """Give each group's worth whole, and then when it is parted by each condition."""
        parted = self._worth(parts).max(axis=-1) + self._worth(groups[:, None] - parts).max(axis=-1)
        return np.column_stack([self._worth(groups).max(axis=-1), parted - self._price])

    def _lines(
        self,
        given: tuple[Condition, ...],
        group: Floats,
        parts: Floats,
        worths: Floats,
        conditions: Sequence[Condition],
    ) -> list[Line]:
        def arm_for(sums: Floats) -> int:
            return int(self._worth(sums).argmax())

        second = int(worths.argmax()) - 1
        if second < 0:
            return [Line(given, arm_for(group))]
        first_line = Line((*given, conditions[second]), arm_for(parts[second]))
        return [first_line, Line(given, arm_for(group - parts[second]))]

    def _worth(self, sums: Floats) -> Floats:
        """Give each arm's gain in a group, less the caution. Too small a group is worth nothing."""
        gains, squares = sums[..., 1 : 1 + self._arms], sums[..., 1 + self._arms :]
        worth = gains - self._caution * np.sqrt(np.abs(squares))
        return np.where(sums[..., :1] >= self._fewest, worth, -np.inf)

    def _table(self, first: Binned, second: Binned) -> Floats:
        rows, columns = first.meets.shape[1], second.meets.shape[1]
        sums = self._sums(first.bins * columns + second.bins, rows * columns)
        return sums.reshape(rows, columns, -1)

    def _sums(self, bins: Ints, count: int) -> Floats:
        return np.column_stack([np.bincount(bins, part, count) for part in self._parts])
