"""Whether each row covers many visitors, and which columns then count what."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from bestarm.core.errors import Choice, InputError, Question
from bestarm.core.options import option
from bestarm.core.spec import NONE, Spec
from bestarm.core.wording import listing
from bestarm.reading import vocabulary as v
from bestarm.reading.formulas import Named, Term, primary_of
from bestarm.reading.guessing.counts import guess_conversions, is_rate_column, names_a_count
from bestarm.reading.guessing.evidence import Candidate, Guesses, Strength, could_each, strongest
from bestarm.reading.guessing.several_tests import refuse_shared_visitors
from bestarm.reading.roles import arm_cells, free_columns, holds_totals
from bestarm.reading.sources.table import Column, Table
from bestarm.reading.spelling import rough_count

_SPREADS = {"se": v.STANDARD_ERROR, "variance": v.VARIANCE, "sd": v.SPREAD}
_MANY_ROWS = 20


def guess_totals(table: Table, guesses: Guesses) -> None:
    spec = guesses.spec
    if table.find_one(spec.unit, "unit") or (spec.visitors == NONE and spec.misses is None):
        return
    if not (spec.count or spec.misses or _take_counted_outcomes(table, guesses)):
        _guess_sizes(table, guesses)
    spec = guesses.spec
    if not holds_totals(table, spec):
        guesses.set(visitors=NONE)
        return
    if not (spec.count or _take_summary(table, guesses)):
        guess_conversions(table, guesses)
    sizes = table.find(str(spec.count or spec.misses or spec.visitors), "visitors")
    refuse_shared_visitors(table, guesses, [rough_count(cell) for cell in sizes.cells])


def _guess_sizes(table: Table, guesses: Guesses) -> None:
    """Find the column that counts the visitors, or else those who did not convert."""
    spec = guesses.spec
    free = free_columns(table, spec)
    if spec.visitors is not None:
        return
    _refuse_a_value_of_daily_totals(table, spec, free)
    if _looks_like_a_row_per_visitor(table, spec, free):
        return
    measures = [c for c in table.columns.values() if c.is_measure and not v.names_arms(c.name)]
    misses = next((c for c in free if c.is_whole and v.is_negative(c.name)), None)
    best = strongest(_candidates(free, "visitors", _visitors_strength))
    # Beside "y", a column "n" means no.
    has_no_visitors = not best or v.words(best[0].choice.value) == ("n",)
    if misses and has_no_visitors and _labels_tell_rows_apart(table):
        guesses.set(misses=misses.name)
    elif not best:
        _take_unnamed_counts(table, guesses, free)
    elif best[0].strength == Strength.CERTAIN or _labels_tell_rows_apart(table):
        guesses.choose(could_each(best, "count the visitors"), best)
    elif len(measures) > 1 and not any(column.flag for column in measures):
        name = best[0].choice.value
        totals = Choice("visitors", name, "each row is a total")
        own = Choice("visitors", NONE, "each row is one visitor")
        guesses.presume(
            f"{name} could count the visitors of a row, or be one visitor's own count.",
            [
                Candidate(totals, Strength.NONE, f"Each row is a total of its {name}."),
                Candidate(own, Strength.NONE),
            ],
        )


def _refuse_a_value_of_daily_totals(table: Table, spec: Spec, free: list[Column]) -> None:
    """A day's revenue grows with that day's visitors, so arms compare only by the ratio."""
    primary, time = primary_of(table, spec), table.find_one(spec.time, "time")
    best = strongest(_candidates(free, "visitors", _visitors_strength))
    if not (primary and spec.value and time and best) or primary.formula.bottom:
        return
    visitors = table.find(best[0].choice.value, "visitors")
    labels = [column.cells for column in table.columns.values() if not column.is_measure]
    has_a_row_each = (
        len(set(zip(arm_cells(table, spec), time.cells, *labels, strict=True))) == table.sampled
    )
    are_many = visitors.mostly(lambda cell: rough_count(cell) >= _MANY_ROWS)
    is_a_total = not (
        any(map(_spread_of, free)) or v.mentions(primary.formula.name, v.MEAN | v.RATE)
    )
    if has_a_row_each and are_many and is_a_total and len(time.labels) < table.sampled:
        name = primary.formula.name
        ratio = replace(primary.formula, bottom=Term(visitors))
        raise Question(
            f"The rows are totals, so {name} grows with each row's {visitors.name}.",
            [
                Choice("value", str(ratio), "compare that, with each row as one observation"),
                Choice("visitors", NONE, f"compare {name} a row"),
            ],
        )


def _labels_tell_rows_apart(table: Table) -> bool:
    """Totals have a row for each arm, day or segment. Visitors share their labels with many."""
    labels = [
        column.cells
        for column in (*table.columns.values(), table.origin)
        if column and (not column.is_measure or v.names_arms(column.name) or _is_a_key(column))
    ]
    distinct = len(set(zip(*labels, strict=True)))
    return table.sampled <= 5 * _MANY_ROWS or 4 * distinct > table.sampled


def _is_a_key(column: Column) -> bool:
    return v.is_id(column.name) or v.mentions(column.name, v.TIME | v.TEST | {"hour", "since"})


def _candidates(
    columns: Sequence[Column], name: str, strength_of: Callable[[Column], Strength]
) -> list[Candidate]:
    return [Candidate(Choice(name, column.name), strength_of(column)) for column in columns]


def _looks_like_a_row_per_visitor(table: Table, spec: Spec, free: list[Column]) -> bool:
    """Tell a visitor's own count of sessions from a count of visitors."""
    primary = primary_of(table, spec)
    # Amounts are no step of a funnel, but each period's can be one observation of their ratio.
    is_a_ratio = primary is not None and primary.formula.bottom is not None
    if is_a_ratio and spec.time != NONE and v.names_an_amount(spec.value or ""):
        return True
    if any(c.is_number and v.means(c.name, v.PEOPLE, v.COUNT) for c in free):
        return False
    if table.sampled <= _MANY_ROWS:
        return False
    if spec.value and not any(v.mentions(c.name, v.SPREAD | v.VARIANCE) for c in free):
        return True
    if primary and primary.formula.top.test:
        return True
    outcomes = [primary.formula.top.column] if primary else free
    return any(c.flag and (v.is_past_tense(c.name) or not c.is_number) for c in outcomes)


