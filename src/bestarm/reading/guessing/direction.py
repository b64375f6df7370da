"""Give each metric of a table its direction."""

from dataclasses import replace

from bestarm.reading import vocabulary as v
from bestarm.reading.formulas import formulas_of, rewritten
from bestarm.reading.guessing.evidence import Guesses, Strength, strongest
from bestarm.reading.guessing.leaning import (
    Leaning,
    direction_candidates,
    leaning_of,
    settle_primary,
    stated_direction,
)
from bestarm.reading.results import Survey
from bestarm.reading.sources.table import Table

_SPENDING = frozenset({"spend", "spent", "spending"})
_OF_ADS = frozenset({"impressions", "impr", "reach", "cpc", "cpm", "cpa", "roas"})


def guess_directions(table: Table, survey: Survey, guesses: Guesses) -> None:
    """A further metric keeps no direction unless there is evidence for one."""
    stated = stated_direction(guesses.spec)
    for named in formulas_of(table, guesses.spec):
        formula = named.formula
        if named.is_primary and stated:
            # Kept with its metric, a direction cannot outlive a change of outcome in a saved spec.
            choice = rewritten(named, replace(formula, better=stated), table, guesses.spec)
            guesses.set(
                **{choice.option: choice.value}, lower_is_better=None, higher_is_better=None
            )
            continue
        if formula.better:
            continue
        facts = survey.facts_of(formula.top)
        leaning = leaning_of(formula.top.column.name, survey.arms, facts.lowest, facts.highest)
        may_be_a_cost = "/" in formula.name or any(
            v.mentions(own, _OF_ADS) for own in table.columns
        )
        if may_be_a_cost and v.mentions(formula.top.column.name, _SPENDING):
            # It is a cost if an advertiser spent it, and a gain if a customer did.
            leaning = Leaning(Strength.HINT, Strength.HINT)
        choices = [
            rewritten(named, replace(formula, better=better), table, guesses.spec)
            for better in ("higher", "lower")
        ]
        candidates = direction_candidates(formula.name, leaning, *choices)
        if named.is_primary:
            settle_primary(formula.name, candidates, guesses)
        elif len(best := strongest(candidates)) == 1:
            is_guardrail = named.option == "guardrails"
            guesses.take(best[0] if is_guardrail else best[0]._replace(says=""))
