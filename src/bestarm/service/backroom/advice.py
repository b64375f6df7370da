"""How a live experiment stands, and what to do next."""

from typing import NamedTuple

from bestarm.analysis import Analysis
from bestarm.core.wording import listing, percent
from bestarm.reporting.standing import Standing, harms, standing_of
from bestarm.service.backroom.rendering import day_of
from bestarm.service.backroom.views import Summary
from bestarm.service.storage.history import moment


class Advice(NamedTuple):
    """`step` is the name of one that the page offers on a `button`, for an `arm` if it takes one."""

    text: str
    needs_attention: bool = False
    step: str | None = None
    button: str = ""
    arm: str | None = None


def has_results(analysis: Analysis | None) -> bool:
    return analysis is not None and any(arm.visitors > arm.waiting for arm in analysis.arms)


def has_news(analysis: Analysis) -> bool:
    """A stop, or a failed split, may come before the first results."""
    return has_results(analysis) or bool(analysis.settings.stopped or analysis.settings.split_fault)


def standing(experiment: Summary, analysis: Analysis | None) -> Standing:
    if not _visitors(experiment):
        return Standing("No visitors yet")
    if analysis is None:
        return Standing("The analysis failed", "bad")
    if not has_news(analysis):
        return Standing("Waiting for the first results")
    return standing_of(analysis)


def advice(experiment: Summary, analysis: Analysis | None, now: float) -> Advice:
    if experiment.state == "finished":
        return Advice(f"Everyone sees {experiment.rolled_out}. Nothing more is counted.")
    if experiment.state == "rolled_back":
        text = f"Everyone sees the control, {experiment.control}. Resume once the fault is mended."
        return Advice(text, step="resume", button="Resume")
    if not _visitors(experiment):
        if experiment.state == "paused":
            return Advice(
                "Paste its code into your site, and then start.", step="resume", button="Start"
            )
        if not experiment.traffic:
            return Advice("Give it some traffic.", step="traffic", button="Set the traffic")
        return Advice(
            "Paste its code into your site. Visitors then show at once; crawlers and test robots never do."
        )
    if analysis is None:
        return Advice("The service's log has the cause. Traffic goes on.", needs_attention=True)
    return _on_the_verdict(experiment, analysis) or _while_waiting(experiment, now)


def _on_the_verdict(experiment: Summary, analysis: Analysis) -> Advice | None:
    verdict, control = analysis.verdict, experiment.control
    if analysis.settings.split_fault or (verdict.status == "untrusted" and has_results(analysis)):
        text = (
            "Find out why before you act on any figure. An arm may fail to load, or to be counted."
        )
        return Advice(text, True, "pause" if experiment.state == "running" else None, "Pause")
    if arm := verdict.recommended:
        does = "Keep" if arm == control else "Roll out"
        return Advice(
            f"{does} {arm}. You need not wait any longer.", True, "finish", f"{does} this arm", arm
        )
    if all(arm.retired or arm.name == control for arm in experiment.arms):
        text = f"No variant is left. Keep the control, {control}, or add an arm."
        return Advice(text, True, "finish", "Keep the control", control)
    if harmful := [
        arm.name for arm in experiment.arms if not arm.retired and harms(arm.name, analysis)
    ]:
        text = (
            f"Retire {listing(harmful, longest=200)}, unless the harm to a guardrail is acceptable."
        )
        return Advice(
            text,
            True,
            "retire",
            f"Retire {'this arm' if len(harmful) == 1 else 'the first'}",
            harmful[0],
        )
    if verdict.status in ("winner", "equivalent"):
        return Advice("Read what holds it back before you roll anything out.", needs_attention=True)
    better = [
        arm for arm in analysis.arms if arm.beats_control and arm.name not in experiment.stopped
    ]
    if best := max(better, key=lambda arm: arm.prob_best, default=None):
        if best.name in analysis.settings.retired:
            text = (
                f"{best.name} beats the control, but is retired. Restore it, unless that was meant."
            )
            return Advice(text, True, "restore", "Restore this arm", best.name)
        if experiment.goal != "earn" and not verdict.guardrails_unclear:
            return Advice(
                f"Wait for a single winner. Or roll out {best.name}, which already beats the control."
            )
    if experiment.stopped:
        text = f"Find out why {listing(experiment.stopped, longest=200)} did harm. The other arms go on."
        return Advice(text, needs_attention=True)
    return None


def _while_waiting(experiment: Summary, now: float) -> Advice:
    if experiment.state == "paused":
        return Advice("It is paused, so no new visitor is counted.", step="resume", button="Resume")
    if experiment.goal == "earn":
        return Advice(
            "Let it run. Traffic follows the best arm by itself, and no verdict is needed."
        )
    if moment(now) < experiment.earliest_verdict:
        return Advice(
            f"Wait. No verdict can come before {day_of(experiment.earliest_verdict, True)}."
        )
    if experiment.planned_visitors and _visitors(experiment) >= experiment.planned_visitors:
        return Advice(
            "The planned visitors have come, with no winner. Keep the control, or wait on for a small lift.",
            needs_attention=True,
        )
    if experiment.traffic < 1:
        text = (
            f"Wait, or raise the traffic from {percent(experiment.traffic)} for an earlier verdict."
        )
        return Advice(text, step="traffic", button="Set the traffic")
    return Advice("Wait for more visitors. You may look as often as you like.")


def _visitors(experiment: Summary) -> int:
    return sum(arm.visitors for arm in experiment.arms)
