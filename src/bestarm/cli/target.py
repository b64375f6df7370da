"""bestarm target"""

import sys
from contextlib import suppress
from typing import Any

import click

from bestarm.cli import common
from bestarm.cli.asking import with_answers
from bestarm.cli.common import flag
from bestarm.cli.flags import spec_flags, those_set
from bestarm.core.errors import InputError
from bestarm.core.wording import printable

_OF_THE_SPEC = (
    "arm", "conversions", "value", "unit", "time", "cluster", "exclude", "sheet", "blank", "decimal",
    "split", "alpha", "lower_is_better", "higher_is_better",
)  # fmt: skip


@click.command(no_args_is_help=True)
@click.argument("data", nargs=-1, required=True, metavar="FILE...")
@flag("--features", "COL,COL", "What a rule may go by. Default: all but IDs, dates and outcomes.")
@flag(
    "--cost",
    "ARM=0.4",
    "What an arm costs a person, in the outcome's unit. Repeat it.",
    multiple=True,
)
@flag("--save-rule", "FILE.json", "Save the rule.", callback=common.ending_in(".json"))
@flag(
    "--sql",
    "DIALECT",
    "Print only the rule, as SQL: standard, postgres, mysql, bigquery and so on.",
)
@common.rng
@common.report
@common.as_json
@spec_flags(*_OF_THE_SPEC)
def target(
    data: tuple[str, ...],
    cost: tuple[str, ...],
    save_rule: str | None,
    sql: str | None,
    report: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Say whether different people should get different arms, and by what rule.

    Give a finished randomized test, with a row for each person and what was known of them before.
    """
    from bestarm.targeting.target import target as find

    source, costs = common.source_of(list(data)), dict(map(_cost_of, cost))
    found = with_answers(lambda **given: find(source, costs=costs, **given), those_set(flags))
    expression = sql and found.rule.to_sql(None if sql == "standard" else sql)
    if save_rule is not None:
        found.rule.save(save_rule)
        print(f"Wrote {printable(save_rule)}.", file=sys.stderr)
    common.show(found, as_json, report, instead=expression and printable(expression))


def _cost_of(text: str) -> tuple[str, float]:
    arm, _, amount = text.rpartition("=")
    with suppress(ValueError):
        if arm:
            return arm, float(amount.replace(",", "."))
    raise InputError(f"--cost is {text!r}. Write it as an arm and an amount: mail=0.4.")
