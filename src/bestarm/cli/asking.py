"""At a terminal, ask a question in place and go on with the answer."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

from bestarm.cli.flags import as_flag
from bestarm.core.errors import Choice, InputError, Question
from bestarm.core.wording import printable

Result = TypeVar("Result")
_MOST_CHOICES = 30


def with_answers(work: Callable[..., Result], given: dict[str, Any]) -> Result:
    """Call `work` with the keywords `given`, and again with each answer that it needs."""
    answers: dict[str, Any] = {}
    last: tuple[Question, Choice] | None = None
    while True:
        try:
            result = work(**(given | answers))
            break
        except Question as error:
            question = error
        except InputError as error:
            if last is None or not last[1].is_example:
                raise
            _say(str(error))  # what was typed will not do, so ask again
            question = last[0]
            del answers[last[1].option]
        answer = _ask(question) if _is_at_a_terminal() else None
        if answer is None:
            raise question
        if answer.option in ("conversions", "value"):  # each takes the other's place
            answers |= {"conversions": None, "value": None}
        answers[answer.option] = answer.value
        last = question, answer
    flags = [as_flag(name, value) for name, value in answers.items() if value is not None]
    if flags:
        _say(f"To skip the questions next time, add {' '.join(flags)}")
        _say("")
    return result


def _is_at_a_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def _ask(question: Question) -> Choice | None:
    """Take a choice's number or its value. Return None if the user gives no answer."""
    numbered = {str(at): choice for at, choice in enumerate(question.choices[:_MOST_CHOICES], 1)}
    known = {str(choice.value): choice for choice in question.choices} | numbered
    _say(question.text)
    for number, choice in numbered.items():
        _say(f"{number:>3}  {choice}")
    while typed := _read(f"Choose 1 to {len(numbered)}, or press Enter to stop: "):
        chosen = known.get(typed)
        if chosen is None:
            _say(f"{typed} is none of these.")
        elif chosen.is_example:
            own = _read(f"{as_flag(chosen.option, None)} (as in {chosen.value}): ")
            return chosen._replace(value=own) if own else None
        else:
            return chosen
    return None


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr)


def _read(prompt: str) -> str:
    print(printable(prompt), end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()
