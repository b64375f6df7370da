"""Options and output that the commands share."""

import json
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import click

from bestarm.core.errors import InputError
from bestarm.core.saving import check_suffix
from bestarm.core.wording import printable

if TYPE_CHECKING:
    from bestarm.core.result import Result

Decorator: TypeAlias = Callable[[Callable[..., None]], Callable[..., None]]


def flag(names: str, form: str, help: str, **more: Any) -> Decorator:
    """Declare a flag that takes a value. One whose `form` is N takes a whole number."""
    if form == "N":
        more.setdefault("type", _count)
    return click.option(*names.split(), metavar=form, help=help, **more)


def switch(names: str, help: str) -> Decorator:
    return click.option(*names.split(), is_flag=True, help=help)


def _count(given: Any) -> int:
    if not re.fullmatch(r"[0-9]{1,18}|[0-9]{1,3}([,_][0-9]{3}){1,5}", str(given)):
        raise ValueError(f"{given!r} is not a whole number, such as 5000 or 5,000.")
    return int(re.sub("[,_]", "", str(given)))


def ending_in(*suffixes: str) -> Callable[[Any, Any, str | None], str | None]:
    """Check a file's name before the work that it is to hold."""

    def check(_context: Any, _flag: Any, path: str | None) -> str | None:
        if path is not None:
            check_suffix(path, *suffixes)
        return path

    return check


as_json = switch("--json as_json", "Print one JSON document instead of text.")
rng = flag("--rng --seed rng", "SEED", "The seed of the random numbers. Default: 0.", default=0)
workers = flag("--workers", "N", "How many threads to use. Default: one per core.")
report = flag(
    "--report", "FILE.html", "Also write a page to forward.", callback=ending_in(".html", ".htm")
)


def source_of(data: list[str]) -> Any:
    """Return the files, the bytes of a pipe, or the typed counts that the arguments name."""
    from bestarm.reading.sources.counts import is_typed, parse_typed

    # A pipe can be read only once, and a question makes for another reading.
    if data == ["-"]:
        return sys.stdin.buffer.read()
    if len(data) == 1 and os.path.exists(data[0]) and Path(data[0]).is_fifo():  # noqa: PTH110
        return Path(data[0]).read_bytes()
    if not any(map(is_typed, data)) or all(map(os.path.lexists, data)):
        return data
    return parse_typed(data)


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


def show(
    result: "Result", as_json: bool, report: str | None = None, instead: str | None = None
) -> None:
    """`instead` is text to print in the result's place."""
    if report is not None:
        from bestarm.reporting import pages

        pages.report(result, report)
        print(f"Wrote {printable(report)}.", file=sys.stderr)
    text = instead or (json.dumps(result.to_dict(), allow_nan=False) if as_json else str(result))
    try:
        print(text, flush=True)
    except BrokenPipeError:
        raise  # the reader has all that it wanted
    except OSError as error:
        # What is left in the buffer would fail again on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise InputError(f"Cannot write the result: {error.strerror}. Send it elsewhere.") from None
