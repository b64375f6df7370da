"""The fields of `Spec` as flags, and how the command spells an option in a message."""

import inspect
import shlex
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any, TypeAlias

import typer

from bestarm.core.spec import Declaration, declarations

Command: TypeAlias = Callable[..., None]
_FLAGS = {"metrics": "--metric", "guardrails": "--guardrail", "past": "--from"}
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
    return f"{flag}{joint}{shlex.quote(str(value))}"


def spec_flags(*wanted: str) -> Callable[[Command], Command]:
    """Give a command the flags of these topics or names. Those that are set arrive as `**given`."""
    added = {
        name: declaration
        for name, declaration in declarations().items()
        if declaration.topic in wanted or name in wanted
    }

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**flags: Any) -> None:
            command(
                **{k: value for k, value in flags.items() if k not in added or value is not None}
            )

        signature = inspect.signature(command)
        *own, _ = signature.parameters.values()
        parameters = [*own, *(_parameter(name, declaration) for name, declaration in added.items())]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return run

    return decorate


def _parameter(name: str, declaration: Declaration) -> inspect.Parameter:
    names = list(dict.fromkeys([flag_of(name), "--" + name.replace("_", "-")]))
    if name in _WITH_AN_OPPOSITE:
        names = [f"{flag_of(name)}/{as_flag(name, False)}"]
    kind: Any = list[str] if declaration.repeatable else str if declaration.form else bool
    flag = typer.Option(*names, help=declaration.help, metavar=declaration.form, show_default=False)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, flag]
    )
