import json
import math
import random
import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import scipy.stats
from twins import at_most

import bestarm as ba
from bestarm.policies import UCB, Decide, Earn, EpsilonGreedy, RoundRobin, Thompson, Uniform

RATES = [0.1, 0.3, 0.35]


def plain_run(name, trials, refresh, rng):
    """The textbook loop. The policy sees the counts as they stood at the last refresh."""
    pulls, wins = [0] * 3, [0] * 3
    for trial in range(trials):
        if trial % refresh == 0:
            known = list(zip(wins, pulls, strict=True))
            so_far = trial
        if name == "thompson":
            scores = [rng.betavariate(1 + s, 1 + n - s) for s, n in known]
        elif name == "ucb":
            scores = [
                s / n + math.sqrt(2 * math.log(so_far) / n) if n else math.inf for s, n in known
            ]
        else:
            scores = [0] * 3 if rng.random() < 0.2 else [s / max(n, 1) for s, n in known]
        arm = rng.choice([at for at in range(3) if scores[at] == max(scores)])
        pulls[arm] += 1
        wins[arm] += rng.random() < RATES[arm]
    return pulls


@pytest.mark.parametrize("refresh", [1, 10])
@pytest.mark.parametrize(
    ("name", "policy"), [("thompson", Thompson()), ("greedy", EpsilonGreedy(0.2)), ("ucb", UCB())]
)
def test_textbook_policies_match_a_plain_loop(name, policy, refresh):
    rng = random.Random(0)
    plain = np.array([plain_run(name, 120, refresh, rng) for _ in range(1200)])
    ours = ba.simulate(RATES, {name: policy}, trials=120, runs=4000, refresh=refresh, rng=0)[name]
    assert (
        scipy.stats.ks_2samp(
            ours.regret.round(6), (plain @ (0.35 - np.array(RATES))).round(6)
        ).pvalue
        > 0.001
    )
    for arm in range(3):
        assert scipy.stats.ks_2samp(ours.trials_per_arm[:, arm], plain[:, arm]).pvalue > 0.001
    assert ours.reward.mean() == pytest.approx(120 * 0.35 - ours.regret.mean(), abs=0.35)


@pytest.mark.parametrize(
    "policy", [Uniform(), EpsilonGreedy(), Thompson(), UCB(), Earn(), Decide()], ids=repr
)
@pytest.mark.parametrize("arms", [2, 4])
def test_identical_drifting_arms_seldom_get_a_winner(policy, arms):
    world = ba.Environment([0.03] * arms, drift_to=[0.12] * arms)
    runs = ba.simulate(world, policy, trials=40_000, runs=500, refresh=500, rng=0).one()
    assert at_most((runs.winner >= 0).mean(), 0.05, 500)
    assert runs.regret.max() < 1e-6


def test_earn_loses_less_than_thompson():
    rates = np.random.default_rng(0).uniform(0.01, 0.02, (200, 8))
    sim = ba.simulate(rates, [Earn(), Thompson()], trials=200_000, runs=200, refresh=1000, rng=0)
    assert sim["Earn"].regret.mean() < 0.8 * sim["Thompson"].regret.mean()


def test_decide_names_the_best_arm_sooner_than_an_even_split():
    sim = ba.simulate(
        [0.05, 0.06, 0.07, 0.1], [Decide(), Uniform()], trials=60_000, runs=100, refresh=500, rng=0
    )
    assert (sim["Decide"].winner == 3).mean() > 0.95
    assert np.nanmedian(sim["Decide"].verdict_at) < 0.8 * np.nanmedian(sim["Uniform"].verdict_at)


@pytest.mark.parametrize("refresh", [1, 20])
def test_a_half_life_follows_a_switch(refresh):
    world = ba.Environment([0.5, 0.2], switch={2000: [0.2, 0.5]})
    policies = {"keeps": Thompson(), "forgets": Thompson(half_life=200)}
    sim = ba.simulate(world, policies, trials=4000, runs=100, refresh=refresh, rng=0)
    assert sim["forgets"].regret.mean() < 0.6 * sim["keeps"].regret.mean()


@pytest.mark.parametrize("refresh", [1, 7, "growing"])
@pytest.mark.parametrize("sd", [None, 0.5])
def test_the_history_accounts_for_a_run_with_drift_and_a_late_arm(refresh, sd):
    world = ba.Environment(
        {"a": 0.3, "b": 0.1, "new": 0.8}, drift_to=[0.1, 0.4, 0.8], joins={"new": 150}, sd=sd
    )
    runs = ba.simulate(
        world, Thompson(), trials=400, runs=3, refresh=refresh, history=True, rng=1
    ).one()
    arms, rewards = runs.history.arms, runs.history.rewards
    assert 2 not in arms[:150] and np.mean(arms[300:] == 2) > 0.7
    assert np.bincount(arms).tolist() == runs.trials_per_arm[0].tolist()
    assert rewards.sum() == pytest.approx(runs.reward[0])
    rates = np.linspace([0.3, 0.1, 0.8], [0.1, 0.4, 0.8], 400)
    rates[:150, 2] = 0
    regret = (rates.max(axis=1) - rates[np.arange(400), arms]).sum()
    assert runs.regret[0] == pytest.approx(regret, abs=1e-6 if refresh == 1 else 0.05)


