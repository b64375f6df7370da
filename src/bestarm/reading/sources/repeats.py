"""Whether an ID repeats among rows of any number."""

from array import array

import narwhals as nw
import numpy as np
import polars as pl

from bestarm.reading.sources.table import Frame, collect

_FIRST_CHECK = 1 << 20  # IDs


def has_repeats(frame: Frame, ids: nw.Expr) -> bool:
    units = frame.select(unit=ids).drop_nulls()
    if not units.implementation.is_polars():
        copies = units.group_by("unit").agg(rows=nw.len())
        return not collect(copies.filter(nw.col("rows") > 1).head(1)).is_empty()
    # Sorted hashes take eight bytes an ID, a fraction of a hash table. They are checked each time
    # they grow fourfold, so that memory follows the IDs and not the rows.
    seen, next_check = array("Q"), _FIRST_CHECK

    def repeated() -> bool:
        hashes = np.frombuffer(seen, np.uint64)
        hashes.sort()
        return bool((hashes[1:] == hashes[:-1]).any())

    hashed = units.to_native().select(pl.col("unit").hash())
    for batch in hashed.collect_batches(maintain_order=False):
        seen.frombytes(batch.to_series().to_numpy().view(np.uint8).data)
        if len(seen) >= next_check:
            if repeated():
                return True
            next_check = 4 * len(seen)
    return repeated()
