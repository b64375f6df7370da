"""Merge each unit's rows into one."""

from collections.abc import Callable
from typing import Any

import narwhals as nw
import polars as pl

from bestarm.reading.sources.table import Frame
from bestarm.reading.units.recipes import Recipe

_STEP_ROWS = 4_000_000


def merged(frame: Frame, columns: list[Recipe], rows: int, within_clusters: bool) -> Frame:
    """Merge by `unit`, and `test` if there is one. `rows` is how many the frame has.

    A unit has its lowest and highest `arm`, its first `period` and `segment`, and its `rows`.
    `within_clusters` makes someone who comes in several time slots a unit in each.
    """
    schema = frame.collect_schema()
    names = schema.names()
    identity = [name for name in names if name in ("unit", "test")]
    if within_clusters:
        identity.append("cluster")
    firsts = ("arm", "period", "segment", "cluster")
    merges: dict[str, Any] = {name: nw.col(name).min() for name in firsts}
    merges["last_arm"] = nw.col("last_arm").max()
    merges["rows"] = nw.col("rows").sum()
    for at, recipe in enumerate(columns):
        value = nw.col(f"value{at}")
        merges[f"value{at}"] = value.max() if recipe.merge == "max" else value.sum()
        merges[f"count{at}"] = nw.col(f"count{at}").sum()

    def merge(part: Frame) -> Frame:
        """The result has the form of the rows, so that merging can be done in steps."""
        units = part.group_by(identity).agg(merges[name] for name in names if name not in identity)
        return units.select(
            nw.col(name).cast(schema[name]) if name != "unit" else nw.col(name) for name in names
        )

    if rows <= 3 * _STEP_ROWS or not frame.implementation.is_polars():
        return merge(frame)
    return _in_steps(frame, merge)


def _in_steps(frame: Frame, merge: Callable[[Frame], Frame]) -> Frame:
    """polars holds all rows of a grouping by many keys, so it is fed a part at a time."""
    parts, waiting = [frame.head(0).collect().to_native()], 0

    def merge_parts() -> pl.DataFrame:
        together: Frame = nw.from_native(pl.concat(parts).lazy())
        units: pl.DataFrame = merge(together).to_native().collect(engine="streaming")
        return units

    for batch in frame.to_native().collect_batches(maintain_order=False):
        if waiting > max(_STEP_ROWS, 2 * len(parts[0])):
            parts, waiting = [merge_parts()], 0
        parts.append(batch)
        waiting += len(batch)
    return nw.from_native(merge_parts().lazy())
