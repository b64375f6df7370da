"""The `bestarm` command."""

import gc
import io
import os
import sys
from typing import Annotated

import typer

from bestarm import __version__
from bestarm.cli.analyze import analyze
from bestarm.cli.flags import as_flag
from bestarm.cli.plan import plan
from bestarm.cli.serve import serve
from bestarm.cli.simulate import simulate
from bestarm.cli.test import test
from bestarm.core.errors import InputError
from bestarm.core.options import spelled_by
from bestarm.core.wording import printable

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(analyze)
# A list of numbers may begin with a minus sign, which would otherwise read as a flag.
app.command(no_args_is_help=True, context_settings={"ignore_unknown_options": True})(test)
app.command(no_args_is_help=True)(plan)
app.command(no_args_is_help=True)(simulate)
app.command()(serve)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"bestarm {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Plan, run and decide online experiments."""


@spelled_by(as_flag)
def run(arguments: list[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    try:
        app(arguments, prog_name="bestarm")
    except InputError as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        return 2
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0


def main() -> None:
    # The matrices here are small, and starting a thread pool for them takes longer than they do.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    status = run()
    gc.freeze()  # spares a last collection on the way out
    sys.exit(status)
