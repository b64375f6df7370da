"""Why a result is not to be trusted, and what to do about it."""

import numpy as np

from bestarm.analysis.checks import randomized
from bestarm.analysis.sentences.figures import Figures
from bestarm.core.options import option
from bestarm.core.wording import listing, percent, plural, plural_of, shorten
from bestarm.reading.results import Reading


def untrusted(figures: Figures, reading: Reading) -> list[str]:
    units = reading.units
    design, noun = figures.found.comparison.design, figures.tally.noun
    lead = f"{figures.lead()}, but"
    if design.fault == "before_and_after":
        return [
            f"Do not trust this result: it is a before and after. {design.checks['arms_overlap'].text}",
            f"{lead} anything else that changed then could cause that.",
            "Run the arms at the same time, or let them take many turns.",
        ]
    if design.fault == "filter":
        where = shorten(reading.where or "")
        return [
            f"Do not trust this result: {where} is about events, so it left out all "
            f"{plural(reading.unjudged, noun)} who had none.",
            f"{lead} the arm may change who has any.",
            f"To count only some events, write sum(COL) filter (where {where}). To choose "
            f"{plural_of(noun)}, filter on a table of them, given with {option('join')}.",
        ]
    if design.fault == "cluster_sizes":
        return [
            f"Do not trust this result yet. {design.checks['cluster_sizes'].text}",
            f"{lead} the arm seems to change who is in the file.",
            f"Export every {noun}, or compare totals: name the column of the clusters with "
            f"{option('unit')}, and pass {option('cluster', 'none')}.",
        ]
    if design.fault == "units_in_several_arms" and units:
        share = units.in_several_arms / (units.in_several_arms + units.kept)
        return [
            f"Do not trust this result: {share:.0%} of {plural_of(noun)} saw several arms.",
            f"{lead} leaving out so many could cause that.",
            f"Check that each {noun} keeps one arm. If {units.column} is not what was "
            f"randomized, pass {option('unit', 'none')}.",
        ]
    if fault := figures.found.comparison.settings.split_fault:
        return [
            f"Do not trust this result yet. {fault}",
            f"{lead} the arms may have reached different people.",
            "Check that assign is called at the same point for every arm, before any of them shows.",
        ]
    if design.split_moved:
        return [
            "Do not trust this result: the split changed between periods, against the plan.",
            f"{lead} the fault behind the change could cause that.",
            "Check for outages and for changes to targeting. If the change was on purpose, run "
            f"again without {option('split')}.",
        ]
    if empty := figures.arms(figures.tally.arm_visitors == 0):
        return [
            f"Do not trust this result yet: {listing(empty)} got no {plural_of(noun)}.",
            f"{lead} whatever kept them from there may have sent them elsewhere.",
            f"Find out why. If it was never shown, pass {option('exclude', empty[0])}.",
        ]
    return _uneven(figures, lead)


def _uneven(figures: Figures, lead: str) -> list[str]:
    tally, settings = figures.tally, figures.found.comparison.settings
    counts, noun = randomized(tally).sum(axis=0), (tally.clusters or tally).noun
    due = settings.planned_shares(tally.arms) * counts.sum()
    arm = int((np.abs(counts - due) / np.sqrt(due)).argmax())
    gap = counts[arm] / due[arm] - 1
    size = f"{percent(abs(gap))} {'more' if gap > 0 else 'fewer'}"
    plan = "an even split" if settings.split is None else "the planned split"
    example = "90/10" if len(due) == 2 else "/".join(["2"] + ["1"] * (min(len(due), 8) - 1))
    advice = (
        "Check for lost tracking, redirects and bots. If an ad or mail platform chose the "
        f"split, add {option('split', 'platform')}"
    )
    if settings.split is None:
        advice += f"; if you planned it, give it, as in {option('split', example)}"
    return [
        f"Do not trust this result yet: {figures.names[arm]} got {plural(counts[arm], noun)}, "
        f"{size} than {plan} would give it.",
        f"{lead} the arms may have reached different people.",
        f"{advice}.",
    ]
