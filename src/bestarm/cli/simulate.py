"""bestarm simulate"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from bestarm.cli import common
from bestarm.cli.asking import with_answers
from bestarm.cli.common import flag
from bestarm.cli.flags import spec_flags, those_set
from bestarm.core.errors import InputError, as_fraction, check_choice, check_number
from bestarm.core.spec import Spec
from bestarm.core.wording import printable

_POLICIES = ("even", "thompson", "greedy", "ucb", "earn", "decide", "contextual")


@click.command(no_args_is_help=True)
@click.argument("data", nargs=-1, required=True, metavar="RATES... | FILE")
@flag(
    "--policy",
    "NAME",
    f"A policy to play: {', '.join(_POLICIES)}; greedy:0.2 sets epsilon. Repeat the flag or use "
    "commas. Default: even,thompson,earn,decide.",
    multiple=True,
)
@flag("--trials", "N", "The length of a run. Default: your own test's.")
@flag("--runs", "N", "How many runs to average. Default: 200.", default=200)
@flag(
    "--refresh",
    "N|growing",
    "Trials between changes of weights. Default: 1, or growing with earn or decide.",
)
@flag("--half-life", "N", "Forget: old data halves in weight every N trials.")
@flag("--drift-to", "3%,2%", "Rates that the arms reach by the end.")
@flag("--switch", "500:3%,2%", "New rates from a trial on.", multiple=True)
@flag("--join", "ARM:500", "An arm that is there only from a trial on.", multiple=True)
@flag("--shares", "60,40", "The segments' shares of the visitors. Default: even.")
@flag("--cost", "X", "The cost of one trial.", default=0.0)
@flag(
    "--animate",
    "FILE.gif|FILE.html",
    "Also draw one run of the last policy, as a GIF or as a page with a slider.",
    callback=common.ending_in(".gif", ".html", ".htm"),
)
@common.rng
@common.workers
@common.report
@common.as_json
@spec_flags("reading", "alpha", "lower_is_better", "higher_is_better")
def simulate(
    data: tuple[str, ...],
    policy: tuple[str, ...],
    trials: int | None,
    runs: int,
    refresh: str | None,
    half_life: float | None,
    drift_to: str | None,
    switch: tuple[str, ...],
    join: tuple[str, ...],
    shares: str | None,
    cost: float,
    animate: str | None,
    rng: int,
    workers: int | None,
    report: str | None,
    as_json: bool,
    alpha: str | None,
    **reading: Any,
) -> None:
    """Say what each bandit policy would earn, over many runs.

    Give each arm's true rate, such as 2% New=3%; or a test of your own, as a file or as counts.
    For a world with segments, give the rates of each: phone:2%,3% desk:3%,2%.
    """
    from bestarm import simulation
    from bestarm.analysis.run import read_outcome

    if report and animate and Path(report).resolve() == Path(animate).resolve():
        raise InputError("--report and --animate name the same file. Give each its own.")
    changes: dict[str, Any] = {
        "drift_to": None if drift_to is None else _rates(drift_to),
        "switch": {_whole(at): _rates(new) for at, _, new in (x.partition(":") for x in switch)},
        "joins": {name: _whole(at) for name, _, at in (x.rpartition(":") for x in join)},
    }
    source: Any
    notes: tuple[str, ...] = ()
    if has_segments := bool(segments := _typed_segments(data)):
        sizes = None if shares is None else common.typed_list(shares.replace("%", ""))
        source = replace(simulation.Environment.of_segments(segments, sizes), **changes)
        lower_is_better = bool(reading["lower_is_better"])
    elif (rates := _typed_rates(list(data))) is not None:
        source = simulation.Environment(rates, **changes)
        lower_is_better = bool(reading["lower_is_better"])
    else:
        opened = common.source_of(list(data))
        source, lower_is_better, notes = with_answers(
            lambda **keywords: read_outcome(opened, Spec(**keywords)), those_set(reading)
        )
        if any(changes.values()):
            trials = int(source.visitors.sum()) if trials is None else trials
            source = replace(simulation.Environment.of_tally(source), **changes)
    period = refresh if refresh in (None, "growing") else _whole(refresh)
    usual = "even,thompson" + (",contextual" if has_segments else ",earn,decide" * (period != 1))
    names = ",".join(policy or [usual]).split(",")
    if period is None and not {"earn", "decide"} & set(names):
        period = 1
    result = simulation.simulate(
        source,
        {name: _policy(name, half_life, period == 1 and not join) for name in names},
        trials=trials,
        runs=runs,
        refresh=period,
        cost=cost,
        alpha=as_fraction(alpha or 0.05, "--alpha"),
        lower_is_better=lower_is_better,
        history=animate is not None,
        rng=rng,
        workers=workers,
    )
    common.show(replace(result, notes=(*result.notes, *notes)), as_json, report)
    if animate is not None:
        from bestarm.reporting import animation

        animation.animate(result, animate)
        print(f"Wrote {printable(animate)}.", file=sys.stderr)


def _typed_segments(data: tuple[str, ...]) -> dict[str, Any]:
    """Rates with no names go by their places. There are no segments unless every argument is one."""
    segments = {}
    for name, _, text in (own.partition(":") for own in data):
        if not (text and (rates := _typed_rates([text]))):
            return {}
        segments[name] = rates if "=" in text else list(rates.values())
    return segments


def _typed_rates(data: list[str]) -> dict[str, float] | None:
    parts = [part.rpartition("=") for text in data for part in text.split(",") if part]
    if not all(rate.strip("+-%").replace(".", "", 1).isdecimal() for _, _, rate in parts):
        return None
    names = common.typed_names([name for name, _, _ in parts])
    return dict(zip(names, _rates(",".join(rate for _, _, rate in parts)), strict=True))


def _rates(text: str) -> list[float]:
    return [as_fraction(part, "A rate", bare_limit=1 + 1e-12) for part in text.split(",")]


def _whole(text: str) -> int:
    if not text.isdecimal():
        raise InputError(
            f"{text!r} is not a number of trials. See bestarm simulate --help for examples."
        )
    return int(text)


def _policy(text: str, half_life: float | None, by_trial: bool) -> Any:
    from bestarm import policies

    name, _, epsilon = text.partition(":")
    if check_choice(name, "--policy", _POLICIES) == "greedy":
        share = as_fraction(epsilon or 0.1, "epsilon", bare_limit=1 + 1e-12)
        return policies.EpsilonGreedy(check_number(share, "epsilon", 0, 1), half_life)
    if epsilon:
        raise InputError(f"The policy {name} takes no setting. Write --policy {name}.")
    if name == "contextual":
        from bestarm.targeting.bandit import ContextualBandit

        return ContextualBandit
    if name == "even":
        return policies.RoundRobin() if by_trial else policies.Uniform()
    kinds = {
        "thompson": policies.Thompson,
        "ucb": policies.UCB,
        "earn": policies.Earn,
        "decide": policies.Decide,
    }
    return kinds[name](half_life=half_life)
