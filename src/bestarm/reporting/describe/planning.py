"""A plan, and a resampled power."""

import math

from scipy.special import ndtri

from bestarm.core.options import option
from bestarm.core.wording import listing, number, percent, plural, plural_of, rounded, shorten
from bestarm.planning import Plan, Power
from bestarm.planning.plans import LONG_DAYS
from bestarm.planning.results import Choice, GuardrailNeed
from bestarm.reporting.blocks import Axis, Bar, Block, Facts, Grid

_REALISTIC = 0.1  # the share of variants that have a lift as large
_WEAK = 0.7  # a power
_METHODS = {
    "formula": "By formula.",
    "exact": "Exact, over all outcomes: with counts like these the usual formula is off.",
    "simulated": "Simulated: with values like these the usual formula is off.",
}


def plan(result: Plan) -> list[Block]:
    blocks: list[Block] = [" ".join(_sentences(result))]
    if result.nearby:
        rows = [_row(result, choice) for choice in result.nearby]
        header = list(rows[0])
        last = len(header) - 1
        cells = [list(row.values()) for row in rows]
        blocks.append(Grid(header, cells, left=(last,), tags=last, key=_of_the_sizes(result)))
    method = [
        f"{_METHODS[result.method]} The test is {result.alternative}, at α = {result.alpha:.2g}."
    ]
    if result.nearby:
        method[0] += f" {_of_the_sizes(result)}"
    if clusters := result.design.clusters:
        method.append(
            f"A past {clusters.noun} has {number(clusters.size, 3)} {_units(result)} on average, and "
            f"randomizing whole ones takes {number(clusters.design_effect, 2)} times as many."
        )
    if len(result.sizes) > 2 and not result.not_worse_than:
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


def _of_the_sizes(result: Plan) -> str:
    return f"Each size above has a power of {percent(result.power, 3)}."


def _row(result: Plan, choice: Choice) -> dict[str, str]:
    if choice.not_worse_than:
        row = {"Within": percent(choice.not_worse_than)}
    else:
        lift = "-" if choice.lift is None else percent(choice.lift, signed=True)
        row = {"Lift": lift, "Target": _level(result, choice.target)}
    clusters = result.design.clusters
    sizes = [choice.per_arm] if result.is_even else choice.sizes
    counts = [math.ceil(size / (clusters.size if clusters else 1) - 1e-9) for size in sizes]
    heading = "an arm" if result.is_even else "by arm"
    heading = f"{plural_of(clusters.noun)} {heading}" if clusters else heading
    row[heading.capitalize()] = " / ".join(f"{count:,}" for count in counts)
    row["In all"] = f"{choice.total:,}"
    if choice.days:
        row["Days"] = f"{choice.days:,}"
    is_own = math.isclose(choice.target, result.target, rel_tol=1e-14)
    row[""] = "this plan" if is_own and choice.not_worse_than == result.not_worse_than else ""
    return row


def _then(result: Plan) -> str:
    options, sides, limit = [], result.design.sides, result.design.limit
    if limit is not None:
        options.append(option("not_worse_than", f"{100 * abs(limit):g}%"))
        sides = 2  # analyze takes α as one-sided for this question
    if result.alpha != 0.025 * sides:
        options.append(option("alpha", float(f"{2 * result.alpha / sides:.2g}")))
    if not result.is_even:
        shares = [f"{100 * share:.4g}" for share in result.design.shares]
        options.append(option("split", "/".join(shares)))
    if result.target < result.baseline if limit is None else limit > 0:
        options.append(option("lower_is_better", True))
    return f"Analyze once, at the end{', with ' + ' '.join(options) if options else ''}."


def _units(result: Plan) -> str:
    """Where each arm has a row a day, the plan counts those rows."""
    return "rows" if result.noun == "day" else plural_of(result.noun)


def _level(result: Plan, value: float) -> str:
    gap = abs(result.target - result.baseline) / max(abs(result.baseline), 1e-300)
    digits = min(max(3, 2 - math.floor(math.log10(gap or 1))), 12)
    return percent(value, digits) if result.sd is None else number(value, digits + 1)


