"""bestarm plan"""

from functools import partial
from typing import Annotated, Any

from bestarm.cli import common
from bestarm.cli.asking import with_answers
from bestarm.cli.common import option
from bestarm.cli.flags import spec_flags
from bestarm.core.errors import InputError

_FOR_PLANS = ("sd", "arms", "split", "lower_is_better", "daily", "days", "method")
_FOR_BOTH = ("lift", "per_arm", "power", "alpha", "alternative")


@spec_flags("reading", "covariate")
def plan(
    baseline: Annotated[
        str | None, option("The control's rate, such as 2%; or its mean, with --sd.", "RATE")
    ] = None,
    lift: Annotated[
        str | None, option("The least relative change that matters, such as 20%.", "LIFT")
    ] = None,
    target: Annotated[
        str | None, option("Instead of --lift, the better arm's rate or mean.", "RATE")
    ] = None,
    per_arm: Annotated[
        int | None, option("Visitors an arm. Give it to solve for power or lift.", "N")
    ] = None,
    power: Annotated[
        str | None, option("The chance of finding the lift. Default: 80%.", "CHANCE")
    ] = None,
    alpha: common.Alpha = None,
    sd: Annotated[
        float | None, option("The standard deviation of one visitor's value.", "X")
    ] = None,
    arms: Annotated[int | None, option("How many arms, with the control. Default: 2.", "N")] = None,
    split: Annotated[str | None, option("An uneven split, the control first.", "90/10")] = None,
    alternative: Annotated[
        str | None, option("Default: two-sided.", "two-sided|greater|less")
    ] = None,
    one_sided: Annotated[
        bool, option("Test only in the direction of the lift.", None, "--one-sided")
    ] = False,
    lower_is_better: Annotated[
        bool, option("Solve for a drop.", None, "--lower-is-better")
    ] = False,
    daily: Annotated[float | None, option("Visitors a day, over all arms.", "N")] = None,
    days: Annotated[
        int | None, option("Instead of --per-arm, how long the test can run.", "N")
    ] = None,
    past: Annotated[
        str | None,
        option("Take the baseline, spread and traffic from past data.", "FILE", "--from"),
    ] = None,
    method: Annotated[str | None, option("Insist on the textbook formula.", "formula")] = None,
    test: Annotated[
        str | None,
        option(
            "Find this test's power by resampling: permutation, z, welch, chi-square or fisher.",
            "NAME",
        ),
    ] = None,
    box: Annotated[
        list[str] | None, option("Outcomes to resample; give it twice for two boxes.", "3,0,5")
    ] = None,
    effect: Annotated[
        float | None, option("For resampling: an amount to add to each outcome.", "X")
    ] = None,
    n_simulations: Annotated[int, option("For resampling. Default: 10000.", "N")] = 10_000,
    rng: common.Rng = 0,
    workers: common.Workers = None,
    report: common.Report = None,
    as_json: common.Json = False,
    **reading: Any,
) -> None:
    """Say how many visitors and days a test needs.

    Of size, lift, power and alpha, the one that you leave out is solved for.
    """
    flags = dict(locals())
    from bestarm import planning

    given = {
        name: flags[name]
        for name in (*_FOR_BOTH, *_FOR_PLANS)
        if flags[name] is not None and flags[name] is not False
    }
    source = None if past is None else common.source_of([past])
    if test is None and not box and effect is None:
        sides: dict[str, Any] = {"alternative": "one-sided"} if one_sided else {}
        work = partial(planning.plan, baseline, target, past=source, **(sides | given))
        common.show(with_answers(work, reading), as_json, report)
        return
    if misplaced := [name for name in (*_FOR_PLANS, "one_sided") if flags[name]]:
        mend = (
            "Use --alternative greater"
            if misplaced[0] == "one_sided"
            else "Drop it, or drop --test"
        )
        raise InputError(
            f"--{misplaced[0].replace('_', '-')} does not apply to resampling. {mend}."
        )
    boxes: list[Any] = [
        *_past_box(source, reading),
        *filter(None, [baseline]),
        *map(common.typed_list, box or []),
        *filter(None, [target]),
    ]
    if not 1 <= len(boxes) <= 2:
        raise InputError(
            "Resampling takes one or two boxes. For example: --baseline 20% --target 33% "
            "--per-arm 25 --test z."
        )
    options: dict[str, Any] = {
        "test": test or "permutation",
        "n_simulations": n_simulations,
        "rng": rng,
        "workers": workers,
    }
    second = boxes[1] if len(boxes) == 2 else None
    common.show(
        planning.power(boxes[0], second, effect=effect, **options, **given), as_json, report
    )


def _past_box(source: Any, reading: dict[str, Any]) -> list[Any]:
    from bestarm.planning.past import read_past

    if source is None:
        return []
    past = with_answers(partial(read_past, source), reading)
    if past.sd is not None and past.box.values is None:
        raise InputError(
            "Resampling needs a row per visitor, and this file has only means. Drop --test."
        )
    return [past.box.mean if past.box.values is None else past.box.values]
