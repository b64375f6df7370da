"""A simulated world in which the best arm differs between segments."""

import numpy as np
import pytest

import bestarm as ba

RATES = {"phone": {"short": 0.3, "long": 0.1}, "desk": {"long": 0.4, "short": 0.1}}


def test_regret_is_against_each_segments_own_best_arm():
    world = ba.Environment.of_segments(RATES, shares=[3, 1])
    played = ba.simulate(world, trials=4000, runs=40, rng=0, history=True)
    assert list(played) == ["even", "thompson", "contextual"]
    assert played.true_rates == pytest.approx([0.25, 0.175])
    regret = {name: runs.regret.mean() / 4000 for name, runs in played.items()}
    assert regret["even"] == pytest.approx(0.325 - 0.2125, abs=0.001)
    assert 0.075 < regret["thompson"] < 0.085 and regret["contextual"] < 0.015
    contextual = played["contextual"]
    assert contextual.reward.mean() / 4000 == pytest.approx(0.325 - regret["contextual"], abs=0.004)
    assert contextual.history.rewards.sum() == contextual.reward[0]


def test_where_lower_is_better_and_with_any_number_of_workers():
    world, policies = ba.Environment.of_segments(RATES), {"own": ba.ContextualBandit}
    one, two = (
        ba.simulate(
            world, policies, trials=2000, runs=64, lower_is_better=True, rng=0, workers=count
        )["own"]
        for count in (1, 2)
    )
    assert np.array_equal(one.reward, two.reward) and 0.1 < one.reward.mean() / 2000 < 0.12


def test_the_command(command, tmp_path):
    arguments = [
        "simulate",
        "phone:short=30%,long=10%",
        "desk:10%,40%",
        "--trials",
        "2000",
        "--runs",
        "20",
    ]
    status, out, _ = command(*arguments, "--shares", "3,1", "--report", tmp_path / "report.html")
    assert status == 0 and out.startswith("The policy contextual gains the most")
    assert "cannot change" in command(*arguments, "--drift-to", "1%,2%")[2]
    assert "one positive share" in command(*arguments, "--shares", "1")[2]
    assert (
        "needs segments"
        in command("simulate", "1%", "2%", "--trials", "9", "--policy", "contextual")[2]
    )
