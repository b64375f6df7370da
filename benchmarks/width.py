"""Every feature through its interfaces: usual and tenfold inputs, and an empty kernel cache."""

import http.client
import json
import os
import tempfile
import tracemalloc
from functools import partial

import numpy as np
import polars as pl
from harness import BESTARM, best_processes, best_time, duration, python, run_process, running

import bestarm as ba

rng = np.random.default_rng(1)


def visitors(rows):
    user = rng.permutation(rows)
    return pl.DataFrame(
        {
            "user_id": user,
            "arm": pl.Series(["old", "new", "newer"]).gather(user % 3),
            "day": user % 14,
            "device": pl.Series(["phone", "desk"]).gather(rng.integers(0, 2, rows)),
            "past": rng.poisson(5, rows),
            "revenue": (rng.random(rows) < 0.2) * rng.lognormal(3, 1, rows).round(2),
        }
    )


def periods(count):
    n = rng.poisson(400, (count, 4))
    return ba.Tally.from_counts(rng.binomial(n, [0.05, 0.05, 0.055, 0.06]), n)


def played(trials):
    bandit = ba.Bandit(list("ABCD"), ba.policies.Decide(), rng=0)
    for trial in range(trials):
        bandit.update(bandit.choose(), trial % 17 == 0)
    return bandit.analyze()


def peak(call):
    tracemalloc.start()
    call()
    megabytes = tracemalloc.get_traced_memory()[1] / 2**20
    tracemalloc.stop()
    return megabytes


def cell(seconds, megabytes):
    return f"{duration(seconds)}, {megabytes:,.0f} MB"


