"""Options and output that the commands share."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from bestarm.reading import Options
    from bestarm.result import Result


def option(text: str, metavar: str | None = None, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


Json = Annotated[bool, option("Print one JSON document instead of text.", None, "--json")]
Alpha = Annotated[str, option("The accepted risk of a wrong winner. Default: 0.05.", "LEVEL")]
Rng = Annotated[
    int, option("The seed of the random numbers. Default: 0.", "SEED", "--rng", "--seed")
]
Workers = Annotated[int | None, option("How many threads to use. Default: one per core.", "N")]
ArmColumn = Annotated[str | None, option("The column that names the arm.", "COL")]
VisitorsColumn = Annotated[str | None, option("The column that counts visitors.", "COL")]
ConversionsColumn = Annotated[str | None, option("The column of counts, or of yes/no.", "COL")]
ValueColumn = Annotated[str | None, option("The column of values, such as revenue.", "COL")]
UnitColumn = Annotated[str | None, option("The column of visitor IDs, or none.", "COL")]
TimeColumn = Annotated[str | None, option("The column of dates or periods, or none.", "COL")]
Cumulative = Annotated[
    bool | None,
    option("Whether the rows are running totals.", None, "--cumulative/--no-cumulative"),
]
Blank = Annotated[str | None, option("What a blank outcome means.", "zero|skip")]
Decimal = Annotated[str | None, option("The decimal mark, if it is in doubt.", "point|comma")]
Rate = Annotated[str | None, option("What a rate such as 0.52 is.", "percentage|fraction")]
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


def show(result: "Result", as_json: bool) -> None:
    print(json.dumps(result.to_dict(), allow_nan=False) if as_json else result, flush=True)
