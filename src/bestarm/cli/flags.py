"""The fields of `Spec` as flags, and how the command spells an option in a message."""

import shlex
from collections.abc import Callable
from typing import Any, TypeAlias

import click

from bestarm.core.spec import Declaration, declarations

Command: TypeAlias = Callable[..., None]
_FLAGS = {"metrics": "--metric", "guardrails": "--guardrail", "past": "--from", "costs": "--cost"}
_WITH_AN_OPPOSITE = ("cumulative",)


def flag_of(name: str) -> str:
    return _FLAGS.get(name, "--" + name.replace("_", "-"))


def as_flag(name: str, value: object) -> str:
    """Spell an option so that it can be pasted into a shell."""
    flag = flag_of(name)
    if value is None or value is True:
        return flag
    if value is False:
        return flag.replace("--", "--no-", 1)
    if isinstance(value, tuple):
        if declarations()[name].repeatable:
            return " ".join(as_flag(name, item) for item in value)
        value = ",".join(value)
    joint = "=" if str(value).startswith("-") else " "
    return f"{flag}{joint}{_quoted(str(value))}"


def _quoted(text: str) -> str:
    """Double quotes read better around an apostrophe, and are safe if a shell expands nothing."""
    if "'" in text and set(text).isdisjoint('"$`\\!'):
        return f'"{text}"'
    return shlex.quote(text)


def spec_flags(*wanted: str) -> Callable[[Command], Command]:
    """Give a command the flags of these topics or names."""

    def decorate(command: Command) -> Command:
        for name, declaration in reversed(declarations().items()):
            if declaration.topic in wanted or name in wanted:
                command = _flag(name, declaration)(command)
        return command

    return decorate


def those_set(flags: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if value is not None and value != ()}


def _flag(name: str, declaration: Declaration) -> Callable[[Command], Command]:
    spellings = list(dict.fromkeys([flag_of(name), "--" + name.replace("_", "-")]))
    if name in _WITH_AN_OPPOSITE:
        spellings = [f"{flag_of(name)}/{as_flag(name, False)}"]
    if declaration.form is None:
        return click.option(*spellings, name, is_flag=True, default=None, help=declaration.help)
    return click.option(
        *spellings,
        name,
        metavar=declaration.form,
        multiple=declaration.repeatable,
        help=declaration.help,
    )