def _sizes(result: Plan) -> str:
    if clusters := result.design.clusters:
        counts = [math.ceil(size / clusters.size - 1e-9) for size in result.sizes]
        everyone = f"about {rounded(result.total)} {_units(result)} in all"
        if len(set(counts)) > 1:
            return f"arms of {listing(f'{n:,}' for n in counts)} {plural_of(clusters.noun)}, {everyone}"
        return f"{plural(counts[0], clusters.noun)} in each of {len(counts)} arms, {everyone}"
    sizes = f"{result.per_arm:,} {_units(result)} in each of {len(result.sizes)} arms"
    if not result.is_even:
        sizes = f"arms of {listing(f'{size:,}' for size in result.sizes)} {_units(result)}"
    return f"{sizes}, {result.total:,} in all"


def _headline(result: Plan) -> str:
    change = f"{_level(result, result.baseline)} to {_level(result, result.target)}"
    effect = (
        f"a change from {change}"
        if result.lift is None
        else f"a {'lift' if result.lift > 0 else 'drop'} of {percent(abs(result.lift))} ({change})"
    )
    sizes, goal = _sizes(result), f"find {effect}"
    if result.not_worse_than:
        variant = f"a variant with {effect}" if result.lift else "an equally good variant"
        goal = f"show {variant} to be no more than {percent(result.not_worse_than)} worse"
    often = f"{percent(result.power)} of the time" if result.power < 0.995 else "almost always"
    return {
        "per_arm": f"You need {sizes}, to {goal} {often}.",
        "power": f"With {sizes}, you would {goal} {often}.",
        "target": f"With {sizes}, the least that you would find {often} is {effect}.",
        "alpha": f"With {sizes}, it takes an α of {result.alpha:.2g} to {goal} {often}.",
    }[result.solved]


def _for_guardrail(result: Plan, need: GuardrailNeed) -> str:
    needs = (
        f"To be shown within {percent(need.tolerance)}, the guardrail {shorten(need.name)} needs "
        f"{need.per_arm:,} {_units(result)} an arm"
    )
    if need.per_arm > result.per_arm + 1:
        return f"{needs}, which is more than this."
    sets_it = result.solved == "per_arm" and need.per_arm >= result.per_arm
    return f"{needs}, which sets the size." if sets_it else f"{needs}."


def _weakness(result: Plan) -> list[str]:
    if result.solved != "power" or result.power >= _WEAK:
        return []
    enough = result.design.solved("per_arm", 0.8, "formula")
    needed = f": for 80% it takes about {rounded(enough.sizes.sum())} in all" if enough else ""
    return [f"That is a weak test{needed}."]


def _realism(result: Plan) -> list[str]:
    if (chance := result.chance_of_lift) is None or not (result.history and result.history.spread):
        return []
    share = "under 1 in 1,000" if chance < 0.001 else f"about 1 in {rounded(1 / chance)}"
    judgement = "is realistic" if chance >= _REALISTIC else "is not realistic"
    good = math.expm1(-ndtri(_REALISTIC) * result.history.spread)
    return [
        f"That lift {judgement}: going by {plural(result.history.variants, 'past variant')}, {share} "
        f"has one as large, and the best tenth have {percent(good)} or more."
    ]


def _sentences(result: Plan) -> list[str]:
    sentences = [_headline(result), *_weakness(result), *_realism(result)]
    sentences += [_for_guardrail(result, need) for need in result.guardrails]
    if result.audience:
        seen, everyone = result.audience
        sentences.append(
            f"New visitors are running out: the past data saw {seen:,} of an audience of about "
            f"{rounded(everyone)}, so no number of days can be promised."
        )
    if result.days and result.weeks and result.daily:
        pace = f"At {result.daily:,.0f} {_units(result)} a day that is"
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
            sentences.append(f"{pace} {span}, too long for a test.")
            if not result.not_worse_than:
                sentences.append(f"Four weeks could find {soon}.")
    return sentences


def _instead(result: Plan) -> list[str]:
    def need(visitors: int | None) -> str:
        if visitors is None:
            return "over four times the visitors of a fixed test"
        days = f" ({plural(math.ceil(visitors / result.daily), 'day')})" if result.daily else ""
        return f"about {rounded(visitors)} {_units(result)}{days}"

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