class Second:
    def weights(self, tally):
        return np.arange(len(tally.arms)) == 1


def test_a_policy_of_ones_own():
    assert ba.simulate(RATES, Second(), trials=100, runs=3).one().regret == pytest.approx([5] * 3)


def test_the_result_depends_on_the_seed_and_not_on_the_workers():
    for policy in (Thompson(), Earn()):
        one, two, other = (
            ba.simulate(RATES, policy, trials=60, runs=600, rng=seed, workers=workers).to_dict()
            for seed, workers in ((3, 1), (3, 2), (4, 2))
        )
        assert json.dumps(one, allow_nan=False) == json.dumps(two) != json.dumps(other)


def test_averages_carry_their_error():
    runs = ba.simulate(RATES, RoundRobin(), trials=240, runs=2000, cost=1, rng=0).one()
    assert (runs.trials_per_arm == 80).all()
    assert runs.summary["reward"].standard_error == pytest.approx(scipy.stats.sem(runs.reward))
    assert runs.over_time.reward.sd[-1] == pytest.approx(
        math.sqrt(80 * (0.09 + 0.21 + 0.2275)), rel=0.05
    )
    assert runs.summary["estimates"].mean == pytest.approx(RATES, abs=0.004)
    assert runs.summary["cost"].mean == 240


@pytest.mark.parametrize("refresh", [1, 1000])
def test_memory_does_not_grow_with_the_trials(refresh):
    peaks = []
    for trials in (10_000, 10_000, 200_000):  # the first call loads the kernels
        tracemalloc.start()
        ba.simulate(RATES, Thompson(), trials=trials, runs=50, refresh=refresh)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ba.simulate([0.1, 1.2], trials=9), "outside 0 to 1"),
        (lambda: ba.simulate([0.1, math.nan], trials=9), "missing"),
        (lambda: ba.simulate([0.1], trials=9), "one arm"),
        (lambda: ba.simulate(RATES), "trials=1000"),
        (lambda: ba.simulate(ba.Environment(RATES, joins={"C": 50}), trials=9), "after the last"),
        (lambda: ba.simulate(RATES, trials=0), "whole number"),
        (lambda: ba.simulate(RATES, {"x": "thompson"}, trials=9), "not a policy"),
        (lambda: ba.Environment(RATES, joins={"Z": 5}), "no arm 'Z'"),
        (lambda: ba.Environment(RATES, drift_to=[0.1]), "each of the 3 arms"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(ba.InputError, match=cause):
        call()


def test_the_command_plays_rates_or_a_file(command, write):
    found = command(
        "simulate", "10%", "New=0.3", "--trials", "240", "--policy", "even,greedy:0.2", "--json"
    ).json
    assert found["policies"]["even"]["summary"]["regret"]["mean"] == pytest.approx(24)
    path = write("arm,visitors,orders\nA,3000,30\nB,3000,90\n")
    assert "in 6,000 trials" in command("simulate", path, "--runs", 20, "--refresh", 500).text
    assert "percent sign" in command("simulate", "2", "3", "--trials", 9).err


@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_stops_a_long_simulation(workers):
    program = (
        "import bestarm as ba, signal\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "ba.simulate([.1, .2], trials=9, runs=2); print(flush=True)\n"
        f"ba.simulate([.1, .2], trials=10**11, workers={workers})"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        try:
            child.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                child.wait(0.5)
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


@pytest.mark.parametrize("refresh", [1, "growing"])
def test_a_test_of_churn_sends_the_traffic_to_the_lowest_arm(refresh, write, command):
    path = write("variant,users,churned\ncontrol,5000,400\ntreatment,5000,600\n")
    for source in (path, ba.analyze({"A": (400, 5000), "B": (600, 5000)}, lower_is_better=True)):
        runs = ba.simulate(source, refresh=refresh, runs=50, history=True, rng=0)["thompson"]
        lowest, highest = runs.trials_per_arm.mean(axis=0)
        assert lowest > 8 * highest
        assert runs.reward.mean() == pytest.approx(0.08 * lowest + 0.12 * highest, rel=0.02)
        assert runs.regret.mean() == pytest.approx(0.04 * highest)
        assert runs.estimates[:, 0].mean() == pytest.approx(0.08, abs=0.003)
        assert runs.history.rewards.sum() == runs.reward[0]
    assert "avoid the most" in command("simulate", path, "--runs", 20).text
    assert (
        "avoid the most"
        in command("simulate", "8%", "12%", "--trials", 5000, "--lower-is-better").text
    )
