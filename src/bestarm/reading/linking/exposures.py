"""A row for each unit: its first exposure, and what was known of it then."""

from collections.abc import Sequence

import narwhals as nw

from bestarm.reading import vocabulary as v
from bestarm.reading.linking.frames import kept, label_of, left_join
from bestarm.reading.linking.ids import KEY
from bestarm.reading.sources.repeats import has_repeats
from bestarm.reading.sources.table import ROW, Column, Frame

TEST, START, ROWS, IS_MIXED = "__test", "__start", "__rows", "__is_mixed"
_ARM, _FIRST = "__arm", "__first"


def first_exposures(
    frame: Frame, arms: Sequence[Column], identity: list[str], carried: Sequence[Column]
) -> Frame:
    """`frame` has the `identity` and `START` of each exposure. The result has `ROWS` and `IS_MIXED` too.

    Where a unit has several rows at its first moment, each column has its lowest cell.
    """
    schema = frame.collect_schema()
    keys = [*dict.fromkeys(column.key for column in carried), *([ROW] if ROW in schema else [])]
    frame = frame.filter(~nw.col(KEY).is_null(), _has_an_arm(arms))
    frame = frame.select(*identity, START, *(_comparable(key, schema[key]) for key in keys))
    if len(identity) == 1 and not has_repeats(frame, nw.col(KEY)):
        return kept(frame.with_columns(nw.lit(1).alias(ROWS), nw.lit(False).alias(IS_MIXED)))

    frame = frame.with_columns(label_of(arms).alias(_ARM))
    seen = frame.group_by(identity).agg(
        nw.col(START).min().alias(_FIRST),
        nw.len().alias(ROWS),
        nw.col(_ARM).min().alias("__lowest_arm"),
        nw.col(_ARM).max().alias("__highest_arm"),
    )
    is_mixed = (nw.col("__lowest_arm") != nw.col("__highest_arm")).alias(IS_MIXED)
    seen = kept(seen.select(*identity, _FIRST, ROWS, is_mixed))
    at_first = left_join(frame, seen.select(*identity, _FIRST), identity)
    at_first = at_first.filter((nw.col(START) == nw.col(_FIRST)) | nw.col(_FIRST).is_null())
    firsts = at_first.group_by(identity).agg(nw.col(START, *keys).min())
    units = left_join(firsts, seen.drop(_FIRST), identity)
    return kept(units.sort(ROW) if ROW in keys else units)


def _has_an_arm(arms: Sequence[Column]) -> nw.Expr:
    return ~label_of(arms).is_in([*v.NOT_SET, ""]).fill_null(True) & ~label_of(arms).is_null()


def _comparable(key: str, dtype: object) -> nw.Expr:
    """Not every engine has the lowest of true and false."""
    return nw.col(key).cast(nw.Int32) if dtype == nw.Boolean else nw.col(key)
