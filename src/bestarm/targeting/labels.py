"""What a feature's value is: a number, a label, or missing."""

import math
from decimal import Decimal
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from bestarm.core.errors import InputError
from bestarm.core.wording import shorten

LARGEST = 1e15
LONGEST_LABEL = 200
FARTHEST = 5.0  # standard deviations; a number beyond them counts as if it were there


def plain(name: Any, value: Any) -> float | str | None:
    """Give a number as a float, and a label in its one spelling. True and false are labels."""
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or isinstance(value, str | bool):
        return label_of(value)
    if not isinstance(value, int | float | Decimal):
        raise InputError(
            f"The feature {name} is a {type(value).__name__}. Give a number, a text or None."
        )
    if not abs(value if isinstance(value, int) else float(value)) <= LARGEST:
        raise unusable(name, value)
    return float(value)


def is_number(value: Any) -> bool:
    """Say whether a value of JSON is one that can be learned from."""
    return type(value) in (int, float) and abs(value) <= LARGEST


def unusable(name: Any, value: Any) -> InputError:
    return InputError(
        f"The feature {name} is {shorten(str(value))}. Give a number within ±{LARGEST:g}, or None "
        "if it is not known."
    )


def label_of(value: Any) -> str | None:
    """Letter case and outer spaces do not matter, and 3.0 is 3."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    text = repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
    return text.strip().lower()[:LONGEST_LABEL] or None


def labels_of(column: pl.Series) -> tuple[list[str | None], Any]:
    """Give a column's labels in order of appearance, and each row's position among them."""
    values = column.unique(maintain_order=True)
    spelled = list(map(label_of, values))
    labels = {label: at for at, label in enumerate(dict.fromkeys(spelled))}
    positions = column.replace_strict(
        values, [labels[own] for own in spelled], return_dtype=pl.Int32
    )
    return list(labels), positions.to_numpy()


def _as_a_dict(row: Any) -> dict[str, Any]:
    return dict(row.items())


def frame_of(rows: Any) -> pl.DataFrame:
    """Take any data frame, or a list of dicts. Only in pandas does NaN mean missing."""
    try:
        if isinstance(rows, list | tuple):
            frame = pl.from_dicts(
                list(map(_as_a_dict, rows)), infer_schema_length=None, strict=False
            )
        else:
            frame = nw.from_native(rows, eager_only=True).to_polars()
    except (TypeError, ValueError, OverflowError, AttributeError, pl.exceptions.PolarsError):
        raise InputError(
            "The features are not a dict, a list of dicts or a data frame. Give one such as "
            "{'device': 'phone', 'visits': 3}; a row of a frame has .to_dict() or ._asdict()."
        ) from None
    return frame.cast({pl.Categorical: pl.String, pl.Enum: pl.String, pl.Null: pl.String})
