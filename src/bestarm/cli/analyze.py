"""bestarm analyze"""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bestarm.cli import common
from bestarm.cli.asking import with_answers
from bestarm.cli.common import option
from bestarm.cli.flags import spec_flags
from bestarm.core.spec import NONE, spec_of
from bestarm.core.wording import printable

if TYPE_CHECKING:
    from bestarm.core.result import Result


@spec_flags("reading", "metrics", "verdict")
def analyze(
    data: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE... | COUNTS...",
            help="CSV, TSV, xlsx, Parquet or JSON Lines; a folder or glob of them; - for standard "
            "input; or counts such as 120/2400 New=150/2380.",
        ),
    ] = None,
    spec: Annotated[
        str | None, option("Run a saved analysis. Flags take precedence.", "FILE.toml")
    ] = None,
    save_spec: Annotated[
        str | None, option("Save this analysis, guesses included.", "FILE.toml")
    ] = None,
    report: common.Report = None,
    as_json: common.Json = False,
    **given: Any,
) -> None:
    """Say which arm won, by how much, and whether to trust that.

    What the data show is found without flags. Where they leave a doubt, it asks.
    """
    from bestarm import analysis

    saved = spec_of(spec, {})
    saved.updated(**given)  # a wrong flag is refused before a long read
    if not data and saved.data is None and sys.stdin and not sys.stdin.isatty():
        data = ["-"]
    source = common.source_of(data) if data else None

    def work(**keywords: Any) -> "Result":
        whole = saved.updated(**keywords)
        if whole.by in (None, NONE):
            return analysis.analyze(source, spec=whole, save_spec=save_spec)
        return analysis.analyze_each(source, spec=whole, save_spec=save_spec)

    result = with_answers(work, given)
    if save_spec is not None:
        print(f"Wrote {printable(save_spec)}.", file=sys.stderr)
    common.show(result, as_json, report)
