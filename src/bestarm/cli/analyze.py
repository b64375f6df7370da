"""bestarm analyze"""

import sys
from typing import TYPE_CHECKING, Any

import click

from bestarm.cli import common
from bestarm.cli.asking import with_answers
from bestarm.cli.common import flag
from bestarm.cli.flags import spec_flags, those_set
from bestarm.core.spec import NONE, spec_of
from bestarm.core.wording import printable

if TYPE_CHECKING:
    from bestarm.core.result import Result


@click.command()
@click.argument("data", nargs=-1, metavar="[FILE... | COUNTS...]")
@flag("--spec", "FILE.toml", "Run a saved analysis. Flags take precedence.")
@flag("--save-spec", "FILE.toml", "Save this analysis, guesses included.")
@common.report
@common.as_json
@spec_flags("reading", "tables", "metrics", "verdict")
def analyze(
    data: tuple[str, ...],
    spec: str | None,
    save_spec: str | None,
    report: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Say which arm won, by how much, and whether to trust that.

    Give CSV, TSV, xlsx, Parquet or JSON Lines; a folder or glob of them; - for standard input; or
    counts such as 120/2400 New=150/2380. What the data show is found without flags. Where they
    leave a doubt, it asks.
    """
    from bestarm import analysis

    saved, given = spec_of(spec, {}), those_set(flags)
    saved.updated(**given)  # a wrong flag is refused before a long read
    if not data and saved.data is None and sys.stdin and not sys.stdin.isatty():
        data = ("-",)
    source = common.source_of(list(data)) if data else None

    def work(**keywords: Any) -> "Result":
        whole = saved.updated(**keywords)
        if whole.by in (None, NONE):
            return analysis.analyze(source, spec=whole, save_spec=save_spec)
        return analysis.analyze_each(source, spec=whole, save_spec=save_spec)

    result = with_answers(work, given)
    if save_spec is not None:
        print(f"Wrote {printable(save_spec)}.", file=sys.stderr)
    common.show(result, as_json, report)
