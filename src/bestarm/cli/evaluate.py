"""bestarm evaluate"""

from typing import Any

import click

from bestarm.cli import common
from bestarm.cli.asking import with_answers
from bestarm.cli.common import flag
from bestarm.cli.flags import those_set
from bestarm.core.errors import as_fraction


@click.command(no_args_is_help=True)
@click.argument("data", nargs=-1, required=True, metavar="LOG...")
@flag("--policy", "NAME", "An arm, even, or the file of a rule or a bandit. Default: even.")
@flag("--arm", "COL", "The column of the chosen arms.")
@flag("--reward", "COL", "That of the rewards.")
@flag(
    "--probability",
    "COL",
    "That of the chances that the chosen arms had; or one for all, such as 0.5.",
)
@flag("--alpha", "LEVEL", "One less the level of the ranges. Default: 0.05.", default="0.05")
@common.report
@common.as_json
def evaluate(
    data: tuple[str, ...], alpha: str, report: str | None, as_json: bool, **flags: Any
) -> None:
    """Say what another policy would have earned.

    Give a bandit's log, with a row for each decision, or an export of bestarm serve.
    """
    from bestarm.targeting.evaluation import evaluate as work_out

    source, level = common.source_of(list(data)), as_fraction(alpha, "--alpha")
    found = with_answers(lambda **given: work_out(source, alpha=level, **given), those_set(flags))
    common.show(found, as_json, report)
