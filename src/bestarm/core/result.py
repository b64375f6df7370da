"""What all results share: a dict, a data frame, terminal text and a notebook table."""

import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

import numpy as np

# Field metadata: keep the field on the object and out of `to_dict()`.
UNLISTED = {"listed": False}
_PLAIN_ALREADY = {str, int, bool, type(None)}


class Result:
    def to_dict(self) -> dict[str, Any]:
        """Return plain data that `json.dumps` accepts. An unbounded number becomes None."""
        data: dict[str, Any] = plain(self)
        return data

    def to_frame(self, backend: str = "polars") -> Any:
        """Return a tidy data frame, of "polars" or "pandas": a row per arm, policy, cell or size."""
        from bestarm.reporting.frames import frame_of

        return frame_of(self, backend)

    def __str__(self) -> str:
        from bestarm.reporting.terminal import render

        return render(self)

    def _repr_html_(self) -> str:
        from bestarm.reporting.notebook import render

        return render(self)


def plain(value: Any) -> Any:
    kind: type = type(value)
    if kind in _PLAIN_ALREADY:
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if names := _listed(kind):
        return {name: plain(getattr(value, name)) for name in names}
    if isinstance(value, (str, int)):
        return value
    if isinstance(value, (list, tuple)):
        if hasattr(value, "_asdict"):
            return plain(value._asdict())
        return [plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if np.isfinite(value).all() else plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    return str(value)


@cache
def _listed(kind: type) -> list[str]:
    if not is_dataclass(kind):
        return []
    return [field.name for field in fields(kind) if field.metadata.get("listed", True)]
