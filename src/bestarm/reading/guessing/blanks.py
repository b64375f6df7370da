"""Whether a blank cell means zero, or that the value is not known."""

from dataclasses import replace

from bestarm.core.errors import Choice, Question
from bestarm.reading.formulas import Named, formulas_of, rewritten
from bestarm.reading.guessing.evidence import Candidate, Guesses, Strength, strongest
from bestarm.reading.results import Facts, Survey
from bestarm.reading.roles import holds_totals
from bestarm.reading.sources.table import Table

_FEW_BLANKS, _FEW_BESIDE_ZEROS = 0.05, 0.3


def guess_blanks(table: Table, survey: Survey, guesses: Guesses) -> None:
    """A further metric whose blanks stay in doubt is reported as unusable, and asks nothing."""
    if guesses.spec.blank is not None or holds_totals(table, guesses.spec):
        return
    for named in formulas_of(table, guesses.spec):
        formula = named.formula
        facts = survey.facts_of(formula.top)
        if formula.bottom and not formula.blank:
            _guess_for_a_ratio(named, [facts, survey.facts_of(formula.bottom)], table, guesses)
        if formula.blank or formula.bottom:
            continue
        if not (facts.blanks and facts.known and facts.is_readable):
            continue
        best = strongest(_candidates(named, facts, table, guesses))
        if best:
            guesses.take(best[0])
        elif named.is_primary:
            raise _question(formula.name, facts)


def _guess_for_a_ratio(named: Named, parts: list[Facts], table: Table, guesses: Guesses) -> None:
    """Where blanks are many, they are zeros: most visitors have no revenue, and no order."""
    with_blanks = [facts for facts in parts if facts.blanks]
    if with_blanks and all(map(_are_few, with_blanks)):
        choice = rewritten(named, replace(named.formula, blank="skip"), table, guesses.spec)
        says = f"A blank in {named.formula.name} means unknown."
        guesses.take(Candidate(choice, Strength.PATTERN, says))


def _are_few(facts: Facts) -> bool:
    return facts.blank_share <= (_FEW_BESIDE_ZEROS if facts.lowest <= 0 else _FEW_BLANKS)


def _question(name: str, facts: Facts) -> Question:
    return Question(
        f"{name} is blank on {facts.blanks:,} of {facts.blanks + facts.known:,} rows, which could "
        "mean zero or unknown.",
        [Choice("blank", "zero", "count them as 0"), Choice("blank", "skip", "leave them out")],
    )


def _candidates(named: Named, facts: Facts, table: Table, guesses: Guesses) -> list[Candidate]:
    formula, name = named.formula, named.formula.name
    has_zeros = facts.lowest <= 0
    is_rate = named.is_rate(facts)
    zero = skip = Strength.NONE
    if is_rate and not has_zeros:
        zero = Strength.SURE  # only those who converted are marked
    elif is_rate or formula.top.merge == "avg" or _are_few(facts):
        skip = Strength.PATTERN
    as_zero = rewritten(named, replace(formula, blank="zero"), table, guesses.spec)
    as_unknown = rewritten(named, replace(formula, blank="skip"), table, guesses.spec)
    return [
        Candidate(as_zero, zero, f"A blank {name} means no."),
        Candidate(as_unknown, skip, f"A blank {name} means unknown."),
    ]
