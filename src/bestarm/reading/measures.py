"""The columns that further metrics, ratios and covariates need, and what is done to each."""

from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, Literal

from bestarm.core.errors import InputError
from bestarm.reading import vocabulary as v
from bestarm.reading.options import Metric, Options
from bestarm.reading.table import Table

MAX_METRICS, MAX_COVARIATES = 100, 10
Role = Literal["metric", "part", "covariate", "known"]


@dataclass(frozen=True)
class Extra:
    """A column beside the outcome. A "part" is a ratio's; "known" marks where `of` is not blank."""

    name: str
    role: Role
    of: int = 0
    fill: float = 0.0  # what takes the place of a blank
    is_rate: bool = False


@dataclass(frozen=True)
class Measures:
    """Column 0 is the outcome, and `extras` count from 1. The first metric is the primary one."""

    extras: dict[int, Extra] = field(default_factory=dict)
    metrics: tuple[Metric, ...] = ()
    covariates: tuple[int, ...] = ()

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The pairs of columns whose co-moment is needed."""
        groups = ({m.column, m.denominator or m.column, *self.covariates} for m in self.metrics)
        return sorted({pair for group in groups for pair in combinations(sorted(group), 2)})


def suffix(column: int) -> str:
    """What follows "outcome", "total" and the like in the name of a column's figure."""
    return str(column or "")


def find_measures(table: Table, options: Options) -> tuple[Measures, Options]:
    """Also returns the options for finding the outcome: a primary ratio's numerator is its value."""
    positions: dict[Extra, int] = {}

    def column(name: str, role: Role, flag: str) -> int:
        return positions.setdefault(Extra(table.find(name, flag), role), len(positions) + 1)

    def metric(text: str, flag: str) -> Metric:
        name, _, way = text.rpartition(":")
        name, way = (
            (name, way) if way in ("lower", "higher") and text not in table.columns else (text, "")
        )
        lower = way == "lower" if way else v.mentions(name.partition("/")[0], v.UNWANTED)
        if "/" in name and name not in table.columns:
            top, bottom = (column(part.strip(), "part", flag) for part in name.split("/", 1))
            return Metric(name, top, bottom, flag == "--guardrail", lower)
        return Metric(
            table.find(name, flag), column(name, "metric", flag), None, flag == "--guardrail", lower
        )

    named = _names(options.metrics, table)
    if named and not (options.value or options.conversions):  # then the first decides
        first = named.pop(0)
        is_flag = ("/" not in first or first in table.columns) and _is_count(table, first)
        options = replace(options, conversions=first) if is_flag else replace(options, value=first)
    primary = Metric("", 0)
    if options.value and "/" in options.value and options.value not in table.columns:
        top, bottom = (part.strip() for part in options.value.split("/", 1))
        primary = Metric(options.value, 0, column(bottom, "part", "--value"))
        options = replace(options, value=top, blank=options.blank or "zero")
    outcome = options.value or options.conversions
    guardrails = [metric(text, "--guardrail") for text in _names(options.guardrails, table)]
    others = {m.name: m for m in [metric(text, "--metric") for text in named] + guardrails}
    others.pop(
        primary.name
        or (outcome and table.find(outcome, "--value" if options.value else "--conversions"))
        or "",
        None,
    )
    covariates = tuple(
        dict.fromkeys(
            column(name, "covariate", "--covariate") for name in _names(options.covariate, table)
        )
    )
    if len(others) > MAX_METRICS or len(covariates) > MAX_COVARIATES:
        raise InputError(
            f"The limits are {MAX_METRICS} metrics and {MAX_COVARIATES} covariates. Name fewer."
        )
    return Measures(
        {at: extra for extra, at in positions.items()}, (primary, *others.values()), covariates
    ), options


def _is_count(table: Table, name: str) -> bool:
    column = table.columns[table.find(name, "--metric")]
    if column.flag and (len(column.filled) > 1 or not column.is_number):
        return True
    has_totals = any(
        c.is_number and v.means(c.name, v.PEOPLE | v.VISITS, v.COUNT)
        for c in table.columns.values()
    )
    return (
        has_totals
        and not any(map(v.is_id, table.columns))
        and v.is_conversion(name)
        and column.is_whole
    )


def _names(given: Any, table: Table) -> list[str]:
    texts = [given] if isinstance(given, str) else list(map(str, given or ()))
    return [
        name.strip()
        for text in texts
        for name in ([text] if text in table.columns else text.split(","))
    ]
