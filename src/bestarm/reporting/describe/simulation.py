"""A simulation."""

import math

from bestarm.core.wording import decimals, listing, number, percent, plural
from bestarm.reporting.blocks import Block, Facts, Grid
from bestarm.simulation import PolicyRuns, Simulation
from bestarm.simulation.results import Average


def simulation(result: Simulation) -> list[Block]:
    weights = {1: "after every trial", "growing": "in periods that grow"}.get(
        result.refresh, f"every {result.refresh} trials"
    )
    setup = [
        f"{plural(result.runs, 'run')} of {plural(result.trials, 'trial')}, with weights refreshed "
        f"{weights}. ± is the standard error of a mean over runs.",
        *result.notes,
    ]
    terms = "Regret is the reward lost by not always playing the best arm. "
    if result.lower_is_better:
        terms = "Lower is better, so regret is what the best arm would have avoided. "
    terms += "Found is how often that arm leads at the end."
    blocks: list[Block] = [headline(result), _policies(list(result.values()), result.cost > 0)]
    if result.refresh != 1:
        blocks.append(_verdicts(result))
    return [*blocks, *_arms(result), Facts({"Setup": setup, "Terms": [terms]})]


def headline(result: Simulation) -> str:
    ranked = sorted(result.values(), key=lambda runs: runs.summary["regret"].mean)
    best, worst = (runs.summary for runs in (ranked[0], ranked[-1]))
    earned = f"{number(best['reward'].mean)} in {plural(result.trials, 'trial')}"
    verb, worse = "earns", "less"
    if result.lower_is_better:
        verb, worse = "incurs", "more"
    if len(ranked) == 1:
        regret = number(best["regret"].mean, 3)
        return f"{ranked[0].name} {verb} {earned}, {regret} {worse} than the best arm would."
    # Regret leaves out the luck of the rewards, so its gaps are the surer ones.
    leaders = [runs.name for runs in ranked if not _is_behind(runs, ranked[0], result.trials)]
    if len(leaders) == len(ranked):
        return f"These runs do not tell the policies apart: each {verb} about {earned}."
    does = "avoid" if result.lower_is_better else "gain"
    opening = f"The policy {leaders[0]} {does}s the most"
    if len(leaders) > 1:
        opening = f"The policies {listing(leaders)} {does} the most, and these runs do not tell them apart"
    least, most = (_amount(own["regret"]).partition(" ")[0] for own in (best, worst))
    return (
        f"{opening}: in {plural(result.trials, 'trial')}, the regret of {leaders[0]} is {least}, "
        f"against {most} for {ranked[-1].name}."
    )


def _is_behind(runs: PolicyRuns, best: PolicyRuns, trials: int) -> bool:
    own, least = runs.summary["regret"], best.summary["regret"]
    by_chance = 2 * math.hypot(own.standard_error, least.standard_error)
    return bool(own.mean - least.mean > by_chance + 1e-9 * trials)


def _policies(policies: list[PolicyRuns], with_cost: bool = False) -> Grid:
    rows = []
    for runs in policies:
        summary = runs.summary
        cost, reward = summary["cost"].mean, summary["reward"].mean
        costs = [number(cost, 3), number(cost / reward, 3) if reward > 0 else "-"]
        amounts = [_amount(summary[key]) for key in ("reward", "regret")]
        per_trial = number(summary["return_per_trial"].mean, 3)
        rows.append(
            [runs.name, *amounts, per_trial, *costs * with_cost, _share(summary["found_best"])]
        )
    header = [
        "Policy",
        "Reward",
        "Regret",
        "Per trial",
        *["Cost", "Per reward"] * with_cost,
        "Found",
    ]
    return Grid(header, rows)


def _verdicts(result: Simulation) -> Grid:
    rows = [
        [
            name,
            _share(runs.summary["verdict"]),
            _share(runs.summary["wrong_verdict"]),
            _amount(runs.summary["verdict_at"]),
        ]
        for name, runs in result.items()
    ]
    return Grid(["Policy", "Winner named", "Wrongly", "After trials, if named"], rows)


def _arms(result: Simulation) -> list[Block]:
    def write(value: float) -> str:
        return "-" if math.isnan(value) else percent(value, 3) if result.is_rate else number(value)

    rows = [
        [
            arm,
            write(result.true_rates[at]),
            *(
                f"{runs.summary['trials_per_arm'].mean[at]:,.0f}: {write(runs.summary['estimates'].mean[at])}"
                for runs in result.values()
            ),
        ]
        for at, arm in enumerate(result.arms)
    ]
    header = ["Arm", "True at the end" if result.rates_change else "True", *result]
    return ["Trials of each arm, and the mean seen in them:", Grid(header, rows)]


def _amount(average: Average) -> str:
    if math.isnan(average.mean):
        return "-"
    error = 0 if math.isnan(average.standard_error) else average.standard_error
    places = min(
        decimals(error or average.mean, 1 if error else 3),
        2 + decimals(max(abs(average.mean), 0.01), 1),
    )
    return f"{average.mean:,.{places}f}" + (
        f" ± {error:,.{places}f}" if round(error, places) else ""
    )


def _share(average: Average) -> str:
    error = f" ± {100 * average.standard_error:.1f}" if average.standard_error > 0 else ""
    return f"{100 * average.mean:.1f}{error}%"


DESCRIBERS = {Simulation: simulation, PolicyRuns: lambda runs: [_policies([runs])]}
