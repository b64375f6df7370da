"""bestarm analyze"""

import sys
from typing import Annotated, Any

import typer

from bestarm.cli import common
from bestarm.cli.common import option
from bestarm.core.errors import InputError


@common.reads_files
def analyze(
    data: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="FILE | COUNTS...",
            help="CSV, TSV, xlsx, Parquet or JSON Lines; a folder or glob of them; - for standard "
            "input; or counts such as "
            "120/2400 New=150/2380.",
        ),
    ] = None,
    by: Annotated[str | None, option("Analyze each test that this column names.", "COL")] = None,
    metrics: Annotated[
        list[str] | None,
        option(
            "A further metric, such as revenue or revenue/orders. Repeat it for more.",
            "COL",
            "--metric",
            "--metrics",
        ),
    ] = None,
    guardrails: Annotated[
        list[str] | None,
        option(
            "A metric that must not get worse. COL:lower if less is better.",
            "COL",
            "--guardrail",
            "--guardrails",
        ),
    ] = None,
    covariate: common.Covariate = None,
    segment: Annotated[
        str | None, option("Test whether the lift differs by this column.", "COL")
    ] = None,
    cap: Annotated[
        str | None, option("Cap values at this percentile of all arms.", "99.9%")
    ] = None,
    control: Annotated[str | None, option("The arm to compare the others with.", "ARM")] = None,
    split: Annotated[
        str | None,
        option("The planned split, control first, or platform if one chose it.", "90/10|platform"),
    ] = None,
    alpha: common.Alpha = None,
    margin: Annotated[str | None, option("A lift too small to matter, such as 2%.", "LIFT")] = None,
    lower_is_better: Annotated[
        bool, option("The lowest outcome wins.", None, "--lower-is-better")
    ] = False,
    sequential: Annotated[
        bool, option("Use the rule that allows checking every day.", None, "--sequential")
    ] = False,
    goal: Annotated[
        str | None,
        option("Run a bandit by hand: give the split to use next.", "decide|earn"),
    ] = None,
    report: common.Report = None,
    as_json: common.Json = False,
    **reading: Any,
) -> None:
    """Say which arm won, by how much, and whether to trust that.

    Columns are found by themselves; the flags are for when that is in doubt.
    """
    keywords: dict[str, Any] = dict(locals())
    del keywords["data"], keywords["as_json"], keywords["report"], keywords["reading"]
    from bestarm import analysis

    if not data and sys.stdin.isatty():
        raise InputError("There is nothing to analyze. Give a file, or counts: 120/2400 150/2380.")
    source = common.source_of(data or ["-"])
    run = analysis.analyze if by in (None, "none") else analysis.analyze_each
    common.show(run(source, **keywords, **reading), as_json, report)
