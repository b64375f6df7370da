import copy
import json
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import bestarm as ba
from bestarm.policies import UCB, Decide, Earn, EpsilonGreedy, Thompson, Uniform

RATES = {"A": 0.1, "B": 0.2, "C": 0.5}


def play(bandit, trials, seed=0, scale=1):
    arms = []
    for luck in np.random.default_rng(seed).random(trials):
        arms.append(bandit.choose())
        bandit.update(arms[-1], scale * (luck < RATES[arms[-1]]))
    return arms


def counts(bandit):
    return {arm.name: (arm.total, arm.visitors) for arm in bandit.analyze().arms}


def test_ties_split_evenly():
    bandit = ba.Bandit(["A", "B"], EpsilonGreedy(0.1), rng=0)
    assert 440 < [bandit.choose() for _ in range(1000)].count("A") < 560


@pytest.mark.parametrize("lower_is_better", [False, True])
@pytest.mark.parametrize("refresh", [None, 1, 25])
@pytest.mark.parametrize("scale", [1, 7.5])
@pytest.mark.parametrize(
    "policy", [Thompson(), EpsilonGreedy(), Earn(), Thompson(half_life=500)], ids=repr
)
def test_traffic_moves_to_the_best_arm(policy, scale, refresh, lower_is_better):
    bandit = ba.Bandit(
        ["A", "C"],
        policy,
        values=scale != 1,
        refresh=refresh,
        lower_is_better=lower_is_better,
        rng=0,
    )
    assert play(bandit, 800, scale=scale)[400:].count("A" if lower_is_better else "C") > 300


def test_the_verdict_is_that_of_its_tally():
    bandit = ba.Bandit(["A", "B", "C"], Decide(), cost=0.5, rng=0)
    arms = play(bandit, 1500)
    assert bandit.analyze().verdict == ba.analyze(bandit.tally).verdict
    assert bandit.analyze().verdict.winner == "C" and set(arms[-100:]) == {"C"}
    assert (bandit.trials, bandit.cost, bandit.reward) == (1500, 750, bandit.tally.total.sum())


def test_refresh_one_says_that_it_never_decides():
    bandit = ba.Bandit(["A", "C"], Uniform(), refresh=1, rng=0)
    play(bandit, 3000)
    assert bandit.analyze().verdict.status == "undecided"
    assert "refresh=1" in bandit.analyze().verdict.text


def test_a_new_arm_resets_nothing_and_gets_traffic():
    bandit = ba.Bandit(["A", "B"], start={"A": (30, 100), "B": (40, 100)}, rng=0)
    bandit.add_arm("C")
    assert counts(bandit) == {"A": (30, 100), "B": (40, 100), "C": (0, 0)}
    assert "C" in bandit.choose(50)
    assert bandit.trials == 50


def test_a_retired_arm_keeps_its_data_and_hands_over_no_victory():
    bandit = ba.Bandit(
        ["A", "B", "C"], Uniform(), start={"A": (100, 1000), "B": (135, 1000), "C": (500, 1000)}
    )
    bandit.add_arm("D")
    bandit.retire_arm("C")
    assert "C" not in bandit.choose(20)
    assert bandit.analyze().verdict.winner is None
    assert counts(bandit)["C"] == (500, 1000)


def test_late_rewards_give_the_same_verdict_as_prompt_ones():
    prompt, late = (ba.Bandit(["A", "B"], Uniform(), refresh=50, rng=0) for _ in range(2))
    waiting = []
    for luck in np.random.default_rng(0).random(1500):
        arm, period = late.choose_with_period()
        assert (prompt.choose(), prompt.period) == (arm, period)
        prompt.update(arm, luck < RATES[arm])
        waiting += [(arm, 1, period)] * int(luck < RATES[arm])
    assert late.analyze().verdict.winner is None
    late.update(*zip(*waiting, strict=True))
    assert (late.tally.total == prompt.tally.total).all()
    assert late.analyze().verdict == prompt.analyze().verdict
    assert late.analyze().verdict.winner == "B"


def test_a_window_holds_back_the_newest_periods():
    bandit = ba.Bandit(["A", "B"], Uniform(), refresh=100, window=300, rng=0)
    play(bandit, 1000)
    assert bandit.analyze().tally.visitors.sum() == 700


def test_unreported_values_are_zeros():
    bandit = ba.Bandit(["A"], values=True)
    bandit.update(bandit.choose(5)[:2], [3.0, 8.0])
    assert bandit.tally.squares.sum() == pytest.approx(5 * np.var([3, 8, 0, 0, 0]))


