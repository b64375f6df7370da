"""A spec, with its names resolved to the columns of one table."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, NamedTuple, Self

from bestarm.core.errors import InputError
from bestarm.core.options import option
from bestarm.core.spec import Spec
from bestarm.reading.clustering import Clustering
from bestarm.reading.formulas import Named, Term, formulas_of
from bestarm.reading.results import Purpose
from bestarm.reading.roles import SPREADS, TOTALS, cluster_columns, free_columns
from bestarm.reading.sources.table import Column, Table
from bestarm.reading.units.exposed import exposed_counts

MAX_COVARIATES = 10
_MOST_CATEGORIES = 20  # of a covariate; rarer ones are taken together


@dataclass(frozen=True)
class Measure:
    """A number on each row, which becomes a column of the tally. The first is the outcome's.

    Attributes:
        role: A "part" is one side of a ratio.
        category: For a covariate of labels, the one that this measure marks with 1.
    """

    term: Term
    role: Literal["metric", "part", "covariate"]
    category: str | None = None

    @property
    def name(self) -> str:
        return self.term.name if self.category is None else f"{self.term.name} = {self.category}"


class Placed(NamedTuple):
    """A metric of the spec, and the positions of its measures."""

    named: Named
    positions: tuple[int, ...]


@dataclass(frozen=True)
class Layout:
    """Which columns to read.

    Attributes:
        keys: The columns that group the rows: "arm", and any of "test", "period" and "segment".
        totals: For rows of totals, the columns beside the outcome, by their options.
        exposed: Each arm's units, if the rows are only those who converted.
    """

    spec: Spec
    purpose: Purpose
    keys: dict[str, tuple[Column, ...]]
    unit: Column | None
    clustering: Clustering | None
    converted_at: Column | None
    totals: dict[str, Column]
    measures: tuple[Measure, ...]
    metrics: tuple[Placed, ...]
    exposed: dict[str, int] | None
    unused: list[Column]
    is_small: bool

    @classmethod
    def of(cls, table: Table, spec: Spec, purpose: Purpose) -> Self:
        exposed = exposed_counts(spec.exposed)
        measures, metrics = _measures(table, spec)
        totals = {name: table.find_one(getattr(spec, name), name) for name in TOTALS}
        cluster = cluster_columns(table, spec)
        layout = cls(
            spec=spec,
            purpose=purpose,
            keys=_keys(table, spec, has_periods=exposed is None or purpose.exposures is not None),
            unit=table.find_one(spec.unit, "unit"),
            clustering=Clustering.of(cluster, table, spec) if cluster else None,
            converted_at=table.find_one(spec.converted_at, "converted_at"),
            totals={name: column for name, column in totals.items() if column},
            measures=tuple(measures),
            metrics=tuple(metrics),
            exposed=exposed,
            unused=_unused(table, spec, measures),
            is_small=table.is_small,
        )
        layout._check()
        return layout

    @property
    def per_unit(self) -> bool:
        """Whether a row is a unit, or a part of one, and not a total of many."""
        return not self.totals

    @property
    def group_keys(self) -> list[str]:
        """The keys, which get codes and names, and "cluster", which has too many for that."""
        return [*self.keys, "cluster"] if self.clustering else list(self.keys)

    @property
    def has_means(self) -> bool:
        return not self.totals.keys().isdisjoint(SPREADS)

    @property
    def outcome(self) -> Term:
        return self.measures[0].term

    @property
    def noun(self) -> str:
        return self.spec.noun or "visitor"

    @property
    def covariates(self) -> tuple[int, ...]:
        return tuple(at for at, own in enumerate(self.measures) if own.role == "covariate")

    @property
    def amounts(self) -> list[int]:
        """The measures whose values may be rare and large: a metric's own, unless it is yes or no."""
        return [
            placed.positions[0]
            for placed in self.metrics
            if placed.named.option != "conversions" and not placed.named.formula.top.test
        ]

    def name_of(self, key: str) -> str:
        return ",".join(column.name for column in self.keys[key])

    def _check(self) -> None:
        spec = self.spec
        if self.totals and (spec.covariate or spec.cap is not None or self.exposed):
            raise InputError(
                f"{option('covariate')}, {option('cap')} and {option('exposed')} each need a row "
                "per visitor, and these rows are totals. Export the visitors."
            )
        if self.exposed and (spec.covariate or self.keys.keys() & {"test", "segment"}):
            raise InputError(
                f"{option('exposed')} counts each arm as a whole, so it allows no covariate, "
                "segments or several tests. Export a row for every visitor."
            )
        if self.exposed and self.clustering:
            raise InputError(
                f"{option('exposed')} counts each arm as a whole, but a test randomized by "
                f"{self.clustering.name} needs the visitors of each one. Export a row for every "
                f"visitor, or pass {option('cluster', 'none')} if it was not randomized."
            )
        if spec.cumulative and "period" not in self.keys:
            raise InputError(
                f"Running totals need a time column. Name it with {option('time', 'COL')}."
            )
        if self.converted_at and (self.totals or "period" not in self.keys):
            raise InputError(
                f"{option('converted_at')} needs a row per visitor, with the time of exposure. "
                f"Name that with {option('time', 'COL')}."
            )


def pairs_among(
    metrics: Iterable[Iterable[int]], covariates: Iterable[int]
) -> list[tuple[int, int]]:
    """List the pairs of columns whose co-moment is needed, given each metric's columns."""
    groups = [sorted({*own, *covariates}) for own in metrics]
    return sorted({pair for group in groups for pair in combinations(group, 2)})


def _keys(table: Table, spec: Spec, has_periods: bool) -> dict[str, tuple[Column, ...]]:
    keys = {"arm": table.find_all(spec.arm, "arm")}
    if tests := table.find_all(spec.by, "by"):
        keys["test"] = tests
    if has_periods and (time := table.find_one(spec.time, "time")):
        keys["period"] = (time,)
    if segments := table.find_all(spec.segment, "segment"):
        keys["segment"] = segments
    return keys


def _measures(table: Table, spec: Spec) -> tuple[list[Measure], list[Placed]]:
    formulas = formulas_of(table, spec)
    measures: list[Measure] = []
    metrics = []
    for named in formulas:
        terms, start = named.formula.terms, len(measures)
        measures += [Measure(term, "part" if len(terms) > 1 else "metric") for term in terms]
        metrics.append(Placed(named, tuple(range(start, len(measures)))))

    covariates = dict.fromkeys(table.find_all(spec.covariate, "covariate"))
    if len(covariates) > MAX_COVARIATES:
        raise InputError(f"The limit is {MAX_COVARIATES} covariates. Name fewer.")
    for column in covariates:
        if column.is_measure or column.is_date or not column.filled:
            measures.append(Measure(Term(column), "covariate"))
        else:
            commonest = sorted(label for label, _ in column.filled.most_common(_MOST_CATEGORIES))
            measures += [Measure(Term(column), "covariate", label) for label in commonest]
    return measures, metrics


def _unused(table: Table, spec: Spec, measures: list[Measure]) -> list[Column]:
    measured = {column for own in measures for column in (own.term.column, own.term.order)}
    names = {
        column.name for column in measured if column
    }  # one that was worked out has its source's
    return [own for own in free_columns(table, spec) if own.labels and own.name not in names]
