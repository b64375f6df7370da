"""A verdict in a few words, and whether it is good news."""

from typing import Literal, NamedTuple, TypeAlias

from bestarm.analysis import Analysis

Tone: TypeAlias = Literal["good", "bad", "warning", "plain"]
_TONES: dict[str, Tone] = {
    "harmed": "bad", "harms": "bad", "untrusted": "bad", "unusable": "bad", "unclear": "warning",
    "unproven": "warning", "fades": "warning", "check": "warning", "within": "good", "win": "good",
    "equivalent": "good",
}  # fmt: skip
_MOST_UNFOLDED = 12


class Standing(NamedTuple):
    text: str = ""
    tone: Tone = "plain"


def standing_of(result: Analysis) -> Standing:
    verdict = result.verdict
    if verdict.status == "untrusted":
        return Standing("Do not trust this result", "bad")
    names = dict(zip(result.tally.arms, result.tally.short_arms, strict=True))
    text, is_settled = (
        _outcome(result, names[verdict.leader]),
        verdict.status in ("winner", "equivalent"),
    )
    harmful = [arm for arm in names if harms(arm, result)]
    if is_settled and verdict.leader in harmful:
        return Standing(f"{text}, but harms a guardrail", "bad")
    if is_settled and not verdict.recommended:
        return Standing(f"{text}, but do not ship it yet", "warning")
    if harmful:
        who = f"{names[harmful[0]]} harms" if len(harmful) == 1 else f"{len(harmful)} arms harm"
        return Standing(f"{text}, and {who} a guardrail", "warning" if is_settled else "bad")
    if is_settled and any(name != "periods_agree" for name in failed_checks(result)):
        return Standing(f"{text}, but a check failed: see Health", "warning")
    return Standing(text, "good" if is_settled else "plain")


def _outcome(result: Analysis, leader: str) -> str:
    verdict = result.verdict
    if verdict.status == "winner":
        return (
            f"The control, {leader}, wins" if verdict.leader == result.control else f"{leader} wins"
        )
    if verdict.status == "equivalent":
        return f"{leader} is good enough"
    if verdict.status == "shortlist":
        return f"{len(verdict.shortlist)} of {len(result.arms)} arms are still in the running"
    return "No winner yet" if verdict.rule == "sequential" else "No clear winner"


def minor_arms(result: Analysis) -> set[str]:
    """Of many arms, name those that a page may fold away: all but the control, the best and the harmful."""
    if len(result.arms) <= _MOST_UNFOLDED:
        return set()
    best_first = sorted(
        result.arms, key=lambda arm: (arm.name not in result.verdict.shortlist, -arm.prob_best)
    )
    names = {arm.name for arm in best_first[_MOST_UNFOLDED - 4 :] if not harms(arm.name, result)}
    return names - {result.control, result.verdict.leader}


def failed_checks(result: Analysis) -> dict[str, str]:
    """Give those that leave the verdict standing. Repeated units are usual, and no fault."""
    if result.verdict.status == "untrusted":
        return {}
    checks = result.checks.items()
    return {name: own.text for name, own in checks if not own.passed and name != "repeated_units"}


def harms(arm: str, result: Analysis) -> bool:
    changes = [(own, change) for own in result.metrics for change in own.arms if change.name == arm]
    is_shown = any(metric.harmed_by(change) for metric, change in changes)
    return is_shown or arm in result.settings.stopped


def tone_of(words: str) -> Tone:
    """Judge a table's tag, such as "win, harms", by its last word."""
    return _TONES.get(words.rpartition(" ")[2], "plain")