def test_old_periods_merge_without_losing_counts_or_evidence(tmp_path):
    bandit = ba.Bandit(["A", "B"], Uniform(), refresh=2, rng=0)
    arms = play(bandit, 8000)
    bandit.save(tmp_path / "b.json")
    assert len(bandit.tally.periods) < 1600
    assert counts(bandit)["A"][1] == arms.count("A")
    assert bandit.analyze().verdict.winner == "B"
    assert ba.Bandit.load(tmp_path / "b.json").analyze().verdict == bandit.analyze().verdict


@pytest.mark.parametrize(
    "options", [{}, {"refresh": 1}, {"refresh": 40, "values": True, "margin": "5%", "control": "B"}]
)
@pytest.mark.parametrize(
    "policy", [Thompson((2, 9), half_life=90), EpsilonGreedy(), UCB(), Earn(), Decide()], ids=repr
)
def test_a_loaded_bandit_continues_exactly(tmp_path, policy, options):
    saved, twin = (ba.Bandit(["A", "B"], policy, rng=0, **options) for _ in range(2))
    for bandit in (saved, twin):
        play(bandit, 150)
        bandit.add_arm("C")
        play(bandit, 77)
    saved.save(tmp_path / "b.json")
    loaded = ba.Bandit.load(tmp_path / "b.json")
    assert play(loaded, 200, seed=1) == play(twin, 200, seed=1)
    assert loaded.analyze().to_dict() == twin.analyze().to_dict()


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda bandit: pickle.loads(pickle.dumps(bandit))]
)
def test_a_copy_goes_its_own_way(clone):
    bandit = ba.Bandit(["A", "B"], rng=0)
    play(bandit, 100)
    chosen = play(clone(bandit), 300)
    assert bandit.trials == 100
    assert play(bandit, 300) == chosen


class Fixed:
    def __init__(self, shares):
        self.shares = shares

    def weights(self, tally):
        return self.shares


def test_a_policy_of_ones_own_is_checked_and_passed_again(tmp_path):
    bandit = ba.Bandit([1, 2], policy := Fixed([0.7, 0.7]))
    with pytest.raises(ba.InputError, match=r"sum to 1\.4"):
        bandit.choose()
    policy.shares = [0, 1]
    assert (bandit.choose(3), bandit.trials) == ([2, 2, 2], 3)
    bandit.save(tmp_path / "b.json")
    with pytest.raises(ba.InputError, match="policy="):
        ba.Bandit.load(tmp_path / "b.json")
    assert ba.Bandit.load(tmp_path / "b.json", policy).choose() == 2


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda b: b.update("Z", 1), "no arm 'Z'"),
        (lambda b: b.update("A", float("nan")), "nan"),
        (lambda b: b.update("A", 2), "not 0 or 1"),
        (lambda b: b.update("A", "1"), "finite number"),
        (lambda b: b.update(["A", "B"], [1, None]), "None"),
        (lambda b: b.update(["A", "B"], [1]), "differ in length"),
        (lambda b: b.update("A", [1] * 21), "more rewards than choices"),
        (lambda b: b.update("A", 1, period=9), "period"),
        (lambda b: b.add_arm("A"), "repeated"),
        (lambda b: b.retire_arm("Z"), "no arm"),
        (lambda b: b.choose(-1), "whole number"),
        (lambda b: b.save("/no/such/folder/b.json"), "Cannot write"),
    ],
)
def test_bad_input_changes_nothing(tmp_path, call, cause):
    bandit = ba.Bandit(["A", "B"], rng=0)
    bandit.choose(20)
    bandit.save(tmp_path / "before.json")
    with pytest.raises(ba.InputError, match=cause):
        call(bandit)
    bandit.save(tmp_path / "after.json")
    assert (tmp_path / "after.json").read_text() == (tmp_path / "before.json").read_text()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-9], "damaged"),
        (lambda text: text.replace('"window": 0', '"window": 1'), "checksum"),
        (lambda text: json.dumps(json.loads(text) | {"version": 3}), "Upgrade"),
        (lambda text: "[]", "not a file of a saved Bandit"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, damage, cause):
    ba.Bandit(["A", "B"]).save(path := tmp_path / "b.json")
    path.write_text(damage(path.read_text()))
    with pytest.raises(ba.InputError, match=cause):
        ba.Bandit.load(path)


def test_threads_lose_nothing():
    bandit, interval = ba.Bandit(["A", "B", "C"], rng=0), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(
                pool.map(
                    lambda _: [bandit.update(bandit.choose(), 1) for _ in range(5000)], range(4)
                )
            )
    finally:
        sys.setswitchinterval(interval)
    assert bandit.trials == bandit.reward == 20_000


def test_earlier_data_that_raises_a_question_is_given_as_its_analysis():
    orders = {"order_id": list(range(1, 41)), "arm": ["A", "B"] * 20, "revenue": [5.0, 7.5] * 20}
    with pytest.raises(ba.InputError, match="give its result here"):
        ba.Bandit(["A", "B"], start=orders)
    bandit = ba.Bandit(["A", "B"], start=ba.analyze(orders, exposed="A=90,B=80"))
    assert bandit.tally.arm_visitors.tolist() == [90, 80]


