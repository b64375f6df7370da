"""Which arm is the control."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache

from bestarm.core.errors import Choice, Question
from bestarm.core.notes import Assumption
from bestarm.core.spec import Spec
from bestarm.core.wording import shorten
from bestarm.reading import vocabulary as v
from bestarm.reading.guessing.evidence import Candidate, Guesses, Strength
from bestarm.reading.results import Reading

_OFF = ("0", "false", "off", "no", "none")
_NEW = frozenset({"new", "treatment"})
_CHANGED = v.TREATED | _NEW | {"variant", "variation", "t"}


def control_of(arms: tuple[str, ...]) -> int:
    """Find the arm that is named like a control, else the first."""
    strengths = _strengths(arms)
    return strengths.index(max(strengths))


def is_named(control: str) -> bool:
    """Say whether an arm's name leaves no doubt that it is a control."""
    return _strength(control) >= Strength.SURE


def with_control(reading: Reading, spec: Spec) -> Reading:
    """The winner is the same whichever arm is the control, so only a question of harm has a doubt."""
    if spec.control is not None:
        return replace(reading, control=spec.control)
    control, assumed, doubt = _guessed(reading.tally.arms)
    return replace(
        reading,
        control=control,
        assumed=(*reading.assumed, *assumed),
        control_doubt=doubt if spec.guardrails or spec.not_worse_than else None,
    )


@lru_cache(maxsize=256)  # the tests of one file mostly have the same arms
def _guessed(arms: tuple[str, ...]) -> tuple[str | None, list[Assumption], Question | None]:
    guesses = Guesses(given=Spec(), spec=Spec())
    if len(arms) > 1:
        question = "Harm is judged against the control, and no arm is named as one."
        guesses.presume(question, _candidates(arms))
    doubt = guesses.doubts[0].question if guesses.doubts else None
    return guesses.spec.control, guesses.assumed, doubt


def _candidates(arms: Sequence[str]) -> list[Candidate]:
    candidates = []
    for arm, strength in zip(arms, _strengths(arms), strict=True):
        reason = "by its name" if strength else "as it comes first"
        says = f"The control is {shorten(arm)}, {reason}."
        if arm.casefold() == "control":
            says = "The control is the arm of that name."
        candidates.append(Candidate(Choice("control", arm), strength, says, "control"))
    return candidates


def denies_the_others(label: str, labels: Collection[str]) -> bool:
    """Recognise "No e-mail" beside "Short e-mail" and "Long e-mail"."""
    first, *rest = v.words(label) or ("",)
    if first not in ("no", "without") or not rest or v.is_conversion(label):
        return False
    others = [set(v.words(other)) for other in labels if other != label]
    return len(others) > 1 and all(other.issuperset(rest) for other in others)


def _strengths(arms: Sequence[str]) -> list[Strength]:
    strengths = [_strength(arm) for arm in arms]
    if any(strengths):
        return strengths
    unchanged = [arm for arm in arms if not v.mentions(arm, _CHANGED)]
    if len(unchanged) == 1:
        return [Strength.PATTERN if arm in unchanged else Strength.NONE for arm in arms]
    if v.are_lettered(arms):
        return [Strength.HINT if v.letter_of(arm) == "A" else Strength.NONE for arm in arms]
    return strengths


def _strength(arm: str) -> Strength:
    words = v.words(arm)
    if v.means(arm, v.CONTROL, v.ARM):
        return Strength.CERTAIN
    if len(words) <= 3 and v.mentions(arm, v.CONTROL) and not v.mentions(arm, _NEW):
        return Strength.SURE
    is_absence = 1 < len(words) <= 3 and words[0] in ("no", "without")
    return Strength.PATTERN if arm.casefold() in _OFF or is_absence else Strength.NONE
