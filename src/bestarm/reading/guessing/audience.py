"""Whether the rows are all who saw an arm, or only those who converted."""

from bestarm.core.errors import Choice, Question
from bestarm.reading import vocabulary as v
from bestarm.reading.formulas import primary_of
from bestarm.reading.guessing.evidence import Guesses
from bestarm.reading.results import Survey
from bestarm.reading.roles import holds_totals
from bestarm.reading.sources.table import Column, Table

ALL, ASK = "all", "ask"
_TELLING = 30  # fewer rows may all be conversions by chance


def guess_audience(table: Table, survey: Survey, guesses: Guesses) -> None:
    """No file can show how many are missing from it, so a sign of them is always a question."""
    spec = guesses.spec
    if spec.exposed == ASK:
        raise _question("The file holds only those who converted.", survey.arms)
    if spec.exposed is not None or holds_totals(table, spec):
        return
    if sign := _sign_of_converters(table, survey, guesses):
        raise _question(
            f"{sign}, so those who saw an arm and did nothing are missing.", survey.arms
        )


def order_column(table: Table) -> Column | None:
    """Find the column of order numbers."""
    for column in table.columns.values():
        is_numbered = v.is_id(column.name) or v.words(column.name)[-1:] in (("number",), ("no",))
        if is_numbered and v.mentions(column.name, v.TRANSACTION) and column.labels:
            return column
    return None


def _sign_of_converters(table: Table, survey: Survey, guesses: Guesses) -> str | None:
    primary = primary_of(table, guesses.spec)
    if primary is None:
        return "The rows are orders"
    term = primary.formula.top
    facts = survey.facts[term.column.name, term.test]
    if primary.formula.bottom or facts.blanks:
        return None
    orders = order_column(table)
    # An order may be free or refunded, but a yes/no outcome of orders is not their being placed.
    is_every_row_an_order = (
        orders and not orders.blanks and orders.filled["0"] < 2
    )  # 0 may mean none
    if is_every_row_an_order and not (facts.is_yes_no and facts.lowest == 0):
        return "The rows are orders"
    if facts.lowest <= 0 or facts.known < _TELLING:
        return None
    if facts.is_yes_no and primary.option == "conversions":
        return "Every row is a conversion"
    unit = table.find_one(guesses.spec.unit, "unit")
    are_people = unit is not None and v.mentions(unit.name, v.PERSON)
    if are_people and v.mentions(term.column.name, v.TRANSACTION):
        return f"No row has a {term.column.name} of zero"
    return None


def _question(text: str, arms: list[str]) -> Question:
    example = ",".join(f"{arm}=10000" for arm in arms[:3])
    return Question(
        text,
        [
            Choice("exposed", example, "with each arm's real visitors", is_example=True),
            Choice("exposed", ALL, "compare these rows alone"),
        ],
    )
