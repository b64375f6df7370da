"""Options and output that the commands share."""

import inspect
import json
import os
import re
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bestarm.core.errors import InputError
from bestarm.core.saving import check_suffix
from bestarm.core.wording import printable

if TYPE_CHECKING:
    from bestarm.core.result import Result


def option(text: str, metavar: str | None = None, *names: str) -> Any:
    parser = _count if metavar == "N" else None
    return typer.Option(*names, help=text, metavar=metavar, show_default=False, parser=parser)


def _count(given: Any) -> int:
    if not re.fullmatch(r"[0-9]{1,18}|[0-9]{1,3}([,_][0-9]{3}){1,5}", str(given)):
        raise typer.BadParameter(f"{given!r} is not a whole number, such as 5000 or 5,000.")
    return int(re.sub("[,_]", "", str(given)))


def ending_in(*suffixes: str) -> Callable[[str | None], str | None]:
    """Check a file's name before the work that it is to hold."""

    def check(path: str | None) -> str | None:
        if path is not None:
            check_suffix(path, *suffixes)
        return path

    return check


Json = Annotated[bool, option("Print one JSON document instead of text.", None, "--json")]
Alpha = Annotated[
    str | None, option("The accepted risk of a wrong winner. Default: 0.05.", "LEVEL")
]
Rng = Annotated[
    int, option("The seed of the random numbers. Default: 0.", "SEED", "--rng", "--seed")
]
Workers = Annotated[int | None, option("How many threads to use. Default: one per core.", "N")]
Report = Annotated[
    str | None,
    typer.Option(
        help="Also write a page to forward.",
        metavar="FILE.html",
        callback=ending_in(".html", ".htm"),
    ),
]
Covariate = Annotated[
    list[str] | None, option("A column measured before the test, to reduce the variance.", "COL")
]
_READING_FLAGS = {
    "arm": option("The column that names the arm.", "COL"),
    "visitors": option("The column that counts visitors.", "COL"),
    "conversions": option("The column of counts, or of yes/no.", "COL"),
    "value": option("The column of values, such as revenue; or a ratio, revenue/orders.", "COL"),
    "unit": option("The column of visitor IDs, or none.", "COL"),
    "time": option("The column of dates or periods, or none.", "COL"),
    "cumulative": option(
        "Whether the rows are running totals.", None, "--cumulative/--no-cumulative"
    ),
    "blank": option("What a blank outcome means.", "zero|skip"),
    "decimal": option("The decimal mark, if it is in doubt.", "point|comma"),
    "rate": option("What a rate such as 0.52 is.", "percentage|fraction"),
    "sheet": option("The sheet of a workbook.", "NAME"),
}


def reads_files(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the flags about reading. Those that are set arrive in its `**reading`."""
    signature = inspect.signature(command)
    *own, _ = signature.parameters.values()
    kinds = {"cumulative": bool}
    shared = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kinds.get(name, str) | None, flag],
        )
        for name, flag in _READING_FLAGS.items()
    ]

    def run(**flags: Any) -> None:
        command(**{k: x for k, x in flags.items() if x is not None or k not in _READING_FLAGS})

    run.__name__, run.__doc__ = command.__name__, command.__doc__
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in own + shared}
    run.__signature__ = signature.replace(parameters=own + shared)  # type: ignore[attr-defined]
    return run


def source_of(data: list[str]) -> Any:
    """Return the file, standard input, or the typed counts that the arguments name."""
    from bestarm.reading.counts import is_typed, parse_typed

    if data == ["-"]:
        return sys.stdin
    if len(data) == 1 and (not is_typed(data[0]) or os.path.lexists(data[0])):
        return data[0]
    return data if all(map(os.path.isfile, data)) else parse_typed(data)


def typed_list(text: str) -> list[float]:
    try:
        return [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(
            f"Cannot read {text!r} as numbers. Part them with commas: 3,5.5,0."
        ) from None


def typed_names(given: list[str]) -> list[str]:
    """An arm that was typed without a name takes the letter of its place."""
    from bestarm.core.arms import check_arms, lettered

    names = [name or letter for name, letter in zip(given, lettered(len(given)), strict=True)]
    check_arms(names)
    return names


def typed_lists(data: list[str]) -> dict[str, list[float]] | None:
    """Read lists such as "3,5,0" and "New=4,0,1". None if the arguments are a file or counts."""
    if flags := [text for text in data if text.startswith("--")]:
        raise InputError(f"There is no flag {flags[0]}. See --help.")
    parts = [text.rpartition("=") for text in data]
    if any("/" in numbers for _, _, numbers in parts) or data == ["-"]:
        return None
    if all(map(os.path.lexists, data)) or (len(data) == 1 and "," not in data[0]):
        return None
    if not any(name or len(typed_list(numbers)) > 1 for name, _, numbers in parts):
        return {"A": typed_list(",".join(data))}
    names = typed_names([name for name, _, _ in parts])
    return {name: typed_list(numbers) for name, (_, _, numbers) in zip(names, parts, strict=True)}


def show(result: "Result", as_json: bool, report: str | None = None) -> None:
    if report is not None:
        from bestarm.reporting import pages

        pages.report(result, report)
        print(f"Wrote {printable(report)}.", file=sys.stderr)
    print(json.dumps(result.to_dict(), allow_nan=False) if as_json else result, flush=True)
