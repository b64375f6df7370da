"""Build each test's tally from the summaries of its units."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bestarm.core.arms import MAX_ARMS
from bestarm.core.arrays import Floats, Ints, divide
from bestarm.core.cells import Cells
from bestarm.core.errors import Choice, InputError, Question
from bestarm.core.metrics import Mean, Metric, Rate
from bestarm.core.notes import Note
from bestarm.core.options import option
from bestarm.core.spec import is_platform, names_in
from bestarm.core.tally import Tally
from bestarm.core.wording import listing, plural, plural_of
from bestarm.reading.results import Reading, Segmented, Units
from bestarm.reading.sources.table import ORIGIN, ROW
from bestarm.reading.units.clusters import clusters_of
from bestarm.reading.units.exposed import with_everyone
from bestarm.reading.units.first_pass import FirstPass, holds_yes_no
from bestarm.reading.units.labels import too_many
from bestarm.reading.units.layout import Layout
from bestarm.reading.units.recipes import Recipes

Groups: TypeAlias = dict[str, NDArray[Any]]


def each_test(groups: pl.DataFrame, first: FirstPass) -> Iterator[tuple[str, Groups]]:
    """Part the groups by test. Sorting makes the sums, and so the result, alike in every engine."""
    order = [key for key in (ROW, "arm", "period", "total0") if key in groups.columns]
    numbers = groups.drop(ORIGIN, pl.selectors.ends_with("_cell"), strict=False)
    if "cluster" in numbers.columns:
        numbers = numbers.with_columns(pl.col("cluster").rank("dense").cast(pl.Int64).fill_null(0))
    if "test" not in first.labels:
        yield "", _arrays_of(numbers.sort("arm", *(key for key in order if key != "arm")))
        return
    names = first.labels["test"].names
    arrays = _arrays_of(numbers.sort("test", *order))
    ends = np.searchsorted(arrays["test"], np.arange(len(names) + 1)).tolist()
    for name, start, end in zip(names, ends, ends[1:], strict=False):
        if start < end:
            yield name, {key: part[start:end] for key, part in arrays.items()}


def _arrays_of(groups: pl.DataFrame) -> Groups:
    return {column.name: column.to_numpy() for column in groups}


def _where(groups: Groups, kept: NDArray[np.bool_]) -> Groups:
    return groups if kept.all() else {name: part[kept] for name, part in groups.items()}


@dataclass(frozen=True)
class Assembler:
    """What is the same for every test of a table."""

    layout: Layout
    first: FirstPass
    recipes: Recipes

    def reading(self, groups: Groups) -> Reading:
        notes: list[str] = []
        groups = self._without_excluded(groups, notes)
        listed = self._listed(groups)
        arms = self._arms(groups, notes)
        groups, units = self._without_mixed(groups)
        if not set(groups["arm"].tolist()).issubset(arms):
            groups = _where(groups, np.isin(groups["arm"], arms))
        groups = self._without_unknown(groups, notes)
        metrics, rates = self._metrics(groups)
        tally, segments = self._tally(groups, arms, rates)
        if self.layout.exposed:
            tally = with_everyone(tally, self._exposed(), listed, self._exposures())
        self._check_arms(tally)
        notes += self._added_up(groups, tally, segments)
        return Reading(
            tally=tally,
            metrics=metrics,
            covariates=tuple(self.recipes.covariates),
            segments=segments,
            units=units,
            values=self._values(groups, tally),
            notes=tuple(Note(text, "test") for text in notes),
        )

    @property
    def _names(self) -> list[str]:
        return self.first.labels["arm"].names

    def _without_excluded(self, groups: Groups, notes: list[str]) -> Groups:
        excluded = self.first.labels["arm"].excluded
        if not excluded:
            return groups
        is_excluded = np.isin(groups["arm"], excluded) & np.isin(groups["last_arm"], excluded)
        if is_excluded.any():
            names = [self._names[arm] for arm in dict.fromkeys(groups["arm"][is_excluded].tolist())]
            count = plural(groups["units"][is_excluded].sum(), self.layout.noun)
            notes.append(f"Excluded {listing(names)}, with {count}.")
        return _where(groups, ~is_excluded)

    def _exposed(self) -> dict[str, int]:
        exposed = self.layout.exposed or {}
        excluded = {
            arm.casefold() for arm in names_in(self.layout.spec.exclude, exposed.__contains__)
        }
        return {arm: count for arm, count in exposed.items() if arm.casefold() not in excluded}

    def _exposures(self) -> Tally | None:
        """The visitors of each period, if they are known and no arm is excluded."""
        exposures = self.layout.purpose.exposures
        is_whole = exposures and len(exposures.arms) == len(self._exposed())
        return exposures if is_whole and "period" in self.layout.keys else None

    def _listed(self, groups: Groups) -> dict[str, float]:
        """Count each arm's units in the file, with those that were in another arm as well."""
        if not self.layout.exposed:
            return {}
        return {
            name: int(groups["units"][(groups["arm"] == arm) | (groups["last_arm"] == arm)].sum())
            for arm, name in enumerate(self._names)
        }

    def _arms(self, groups: Groups, notes: list[str]) -> list[int]:
        """An arm with no visitors stays, and fails the split, unless a platform chose the split."""
        excluded = self.first.labels["arm"].excluded
        codes = (
            range(len(self._names)) if self.layout.purpose.numbered_arms else groups["arm"].tolist()
        )
        arms = [arm for arm in dict.fromkeys(codes) if arm not in excluded]
        if len(arms) > MAX_ARMS:
            raise too_many("arm", len(arms), MAX_ARMS, self.layout)
        if is_platform(self.layout.spec.split) or not self.layout.purpose.needs_arms:
            seen = set(groups["arm"][groups["units"] > 0].tolist())
            if empty := [self._names[arm] for arm in arms if arm not in seen]:
                notes.append(f"Left out {listing(empty)}, with no {plural_of(self.layout.noun)}.")
            arms = [arm for arm in arms if arm in seen]
        return arms

    def _without_mixed(self, groups: Groups) -> tuple[Groups, Units | None]:
        if self.layout.unit is None:
            return groups, None
        name, is_mixed = self.layout.unit.name, groups["arm"] != groups["last_arm"]
        everyone, mixed = int(groups["units"].sum()), int(groups["units"][is_mixed].sum())
        if 2 * mixed > everyone:
            raise Question(
                f"{mixed:,} of {everyone:,} values of {name} appear in several arms.",
                [
                    Choice("unit", "none", "each arm numbers its own rows"),
                    Choice("unit", "COL", "another column is the ID", is_example=True),
                ],
            )
        repeated_rows = int(groups["rows"].sum()) - everyone
        return _where(groups, ~is_mixed), Units(name, everyone - mixed, repeated_rows, mixed)

    def _without_unknown(self, groups: Groups, notes: list[str]) -> Groups:
        outcome = self.recipes.columns[0]
        if outcome.fill is not None:
            return groups
        if unknown := (groups["units"] - groups["known0"]).sum():
            notes.append(
                f"Left out {plural(unknown, self.layout.noun)} with a blank {outcome.name}."
            )
        return _where(groups, groups["known0"] > 0)

    def _metrics(self, groups: Groups) -> tuple[tuple[Metric, ...], tuple[bool, ...]]:
        """Among several tests, one may have a yes/no outcome where the others have amounts."""
        primary, *others = self.recipes.metrics
        rates = [recipe.is_rate for recipe in self.recipes.columns]
        is_mixed_file = "test" in self.layout.keys and not self.first.facts[0].is_yes_no
        if is_mixed_file and isinstance(primary, Mean) and self.layout.per_unit:
            lowest, highest = groups["lowest0"].min(initial=0), groups["highest0"].max(initial=0)
            if holds_yes_no(
                groups["known0"], groups["total0"], groups["squares0"], lowest, highest
            ):
                primary, rates[0] = Rate(primary.name, 0, primary.lower_is_better), True
        return (primary, *others), tuple(rates)

    def _tally(
        self, groups: Groups, arms: list[int], rates: tuple[bool, ...]
    ) -> tuple[Tally, Segmented | None]:
        position = {arm: at for at, arm in enumerate(arms)}
        arm: Ints = np.array([position[code] for code in groups["arm"].tolist()], dtype=np.int64)
        periods: tuple[str, ...] = ("1",)
        period = np.zeros_like(arm)
        if "period" in groups and len(arm):
            used, period = np.unique(groups["period"], return_inverse=True)
            periods = tuple(self.first.labels["period"].names[at] for at in used)
        cells, clustering = self._cells(groups), self.layout.clustering

        def tally_among(own: Any) -> Tally:
            chosen = cells.select(own)
            target = period[own] * len(arms) + arm[own]
            clusters = None
            if clustering:
                keys = groups["cluster"][own], arm[own], period[own]
                clusters = clusters_of(chosen, *keys, clustering)
            return Tally(
                arms=tuple(self._names[code] for code in arms),
                periods=periods,
                cells=chosen.combine(target, (len(periods), len(arms))),
                columns=tuple(recipe.name for recipe in self.recipes.columns),
                rates=rates,
                noun=self.layout.noun,
                clusters=clusters,
            )

        tally = tally_among(slice(None))
        if "segment" not in groups:
            return tally, None
        names = [*self.first.labels["segment"].names, "(blank)"]  # its code is -1
        codes = sorted(set(groups["segment"].tolist()), key=lambda code: code % len(names))
        segments = {names[code]: tally_among(groups["segment"] == code) for code in codes}
        return tally, Segmented(self.layout.name_of("segment"), segments)

    def _cells(self, groups: Groups) -> Cells:
        visitors, count = groups["known0"].astype(np.float64), len(self.recipes.columns)

        def stacked(name: str, unknown: float = 0.0) -> Floats:
            found = np.empty((len(visitors), count))
            for at in range(count):
                found[:, at] = groups.get(f"{name}{at}", unknown)
            return found

        comoments = np.full((len(visitors), count, count), np.nan)
        comoments[:, range(count), range(count)] = stacked("squares")
        for i, j in self.recipes.pairs if count > 1 else ():
            comoments[:, i, j] = comoments[:, j, i] = groups[f"cross{i}_{j}"]
        sums = stacked("total")
        about_zero = stacked("squares") + sums * divide(sums, visitors[:, None])
        magnitudes = stacked("absolute", np.nan), about_zero, stacked("nonzero")
        cells = Cells(
            visitors=visitors,
            sums=sums,
            comoments=comoments,
            lowest=stacked("lowest", np.inf),
            highest=stacked("highest", -np.inf),
            magnitudes=np.stack(magnitudes, axis=-1),
        )
        if self.first.facts[0].blanks and self.recipes.columns[0].fill is not None:
            return cells.with_zeros(groups["units"] - visitors)
        return cells

    def _check_arms(self, tally: Tally) -> None:
        purpose = self.layout.purpose
        if len(tally.arms) >= (2 if purpose.needs_arms else 1) and tally.visitors.any():
            return
        found = "no arm with visitors"
        if tally.visitors.any():
            found = f"only one arm, {tally.arms[0]}"
        raise InputError(
            f"The column {self.layout.name_of('arm')} has {found}; a test needs at least two. "
            f"Export all arms, or name another column with {option('arm', 'COL')}."
        )

    def _added_up(self, groups: Groups, tally: Tally, segments: Segmented | None) -> list[str]:
        if self.layout.per_unit or self.layout.clustering:
            return []
        rows = groups["rows"][groups["units"] > 0].sum()
        parts = segments.tallies.values() if segments else [tally]
        cells = sum(np.count_nonzero(part.visitors) for part in parts)
        if rows <= cells * (2 if "count" in self.layout.totals else 1):
            return []
        and_period = " and a period" if "period" in groups else ""
        return [f"Added up rows that share an arm{and_period}."]

    def _values(self, groups: Groups, tally: Tally) -> dict[str, Floats] | None:
        """Each group holds one value. A unit that is in none has a zero."""
        is_plain = self.recipes.metrics[0].columns == (0,)
        if not (self.layout.purpose.keeps_values and self.layout.per_unit and is_plain):
            return None
        codes = {name: at for at, name in enumerate(self._names)}
        values = {}
        for arm, visitors in zip(tally.arms, tally.arm_visitors, strict=True):
            own = groups["arm"] == codes.get(arm)
            known = groups["lowest0"][own].repeat(groups["known0"][own])
            values[arm] = np.sort(np.append(known, np.zeros(int(visitors) - len(known))))
        return values
