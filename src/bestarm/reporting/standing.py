"""A verdict in a few words, and whether it is good news."""

from typing import Literal, NamedTuple, TypeAlias

from bestarm.analysis import Analysis

Tone: TypeAlias = Literal["good", "bad", "warning", "plain"]
_TONES: dict[str, Tone] = {
    "harmed": "bad", "harms": "bad", "untrusted": "bad", "unusable": "bad", "unclear": "warning",
    "unproven": "warning", "fades": "warning", "check": "warning", "within": "good", "win": "good",
    "equivalent": "good",
}  # fmt: skip


class Standing(NamedTuple):
    text: str = ""
    tone: Tone = "plain"


def standing_of(result: Analysis) -> Standing:
    verdict = result.verdict
    if verdict.status == "untrusted":
        return Standing("Do not trust this result", "bad")
    text = _outcome(result)
    joint = "and" if verdict.status in ("shortlist", "undecided") else "but"
    if verdict.guardrails_harmed or result.settings.stopped:
        tone: Tone = "warning" if verdict.recommended else "bad"
        harmer = "another arm harms a guardrail" if verdict.recommended else "a guardrail is harmed"
        return Standing(f"{text}, {'and' if verdict.recommended else joint} {harmer}", tone)
    if verdict.recommended:
        return Standing(text, "good")
    if verdict.status in ("winner", "equivalent"):
        return Standing(f"{text}, but do not ship it yet", "warning")
    return Standing(text)


def _outcome(result: Analysis) -> str:
    verdict, tally = result.verdict, result.tally
    leader = tally.short_arms[tally.arms.index(verdict.leader)]
    if verdict.status == "winner":
        return (
            f"The control, {leader}, wins" if verdict.leader == result.control else f"{leader} wins"
        )
    if verdict.status == "equivalent":
        return f"{leader} is good enough"
    if verdict.status == "shortlist":
        return f"{len(verdict.shortlist)} of {len(tally.arms)} arms are still in the running"
    return "No winner yet"


def harms(arm: str, result: Analysis) -> bool:
    changes = [(own, change) for own in result.metrics for change in own.arms if change.name == arm]
    return any(metric.harmed_by(change) for metric, change in changes)


def tone_of(words: str) -> Tone:
    """Judge a table's tag, such as "win, harms", by its last word."""
    return _TONES.get(words.rpartition(" ")[2], "plain")
