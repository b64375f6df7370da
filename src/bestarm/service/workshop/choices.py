"""The fields of `Spec` as a form. None of them can name a file or a database."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

from bestarm.core.errors import Choice, InputError
from bestarm.core.spec import NONE, Spec, declarations

Chosen: TypeAlias = dict[str, list[str]]  # by the field's name, without the blanks
DIRECTION = "direction"
_DIRECTIONS = {"lower_is_better": "lower", "higher_is_better": "higher"}
_OTHER_OUTCOME = {"conversions": "value", "value": "conversions"}

MAIN = {
    "arm": "Column of the arms", "control": "Control", "conversions": "Conversions",
    "value": "Amount", DIRECTION: "Better is", "visitors": "Count of visitors",
    "time": "Column of dates", "unit": "Column of IDs", "guardrails": "Guardrail",
    "metrics": "Further metric", "segment": "Compare segments of", "by": "A test for each",
    "split": "Planned split", "sequential": "I check it every day",
}  # fmt: skip
MORE = {
    "alpha": "Risk of a wrong winner", "margin": "Lift too small to matter",
    "not_worse_than": "No worse than", "cap": "Cap values at", "covariate": "Covariate",
    "cluster": "What was randomized", "exclude": "Arm to leave out", "where": "Keep only",
    "exposed": "Visitors of each arm", "goal": "Next split for", "noun": "Word for a visitor",
    "sheet": "Sheet", "shape": "Layout", "blank": "A blank outcome is", "decimal": "Decimal mark",
    "rate": "A rate is a", "cumulative": "Running totals", "converted_at": "Time of conversion",
    "misses": "Count of misses", "count": "Count of rows", "sd": "Standard deviation",
    "se": "Standard error", "variance": "Variance", "window": "Window", "event": "Column of events",
    "exposure": "Exposure event", "event_unit": "Events' IDs of visitors",
    "event_time": "Events' times", "event_id": "Events' own IDs", "join_unit": "Joined file's IDs",
    "zone": "Time zone", "funnel": "Funnel", "retention": "Days of retention",
}  # fmt: skip
LABELS = MAIN | MORE
_FILES = {"events": "Events", "join": "More columns"}


class Answer(NamedTuple):
    """One with an `example` needs a value of the person's own, in the field own.`number`."""

    number: int
    value: str
    text: str
    example: str | None


def chosen_in(items: Iterable[tuple[str, str]]) -> Chosen:
    """Read a form's fields, and then its answer to a question."""
    given: Chosen = {}
    for name, text in items:
        if text.strip():
            given.setdefault(name, []).append(text.strip())
    chosen = {name: own for name, own in given.items() if name in LABELS}
    with suppress(KeyError, ValueError, TypeError, RecursionError):
        number, name, texts = json.loads(given["answer"][0])
        if name in LABELS:
            chosen[name] = list(map(str, texts)) if texts else given[f"own.{number}"]
            chosen.pop(_OTHER_OUTCOME.get(name, ""), None)
    return {name: own if is_repeatable(name) else own[-1:] for name, own in chosen.items()}


def keywords_of(chosen: Chosen, errors: dict[str, str]) -> dict[str, Any]:
    keywords: dict[str, Any] = {}
    for name, texts in chosen.items():
        if name == DIRECTION:
            keywords["lower_is_better" if texts == ["lower"] else "higher_is_better"] = True
            continue
        keywords[name] = texts == ["yes"] if declarations()[name].form is None else texts
        if isinstance(keywords[name], list) and len(texts) == 1:
            keywords[name] = texts[0]
        try:
            Spec(**{name: keywords[name]})
        except InputError as error:
            errors[name] = str(error)
    return keywords


def is_repeatable(name: str) -> bool:
    return name != DIRECTION and declarations()[name].repeatable


def in_the_form(name: str, value: Any) -> tuple[str, list[str]]:
    """Give the field that holds an option, and its texts."""
    if name in _DIRECTIONS:
        return DIRECTION, [_DIRECTIONS[name]] if value is not False else []
    if isinstance(value, bool):
        return name, ["yes" if value else "no"]
    if isinstance(value, Mapping):
        return name, [",".join(f"{arm}={own}" for arm, own in value.items())]
    if isinstance(value, tuple | list):
        texts = list(map(str, value))
        return name, texts if is_repeatable(name) else [",".join(texts)]
    return name, [] if value is None else [str(value)]


def guessed_in(spec: Spec) -> Chosen:
    found = (in_the_form(name, value) for name, value in spec.to_dict().items())
    guessed = {name: texts for name, texts in found if texts and name in LABELS}
    for name in guessed.keys() & _OTHER_OUTCOME.keys():
        outcome, _, direction = guessed[name][0].rpartition(":")
        if direction in _DIRECTIONS.values():
            guessed |= {name: [outcome], DIRECTION: [direction]}
    return guessed


def as_a_field(name: str, value: object) -> str:
    """Spell an option in a message."""
    field, texts = in_the_form(name, value)
    label = (LABELS | _FILES).get(field, name)
    return f"“{label}: {', '.join(texts)}”" if texts and texts != ["COL"] else f"“{label}”"


def reworded(message: str) -> str:
    """A keyword is passed, and a flag is added, but a field is chosen."""
    return re.sub(r"\b(Pass|Add) “", "Choose “", re.sub(r"\b(pass|add) “", "choose “", message))


def answers_to(choices: Iterable[Choice]) -> list[Answer]:
    answers = []
    for number, choice in enumerate(choices):
        name, texts = in_the_form(choice.option, choice.value)
        if name not in LABELS:
            continue
        value = json.dumps([number, name, None if choice.is_example else texts])
        shown = re.sub(r":(higher|lower)$", r", where \1 is better", ", ".join(texts))
        setting = LABELS[name] if choice.is_example else f"{LABELS[name]}: {shown}"
        meaning = choice.meaning[:1].upper() + choice.meaning[1:]
        text = meaning if meaning and texts == [NONE] else f"{setting} ({choice.meaning})"
        answers.append(
            Answer(
                number, value, text if meaning else setting, texts[0] if choice.is_example else None
            )
        )
    return answers
