"""The results of statistical tests, each with a sentence on what it means."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bestarm.core.result import Result
from bestarm.core.wording import chance, listing, number, percent, pvalue
from bestarm.reporting.blocks import Block, Facts, Grid
from bestarm.stats.bayes.posterior import Posterior
from bestarm.stats.classical.chi_square import ChiSquareResult
from bestarm.stats.exact.fisher import FisherResult
from bestarm.stats.resampling.bootstrap import BootstrapResult
from bestarm.stats.resampling.permutation import PermutationResult


@dataclass(frozen=True)
class Explained(Result):
    """A test's result as the command shows it: at a chosen level, with how the data was read."""

    result: Result
    alpha: float
    notes: tuple[str, ...]

    def blocks(self) -> list[Block]:
        blocks: list[Block] = DESCRIBERS[type(self.result)](self.result, self.alpha)
        return blocks + [Facts({"Read": self.notes})] * bool(self.notes)

    def to_dict(self) -> dict[str, Any]:
        return self.result.to_dict() | {"text": self.blocks()[0], "notes": list(self.notes)}


def _meaning(p: float, alpha: float, claim: str, null: str) -> str:
    if p < alpha:
        often = f"about 1 time in {1 / p:,.0f}" if p > 1e-6 else "less than once in a million"
        shown = f"The data show that {claim} ({pvalue(p)})"
        return f"{shown}: if {null}, a result this extreme would come {often}."
    return (
        f"The data do not show that {claim} ({pvalue(p)}): if {null}, a result this extreme would "
        f"come {p:.0%} of the time. A real difference may still be there, too small to see."
    )


def _method(result: Any, draws: str = "random tables") -> str:
    if result.method == "bounded":
        return "bounded: the exact value is sure to lie from {:.4g} to {:.4g}".format(
            *result.bounds
        )
    if result.method == "simulated":
        return f"simulated from {draws}, with a standard error of {result.standard_error:.2g}"
    return "from the chi-square curve" if result.method == "asymptotic" else "exact"


def chi_square(result: ChiSquareResult, alpha: float = 0.05) -> list[Block]:
    one_row, (height, width) = len(result.observed) == 1, result.observed.shape
    words = ("the counts depart from those expected", "the expected shares were true")
    words = words if one_row else ("the rows differ", "they did not")
    sparse = result.expected[result.expected > 0].min(initial=5) < 5
    reason = "Some expected counts are too small for the chi-square curve."
    facts = {
        "Test": [f"chi-square {number(result.statistic, 5)}, degrees of freedom {result.dof}"],
        "p": [_method(result), *[reason] * bool(sparse and result.method != "asymptotic")],
        "Effect": [f"{'Cohen’s w' if one_row else 'Cramér’s V'} {number(result.effect_size, 3)}"],
    }
    rows, columns = (
        labels or [str(at + 1) for at in range(size)]
        for labels, size in ((result.rows, height), (result.columns, width))
    )
    cells = [
        [
            rows[i],
            columns[j],
            f"{result.observed[i, j]:,.0f}",
            f"{result.expected[i, j]:,.2f}",
            f"{result.residuals[i, j]:+.2f}",
        ]
        for i, j in np.ndindex(height, width)
    ]
    if len(cells) > 40:
        cells = [cells[at] for at in np.argsort(-np.abs(result.residuals), axis=None)[:20]]
        facts["Table"] = ["These are the 20 largest residuals."]
    grid = Grid(["Row", "Column", "Count", "Expected", "Residual"], cells, left=(0, 1))
    return [_meaning(result.pvalue, alpha, *words), grid, Facts(dict(facts))]


def fisher(result: FisherResult, alpha: float = 0.05) -> list[Block]:
    side = {"less": "lower", "greater": "higher"}.get(result.alternative)
    claim = f"the first row's odds are {side}" if side else "the rows differ"
    facts = {"Test": [f"Fisher's, {result.alternative}"], "p": [_method(result)]}
    if result.odds_ratio is not None and (interval := result.odds_ratio_interval):
        value, low, high = (
            "infinity" if math.isinf(x) else number(x) for x in (result.odds_ratio, *interval)
        )
        facts["Odds ratio"] = [
            f"{value} ({100 * result.confidence_level:g}% range {low} to {high})"
        ]
    return [_meaning(result.pvalue, alpha, claim, "the rows were alike"), Facts(dict(facts))]


def permutation(result: PermutationResult, alpha: float = 0.05) -> list[Block]:
    names, measure = result.groups, result.measure
    side = (
        {"less": "lower", "greater": "higher"}.get(result.alternative) if len(names) == 2 else None
    )
    claim = (
        f"{names[0]} has a {side} {measure} than {names[1]}"
        if side
        else f"{listing(names)} differ in their {measure}"
    )
    label = f"{names[0]} less {names[1]}" if len(names) == 2 else "spread between the groups"
    label = label if result.is_difference else f"of {listing(names)}"
    ways = f"{result.n_resamples:,} {'swaps within pairs' if result.paired else 'shuffles'}"
    how = f"exact, over all {ways}" if result.method == "exact" else _method(result, ways)
    facts = Facts({"Statistic": [f"{measure}, {label}: {number(result.statistic)}"], "p": [how]})
    return [_meaning(result.pvalue, alpha, claim, "the groups were alike"), facts]


def bootstrap(result: BootstrapResult, alpha: float = 0.05) -> list[Block]:
    digits = 3 + min(
        max(
            math.ceil(math.log10(abs(result.statistic) / (result.standard_error or math.inf) + 1))
            - 1,
            1,
        ),
        12,
    )
    value, low, high = (number(x, digits) for x in (result.statistic, result.low, result.high))
    text = (
        f"The {result.measure} of "
        f"{(' less that of ' if result.is_difference else ' and ').join(result.groups)} is {value}; with "
        f"{100 * result.confidence_level:g}% confidence the true value lies from {low} to {high}."
    )
    if result.constant:
        text += (
            f" But every value of {listing(result.constant)} is the same, so this range is too "
            "narrow to trust."
        )
    elif result.is_difference:
        text += (
            " That includes no difference."
            if result.low <= 0 <= result.high
            else " So they differ."
        )
    how = f"{'BCa' if result.method == 'bca' else result.method}, from {result.n_resamples:,} resamples"
    return [text, Facts({"Interval": [how], "Standard error": [number(result.standard_error, 3)]})]


def posterior(result: Posterior) -> list[Block]:
    columns = result.arms, result.mean, result.interval(), result.prob_best, result.expected_loss
    rows = [
        [
            arm,
            percent(mean, 3),
            f"{percent(low, 3)} to {percent(high, 3)}",
            chance(best),
            percent(loss),
        ]
        for arm, mean, (low, high), best, loss in zip(*columns, strict=True)
    ]
    blocks: list[Block] = [Grid(["Arm", "Rate", "95% range", "Best", "Expected loss"], rows)]
    if result.r_hat is not None and result.effective_sample_size is not None:
        worst, fewest = result.r_hat.max(), result.effective_sample_size.min()
        advice = " The chains disagree: raise n_draws." * bool(worst > 1.01)
        blocks.append(
            f"By MCMC: R-hat at most {worst:.3f}, effective sample size at least {fewest:,.0f}.{advice}"
        )
    return blocks


DESCRIBERS: dict[type, Any] = {
    BootstrapResult: bootstrap,
    ChiSquareResult: chi_square,
    FisherResult: fisher,
    PermutationResult: permutation,
    Posterior: posterior,
}