def test_a_start_from_churn_seeks_the_lowest(write):
    path = write("variant,users,churned\ncontrol,5000,400\ntreatment,5000,600\n")
    assert ba.Bandit(["control", "treatment"], start=path).weights["control"] > 0.99
    assert (
        ba.Bandit(["control", "treatment"], start=path, lower_is_better=False).weights["control"]
        < 0.01
    )


def test_a_new_arm_withdraws_good_enough():
    start = ba.Tally.from_counts([[1000, 1000]] * 10, [[10_000, 10_000]] * 10)
    bandit = ba.Bandit(["A", "B"], start=start, margin="10%", window=1, rng=0)
    assert bandit.analyze().verdict.status == "equivalent"
    bandit.add_arm("C")
    assert bandit.analyze().verdict.status == "undecided"


def test_the_sizes_of_signed_rewards_are_kept_and_saved(tmp_path):
    bandit, rng, sizes = (
        ba.Bandit(["A", "B"], values=True, refresh=50, rng=0),
        np.random.default_rng(0),
        0,
    )
    for reward in rng.normal(0, 1, 300) * (np.arange(300) % 3 == 0):
        bandit.update(bandit.choose(), reward)
        sizes += abs(reward)
    bandit.save(tmp_path / "bandit.json")
    absolute, _, nonzero = ba.Bandit.load(tmp_path / "bandit.json").tally.magnitudes
    assert (absolute.sum(), nonzero.sum()) == (pytest.approx(sizes), 100)


@pytest.mark.parametrize("values", [False, True])
@pytest.mark.parametrize(
    "policy", [Thompson(), Thompson(half_life=50), EpsilonGreedy(0.3), Earn()], ids=repr
)
def test_weights_and_probabilities_are_those_of_the_next_choices(policy, values):
    start = ba.Tally.from_counts([3, 5, 4], [20] * 3, list(RATES))
    if values:
        start = ba.Tally.from_values([30, 50, 40], [400] * 3, [20] * 3, list(RATES))
    bandit = ba.Bandit(RATES, policy, refresh=10_000, start=start, lower_is_better=True, rng=0)
    before = bandit.weights
    decisions = [bandit.decide() for _ in range(6000)]
    bandit.update([own for own in decisions if own.arm == "A"][:500], [1] * 500)
    assert bandit.weights == pytest.approx(before) == bandit.past_weights[1]
    for arm, weight in before.items():
        own = [decision.probability for decision in decisions if decision.arm == arm]
        assert own == pytest.approx([weight] * len(own))
        assert len(own) / 6000 == pytest.approx(weight, abs=0.02)
    assert [own.id for own in decisions] == list(range(6000))


@pytest.mark.parametrize("policy", [Thompson(), Earn()], ids=repr)
def test_with_refresh_one_each_decision_has_its_own_probability(policy):
    bandit, lucks, inverse = (
        ba.Bandit(RATES, policy, refresh=1, rng=0),
        np.random.default_rng(0),
        [],
    )
    for _ in range(300):
        weights, decision = bandit.weights, bandit.decide()
        assert decision.probability == pytest.approx(weights[decision.arm])
        bandit.update(decision, lucks.random() < 0.3)
        inverse.append(1 / decision.probability)
    assert np.mean(inverse) == pytest.approx(3, rel=0.25)


def test_every_periods_weights_are_saved(tmp_path):
    bandit = ba.Bandit(RATES, refresh=20, rng=0)
    play(bandit, 200)
    bandit.save(tmp_path / "b.json")
    assert list(bandit.past_weights) == list(range(10))
    assert ba.Bandit.load(tmp_path / "b.json").past_weights == bandit.past_weights


@pytest.mark.parametrize("policy", [Uniform(), Earn()], ids=repr)
def test_a_new_rng_makes_other_choices_in_the_same_period(tmp_path, policy):
    bandit = ba.Bandit(["A", "B"], policy, refresh=100, margin="100%", control="B")
    bandit.choose()
    bandit.save(tmp_path / "b.json")
    loaded = [ba.Bandit.load(tmp_path / "b.json", rng=seed) for seed in (1, 2)]
    first, second = ([own.choose() for _ in range(99)] for own in loaded)
    assert first != second
    assert (loaded[0].period, loaded[0].choose_with_period()[1]) == (0, 1)
    assert loaded[0].analyze().settings.margin == 1


def test_a_subclass_is_asked_for_its_weights():
    class AlwaysFirst(Thompson):
        def weights(self, tally):
            return [1, 0]

    assert set(ba.Bandit(["A", "B"], AlwaysFirst()).choose(50)) == {"A"}
