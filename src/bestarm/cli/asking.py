"""At a terminal, ask a question in place and go on with the answer."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

from bestarm.cli.flags import as_flag
from bestarm.core.errors import Choice, Question
from bestarm.core.wording import printable

Result = TypeVar("Result")
_MOST_CHOICES = 30


def with_answers(work: Callable[..., Result], given: dict[str, Any]) -> Result:
    """Call `work` with the keywords `given`, and again with each answer that it needs."""
    answers: dict[str, Any] = {}
    while True:
        try:
            result = work(**(given | answers))
            break
        except Question as question:
            if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
                raise
            answer = _ask(question)
            if answer is None:
                raise
            if answer.option in ("conversions", "value"):  # each takes the other's place
                answers |= {"conversions": None, "value": None}
            answers[answer.option] = answer.value
    flags = [as_flag(name, value) for name, value in answers.items() if value is not None]
    if flags:
        _say(f"To skip the questions next time, add {' '.join(flags)}")
        _say("")
    return result


def _ask(question: Question) -> Choice | None:
    """Return None if the user gives no answer."""
    choices = dict(enumerate(question.choices[:_MOST_CHOICES], 1))
    _say(question.text)
    for number, choice in choices.items():
        _say(f"{number:>3}  {choice}")
    while typed := _read(f"Choose 1 to {len(choices)}, or press Enter to stop: "):
        chosen = choices.get(int(typed)) if typed.isdecimal() else None
        if chosen is None:
            continue
        if not chosen.is_example:
            return chosen
        own = _read(f"{as_flag(chosen.option, None)} (as in {chosen.value}): ")
        return chosen._replace(value=own) if own else None
    return None


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr)


def _read(prompt: str) -> str:
    print(printable(prompt), end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip()
