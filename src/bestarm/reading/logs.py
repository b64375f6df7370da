"""A bandit's log: each decision's arm, the chance that it had, its reward, and its features."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import polars as pl

from bestarm.core.arms import MAX_ARMS
from bestarm.core.arrays import Floats, Ints, divide
from bestarm.core.errors import Choice, InputError, Question
from bestarm.core.moments import Moments
from bestarm.core.options import option
from bestarm.core.spec import Spec
from bestarm.core.wording import listing, natural_key, plural, shorten
from bestarm.reading import exported, open_source
from bestarm.reading import vocabulary as v
from bestarm.reading.attempts import with_care
from bestarm.reading.features import could_describe, expressions_of
from bestarm.reading.results import Tables
from bestarm.reading.sources.table import Column, Table, collect, text_of
from bestarm.reading.units.numbers import Kind, numbers_of

_WORDS = {
    "arm": frozenset({"action", "chosen", "choice", "item"}) | v.ARM,
    "reward": frozenset({"reward", "rewards"}) | v.CONVERSION | v.MONEY,
    "probability": frozenset({"probability", "prob", "propensity", "pscore", "chance"}),
}
_BESIDE = frozenset({"score", "action", "arm", "logging", "logged", "chosen"})


class Columns(NamedTuple):
    """The names of a log's columns, where they were given."""

    arm: str | None = None
    reward: str | None = None
    probability: str | None = None


@dataclass(frozen=True, eq=False)
class Log:
    """A row for each decision, in order; or if there are `counts`, for so many that were alike.

    Attributes:
        arm: Its position among the `arms`.
        features: Reads the same rows' features.
        lower_is_better: None if the log does not say.
    """

    arms: tuple[Any, ...]
    arm: Ints
    probability: Floats
    reward: Floats
    counts: Floats | None = None
    features: Callable[[], pl.DataFrame] = field(default=pl.DataFrame)
    reward_name: str = "reward"
    lower_is_better: bool | None = None
    notes: tuple[str, ...] = ()

    @cached_property
    def decisions(self) -> Floats:
        """How many each row stands for."""
        return np.ones(len(self.arm)) if self.counts is None else self.counts

    @cached_property
    def is_rate(self) -> bool:
        return bool(((self.reward == 0) | (self.reward == 1)).all())

    @classmethod
    def of_totals(
        cls, arms: tuple[Any, ...], arm: Ints, probability: Floats, cells: Moments
    ) -> "Log":
        """Each cell becomes two rows with its mean and its spread: for a rate, exactly its own."""
        count, mean = cells.visitors, cells.mean
        variance = divide(cells.squares, count)
        low = np.where(mean > 0, 0.0, mean - np.sqrt(variance))
        high = (mean + divide(variance, mean - low)).round(9)
        share = divide(mean - low, high - low)
        twice = np.tile(arm, 2), np.tile(probability, 2)
        return cls(
            arms, *twice, np.append(low, high), np.append(count * (1 - share), count * share)
        )


def read_log(data: Any, named: Columns = Columns(), needs_probabilities: bool = True) -> Log:  # noqa: B008
    def read(tables: Tables) -> Log:
        table = tables.first[0]
        if exported.COLUMN in table.columns:
            return _of_an_export(table, named)
        return _of_a_table(table, named, needs_probabilities)

    with open_source(data, Spec()) as source:
        if source.tables is None:
            raise InputError("Counts are no log. Give a row for each decision.")
        return with_care(read, source.tables)


def _of_a_table(
    table: Table, named: Columns, needs_probabilities: bool, where: nw.Expr | None = None
) -> Log:
    arm, reward = _column(table, "arm", named.arm), _column(table, "reward", named.reward)
    cells = {"arm": arm.text, **_numbers(table, reward, "reward", "value")}
    used = [arm, reward]
    if re.fullmatch(r"0?\.\d+", named.probability or ""):
        cells["probability"] = nw.lit(float(named.probability or ""))
    elif needs_probabilities or table.get("probability"):
        used.append(_column(table, "probability", named.probability))
        cells |= _numbers(table, used[-1], "probability", "rate")
    frame = table.frame if where is None else table.frame.filter(where)
    found = collect(frame.select(**cells)).to_polars().with_row_index("row", 1)
    rows = found.filter(pl.col("arm") != "")  # an empty row has no arm
    rows, note = _with_every_reward(rows, reward.name)
    if needs_probabilities:
        _check_probabilities(rows, used[2].name if used[2:] else "the probability")
    names = sorted(rows["arm"].unique(), key=natural_key)
    if len(names) > MAX_ARMS:
        raise InputError(f"{arm.name} has over {MAX_ARMS:,} arms. Name the right {option('arm')}.")
    others = [own for own in table.columns.values() if own not in used and could_describe(own)]

    def features() -> pl.DataFrame:
        if not others:
            return pl.DataFrame()
        whole = collect(frame.select(**expressions_of(table, others, None))).to_polars()
        return whole[rows["row"] - 1]

    parts = [f"{role} from {own.name}" for role, own in zip(Columns._fields, used, strict=False)]
    return Log(
        arms=tuple(names),
        arm=rows["arm"].cast(pl.Enum(names)).to_physical().cast(pl.Int64).to_numpy(),
        probability=rows["probability"].to_numpy() if needs_probabilities else np.ones(len(rows)),
        reward=rows["reward"].to_numpy(),
        features=features,
        reward_name=reward.name,
        notes=(f"{plural(len(rows), 'row')}; {'; '.join(parts)}.", *note, *table.notes),
    )


