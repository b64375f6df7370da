"""What a request may hold. These models check it, and describe it in the OpenAPI document."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    model_validator,
)

from bestarm.core.errors import as_fraction

MAX_BODY, MAX_BATCH, MAX_NAME, MAX_ARMS = 1 << 20, 1000, 200, 50
MAX_PAYLOAD, MAX_DEPTH = 16_384, 32
KEY = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$"
HOUR, DAY, YEAR = 3600.0, 86_400.0, 31_622_400.0


def _depth(value: Any) -> int:
    inner = (
        value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    )
    return 0 if inner is None else 1 + max(map(_depth, inner), default=0)


def _bounded(payload: Any) -> Any:
    if len(json.dumps(payload, allow_nan=False)) > MAX_PAYLOAD or _depth(payload) > MAX_DEPTH:
        raise ValueError(f"a payload may have {MAX_PAYLOAD:,} characters and {MAX_DEPTH} levels")
    return payload


Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME, pattern=r"^[^\x00-\x1f\x7f]+$")]
Fraction = Annotated[float, BeforeValidator(lambda given: as_fraction(given, "The value"))]


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class NewArm(Model):
    """An arm. A bare name will do too."""

    name: Name
    payload: Annotated[JsonValue, AfterValidator(_bounded)] = None

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return given if isinstance(given, dict | cls) else {"name": given}


class NewExperiment(Model):
    key: str = Field(pattern=KEY, description="Letters, digits, dots, dashes and underscores.")
    arms: list[NewArm] = Field(min_length=2, max_length=MAX_ARMS)
    goal: Literal["decide", "earn", "even"]
    control: Name | None = Field(
        None, description="By default the arm named like one, else the first."
    )
    margin: Fraction | None = Field(None, gt=0, description="A lift too small to matter.")
    alpha: Fraction = Field(0.05, gt=0, lt=0.5)
    lower_is_better: bool = False
    max_value: float | None = Field(
        None,
        gt=0,
        le=1e12,
        description="Measure values, and cap each unit's total here. Without it, a rate.",
    )
    max_events: int = Field(
        20, ge=1, le=10_000, description="How many events of one unit count, for values."
    )
    period_seconds: float = Field(
        HOUR, ge=0.05, le=YEAR, description="The time between changes of the weights."
    )
    window_seconds: float = Field(
        DAY, gt=0, le=YEAR, description="How long after exposure a conversion counts."
    )
    hold_seconds: float = Field(
        7 * DAY, ge=0, le=YEAR, description="No arm is dropped on less data than this."
    )

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        names = [arm.name for arm in self.arms]
        if len(set(names)) < len(names):
            raise ValueError("an arm's name is repeated; give each its own")
        if self.control is not None and self.control not in names:
            raise ValueError("the control is not one of the arms")
        return self


class ChosenArm(Model):
    arm: Name


class Assignment(Model):
    unit: Name
    preview: Name | None = Field(None, description="Show this arm, and count nothing.")
    user_agent: str | None = Field(
        None, max_length=2000, description="The visitor's, if a server asks for them."
    )


class Conversion(Model):
    unit: Name
    value: float = Field(1, ge=0)
    event_id: Name | None = Field(None, description="For values: each event counts once.")


class Assignments(Model):
    units: list[Name] = Field(max_length=MAX_BATCH)


class Conversions(Model):
    conversions: list[Conversion] = Field(max_length=MAX_BATCH)


class Context(Model):
    model_config = ConfigDict(extra="ignore")
    targetingKey: Name


class Evaluation(Model):
    """An OpenFeature evaluation. The targeting key is the unit."""

    model_config = ConfigDict(extra="ignore")
    context: Context


class Refusal(Exception):
    """A request that cannot be served, with its HTTP status."""

    def __init__(self, status: int, message: str, code: str = "GENERAL") -> None:
        super().__init__(message)
        self.status, self.code = status, code  # the code is OpenFeature's


def unknown_experiment(key: str) -> Refusal:
    return Refusal(404, f"There is no experiment {key[:80]!r}. Create it first.", "FLAG_NOT_FOUND")