def _visitors_strength(column: Column) -> Strength:
    name = column.name
    if not v.is_audience(name) or v.is_id(name) or v.mentions(name, v.MEAN | v.SPREAD | v.EARLIER):
        return Strength.NONE
    if not column.is_number and not v.means(name, v.PEOPLE | v.VISITS):
        return Strength.NONE
    is_plain = v.means(name, v.PEOPLE | v.VISITS | v.COUNT)
    if v.mentions(name, v.PEOPLE):
        return Strength.CERTAIN if is_plain else Strength.PATTERN
    if v.mentions(name, v.VISITS):
        return Strength.SURE if is_plain else Strength.HINT
    return Strength.PATTERN if is_plain else Strength.HINT


def _take_counted_outcomes(table: Table, guesses: Guesses) -> bool:
    """Recognise a Click row and a No-click row for each arm, with their counts."""
    spec = guesses.spec
    free, primary = free_columns(table, spec), primary_of(table, spec)
    flags = [primary.formula.top.column] if primary else [c for c in free if c.flag]
    counts = [c for c in free if c.is_whole and not c.flag and not v.is_id(c.name)]
    if spec.visitors is not None:
        counts = [table.find(spec.visitors, "visitors")]
    if len(flags) != 1 or not flags[0].flag or len(counts) != 1:
        return False
    (flag,), (count,) = flags, counts
    numbers = [column for column in free if column.is_number]
    keys = [c.cells for c in table.columns.values() if c not in (flag, count, *numbers)]
    rows = Counter(zip(*keys, flag.cells, strict=True))
    are_pairs = max(rows.values()) == 1 and len({row[:-1] for row in rows}) <= 0.75 * len(rows)
    is_named = not flag.is_number and v.means(count.name, v.PEOPLE | v.COUNT)
    if not (are_pairs or is_named):
        return False
    outcome = str(primary.formula) if primary else flag.name
    guesses.set(conversions=outcome, value=None, count=count.name, visitors=None)
    return True


