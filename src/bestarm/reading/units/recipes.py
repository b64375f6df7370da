"""How each column of the tally is made, and the metrics on those columns."""

from dataclasses import dataclass, field, replace

import polars as pl

from bestarm.core.errors import InputError
from bestarm.core.metrics import Average, Mean, Metric, Quantile, Rate, Ratio, Unreadable
from bestarm.core.options import option
from bestarm.core.wording import plural
from bestarm.reading import vocabulary as v
from bestarm.reading.formulas import Formula
from bestarm.reading.units.first_pass import FirstPass
from bestarm.reading.units.layout import Layout, Placed, pairs_among


@dataclass(frozen=True)
class Recipe:
    """How a unit's rows become its value in one column.

    Attributes:
        merge: "sum", "max" or "once"; "avg" sums the distances from `fill`.
        fill: The value of a unit that has none. None leaves the unit out.
        counts: In place of values of its own, counts those of the column at this position.
        needs: A row has no value here if it has none in the column at this position.
        blank_rows_count: For an average, whether a blank row is a 0 among the values.
    """

    name: str
    is_rate: bool
    merge: str = "max"
    fill: float | None = 0.0
    counts: int | None = None
    blank_rows_count: bool = False
    needs: int | None = None


@dataclass
class Recipes:
    """The first columns are the layout's measures. Those that count values come after them."""

    columns: list[Recipe]
    metrics: list[Metric] = field(default_factory=list)
    covariates: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return pairs_among((metric.columns for metric in self.metrics), self.covariates)

    def add_count(self, position: int) -> int:
        own = self.columns[position]
        count = Recipe(f"{own.name} known", is_rate=False, counts=position)
        self.columns.append(count)
        return len(self.columns) - 1


def recipes_of(layout: Layout, first: FirstPass) -> Recipes:
    recipes = Recipes([Recipe(measure.name, is_rate=False) for measure in layout.measures])
    for placed in layout.metrics:
        try:
            metric = _metric(placed, layout, first, recipes)
        except InputError as error:
            if placed.named.is_primary:
                raise
            metric = Unreadable(placed.named.formula.name, placed.positions[0], reason=str(error))
        recipes.metrics.append(_labelled(metric, placed, recipes))
    for at in layout.covariates:
        _add_covariate(at, first, recipes)
    return recipes


def _labelled(metric: Metric, placed: Placed, recipes: Recipes) -> Metric:
    named, better = placed.named, placed.named.formula.better
    is_taken = any(other.name == metric.name for other in recipes.metrics)
    lower_is_better = None if better is None else better == "lower"
    return replace(
        metric,
        name=str(Formula(named.formula.top, named.formula.bottom, text=named.formula.text))
        if is_taken
        else metric.name,
        lower_is_better=lower_is_better,
        guardrail=named.option == "guardrails",
        tolerance=named.formula.tolerance,
    )


def _metric(placed: Placed, layout: Layout, first: FirstPass, recipes: Recipes) -> Metric:
    for at in placed.positions:
        _check_readable(at, layout, first)
    if placed.named.formula.bottom:
        return _ratio(placed, layout, first, recipes)
    (at,), formula = placed.positions, placed.named.formula
    facts, name, merge = first.facts[at], formula.name, formula.top.merge
    is_rate = placed.named.is_rate(facts)
    if first.units_repeat and merge in ("sum", "once"):
        is_rate = False
    merge = merge or ("max" if is_rate else "sum")
    blank = layout.spec.blank or formula.blank or ("skip" if merge == "avg" else None)
    _check_blanks(name, first, at, blank)

    is_skipped = bool(facts.blanks) and blank == "skip"
    of_rows = merge == "avg" and first.units_repeat
    if merge == "avg" and not of_rows:
        merge = "sum"  # each unit has one row
    if facts.blanks and not is_skipped:
        as_what = "no" if is_rate else "0"
        recipes.notes.append(f"Counted {plural(facts.blanks, 'blank')} in {name} as {as_what}.")
    if of_rows or (is_skipped and at > 0):
        if is_skipped:
            recipes.notes.append(
                f"{name} has {plural(facts.blanks, 'blank')}; its mean leaves them out."
            )
        origin = 0.0 if layout.exposed else _typical(first, at)
        recipes.columns[at] = Recipe(name, False, merge, origin, blank_rows_count=not is_skipped)
        count = recipes.add_count(at)
        return Average(
            name, at, denominator=count, is_share=is_rate, origin=origin, of_rows=of_rows
        )
    if (
        is_rate
        and first.units_repeat
        and not (formula.top.merge or formula.top.test or formula.text)
    ):
        recipes.notes.append(
            f"{name} is yes if it is on any of a {layout.noun}'s rows; for the share of rows, name "
            f"avg({name})."
        )
    recipes.columns[at] = Recipe(name, is_rate, merge, fill=None if is_skipped else 0.0)
    return Rate(name, at) if is_rate else Mean(name, at)


