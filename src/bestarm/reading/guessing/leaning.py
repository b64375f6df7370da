"""What a metric's name says about whether more of it is better."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from bestarm.core.errors import Choice
from bestarm.core.spec import Spec
from bestarm.core.wording import shorten
from bestarm.reading import vocabulary as v
from bestarm.reading.guessing.evidence import Candidate, Guesses, Strength, strongest

_HARM = re.compile(
    r"(bounce|churn|crash|error|complain|refund|cancel|fail|abandon|chargeback|fraud|timeout|defect"
    r"|delay|latenc|dropout|mortalit|unsubscri|uninstal)\w*|costs?|deaths?|died|spam|load|wait|ms"
)
_WAITING = re.compile(r"time to \w+|(delivery|shipping|response|processing|resolution) time")
_GOOD = (
    v.CONVERSION | v.MONEY | v.YES | v.TRANSACTION | {"signed", "visit", "ctr", "cvr"}
) - v.VAGUE
_NEUTRAL = v.COUNT | v.RATE | v.MEAN | v.VAGUE | v.RUNNING | v.PERSON | v.TIME | v.ARM_LIKE
_NEUTRAL |= {"sum", "net", "gross", "up", "ups", "usd", "eur", "days", "website"}


class Leaning(NamedTuple):
    """The evidence for each direction."""

    higher: Strength = Strength.NONE
    lower: Strength = Strength.NONE


def guess_direction_of_counts(name: str, arms: Sequence[str], guesses: Guesses) -> None:
    if stated_direction(guesses.spec) is None:
        choices = Choice("higher_is_better", True), Choice("lower_is_better", True)
        candidates = direction_candidates(name, leaning_of(name, arms), *choices)
        settle_primary(name, candidates, guesses)


def stated_direction(spec: Spec) -> str | None:
    if spec.lower_is_better or spec.higher_is_better:
        return "lower" if spec.lower_is_better else "higher"
    if spec.lower_is_better is False or spec.higher_is_better is False:
        return "higher" if spec.lower_is_better is False else "lower"
    return None


def leaning_of(name: str, arms: Sequence[str], lowest: float = 0, highest: float = 0) -> Leaning:
    """Evidence for both directions means that the name could be taken either way."""
    text = " ".join(word for word in v.words(name) if not word.isdecimal())
    words = _WAITING.sub("wait", text.partition(" per ")[0]).split()
    if any(map(_HARM.fullmatch, words)):
        if not _is_plainly_a_harm(words) or lowest < 0 < highest:
            return Leaning(Strength.HINT, Strength.HINT)
        # A harm written as a negative amount is smallest when it is highest.
        return Leaning(higher=Strength.SURE) if lowest < 0 else Leaning(lower=Strength.SURE)
    if _is_a_trials_endpoint(name, arms):
        return Leaning(Strength.HINT, Strength.HINT)
    if words[:1] == ["not"] and _is_plainly_good(words[1:]):
        return Leaning(lower=Strength.SURE)
    return Leaning(higher=Strength.SURE) if _is_plainly_good(words) else Leaning()


def names_a_harm(name: str) -> bool:
    higher, lower = leaning_of(name, ())
    return lower > higher


def _is_a_trials_endpoint(name: str, arms: Sequence[str]) -> bool:
    """Against a placebo, a bare "outcome" is as often a relapse as a cure."""
    has_placebo = any("placebo" in v.words(arm) for arm in arms)
    return has_placebo and v.mentions(name, v.VAGUE)


def _is_plainly_good(words: list[str]) -> bool:
    """Another word could turn the meaning, as in "rage clicks"."""
    return v.means(" ".join(words), _GOOD, _NEUTRAL | {"d"})  # as in retention_7d


def _is_plainly_a_harm(words: list[str]) -> bool:
    """Recognise "app crashes" and "cancelled orders", but not "crash free" or "sales less refunds"."""
    first = next(at for at, word in enumerate(words) if _HARM.fullmatch(word))
    before, after = words[:first], [word for word in words[first:] if not _HARM.fullmatch(word)]
    is_turned = any(word in _GOOD or word in v.NEGATION for word in before)
    known = _GOOD | _NEUTRAL | v.QUANTITY
    return not is_turned and all(word in known or len(word) == 1 for word in after)


def direction_candidates(
    name: str, leaning: Leaning, higher: Choice, lower: Choice
) -> list[Candidate]:
    return [
        Candidate(higher, leaning.higher, f"For {shorten(name)}, higher is better.", "direction"),
        Candidate(lower, leaning.lower, f"For {shorten(name)}, lower is better.", "direction"),
    ]


def settle_primary(name: str, candidates: list[Candidate], guesses: Guesses) -> None:
    """A neutral name asks nothing: higher is taken as better, and the verdict says so."""
    if strongest(candidates):
        question = f"For {shorten(name)}, is higher better, or lower?"
        guesses.presume(question, candidates)
    else:
        guesses.take(candidates[0])
