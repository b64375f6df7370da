"""What blank and unreadable cells mean, once a first pass has counted them."""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bestarm.core.arrays import divide
from bestarm.core.errors import InputError
from bestarm.core.wording import plural
from bestarm.reading.measures import Extra, Measures, suffix
from bestarm.reading.options import Options
from bestarm.reading.rows import Rows

Groups: TypeAlias = dict[str, NDArray[Any]]


def arrays_of(groups: pl.DataFrame) -> Groups:
    return {column.name: column.to_numpy() for column in groups}


def holds_yes_no(groups: Groups, column: int = 0) -> bool:
    """Values between 0 and 1 have the spread of a rate only if each is 0 or 1."""
    n, total, squares, lowest, highest = (
        groups[name + suffix(column)]
        for name in ("visitors", "total", "squares", "lowest", "highest")
    )
    if lowest.min() < 0 or highest.max() > 1 or (total % 1).any():
        return False
    return bool(np.allclose(squares, total * divide(n - total, n), rtol=1e-9, atol=1e-9))


def blank_is_zero(
    groups: Groups, column: int, name: str, is_rate: bool, choice: str | None
) -> bool:
    known = groups["visitors" + suffix(column)].sum()
    share, has_zeros = (
        1 - known / groups["units"].sum(),
        groups["lowest" + suffix(column)].min() <= 0,
    )
    if not known and choice != "zero":
        raise InputError(f"The column {name} is empty. Name one that holds outcomes.")
    if choice:
        return choice == "zero"
    if is_rate or share <= (0.3 if has_zeros else 0.05):
        return is_rate and not has_zeros  # only those who converted are marked
    raise InputError(
        f"{name} is blank for {share:.0%} of visitors, which could mean zero or unknown. "
        "Pass --blank zero to count them as 0, or --blank skip to leave them out."
    )


def settle_extras(rows: Rows, groups: Groups, options: Options, notes: list[str]) -> Measures:
    """Decide each extra column's blanks. A fault in one spoils only the metrics that use it."""
    extras, faults, marks = dict(rows.measures.extras), dict[int, str](), dict[int, int]()
    for at, extra in rows.measures.extras.items():
        try:
            if groups[f"fault{at}"].any():
                raise InputError(rows.describe_extra_fault(at))
            if not rows.layout.per_visitor:
                extras[at] = replace(extra, is_rate=True)
                continue
            known, is_rate = (
                groups[f"visitors{at}"].sum(),
                extra.role == "metric" and holds_yes_no(groups, at),
            )
            extras[at], blanks = replace(extra, is_rate=is_rate), groups["units"].sum() - known
            choice = {"part": "zero" if known else None, "covariate": "skip"}.get(
                extra.role, options.blank
            )
            if blanks and blank_is_zero(groups, at, extra.name, is_rate, choice):
                notes.append(f"Counted {plural(blanks, 'blank')} in {extra.name} as 0.")
            elif blanks:
                # A typical value keeps the sums precise, and a column of marks takes it out again.
                extras[at] = replace(
                    extra, fill=float(groups[f"total{at}"].sum() / known), is_rate=is_rate
                )
                marks[at] = len(extras) + 1
                extras[marks[at]] = Extra(f"{extra.name} known", "known", at, is_rate=True)
                kept = (
                    "those visitors are kept"
                    if extra.role == "covariate"
                    else "its mean leaves them out"
                )
                notes.append(f"{extra.name} has {plural(blanks, 'blank')}; {kept}.")
        except InputError as error:
            if extra.role == "covariate" or at == rows.measures.metrics[0].denominator:
                raise
            faults[at] = str(error)
    metrics = tuple(
        replace(metric, denominator=marks[metric.column], offset=extras[metric.column].fill)
        if metric.column in marks
        else replace(metric, error=faults.get(metric.column) or faults.get(metric.denominator or 0))
        for metric in rows.measures.metrics
    )
    covariates = rows.measures.covariates
    return Measures(
        extras, metrics, covariates + tuple(marks[at] for at in covariates if at in marks)
    )
