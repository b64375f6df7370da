"""The `bestarm` command."""

import gc
import io
import os
import sys

import click

from bestarm import __version__
from bestarm.cli.analyze import analyze
from bestarm.cli.evaluate import evaluate
from bestarm.cli.flags import as_flag
from bestarm.cli.plan import plan
from bestarm.cli.serve import serve
from bestarm.cli.simulate import simulate
from bestarm.cli.target import target
from bestarm.cli.test import test
from bestarm.core.errors import InputError
from bestarm.core.options import spelled_by
from bestarm.core.wording import printable


@click.group(
    commands=[analyze, test, plan, simulate, target, evaluate, serve],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, message="bestarm %(version)s", help="Show the version.")
def app() -> None:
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
