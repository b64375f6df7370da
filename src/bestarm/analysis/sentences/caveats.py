"""The sentences that qualify a verdict: on time, on clusters, on rare values and on harm."""

import math
from collections.abc import Mapping

from bestarm.analysis.results import Check
from bestarm.analysis.sentences.figures import Figures
from bestarm.core.arrays import divide
from bestarm.core.wording import listing, number, percent, plural, plural_of, shorten
from bestarm.stats.rare_values import effective_sales, typical_sale

_CLEARLY_MORE = 1.25
_STRAY_CLUSTERS = 0.1


def fading(figures: Figures) -> list[str]:
    """This belongs among the first sentences."""
    if (fade := figures.found.fade) is None:
        if figures.gap.has_changed:
            return ["The effect has changed: no one lift fits both the early and the late data."]
        return []
    earlier, later = (_lift(figures, part, fade.is_relative) for part in (fade.earlier, fade.later))
    return [
        f"The lift of {figures.arm} {'reverses' if fade.reverses else 'fades'}: it was {earlier} "
        f"before {_period(fade.since)}, and has been {later} since."
    ]


def varying(figures: Figures, checks: Mapping[str, Check]) -> list[str]:
    found, noise = figures.found, figures.found.comparison.most_noise
    if found.fade or found.status == "untrusted":
        return []
    if shift := found.shift:
        later = _lift(figures, shift.later, shift.is_relative)
        return [
            f"The lift of {figures.arm} grows: it has been {later} since {_period(shift.since)}."
        ]
    if noise > 1:
        return [
            f"The lift varies from period to period {number(noise, 2)} times as much as chance, "
            "and this verdict allows for that."
        ]
    if found.status == "winner" and not checks.get("periods_agree", Check(True, "")).passed:
        return ["The lift varies from period to period, and this is its average."]
    return []


def clustered(figures: Figures) -> list[str]:
    if (clusters := figures.tally.clusters) is None or figures.found.status == "untrusted":
        return []
    if clusters.mixed > _STRAY_CLUSTERS * len(clusters.arm) and not clusters.are_runs:
        return [
            f"This compares {plural(clusters.count, clusters.noun)}. {clusters.mixed:,} of them hold "
            "several arms, so were not randomized whole, and their arms are compared within them."
        ]
    count, units = plural(clusters.count, clusters.noun), plural_of(figures.tally.noun)
    return [f"This compares the {count} that were randomized, not single {units}."]


def rare_values(figures: Figures) -> list[str]:
    found, tally = figures.found, figures.tally
    if found.withheld is None:
        return []
    ahead = found.withheld
    behind = found.rival if ahead == found.leader else found.leader
    sales = tally.magnitudes.summed()
    counts = sales.nonzero if sales.nonzero.any() else effective_sales(sales)
    how_often, how_large = divide(counts, tally.arm_visitors), typical_sale(sales)
    sentence = (
        f"Few {plural_of(tally.noun)} have a value, so one large sale that has not yet come to "
        f"{figures.names[behind]} could undo that lead."
    )
    often, seldom = sorted((ahead, behind), key=lambda arm: -how_often[arm])
    if not how_often[often] > _CLEARLY_MORE * how_often[seldom]:
        return [sentence, "They sell about as often."]
    dearly = how_large[seldom] > _CLEARLY_MORE * how_large[often]
    ending = f", and {figures.names[seldom]} for more at a time" if dearly else ""
    return [sentence, f"{figures.names[often]} sells more often{ending}."]


def not_shown_no_worse(figures: Figures) -> list[str]:
    """These answer the user's own question, so they come first."""
    found = figures.found
    unshown = {arm: harm for arm, harm in found.worst.items() if arm not in found.not_worse}
    if not unshown or found.status == "equivalent":
        return []
    names, least = [figures.names[arm] for arm in unshown], min(unshown.values())
    margin = percent(found.comparison.settings.not_worse_than or 0)
    subject = "it" if len(names) == 1 else "even the best of them"
    return [
        f"{listing(names)} {'is' if len(names) == 1 else 'are'} not shown to be within {margin} of "
        f"{figures.control}: {subject} could be {percent(least) if math.isfinite(least) else 'much'} worse."
    ]


def _lift(figures: Figures, value: float, is_relative: bool) -> str:
    return percent(value, signed=True) if is_relative else figures.amount(value)


def _period(label: str) -> str:
    return f"period {label}" if label.isdecimal() else shorten(label)
