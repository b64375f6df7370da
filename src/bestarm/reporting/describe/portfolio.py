"""Many tests at once."""

from collections import Counter
from collections.abc import Sequence

from bestarm.analysis import Analyses, Analysis, Arm, Portfolio, Unusable
from bestarm.core.notes import Assumption
from bestarm.core.options import option
from bestarm.core.wording import chance, percent, plural, plural_of
from bestarm.reporting.blocks import Bar, Block, Facts, Grid
from bestarm.reporting.standing import failed_checks

_MOST_CHECKS = 10


def analyses(results: Analyses) -> list[Block]:
    outcomes = outcomes_of(results)
    counts = ", ".join(_counted(outcome, count) for outcome, count in outcomes.most_common())
    summary = [f"{plural(len(results), 'test')} by {results.by}: {counts}."]
    summary += portfolio_sentences(results.portfolio)
    if outcomes["untrusted"]:
        summary.append(
            f"An untrusted test failed a check; see {option('split')} if the split was not meant "
            "to be even."
        )
    units = plural_of(results.spec.noun or "visitor").capitalize()
    header = [results.by, "Verdict", "Variant", "Arms", units, "Lift", "Lasting", "Best"]
    rows = [_row(key, result, results.portfolio) for key, result in results.items()]
    lines = {
        "Unusable": [
            f"{key}: {own.error}" for key, own in results.items() if isinstance(own, Unusable)
        ],
        "Check": _to_check(results),
        "Terms": [
            "A win or a loss is against the control. Each row has its test's best variant, and the "
            "lift of it that is likely to last."
            + " A shortlist has ruled out some arms, but not all."
            * bool(outcomes["shortlist"])
        ],
        "Assumed": assumed_lines(results.assumed),
        "Read": list(results.notes),
    }
    return [
        " ".join(summary),
        Grid(header, rows, left=(0, 1, 2), optional=(3, 7), tags=1),
        Facts({heading: texts for heading, texts in lines.items() if texts}),
    ]


def _to_check(results: Analyses) -> list[str]:
    lines = [
        f"{key}: {text}"
        for key, own in results.items()
        if isinstance(own, Analysis)
        for text in failed_checks(own).values()
    ]
    hidden = len(lines) - _MOST_CHECKS
    return lines[:_MOST_CHECKS] + ([f"{hidden:,} more are in the JSON."] if hidden > 0 else [])


def portfolio_sentences(portfolio: Portfolio) -> list[str]:
    if portfolio.are_ranked:
        return [
            "Nearly all variants lie on one side of their test's first arm, so the arms seem to be "
            "sorted by their results. That arm is then no control: no wins or losses are counted, and "
            f"lifts over it overstate. If it is one, name it with {option('control')}."
        ]
    if portfolio.spread is None:
        return []
    sentences = [
        f"Of {plural(portfolio.variants, 'variant')}, {portfolio.wins:,} beat their control and "
        f"{portfolio.losses:,} lost to it.",
        f"Real lifts are typically within ±{percent(portfolio.spread)} (one standard deviation).",
    ]
    if lucky := round(portfolio.lucky_wins):
        sentences.append(
            f"About {lucky:,} of the wins {'is' if lucky == 1 else 'are'} likely to be luck."
        )
    elif portfolio.wins:
        sentences.append("None of the wins is likely to be luck.")
    return sentences


def outcomes_of(results: Analyses) -> Counter[str]:
    return Counter(_outcome_of(result, results.portfolio) for result in results.values())


def _outcome_of(result: Analysis | Unusable, portfolio: Portfolio) -> str:
    """A test is a win if a variant beats its control, and a loss if the control wins."""
    if isinstance(result, Unusable):
        return "unusable"
    verdict = result.verdict
    if portfolio.are_ranked:
        return verdict.status
    if verdict.status == "winner":
        return "loss" if verdict.winner == result.control else "win"
    return "win" if any(arm.beats_control for arm in result.arms) else verdict.status


def best_variant(result: Analysis) -> Arm:
    variants = [arm for arm in result.arms if arm.name != result.control]
    return max(variants, key=lambda arm: (arm.name == result.verdict.leader, arm.prob_best))


def assumed_lines(assumptions: Sequence[Assumption]) -> list[str]:
    return [" ".join(own.text for own in assumptions)] if assumptions else []


def _counted(outcome: str, count: int) -> str:
    return (
        plural(count, outcome) if outcome in ("win", "loss", "winner") else f"{count:,} {outcome}"
    )


def _row(key: str, result: Analysis | Unusable, portfolio: Portfolio) -> list[str | Bar]:
    if isinstance(result, Unusable):
        return [key, "unusable", *[""] * 6]
    variant = best_variant(result)
    lifts = (variant.lift, variant.lasting_lift)
    return [
        key,
        _outcome_of(result, portfolio) + warning_of(result),
        variant.name,
        str(len(result.arms)),
        f"{sum(arm.visitors for arm in result.arms):,}",
        *("-" if lift is None else percent(lift, signed=True) for lift in lifts),
        chance(variant.prob_best),
    ]


def warning_of(result: Analysis) -> str:
    verdict = result.verdict
    if verdict.guardrails_harmed:
        return ", harms"
    if verdict.guardrails_unclear:
        return ", unclear"
    if verdict.later_lift is not None:
        return ", fades"
    return ", check" if failed_checks(result) else ""
