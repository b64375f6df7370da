"""Summaries of groups of visitors, which add up without the visitors' own rows."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from bestarm.core.arrays import Floats, Ints, divide
from bestarm.core.moments import Magnitudes, Moments


class Cells(NamedTuple):
    """Summaries of groups of visitors over C columns. Leading axes index the groups."""

    visitors: Floats
    sums: Floats  # (..., C)
    comoments: Floats  # (..., C, C), about each group's means; NaN for a pair that is not needed
    lowest: Floats  # (..., C); inf where unknown
    highest: Floats  # (..., C); -inf where unknown
    magnitudes: Floats  # (..., C, 3), the fields of `Magnitudes`; NaN where only totals are known

    @classmethod
    def of_one_column(
        cls,
        visitors: Floats,
        total: Floats,
        squares: Floats | None = None,
        magnitudes: Magnitudes | None = None,
    ) -> Self:
        """Without `squares` the column holds 0 and 1, so its spread follows from its total."""
        if squares is None:
            squares = total * divide(visitors - total, visitors)
        shape = (*visitors.shape, 1)
        stacked = np.nan if magnitudes is None else np.stack(magnitudes, axis=-1)[..., None, :]
        return cls(
            visitors=visitors,
            sums=total[..., None],
            comoments=squares[..., None, None],
            lowest=np.broadcast_to(np.inf, shape),
            highest=np.broadcast_to(-np.inf, shape),
            magnitudes=np.broadcast_to(stacked, (*shape, 3)),
        )

    @classmethod
    def side_by_side(cls, parts: Sequence["Cells"]) -> Self:
        """Join the columns of the same groups. How those of two parts vary together is not known."""
        visitors, sums = parts[0].visitors, np.concatenate([own.sums for own in parts], axis=-1)
        comoments, start = np.full((*sums.shape, sums.shape[-1]), np.nan), 0
        for own in parts:
            stop = start + own.sums.shape[-1]
            comoments[..., start:stop, start:stop] = own.comoments
            start = stop
        return cls(
            visitors=visitors,
            sums=sums,
            comoments=comoments,
            lowest=np.concatenate([own.lowest for own in parts], axis=-1),
            highest=np.concatenate([own.highest for own in parts], axis=-1),
            magnitudes=np.concatenate([own.magnitudes for own in parts], axis=-2),
        )

    @property
    def moments(self) -> Moments:
        """Those of the first column."""
        return Moments(self.visitors, self.sums[..., 0], self.comoments[..., 0, 0])

    def select(self, index: Any) -> "Cells":
        return Cells(*(part[index] for part in self))

    def columns(self, chosen: list[int]) -> "Cells":
        comoments = self.comoments[..., chosen, :][..., chosen]
        return Cells(
            self.visitors,
            self.sums[..., chosen],
            comoments,
            self.lowest[..., chosen],
            self.highest[..., chosen],
            self.magnitudes[..., chosen, :],
        )

    def with_zeros(self, added: Floats) -> "Cells":
        """Add to each group so many visitors whose every value is 0."""
        visitors = self.visitors + added
        means = divide(self.sums, self.visitors[..., None])
        weight = divide(self.visitors * added, visitors)[..., None, None]
        has_zeros = (added > 0)[..., None]
        return Cells(
            visitors=visitors,
            sums=self.sums,
            comoments=self.comoments + weight * means[..., :, None] * means[..., None, :],
            lowest=np.where(has_zeros, np.minimum(self.lowest, 0), self.lowest),
            highest=np.where(has_zeros, np.maximum(self.highest, 0), self.highest),
            magnitudes=self.magnitudes,
        )

    def combine(self, target: Ints, shape: tuple[int, ...]) -> "Cells":
        """Add each cell into the flat position `target` of a new array, by Chan's formula."""
        size = math.prod(shape)
        if target.size == size and (target.ravel() == np.arange(size)).all():  # each is in place
            return Cells(*(part.reshape(shape + part.shape[target.ndim :]) for part in self))

        def gather(part: Floats, operation: np.ufunc = np.add, empty: float = 0.0) -> Floats:
            gathered = np.full((size, *part.shape[target.ndim :]), empty)
            operation.at(gathered, target, part)
            return gathered

        visitors, sums = gather(self.visitors), gather(self.sums)
        gap = divide(self.sums, self.visitors[..., None]) - divide(sums, visitors[:, None])[target]
        between = self.visitors[..., None, None] * gap[..., :, None] * gap[..., None, :]
        parts = (
            visitors,
            sums,
            gather(self.comoments + between),
            gather(self.lowest, np.minimum, np.inf),
            gather(self.highest, np.maximum, -np.inf),
            gather(self.magnitudes),
        )
        return Cells(*(part.reshape(shape + part.shape[1:]) for part in parts))