def _ratio(placed: Placed, layout: Layout, first: FirstPass, recipes: Recipes) -> Metric:
    top, bottom = placed.positions
    skips = layout.per_unit and (layout.spec.blank or placed.named.formula.blank) == "skip"
    for at, other in ((top, bottom), (bottom, top)):
        measure, facts = layout.measures[at], first.facts[at]
        _check_blanks(measure.name, first, at, "zero" if facts.known else None)
        if measure.term.merge == "avg":
            raise InputError(
                f"A ratio is of two sums, not of {measure.term}. Name the columns alone."
            )
        blanks = plural(facts.blanks, "blank")
        if facts.blanks and skips:
            recipes.notes.append(f"{measure.name} has {blanks}; the ratio leaves those rows out.")
        elif facts.blanks:
            recipes.notes.append(f"Counted {blanks} in {measure.name} as 0.")
        merge, needs = measure.term.merge or "sum", other if skips else None
        recipes.columns[at] = Recipe(measure.name, not layout.per_unit, merge, needs=needs)
    if not layout.per_unit:
        names = layout.measures[top].name, layout.measures[bottom].name
        recipes.notes.append(f"Took {names[0]} to be among {names[1]}, as a step of a funnel is.")
    if placed.named.formula.is_quantile:
        return Quantile(placed.named.formula.name, top, denominator=bottom)
    is_share = first.facts[top].is_yes_no and (first.facts[bottom].is_yes_no or not layout.per_unit)
    return Ratio(placed.named.formula.name, top, denominator=bottom, is_share=is_share)


def _add_covariate(at: int, first: FirstPass, recipes: Recipes) -> None:
    """A unit with no past value is kept, and having none becomes a covariate of its own."""
    name = recipes.columns[at].name
    if at in first.further_errors:
        raise first.further_errors[at]
    _check_blanks(name, first, at, "skip")
    recipes.covariates.append(at)
    if blanks := first.facts[at].blanks:
        recipes.columns[at] = Recipe(name, is_rate=False, fill=_typical(first, at))
        recipes.covariates.append(recipes.add_count(at))
        recipes.notes.append(f"{name} has {plural(blanks, 'blank')}; those rows are kept.")


def _check_readable(at: int, layout: Layout, first: FirstPass) -> None:
    measure = layout.measures[at]
    is_counted = not layout.per_unit and (at > 0 or measure.role == "part")
    if is_counted and v.names_an_amount(measure.name):
        mend = "Export those."
        if "period" in layout.keys and "visitors" in layout.totals:
            ratio = option("value", f"{measure.name}/{layout.totals['visitors'].name}")
            mend = f"Export those, or compare the periods in a run of its own, with {ratio}."
        raise InputError(
            f"The rows are totals, and {measure.name} is not a count, so it needs a row per "
            f"visitor. {mend}"
        )
    if at in first.further_errors:
        raise first.further_errors[at]


def _check_blanks(name: str, first: FirstPass, at: int, rule: str | None) -> None:
    facts = first.facts[at]
    if facts.blanks and not facts.known and rule != "zero":
        raise InputError(f"The column {name} is empty. Name one that holds outcomes.")
    if facts.blanks and rule is None:
        raise InputError(
            f"{name} has {plural(facts.blanks, 'blank')}, which could mean zero or unknown. Write "
            f"it as {name}:zero or {name}:skip, or pass {option('blank', 'zero')}."
        )


def _typical(first: FirstPass, at: int) -> float:
    """A typical value in place of a blank keeps the sums precise."""
    sound = first.groups.filter(pl.col("arm") >= 0)
    return float(sound[f"total{at}"].sum()) / max(float(sound[f"known{at}"].sum()), 1)
