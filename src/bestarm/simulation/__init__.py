"""Compare policies over many simulated runs."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from itertools import islice, pairwise
from typing import Any

import numpy as np

from bestarm.analysis import Analysis
from bestarm.analysis.run import outcome_of
from bestarm.core.arrays import Floats, Seed
from bestarm.core.errors import InputError, check_number, check_whole
from bestarm.core.options import option
from bestarm.core.parallel import run_jobs
from bestarm.core.tally import Tally
from bestarm.policies import Policy, Thompson, Uniform, check_policy, traits_of
from bestarm.policies.allocation import check_refresh
from bestarm.reading.sources.counts import tally_of_pairs
from bestarm.simulation.by_segment import is_contextual
from bestarm.simulation.environment import Environment, best_totals
from bestarm.simulation.job import Job
from bestarm.simulation.results import PolicyRuns, Simulation
from bestarm.simulation.setup_notes import changes_in, half_lives_of
from bestarm.simulation.summary import run_block, summarize
from bestarm.stats.inputs import as_generator

__all__ = ["Environment", "PolicyRuns", "Simulation", "simulate"]

MAX_RUNS, MAX_TRIALS, MAX_HISTORY = 10**7, 10**12, 10**8


def simulate(
    rates: Any,
    policies: Mapping[str, Policy] | Sequence[Policy] | Policy | None = None,
    *,
    trials: int | None = None,
    runs: int = 1000,
    refresh: int | str | None = None,
    cost: float = 0.0,
    alpha: float = 0.05,
    lower_is_better: bool | None = None,
    history: bool = False,
    rng: Seed = None,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = True,
) -> Simulation:
    """Play each policy many times against known rates.

    Args:
        rates: The arms' rates, as a list or by name; an `Environment`; or a test of your own, as
            a path, counts, a `Tally` or an `Analysis`, whose observed means are taken as true.
        policies: The policies by name. By default, an even split and Thompson sampling. A world
            with segments also takes the class `ContextualBandit`, and plays it by default.
        trials: The length of a run. By default, that of your own test.
        runs: How many times to play each policy.
        refresh: The trials between changes of the weights, or "growing" for a `Bandit`'s periods.
            By default it is 1 if all policies are textbook ones. With 1 no verdict ever comes.
        cost: The cost of one trial.
        alpha: The sequential rule's risk of a wrong winner.
        lower_is_better: Whether to seek the lowest rate. By default, only if your own test does.
        history: Whether to keep every trial of each policy's first run.
        rng: A seed or a Generator. It gives the same result for any `workers` or `executor`.
        workers: How many threads to use. By default, one per core.
        executor: Where to run instead of threads, such as a Dask client's `get_executor()`.
        progress: Whether a long simulation shows a bar in a terminal or a notebook.

    Examples:
        >>> sim = simulate([0.1, 0.3], {"even": Uniform(), "ts": Thompson()}, trials=240, rng=0)
        >>> bool(sim["ts"].regret.mean() < sim["even"].regret.mean() / 3)
        True
    """
    environment, tally, seeks_lowest = _environment(rates, lower_is_better)
    if trials is None and tally is None:
        raise InputError(
            f"The length of a run is missing. Give it, as in {option('trials', 1000)}."
        )
    trials = check_whole(
        tally.visitors.sum() if tally and trials is None else trials, "trials", 1, MAX_TRIALS
    )
    runs, cost = check_whole(runs, "runs", 1, MAX_RUNS), check_number(cost, "cost", 0)
    alpha = check_number(alpha, "alpha", 0, 0.5, ends=False)
    if history and trials > MAX_HISTORY:
        raise InputError(f"A history holds at most {MAX_HISTORY:,} trials. Simulate fewer.")
    named = _named(policies)
    if policies is None and environment.segments:
        from bestarm.targeting.bandit import ContextualBandit

        named["contextual"] = ContextualBandit  # type: ignore[assignment]
    have_steps = all(traits_of(own).step or is_contextual(own) for own in named.values())
    period = 1 if refresh is None and have_steps else check_refresh(refresh)
    if late := [at for at in (*environment.joins.values(), *environment.switch) if at >= trials]:
        raise InputError(
            f"A change is set for trial {late[0]:,}, after the last. Raise {option('trials')}."
        )
    stages, arms = environment.stages(trials), environment.arms
    if any(len(stage.base) not in (1, runs) for stage in stages):
        raise InputError(f"The rates need one row, or a row for each of the {runs:,} runs.")
    true_rates = stages[-1].base.mean(axis=0) + stages[-1].slope * (trials - 1)
    if seeks_lowest:
        stages = [stage.mirrored(environment.is_rate) for stage in stages]
    points = min(max(trials // (16 * len(arms) + 32), 10), 100)  # recording costs an arm a point
    marks = np.unique(np.ceil(np.arange(1, points + 1) * trials / points).astype(np.int64))
    best, noise = best_totals(stages, marks), None if environment.is_rate else environment.noise
    if segments := environment.segments:
        segments = segments._replace(rates=1 - segments.rates) if seeks_lowest else segments
        best = np.outer(marks, segments.shares @ segments.rates.max(axis=1)).astype(np.float64)
    entropy = as_generator(rng).integers(2**63, size=2).tolist()

    plans: dict[str, list[partial[Any]]] = {}
    for name, policy in named.items():
        if not is_contextual(policy):
            check_policy(policy, period)
        elif segments is None:
            raise InputError(f"The policy {name} needs segments. Give each its own rates.")
        plans[name] = []
        is_compiled = period == 1 and traits_of(policy).step is not None
        for at, block in enumerate(_blocks(runs, len(arms), is_compiled)):
            own = [stage._replace(base=_rows(stage.base, block)) for stage in stages]
            seed = np.random.SeedSequence(entropy, spawn_key=(at,))
            size, keeps = block.stop - block.start, history and at == 0
            job = Job(
                policy,
                arms,
                own,
                noise,
                marks,
                size,
                period,
                alpha,
                keeps,
                seed,
                seeks_lowest,
                segments,
            )
            plans[name].append(partial(run_block, job, _rows(best.T, block).T))
    jobs = [job for plan in plans.values() for job in plan]
    blocks = iter(list(run_jobs(jobs, workers, executor, "Simulating" if progress else None)))
    results = {
        name: summarize(name, plan[0].args[0], list(islice(blocks, len(plan))), cost)
        for name, plan in plans.items()
    }
    notes = (*changes_in(environment), *half_lives_of(named), *_notes(tally, environment, period))
    return Simulation(
        arms,
        true_rates,
        environment.is_rate,
        trials,
        runs,
        period or "growing",
        cost,
        results,
        notes,
        seeks_lowest,
        rates_change=bool(environment.switch) or environment.drift_to is not None,
    )


def _environment(
    rates: Any, lower_is_better: bool | None
) -> tuple[Environment, Tally | None, bool]:
    if isinstance(rates, Environment):
        return rates, None, bool(lower_is_better)
    if (
        isinstance(rates, str | os.PathLike | Tally | Analysis)
        or hasattr(rates, "columns")
        or tally_of_pairs(rates)
    ):
        tally, seeks_lowest, _ = outcome_of(rates, lower_is_better)
        return Environment.of_tally(tally), tally, seeks_lowest
    return Environment(rates), None, bool(lower_is_better)


def _named(policies: Any) -> dict[str, Policy]:
    if policies is None:
        return {"even": Uniform(), "thompson": Thompson()}
    if not isinstance(policies, Mapping):
        listed = list(policies) if isinstance(policies, list | tuple) else [policies]
        kinds = [getattr(policy, "__name__", type(policy).__name__) for policy in listed]
        names = (
            kinds
            if len(set(kinds)) == len(kinds)
            else [f"{k} {at + 1}" for at, k in enumerate(kinds)]
        )
        policies = dict(zip(names, listed, strict=True))
    if not policies:
        raise InputError(
            "There are no policies. Give some, such as {'ts': ba.policies.Thompson()}."
        )
    return {str(name): policy for name, policy in policies.items()}


def _blocks(runs: int, arms: int, compiled: bool) -> list[slice]:
    """Cut the runs into blocks that fit the processor's cache. The workers have no say in it."""
    most = max(min(512, 4096 // arms), 32) if compiled else max(min(250, 16_000 // arms**2), 1)
    count = -(-runs // most)
    count += count % 2 * (runs >= 64)  # an even number keeps two cores busy to the end
    cuts = np.linspace(0, runs, min(count, runs) + 1).astype(int).tolist()
    return [slice(start, stop) for start, stop in pairwise(cuts)]


def _rows(table: Floats, block: slice) -> Floats:
    return table if len(table) == 1 else table[block]


def _notes(tally: Tally | None, environment: Environment, period: int | None) -> tuple[str, ...]:
    notes = {
        "The test's observed means are taken as true. Luck spreads them further apart than the "
        "truth, which flatters a bandit.": tally is not None,
        "Each trial is drawn on its own, though the test was randomized in clusters.": bool(
            tally and tally.clusters
        ),
        "The best arm is each segment's own, and the true rates are of all visitors. Only the "
        "contextual bandit is told the segment. It learns after every trial, and names no winner.": bool(
            environment.segments
        ),
        "Values are drawn as normal; a long tail would slow a bandit.": not environment.is_rate,
        "A period of one trial gives no evidence, so a refresh of 1 never reaches a verdict.": period
        == 1,
    }
    return tuple(note for note, applies in notes.items() if applies)
