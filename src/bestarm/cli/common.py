"""Options and output that the commands share."""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bestarm.errors import InputError
from bestarm.saving import check_suffix
from bestarm.wording import printable

if TYPE_CHECKING:
    from bestarm.reading import Options
    from bestarm.result import Result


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
ArmColumn = Annotated[str | None, option("The column that names the arm.", "COL")]
VisitorsColumn = Annotated[str | None, option("The column that counts visitors.", "COL")]
ConversionsColumn = Annotated[str | None, option("The column of counts, or of yes/no.", "COL")]
ValueColumn = Annotated[
    str | None, option("The column of values, such as revenue; or a ratio, revenue/orders.", "COL")
]
UnitColumn = Annotated[str | None, option("The column of visitor IDs, or none.", "COL")]
TimeColumn = Annotated[str | None, option("The column of dates or periods, or none.", "COL")]
Cumulative = Annotated[
    bool | None,
    option("Whether the rows are running totals.", None, "--cumulative/--no-cumulative"),
]
Blank = Annotated[str | None, option("What a blank outcome means.", "zero|skip")]
Decimal = Annotated[str | None, option("The decimal mark, if it is in doubt.", "point|comma")]
Rate = Annotated[str | None, option("What a rate such as 0.52 is.", "percentage|fraction")]
Covariate = Annotated[
    list[str] | None, option("A column measured before the test, to reduce the variance.", "COL")
]
Sheet = Annotated[str | None, option("The sheet of a workbook.", "NAME")]


def reading_options(flags: dict[str, Any]) -> "Options":
    """Pick the flags about reading a file from all of a command's flags."""
    from bestarm.reading import Options

    return Options(**{name: flags[name] for name in vars(Options()) if name in flags})


def source_of(data: list[str]) -> Any:
    """Return the file, standard input, or the typed counts that the arguments name."""
    from bestarm.reading.counts import is_typed, parse_typed

    if data == ["-"]:
        return sys.stdin
    if len(data) == 1 and (not is_typed(data[0]) or Path(data[0]).exists()):
        return data[0]
    return parse_typed(data)


def typed_list(text: str) -> list[float]:
    try:
        return [float(part) for part in text.replace(",", " ").split()]
    except ValueError:
        raise InputError(
            f"Cannot read {text!r} as numbers. Part them with commas: 3,5.5,0."
        ) from None


def typed_lists(data: list[str]) -> dict[str, list[float]] | None:
    """Read lists such as "3,5,0" and "New=4,0,1". None if the arguments are a file or counts."""
    from bestarm.tally import check_arms, lettered

    if flags := [text for text in data if text.startswith("--")]:
        raise InputError(f"There is no flag {flags[0]}. See --help.")
    parts = [text.rpartition("=") for text in data]
    if any("/" in numbers for _, _, numbers in parts) or data == ["-"]:
        return None
    if len(data) == 1 and ("," not in data[0] or Path(data[0]).exists()):
        return None
    if not any(name or len(typed_list(numbers)) > 1 for name, _, numbers in parts):
        return {"A": typed_list(",".join(data))}
    names = [
        name or letter for (name, _, _), letter in zip(parts, lettered(len(parts)), strict=True)
    ]
    check_arms(names)
    return {name: typed_list(numbers) for name, (_, _, numbers) in zip(names, parts, strict=True)}


def show(result: "Result", as_json: bool, report: str | None = None) -> None:
    if report is not None:
        from bestarm.reporting import pages

        pages.report(result, report)
        print(f"Wrote {printable(report)}.", file=sys.stderr)
    print(json.dumps(result.to_dict(), allow_nan=False) if as_json else result, flush=True)