def _take_unnamed_counts(table: Table, guesses: Guesses, free: list[Column]) -> None:
    """Recognise two counts in an unknown language: on each row, one never exceeds the other."""
    spec = guesses.spec
    primary = primary_of(table, spec)
    pair = [c for c in free if c.is_whole and not v.is_id(c.name)]
    if primary and spec.conversions:
        pair.append(primary.formula.top.column)
    arms = arm_cells(table, spec)
    dates = [column.cells for column in table.columns.values() if column.is_date]
    if spec.value or len(pair) != 2 or len(set(zip(arms, *dates, strict=True))) < table.sampled:
        return
    rows = [row for row, arm in enumerate(arms) if arm[0] and not v.is_total(arm[0])]
    counts = {column: [rough_count(column.cells[row]) for row in rows] for column in pair}
    smaller, larger = sorted(pair, key=lambda column: sum(counts[column]))
    fits = all(0 < many >= few for many, few in zip(counts[larger], counts[smaller], strict=True))
    is_something_else = any(v.mentions(column.name, v.VALUE) for column in pair) or (
        smaller.flag and table.sampled > _MANY_ROWS
    )
    if fits and larger in free and not is_something_else:
        says = f"{larger.name} counts the visitors, as {smaller.name} never exceeds it."
        guesses.take(Candidate(Choice("visitors", larger.name), Strength.PATTERN, says))
        guesses.set(conversions=spec.conversions or smaller.name)


def _take_summary(table: Table, guesses: Guesses) -> bool:
    """Find a value's mean, with its standard deviation, its variance or its standard error."""
    spec = guesses.spec
    if spec.conversions or spec.misses:
        return False
    free = [column for column in free_columns(table, spec) if column.is_number]
    primary = primary_of(table, spec)
    has_spread = spec.sd or spec.se or spec.variance
    spreads = [] if has_spread else _spread_candidates(free)
    means = [c for c in free if v.mentions(c.name, v.MEAN) and not _spread_of(c)]
    if not (has_spread or spreads) or not (primary or means):
        return _is_a_step(primary)
    if primary is None:
        counts = [Choice("conversions", c.name) for c in free if names_a_count(c)]
        choices = [*counts, *(Choice("value", column.name) for column in means)]
        if len(choices) > 1:
            raise Question(
                f"{listing(c.value for c in choices)} could each be the outcome.", choices
            )
        guesses.set(value=means[0].name)
    if spreads:
        mean = guesses.spec.value or ""
        guesses.choose(could_each(spreads, f"be the spread of {mean}"), _matched(spreads, mean))
    return True


def _spread_of(column: Column) -> str | None:
    kinds = (kind for kind, words in _SPREADS.items() if v.mentions(column.name, words))
    return None if is_rate_column(column) else next(kinds, None)


def _spread_candidates(columns: list[Column]) -> list[Candidate]:
    """Any of the three gives the others, so a standard deviation is simply preferred."""
    strengths = {"sd": Strength.SURE, "variance": Strength.PATTERN, "se": Strength.HINT}
    return [
        Candidate(Choice(kind, column.name), strengths[kind])
        for column in columns
        if (kind := _spread_of(column))
    ]


def _matched(spreads: list[Candidate], mean: str) -> list[Candidate]:
    """Keep those that share a word with the mean, as sd_revenue does with mean_revenue."""
    own_words = frozenset(v.words(mean)) - v.MEAN
    return [one for one in spreads if v.mentions(one.choice.value, own_words)] or spreads


def _is_a_step(primary: Named | None) -> bool:
    """Without a spread, totals can only give a ratio of two counts."""
    if primary is None or primary.formula.bottom:
        return primary is not None
    name = primary.formula.name
    text = (
        f"The rows are totals, and {name} needs a row per visitor, or columns for its mean and sd."
    )
    if not v.mentions(name, v.VALUE):
        text += f" If it counts those who converted, pass {option('conversions', name)}."
    raise InputError(text)
