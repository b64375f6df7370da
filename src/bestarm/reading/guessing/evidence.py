"""The one way that anything is guessed.

A guesser lists the candidates for an option, each with the strength of its evidence: a name on a
short list, or a proof in the data. A candidate is taken if its evidence is stronger than any
other's. Being the only one left is not evidence. Failing that, the user is asked: at once where
each candidate is another test (`choose`), and otherwise only if the verdict turns on it (`presume`).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any, NamedTuple

from bestarm.core.errors import Choice, Question
from bestarm.core.notes import Assumption, Subject
from bestarm.core.spec import Spec
from bestarm.core.wording import listing
from bestarm.reading.results import Doubt


class Strength(IntEnum):
    NONE = 0
    HINT = 1  # a word that often means this, such as "page" for the arm
    PATTERN = 2  # the cells look the part, such as A and B
    SURE = 3  # a word that means only this, or a proof in the data
    CERTAIN = 4  # sure twice over


class Candidate(NamedTuple):
    """`says` is what the output states if this is taken. Columns are listed anyway."""

    choice: Choice
    strength: Strength
    says: str = ""
    about: Subject = "data"


def strongest(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Return the candidates that have the most evidence; none if none has any."""
    most = max((candidate.strength for candidate in candidates), default=Strength.NONE)
    return [candidate for candidate in candidates if candidate.strength == most and most]


def could_each(candidates: Sequence[Candidate], do_what: str) -> str:
    """Word the question of which column it is."""
    return f"{listing(candidate.choice.value for candidate in candidates)} could each {do_what}."


@dataclass
class Guesses:
    """A spec being filled in.

    Attributes:
        given: What the user said.
        spec: That, with the guesses so far.
        doubts: The questions that wait to see whether the verdict turns on them.
    """

    given: Spec
    spec: Spec
    assumed: list[Assumption] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)

    def set(self, **settings: Any) -> None:
        """Write down what follows from the rest, and so is no guess. None unsets."""
        self.spec = replace(self.spec, **settings)

    def take(self, candidate: Candidate) -> None:
        choice = candidate.choice
        self.spec = self.spec.updated(**{choice.option: choice.value})
        if candidate.says:
            has_evidence = candidate.strength > Strength.NONE
            self.assumed.append(
                Assumption(
                    choice.option, choice.value, candidate.says, candidate.about, has_evidence
                )
            )

    def choose(self, question: str, candidates: Sequence[Candidate]) -> Candidate:
        """Take the candidate with the most evidence, or ask."""
        best = strongest(candidates)
        if len(best) != 1:
            likeliest_first = sorted(candidates, key=lambda candidate: -candidate.strength)
            raise Question(question, [candidate.choice for candidate in likeliest_first])
        self.take(best[0])
        return best[0]

    def presume(self, question: str, candidates: Sequence[Candidate]) -> Candidate:
        """Take the candidate with the most evidence, or else the first, and keep the doubt."""
        best = strongest(candidates) or list(candidates)
        taken = best[0]
        if len(best) > 1:
            asked = Question(question, [candidate.choice for candidate in best])
            self.doubts.append(Doubt(asked, taken.about))
            taken = taken._replace(strength=Strength.NONE)
        self.take(taken)
        return taken
