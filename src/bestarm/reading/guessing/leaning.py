"""What a metric's name says about whether more of it is better."""

import re
from typing import NamedTuple

from bestarm.core.errors import Choice
from bestarm.core.spec import Spec
from bestarm.core.wording import shorten
from bestarm.reading import vocabulary as v
from bestarm.reading.guessing.evidence import Candidate, Guesses, Strength, strongest

_HARM = re.compile(
    r"(bounce|churn|crash|error|complain|refund|cancel|fail|abandon|chargeback|fraud|timeout"
    r"|defect|delay|latenc|dropout|mortalit|unsubscri|uninstal)\w*|costs?|deaths?|died|spam|load|wait|ms"
)
_GOOD = (
    v.CONVERSION
    | v.MONEY
    | v.YES
    | v.TRANSACTION
    | {"subscribed", "downloaded", "visit", "ctr", "cvr"}
) - v.VAGUE
_REVERSING = v.NEGATION | {"free", "fixed", "resolved", "prevented", "avoided", "recovered"}
_NEUTRAL = v.COUNT | v.RATE | v.MEAN | v.VAGUE | v.RUNNING | v.PERSON | v.TIME
_NEUTRAL |= {"sum", "net", "gross", "up", "ups", "usd", "eur", "d", "days", "website"}
_NEUTRAL |= v.ARM_LIKE


class Leaning(NamedTuple):
    """The evidence for each direction."""

    higher: Strength = Strength.NONE
    lower: Strength = Strength.NONE


def guess_direction_of_counts(name: str, guesses: Guesses) -> None:
    if stated_direction(guesses.spec) is None:
        choices = Choice("higher_is_better", True), Choice("lower_is_better", True)
        settle_primary(name, direction_candidates(name, leaning_of(name), *choices), guesses)


def stated_direction(spec: Spec) -> str | None:
    if spec.lower_is_better or spec.higher_is_better:
        return "lower" if spec.lower_is_better else "higher"
    if spec.lower_is_better is False or spec.higher_is_better is False:
        return "higher" if spec.lower_is_better is False else "lower"
    return None


def leaning_of(name: str, lowest: float = 0, highest: float = 0) -> Leaning:
    """Evidence for both directions means that the name could be taken either way."""
    words = [word for word in v.words(name) if not word.isdecimal()]
    words = words[: words.index("per")] if "per" in words else words
    harms = [at for at, word in enumerate(words) if _HARM.fullmatch(word)]
    goods = [at for at, word in enumerate(words) if word in _GOOD and at not in harms]
    is_reversed = not _REVERSING.isdisjoint(words) and not re.match(r"no(\.|[ _]of\b)", name, re.I)
    unclear = Leaning(Strength.HINT, Strength.HINT)
    if harms:
        if is_reversed or (goods and goods[0] < harms[0]) or lowest < 0 < highest:
            return unclear
        # A harm written as a negative amount is smallest when it is highest.
        return Leaning(higher=Strength.SURE) if lowest < 0 else Leaning(lower=Strength.SURE)
    if is_reversed and (goods or len(words) == 1):
        return Leaning(lower=Strength.SURE)
    is_plainly_good = v.means(" ".join(words), _GOOD, _NEUTRAL)
    return Leaning(higher=Strength.SURE) if is_plainly_good else Leaning()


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
