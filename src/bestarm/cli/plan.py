"""bestarm plan"""

from functools import partial
from typing import TYPE_CHECKING, Any

import click

from bestarm.cli import common
from bestarm.cli.asking import with_answers
from bestarm.cli.common import flag, switch
from bestarm.cli.flags import flag_of, spec_flags, those_set
from bestarm.core.errors import InputError

if TYPE_CHECKING:
    from bestarm.core.result import Result

_FOR_BOTH = ("lift", "per_arm", "power", "alpha", "alternative")
_FOR_PLANS = (
    "sd", "arms", "split", "lower_is_better", "daily", "days", "method", "one_sided",
    "not_worse_than", "history",
)  # fmt: skip
_FOR_RESAMPLING = ("test", "box", "effect", "n_simulations", "rng", "workers")


@click.command(no_args_is_help=True)
@flag("--baseline", "RATE", "The control's rate, such as 2%; or its mean, with --sd.")
@flag("--lift", "LIFT", "The least relative change that matters, such as 20%.")
@flag("--target", "RATE", "Instead of --lift, the better arm's rate or mean.")
@flag("--per-arm", "N", "Visitors an arm. Give it to solve for power or lift.")
@flag("--power", "CHANCE", "The chance of finding the lift. Default: 80%.")
@flag("--sd", "X", "The standard deviation of one visitor's value.", type=float)
@flag("--arms", "N", "How many arms, with the control. Default: 2.")
@flag("--split", "90/10", "An uneven split, the control first.")
@flag("--alternative", "two-sided|greater|less", "Default: two-sided.")
@switch("--one-sided", "Test only in the direction of the lift.")
@switch("--lower-is-better", "Solve for a drop.")
@flag("--daily", "N", "Visitors a day, over all arms.")
@flag("--days", "N", "Instead of --per-arm, how long the test can run.")
@flag("--from past", "FILE", "Take the baseline, spread and traffic from past data.")
@flag("--method", "formula", "Insist on the textbook formula.")
@flag(
    "--test",
    "NAME",
    "Find this test's power by resampling: permutation, z, welch, chi-square or fisher.",
)
@flag("--box", "3,0,5", "Outcomes to resample; give it twice for two boxes.", multiple=True)
@flag("--effect", "X", "For resampling: an amount to add to each outcome.", type=float)
@flag("--n-simulations", "N", "For resampling. Default: 10000.", default=10_000)
@common.rng
@common.workers
@common.report
@common.as_json
@spec_flags("reading", "tables", "covariate", "guardrails", "alpha", "not_worse_than", "history")
def plan(
    baseline: str | None,
    target: str | None,
    past: str | None,
    report: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Say how many visitors and days a test needs.

    Of size, lift, power and alpha, the one that you leave out is solved for.
    """
    from bestarm import planning

    shared = _taken(flags, _FOR_BOTH)
    for_plans = _taken(flags, _FOR_PLANS)
    for_resampling = _taken(flags, _FOR_RESAMPLING)
    reading = those_set(flags)
    source = None if past is None else common.source_of([past])
    result: Result
    if for_resampling.keys().isdisjoint({"test", "box", "effect"}):
        if for_plans.pop("one_sided", False):
            shared.setdefault("alternative", "one-sided")
        work = partial(planning.plan, baseline, target, past=source, **shared, **for_plans)
        result = with_answers(work, reading)
    else:
        _refuse_for_resampling(for_plans)
        boxes = _past_box(source, reading)
        typed = map(common.typed_list, for_resampling.pop("box", ()))
        boxes += [box for box in (baseline, *typed, target) if box is not None]
        if not 1 <= len(boxes) <= 2:
            raise InputError(
                "Resampling takes one or two boxes. For example: --baseline 20% --target 33% "
                "--per-arm 25 --test z."
            )
        second = boxes[1] if len(boxes) == 2 else None
        for_resampling.setdefault("test", "permutation")
        result = planning.power(boxes[0], second, **shared, **for_resampling)
    common.show(result, as_json, report)


def _taken(flags: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """Remove these flags, and return those of them that were given."""
    taken = those_set({name: flags.pop(name) for name in names})
    return {name: value for name, value in taken.items() if value is not False}


def _refuse_for_resampling(for_plans: dict[str, Any]) -> None:
    for name in for_plans:
        mend = "Use --alternative greater" if name == "one_sided" else "Drop it, or drop --test"
        raise InputError(f"{flag_of(name)} does not apply to resampling. {mend}.")


def _past_box(source: Any, reading: dict[str, Any]) -> list[Any]:
    from bestarm.planning.past import read_past

    if source is None:
        return []
    past = with_answers(partial(read_past, source), reading)
    if past.clusters or past.guardrails:
        raise InputError("Resampling takes single visitors, and one metric. Drop --test.")
    if past.sd is not None and past.box.values is None:
        raise InputError(
            "Resampling needs a row per visitor, and this file has only means. Drop --test."
        )
    return [past.box.mean if past.box.values is None else past.box.values]
