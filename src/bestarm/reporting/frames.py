"""Results as rows of a tidy data frame."""

from collections.abc import Mapping
from functools import singledispatch
from typing import Any

import numpy as np

from bestarm.analysis import Analyses, Analysis
from bestarm.core.errors import InputError, check_choice
from bestarm.core.result import plain
from bestarm.planning import Plan, Power
from bestarm.simulation import PolicyRuns, Simulation
from bestarm.stats.bayes.posterior import Posterior
from bestarm.stats.classical.chi_square import ChiSquareResult
from bestarm.targeting.results import Learned, Targeting

Rows = list[dict[str, Any]]


def frame_of(result: Any, backend: str) -> Any:
    if check_choice(backend, "backend", ("polars", "pandas")) == "polars":
        import polars

        return polars.DataFrame(rows_of(result), infer_schema_length=None)
    try:
        import pandas
    except ImportError:
        raise InputError("pandas is not installed. Install it with pip install pandas.") from None
    return pandas.DataFrame(rows_of(result))


def _flat(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Keep the single values, and give each end of an interval its own column."""
    row = {}
    for name, value in plain(fields).items():
        if name.endswith(("interval", "bounds")):
            row[f"{name}_low"], row[f"{name}_high"] = value or (None, None)
        elif not isinstance(value, list | dict):
            row[name] = value
    return row


def _columns(**columns: Any) -> Rows:
    return [
        _flat(dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True)
    ]


@singledispatch
def rows_of(result: Any) -> Rows:
    return [_flat(result.to_dict())]


@rows_of.register
def _(result: Targeting | Learned) -> Rows:
    return [_flat(vars(group)) | {"status": result.status} for group in result.groups]


@rows_of.register
def _(result: Analysis) -> Rows:
    verdict = result.verdict
    return [
        _flat(vars(arm))
        | {"status": verdict.status, "in_the_running": arm.name in verdict.shortlist}
        for arm in result.arms
    ]


@rows_of.register
def _(results: Analyses) -> Rows:
    return [
        {"test": key} | row
        for key, result in results.items()
        for row in (
            rows_of(result)
            if isinstance(result, Analysis)
            else [{"status": "unusable", "error": result.error}]
        )
    ]


@rows_of.register
def _(result: Simulation) -> Rows:
    return [
        _flat({"policy": name} | {
            key + suffix: getattr(average, part)
            for key, average in runs.summary.items()
            for suffix, part in (("", "mean"), ("_standard_error", "standard_error"))
        })
        for name, runs in result.items()
    ]  # fmt: skip


@rows_of.register
def _(runs: PolicyRuns) -> Rows:
    names = ("reward", "regret", "found_best", "verdict_at", "winner")
    return _columns(
        run=range(len(runs.reward)), **{name: getattr(runs, name).tolist() for name in names}
    )


@rows_of.register
def _(result: Posterior) -> Rows:
    names = ("mean", "prob_best", "expected_loss", "r_hat", "effective_sample_size")
    known = {name: values for name in names if (values := getattr(result, name)) is not None}
    return _columns(arm=result.arms, **known, interval=result.interval())


@rows_of.register
def _(result: ChiSquareResult) -> Rows:
    i, j = np.indices(result.observed.shape).reshape(2, -1)
    labels = {
        name: at if names is None else [names[x] for x in at]
        for name, names, at in (("row", result.rows, i), ("column", result.columns, j))
    }
    cells = _columns(
        **labels,
        observed=result.observed.ravel(),
        expected=result.expected.ravel(),
        residual=result.residuals.ravel(),
    )
    return [cell | {"statistic": result.statistic, "pvalue": result.pvalue} for cell in cells]


@rows_of.register
def _(result: Plan) -> Rows:
    own = {name: getattr(result, name) for name in ("target", "lift", "per_arm", "total", "days")}
    choices = [vars(choice) for choice in result.nearby] or [own]
    return [
        {"baseline": result.baseline, **choice, "power": result.power, "alpha": result.alpha}
        for choice in choices
    ]


@rows_of.register
def _(result: Power) -> Rows:
    return [point._asdict() for point in result.curve]
