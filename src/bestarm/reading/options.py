"""What a user may say about a file, and what reading gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bestarm.core.arrays import Floats
from bestarm.core.errors import check_choice
from bestarm.core.tally import Tally


@dataclass(frozen=True)
class Options:
    """Columns left as None are found. "none" says that there is no such column."""

    arm: str | None = None
    visitors: str | None = None
    conversions: str | None = None
    value: str | None = None
    unit: str | None = None
    time: str | None = None
    by: str | None = None
    cumulative: bool | None = None
    blank: str | None = None
    decimal: str | None = None
    rate: str | None = None
    sheet: str | None = None
    metrics: str | Sequence[str] | None = None
    guardrails: str | Sequence[str] | None = None
    covariate: str | Sequence[str] | None = None
    segment: str | None = None
    cap: float | str | None = None
    is_past: bool = False  # data from before a test, which need have no arms
    keep_values: bool = False  # bring back each visitor's value, for resampling

    def __post_init__(self) -> None:
        if self.blank is not None:
            check_choice(self.blank, "--blank", ("zero", "skip"))
        if self.rate is not None:
            check_choice(self.rate, "--rate", ("percentage", "fraction"))
        if self.decimal is not None:
            check_choice(self.decimal, "--decimal", ("point", "comma"))


@dataclass(frozen=True)
class Units:
    """What counting each ID once found."""

    column: str
    kept: int
    repeated_rows: int = 0
    in_several_arms: int = 0


@dataclass(frozen=True)
class Metric:
    """A column's mean; or `offset` + Σ(column − `offset`) / Σ denominator."""

    name: str
    column: int
    denominator: int | None = None
    guardrail: bool = False
    lower_is_better: bool = False
    offset: float = 0.0
    error: str | None = None


@dataclass(frozen=True)
class Reading:
    tally: Tally
    notes: tuple[str, ...] = ()
    units: Units | None = None
    values: dict[str, Floats] | None = None
    settings: dict[str, Any] | None = None  # those that the file itself asks for
    metrics: tuple[Metric, ...] = (Metric("", 0),)  # the first decides
    covariates: tuple[int, ...] = ()
    segments: tuple[str, dict[str, Tally]] | None = None  # their column, and each one's tally