def _column(table: Table, role: str, given: str | None) -> Column:
    if given is not None:
        return table.find(given, role)
    if exact := table.get(role):
        return exact
    columns = [own for own in table.columns.values() if not own.is_row_number]
    if role != "arm":
        columns = [own for own in columns if own.is_measure]
    named = [own for own in columns if v.means(own.name, _WORDS[role], _BESIDE)]
    if len(named) == 1:
        return named[0]
    text = f"No one column says that it holds each decision's {role}."
    if role == "probability":
        text += (
            " That is the chance that the chosen arm had, and without it no policy can be judged."
        )
    if not columns:
        raise InputError(f"{text} The columns are {listing(table.columns, most=20)}.")
    raise Question(text, [Choice(role, own.name) for own in named or columns])


def _numbers(table: Table, column: Column, name: str, kind: Kind) -> dict[str, nw.Expr]:
    numbers = numbers_of(table, column, table.frame.collect_schema()[column.key], kind, None)
    scale = 100 if kind == "rate" and column.is_percent else 1
    return {name: numbers.value / scale, f"{name}_is_blank": numbers.is_blank}


def _with_every_reward(rows: pl.DataFrame, name: str) -> tuple[pl.DataFrame, list[str]]:
    """Where zeros are written, a blank is a reward that may still come, and so are all after it.

    To keep those of the later rewards that have come would keep only the conversions.
    """
    _refuse_first(
        rows, pl.col("reward").is_null() & ~pl.col("reward_is_blank"), f"{name} is no number"
    )
    _refuse_first(rows, pl.col("reward").abs() > 1e100, f"{name} is too large")
    blanks, notes = rows["reward"].null_count(), []
    if blanks:
        first = int(rows["reward"].is_null().arg_max() or 0)
        if not (rows["reward"] == 0).any():
            rows = rows.with_columns(pl.col("reward").fill_null(0))
            notes = [f"Counted {plural(blanks, 'blank')} in {name} as 0."]
        elif 2 * blanks > len(rows) - first or rows["reward"][first:].ne(0).all():
            notes = [
                f"Left out the last {plural(len(rows) - first, 'row')}, whose rewards may still come."
            ]
            rows = rows[:first]
        else:
            rows = rows.drop_nulls("reward")
            notes = [f"Left out {plural(blanks, 'row')} with no {name}."]
    if rows.is_empty():
        raise InputError("The log has no decision whose reward is in. Give a later one.")
    return rows, notes


def _check_probabilities(rows: pl.DataFrame, name: str) -> None:
    is_a_chance = pl.col("probability").is_between(1e-12, 1 + 1e-9).fill_null(False)
    fault = f"{name} is not above 0 and at most 1, as the chance of an arm that was chosen must be"
    _refuse_first(rows, ~is_a_chance, fault)


def _refuse_first(rows: pl.DataFrame, is_wrong: pl.Expr, fault: str) -> None:
    if len(wrong := rows.filter(is_wrong)):
        more = f", and in {len(wrong) - 1:,} more" if len(wrong) > 1 else ""
        raise InputError(
            f"In row {wrong['row'][0]:,}{more}, {shorten(fault, 200)}. Correct the log."
        )


def _of_an_export(table: Table, named: Columns) -> Log:
    """Only closed periods have all their rewards, and those of the first release have no chances."""
    export = exported.Export.of(table)
    if "probability" not in table.columns:
        raise InputError("This export has no probabilities. Export it again.")
    closed = table.columns["period"].text.cast(nw.Int64) < export.settings["closed_periods"]
    where = closed & (table.columns["probability"].text != "")
    outcome = "conversions" if export.is_rate else "value" if export.raw else "mean"
    arm = exported.SHOWN if exported.SHOWN in table.columns else "arm_id"
    log = _of_a_table(table, Columns(arm, named.reward or outcome), True, where)
    if not export.raw:
        names = [name for name in ("visitors", "sd") if name in table.columns]
        cells = expressions_of(table, [table.columns[name] for name in names], None)
        totals = collect(table.frame.filter(where).select(**cells)).to_polars()
        count = totals["visitors"].to_numpy()
        if export.is_rate:
            moments = Moments(count, log.reward, log.reward * (1 - log.reward / count))
        else:
            moments = Moments(count, count * log.reward, totals["sd"].to_numpy() ** 2 * (count - 1))
        log = Log.of_totals(log.arms, log.arm, log.probability, moments)
    return replace(
        log,
        arms=tuple(export.arms[int(text_of(number))] for number in log.arms),
        reward_name=named.reward or export.outcome or outcome,
        lower_is_better=None if named.reward else export.settings["lower_is_better"],
        notes=("This is an export of bestarm serve. Periods whose window is open are left out.",),
    )