with tempfile.TemporaryDirectory() as name:
    os.chdir(name)
    RATES = [0.03, 0.035, 0.04, 0.05]
    library = {
        "`analyze`, 300,000 rows of pandas": lambda k: partial(
            ba.analyze, visitors(300_000 * k).to_pandas(), value="revenue"
        ),
        "the same with a covariate, segments and a cap": lambda k: partial(
            ba.analyze,
            visitors(300_000 * k),
            value="revenue",
            covariate="past",
            segment="device",
            cap="99%",
        ),
        "`analyze`, sequential, 100 periods": lambda k: partial(
            ba.analyze, periods(100 * k), sequential=True
        ),
        "`report`, 100 periods": lambda k: partial(
            ba.report, ba.analyze(periods(100 * k)), "r.html"
        ),
        "`Bandit` under `Decide`, 20,000 trials": lambda k: partial(played, 20_000 * k),
        "`simulate` `Earn`, 100 runs of 100 periods": lambda k: partial(
            ba.simulate, RATES, ba.policies.Earn(), trials=50_000, runs=100 * k, refresh=500
        ),
        "the same, in periods": lambda k: partial(
            ba.simulate, RATES, ba.policies.Earn(), trials=50_000 * k, runs=100, refresh=500
        ),
        "`permutation_test`, 3 × 2,000": lambda k: partial(
            ba.stats.permutation_test, *rng.normal(size=(3, 2000 * k))
        ),
        "`bootstrap` of a median, 50,000": lambda k: partial(
            ba.stats.bootstrap, rng.normal(size=50_000 * k), statistic="median"
        ),
        "`posterior`, 30 arms": lambda k: partial(
            ba.stats.posterior, rng.binomial(900, 0.1, 30 * k), [900] * 30 * k
        ),
        "`plan` from 20,000 skewed values": lambda k: partial(
            ba.plan, past=rng.lognormal(0, 1.5, 20_000 * k), lift="60%"
        ),
        "`power`, permutation, 15 an arm": lambda k: partial(
            ba.power, rng.normal(size=500), effect=0.3, per_arm=15 * k
        ),
    }
    print("\n### Ten times the size, in the library\n\nMemory is Python's and numpy's peak.\n")
    print("| Job | Usual | Ten times | Growth |\n|---|--:|--:|--:|")
    for job, make in library.items():
        usual, large = ((best_time(call, 0, 1)[0], peak(call)) for call in map(make, (1, 10)))
        print(
            f"| {job} | {cell(*usual)} | {cell(*large)} | {large[0] / usual[0]:.1f}× |", flush=True
        )

    for k in (1, 10):
        visitors(20_000 * k).write_csv(f"{k}.csv")
    commands = {
        "`analyze`, 20,000 rows": lambda k: f"analyze {k}.csv --value revenue",
        "the same with `--report`": lambda k: f"analyze {k}.csv --value revenue --report r.html",
        "`test chi-square`, 3 arms": lambda k: (
            f"test chi-square {14 * k}/1000 {8 * k}/1000 {12 * k}/1000"
        ),
        "`test fisher`, 3×3, n = 36": lambda k: (
            f"test fisher {5 * k},{k},{9 * k} {2 * k},{8 * k},{3 * k} {4 * k},{4 * k},0"
        ),
        "`test permutation`, 20,000 rows": lambda k: f"test permutation {k}.csv --value revenue",
        "`plan --from`, 20,000 rows": lambda k: f"plan --from {k}.csv --value revenue --lift 10%",
        "`simulate`, textbook, 2,000 trials": lambda k: (
            f"simulate 3% 4% 5% --trials {2000 * k} --policy even,thompson"
        ),
        "`simulate`, all policies, 20,000 trials": lambda k: (
            f"simulate 3% 4% 5% --trials {20_000 * k}"
        ),
    }
    ((floor, _),) = best_processes(python("import pandas, scipy.stats"))
    print(
        f"\n### The command, as a whole process\n\nThe baseline is a script that only imports pandas and `scipy.stats`: {duration(floor)}.\n"
    )
    print("| Job | Usual | Ten times | Empty kernel cache |\n|---|--:|--:|--:|")
    for at, (job, line) in enumerate(commands.items()):
        run_process([BESTARM, *line(1).split()])
        usual, large = (duration(run_process([BESTARM, *line(k).split()])[0]) for k in (1, 10))
        cold = run_process([BESTARM, *line(1).split()], NUMBA_CACHE_DIR=f"{name}/cache{at}")[0]
        print(f"| {job} | {usual} | {large} | {duration(cold)} |", flush=True)

    with running([BESTARM, "serve"], name) as port:
        connection, stored, times = http.client.HTTPConnection("127.0.0.1", port), 0, {}

        def call(path, body=None):
            connection.request(
                "POST" if body else "GET",
                path,
                body and json.dumps(body),
                {"Authorization": "Bearer admin"},
            )
            reply = connection.getresponse()
            assert (reply.read(), reply.status)[1] == 200

        def fresh():
            return os.urandom(8).hex()

        hero = "/api/experiments/hero"
        routes = {
            "assign": lambda: call(f"{hero}/assign", {"unit": fresh()}),
            "assign, then convert": lambda: [
                call(f"{hero}/{step}", {"unit": unit})
                for unit in [fresh()]
                for step in ("assign", "convert")
            ],
            "a batch of 1,000": lambda: call(
                f"{hero}/assign/batch", {"units": [fresh() for _ in range(1000)]}
            ),
            "OFREP, bulk": lambda: call(
                "/ofrep/v1/evaluate/flags", {"context": {"targetingKey": fresh()}}
            ),
            "the analysis": lambda: call(hero),
            "the dashboard's page": lambda: call("/dashboard/experiments/hero"),
            "export of the rows": lambda: call(f"{hero}/rows.csv"),
        }
        for thousands in (20, 180):
            for _ in range(thousands):
                routes["a batch of 1,000"]()
            for job, request in routes.items():
                times.setdefault(job, []).append(duration(best_time(request, 0.02)[0]))
    print(
        "\n### The service, a request at a time\n\n| Job | 20,000 units | Ten times |\n|---|--:|--:|"
    )
    for job, own in times.items():
        print(f"| {job} | {' | '.join(own)} |")
