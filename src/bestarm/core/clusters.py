"""The groups that were randomized as a whole: accounts, shops, cities or time slots."""

from dataclasses import dataclass, replace

import numpy as np

from bestarm.core.arrays import Floats, Ints
from bestarm.core.cells import Cells


@dataclass(frozen=True, eq=False)
class Clusters:
    """An entry for each cluster. One that lies in several arms has an entry in each.

    Attributes:
        noun: What one cluster is called.
        cells: The summary of its units, with the columns of the tally.
        arm: The position of its arm.
        period: The position of the period in which it first appears.
        sizes: What it adds to the metric's denominator: its units, or for a ratio, that column.
        number: Which cluster it is, or is a part of.
        are_runs: Whether each is a stretch of time in one arm, of however many slots.
    """

    noun: str
    cells: Cells
    arm: Ints
    period: Ints
    sizes: Floats
    number: Ints
    are_runs: bool = False

    @property
    def count(self) -> int:
        return len(np.unique(self.number))

    @property
    def mixed(self) -> int:
        """How many clusters lie in several arms."""
        return int((np.unique(self.number, return_counts=True)[1] > 1).sum())

    def of_arms(self, kept: Ints) -> "Clusters":
        """Keep those of the arms at these positions, which are numbered anew."""
        cluster, arm = np.nonzero(self.arm[:, None] == kept)
        return replace(
            self,
            cells=self.cells.select(cluster),
            arm=arm,
            period=self.period[cluster],
            sizes=self.sizes[cluster],
            number=self.number[cluster],
        )

    def counts(self, shape: tuple[int, ...]) -> Floats:
        """Count the clusters that begin in each period (rows) and arm (columns)."""
        counts = np.zeros(shape)
        np.add.at(counts, (self.period, self.arm), 1)
        return counts
