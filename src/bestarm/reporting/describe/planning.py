"""A plan, and a resampled power."""

import math

from bestarm.core.options import option
from bestarm.core.wording import listing, number, percent, plural, rounded
from bestarm.planning import Plan, Power
from bestarm.planning.plans import LONG_DAYS
from bestarm.reporting.blocks import Axis, Bar, Block, Facts, Grid

_METHODS = {
    "formula": "By formula.",
    "exact": "Exact, over all outcomes: with counts like these the usual formula is off.",
    "simulated": "Simulated: with values like these the usual formula is off.",
}


def plan(result: Plan) -> list[Block]:
    blocks: list[Block] = [" ".join(_sentences(result))]
    if result.nearby:
        rows = [
            [
                "-" if choice.lift is None else percent(choice.lift, signed=True),
                _level(result, choice.target),
                f"{choice.per_arm:,}",
                f"{choice.total:,}",
                *([f"{choice.days:,}"] if choice.days else []),
                "this plan" * math.isclose(choice.target, result.target, rel_tol=1e-14),
            ]
            for choice in result.nearby
        ]
        header = ["Lift", "Target", "An arm", "In all", *["Days"] * bool(result.daily), ""]
        blocks.append(Grid(header, rows, left=(len(header) - 1,)))
    method = [
        f"{_METHODS[result.method]} The test is {result.alternative}, at α = {result.alpha:.2g}."
    ]
    if len(result.sizes) > 2:
        method.append("One variant is at the target, and must beat each other arm.")
    if result.design.box:
        method.append(
            f"The effect {'multiplies' if result.design.box.scales else 'adds to'} each past value."
        )
    lines = {
        "Instead": _instead(result),
        "Method": method,
        "Then": [_then(result)],
        "Read": list(result.notes),
    }
    return [*blocks, Facts({heading: texts for heading, texts in lines.items() if texts})]


def _then(result: Plan) -> str:
    options, sides = [], result.design.sides
    if result.alpha != 0.025 * sides:
        options.append(option("alpha", float(f"{2 * result.alpha / sides:.2g}")))
    if len(set(result.sizes)) > 1:
        shares = [f"{100 * share:.4g}" for share in result.design.shares]
        options.append(option("split", "/".join(shares)))
    if result.target < result.baseline:
        options.append(option("lower_is_better", True))
    return f"Analyze once, at the end{', with ' + ' '.join(options) if options else ''}."


def _level(result: Plan, value: float) -> str:
    gap = abs(result.target - result.baseline) / max(abs(result.baseline), 1e-300)
    digits = min(max(3, 2 - math.floor(math.log10(gap))), 12)
    return percent(value, digits) if result.sd is None else number(value, digits + 1)


def _sentences(result: Plan) -> list[str]:
    change = f"{_level(result, result.baseline)} to {_level(result, result.target)}"
    effect = (
        f"a change from {change}"
        if result.lift is None
        else f"a {'lift' if result.lift > 0 else 'drop'} of {percent(abs(result.lift))} ({change})"
    )
    sizes = f"{result.per_arm:,} visitors in each of {len(result.sizes)} arms"
    if len(set(result.sizes)) > 1:
        sizes = f"arms of {listing(f'{size:,}' for size in result.sizes)} visitors"
    sizes += f", {result.total:,} in all"
    often = f"{percent(result.power)} of the time" if result.power < 0.995 else "almost always"
    sentences = [
        {
            "per_arm": f"You need {sizes}, to find {effect} {often}.",
            "power": f"With {sizes}, you would find {effect} {often}.",
            "target": f"With {sizes}, the least that you would find {often} is {effect}.",
            "alpha": f"With {sizes}, finding {effect} {often} takes an α of {result.alpha:.2g}.",
        }[result.solved]
    ]
    if result.audience:
        seen, everyone = result.audience
        sentences.append(
            f"New visitors are running out: the past data saw {seen:,} of an audience of about "
            f"{rounded(everyone)}, so no number of days can be promised."
        )
    if result.days and result.weeks and result.daily:
        pace = f"At {result.daily:,.0f} visitors a day that is"
        if result.days <= LONG_DAYS:
            sentences.append(
                f"{pace} {plural(result.days, 'day')}; run "
                f"{plural(result.weeks, 'whole week')}, so that each weekday counts alike."
            )
        else:
            span = (
                f"{result.days / 365.25:,.1f} years"
                if result.days > 365
                else f"{result.days / 30.4:.0f} months"
            )
            soon = (
                "no lift at all"
                if result.four_week_lift is None
                else f"only a lift of {percent(result.four_week_lift)} or larger"
            )
            sentences.append(f"{pace} {span}, too long for a test. Four weeks could find {soon}.")
    return sentences


def _instead(result: Plan) -> list[str]:
    def need(visitors: int | None) -> str:
        if visitors is None:
            return "over four times the visitors of a fixed test"
        days = f" ({plural(math.ceil(visitors / result.daily), 'day')})" if result.daily else ""
        return f"about {rounded(visitors)} visitors{days}"

    if not result.typical:
        return []
    sequential = (
        f"An even test that you may check daily ({option('sequential', True)}) typically stops after "
        f"{need(result.typical['sequential'])}."
    )
    if len(result.sizes) == 2:
        return [f"{sequential} With two arms, the Decide bandit is the same."]
    return [sequential, f"The Decide bandit typically needs {need(result.typical['decide'])}."]


def power(result: Power) -> list[Block]:
    means = " against ".join(number(mean) for mean in result.means)
    text = (
        f"With {result.per_arm:,} an arm, the {result.test} test finds the difference (means of "
        f"{means}) {result.power:.1%} of the time, give or take {100 * result.standard_error:.1f} points."
    )
    rows: list[list[str | Bar]] = [
        [f"{size:,}", f"{share:.1%}", f"{error:.1%}", Bar(0, share, share)]
        for size, share, error in result.curve
    ]
    method = (
        f"{result.n_simulations:,} simulated tests at each size, {result.alternative}, at α = "
        f"{result.alpha:g}."
    )
    return [
        text,
        Grid(["An arm", "Power", "Standard error", Axis("0%", "100%")], rows, left=()),
        Facts({"Method": [method]}),
    ]


DESCRIBERS = {Plan: plan, Power: power}
