"""Whether the rows are all who saw an arm, or only those who converted."""

from bestarm.core.errors import Choice, Question
from bestarm.core.spec import ALL, ASK
from bestarm.reading import vocabulary as v
from bestarm.reading.clustering import Clustering
from bestarm.reading.formulas import LISTED, Named, primary_of
from bestarm.reading.guessing.evidence import Candidate, Guesses, Strength
from bestarm.reading.results import Facts, Survey
from bestarm.reading.roles import cluster_columns, holds_totals
from bestarm.reading.sources.table import Column, Table

_STRAY_BLANKS = 0.05
_TELLING = 30  # fewer rows may all be conversions by chance


def guess_audience(table: Table, survey: Survey, guesses: Guesses) -> None:
    """No file can show how many are missing from it, so a sign of them is always a question."""
    spec = guesses.spec
    if spec.exposed == ASK:
        raise _question("The file holds only those who converted.", survey.arms)
    if spec.exposed is not None or holds_totals(table, spec):
        return
    primary = primary_of(table, spec)
    assert primary is not None
    term = primary.formula.top
    facts = survey.facts_of(term)
    if primary.formula.bottom:
        return  # a ratio of two sums is the same without those who add to neither
    unit = table.find_one(spec.unit, "unit")
    are_people = unit is not None and v.mentions(unit.name, v.PERSON)
    sign = _sign_of_converters(table, primary, facts, are_people)
    clustering = Clustering(cluster_columns(table, spec))
    if sign and clustering.is_switchback and not facts.is_yes_no:
        # Slots were randomized, and the design checks that they hold as many rows in each arm.
        says = f"{sign}, so {term.name} is compared per {spec.noun}."
        guesses.take(Candidate(Choice("exposed", ALL), Strength.NONE, says))
        return
    if sign:
        text = f"{sign}, so those who saw an arm and did nothing are missing."
        raise _question(text, survey.arms)
    says = ""
    if are_people and _has_no_zeros(facts) and v.mentions(term.name, v.MONEY):
        says = f"The file has every {spec.noun} who saw an arm, though none has a {term.name} of 0."
    guesses.take(Candidate(Choice("exposed", ALL), Strength.NONE if says else Strength.SURE, says))


def order_column(table: Table) -> Column | None:
    """Find the column of order numbers."""
    for column in table.columns.values():
        is_numbered = v.is_id(column.name) or v.words(column.name)[-1:] in (("number",), ("no",))
        if is_numbered and v.mentions(column.name, v.TRANSACTION) and column.labels:
            return column
    return None


def _sign_of_converters(table: Table, primary: Named, facts: Facts, are_people: bool) -> str | None:
    term = primary.formula.top
    if term.test == LISTED:
        return "The rows are orders"
    # An order may be free or refunded, but a yes/no outcome of orders is not their being placed.
    is_about_orders = not (facts.is_yes_no and facts.lowest == 0) and not v.mentions(
        term.name, v.QUANTITY
    )
    orders = order_column(table) or next(filter(_dates_an_order, table.columns.values()), None)
    if orders and is_about_orders and table.blank_share(orders) <= _STRAY_BLANKS:
        return "The rows are orders"
    if not (is_about_orders and _has_no_zeros(facts)):
        return None
    if facts.is_yes_no and primary.option == "conversions":
        return "Every row is a conversion"
    if are_people and v.mentions(term.name, v.TRANSACTION):
        return "Every row has a purchase"
    return None


def _dates_an_order(column: Column) -> bool:
    """A customer's first or last purchase may be from long before the test."""
    return v.means(column.name, v.TRANSACTION, v.TIME | {"at", "time"}) and column.is_date


def _has_no_zeros(facts: Facts) -> bool:
    return facts.lowest > 0 and facts.known >= _TELLING and facts.blank_share <= _STRAY_BLANKS


def _question(text: str, arms: list[str]) -> Question:
    example = ",".join(f"{arm}=10000" for arm in arms[:3])
    return Question(
        text,
        [
            Choice("exposed", example, "with each arm's real visitors", is_example=True),
            Choice("exposed", ALL, "compare these rows alone"),
        ],
    )
