"""The contextual bandit."""

import copy
import json
import math
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st
from worlds import ARMS, a_test, people, play, rates_of

import bestarm as ba
from bestarm.targeting import kernels, tape
from bestarm.targeting.model import PRIORS, Model

YOUNG, OLD = {"device": "phone", "age": 25}, {"device": "desk", "age": 60}


def trained(count=3000, effect=0.5, **options):
    rng, bandit = np.random.default_rng(0), ba.ContextualBandit(ARMS, rng=0, **options)
    frame = people(rng, count)
    play(bandit, frame, rates_of(frame, effect), rng)
    return bandit


def favourite(bandit, features):
    chances = bandit.probabilities(features)
    return max(chances, key=chances.get)


def state_of(bandit):
    return pickle.dumps(bandit.__reduce__()[1])


def test_an_update_has_the_moments_of_the_exact_posterior():
    model, z = Model(1), np.array([1.0, 0.7, -0.4])
    model.grow(1, 3)
    kernels.learn(model.arrays, np.zeros(0), np.array([[0, 1, 1, *z]]), 0, 1, 1, 1.0)
    means, covariances, _, fits = model.arrays
    own, shared = PRIORS[3]
    draws = np.random.default_rng(0).normal(size=(2, 400_000, 3)) * np.array(
        [[[1, own, own]], [[0, shared, shared]]]
    )
    likelihood = scipy.stats.norm.cdf(draws.sum(axis=0) @ z)
    for block in range(2):
        assert means[3, block] == pytest.approx(np.average(draws[block], 0, likelihood), abs=0.004)
        assert covariances[3, block] == pytest.approx(
            np.cov(draws[block].T, aweights=likelihood), abs=0.005
        )
    assert fits[kernels.SCORE] == pytest.approx(math.log(0.5))


@pytest.mark.parametrize("columns", [1, 2, 7, 8])
def test_the_chances_follow_the_formula(columns):
    rng, model = np.random.default_rng(0), Model(3)
    model.grow(3, columns)
    rows = np.column_stack(
        [
            rng.integers(3, size=40),
            np.ones(40),
            rng.random(40) < 0.4,
            np.ones(40),
            rng.normal(size=(40, columns - 1)),
        ]
    )
    kernels.learn(model.arrays, np.zeros(0), rows, 0, 40, 40, 1.0)
    means, covariances, _, (scores, *_) = model.arrays
    raw = np.append(1, rng.normal(size=columns - 1))
    running = np.zeros((4, columns))
    running[kernels.COUNT] = 1e15  # the features are centred already
    variances = raw @ covariances[:, :3] @ raw
    hopes = means[:, :3] @ raw + 1.25 * np.sqrt(variances)
    best = np.arange(len(hopes)), hopes.argmax(axis=1)
    gaps = (hopes[best][:, None] - hopes) / (0.15 * np.sqrt(variances + variances[best][:, None]))
    odds = scipy.stats.norm.sf(gaps) / scipy.stats.norm.cdf(gaps)
    says = np.exp(scores - scores.max()) * (scores - scores.max() >= -4)
    expected = 0.99 * np.average(odds / odds.sum(axis=1, keepdims=True), 0, says) + 0.01 / 3
    assert kernels.chances(model.arrays, running, raw[None], np.ones(3, bool))[0] == pytest.approx(
        expected
    )


def test_logged_probabilities_are_the_frequencies_of_the_choices():
    log = trained(30_000, effect=0.05).log()
    for arm in ARMS:  # if each chance is right, the rows of an arm stand for all rows
        weights = (log["arm"] == arm).to_numpy() / log["probability"].to_numpy()
        assert abs(weights.mean() - 1) < 4 * weights.std() / math.sqrt(len(log))
    bandit = trained(60, window=10**6)
    decisions = bandit.choose([YOUNG] * 20_000)
    for arm in ARMS:
        own = np.array(
            [decision.probability for decision in decisions[10_000:] if decision.arm == arm]
        )
        assert scipy.stats.binomtest(len(own), 10_000, own.mean()).pvalue > 1e-3


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("scale", [None, 1e-3, 1e6])
def test_it_learns_who_suits_which_arm_from_rates_and_amounts(sign, scale):
    rng = np.random.default_rng(1)
    bandit = ba.ContextualBandit(["x", "y"], values=bool(scale), lower_is_better=sign < 0, rng=0)
    for features in people(rng, 2000).iter_rows(named=True):
        decision = bandit.choose(features)
        suits = (decision.arm == "x") == (features["device"] == "phone")
        bandit.update(
            decision,
            (rng.random() < 0.3 + 0.15 * sign * (2 * suits - 1))
            * ((scale and scale * rng.lognormal()) or 1),
        )
    assert (favourite(bandit, YOUNG), favourite(bandit, OLD)) == ("x", "y")


def test_it_loses_little_where_features_mean_nothing():
    rng, shares = np.random.default_rng(2), []
    for seed in range(5):
        frame = people(rng, 8000)
        rates = rates_of(frame, 0)
        shares.append(
            np.mean(play(ba.ContextualBandit(ARMS, rng=seed), frame, rates, rng) == rates[:, 1])
        )
    assert np.mean(shares) > 0.88


def test_the_order_in_which_rewards_come_and_silence_for_zeros_change_nothing():
    def after(report):
        bandit, rng = ba.ContextualBandit(ARMS, window=100, rng=0), np.random.default_rng(0)
        decisions = [bandit.choose(row) for row in people(rng, 100).iter_rows(named=True)]
        report(bandit, [(own, rng.random() < 0.3) for own in decisions[:60]])
        bandit.choose([OLD] * 60)
        bandit.choose([OLD])
        return bandit

    def in_order(bandit, pairs):
        bandit.update(*zip(*pairs, strict=True))

    def conversions_backwards(bandit, pairs):
        for decision, converted in reversed(pairs):
            if converted:
                bandit.update(decision.id, 1)

    first, second = after(in_order), after(conversions_backwards)
    assert first.probabilities(YOUNG) == second.probabilities(YOUNG)
    assert second.log()["reward"].null_count() == 101
    with pytest.raises(ba.InputError, match="window of 100"):
        second.update(59, 1)
    second.update(60, 1)


def test_a_half_life_follows_a_world_that_changes():
    def share_right(half_life):
        bandit, rng = (
            ba.ContextualBandit(ARMS, half_life=half_life, rng=0),
            np.random.default_rng(0),
        )
        frame = people(rng, 10_000)
        play(bandit, frame, np.tile([0.5, 0.1, 0.1], (len(frame), 1)), rng)
        return np.mean(
            play(bandit, frame[:4000], np.tile([0.3, 0.1, 0.6], (4000, 1)), rng)[2000:] == 0.6
        )

    assert share_right(500) > 0.85 > 0.5 > share_right(None)


def test_arms_features_and_levels_come_and_go():
    bandit, rng = trained(), np.random.default_rng(0)
    assert favourite(bandit, YOUNG) == "C"
    assert bandit.choose(YOUNG, among=["A"])[:2] == ("A", 1)
    bandit.retire_arm("C")
    bandit.add_arm("D")
    assert bandit.probabilities(YOUNG)["C"] == 0
    for _ in range(1500):
        features = {
            "device": rng.choice(["watch", " Desk"]),
            "age": None,
            "score": np.float32(rng.random()),
        }
        decision = bandit.choose(features)
        bandit.update(
            decision,
            rng.random() < 0.2 + 0.6 * ((decision.arm == "D") == (features["device"] == "watch")),
        )
    assert favourite(bandit, {"device": "WATCH"}) == "D" != favourite(bandit, OLD)
    assert bandit.choose().arm in "ABD" and bandit.log()["score"].null_count() == 3002
    assert "device is" in str(bandit.analyze())


def test_a_frame_gives_the_chances_that_its_rows_do():
    bandit, frame = trained(), people(np.random.default_rng(5), 20)
    frame[3, "age"], frame[4, "device"], frame[5, "device"] = None, None, "unseen"
    singly = [list(bandit.probabilities(row).values()) for row in frame.iter_rows(named=True)]
    for many in (
        frame,
        frame.to_pandas(),
        frame.to_dicts(),
        frame.cast({"device": pl.Categorical}),
    ):
        assert bandit.probabilities(many) == pytest.approx(np.array(singly))


def test_a_start_from_a_past_test():
    past = a_test(0, 3000, 0.6).rename({"variant": "arm", "converted": "reward"})
    bandit = ba.ContextualBandit(ARMS, start=past)
    assert (favourite(bandit, YOUNG), bandit.trials) == ("C", 0) and favourite(bandit, OLD) != "C"
    assert favourite(ba.ContextualBandit(ARMS, start=trained().log()), YOUNG) == "C"


@pytest.mark.parametrize(
    ("act", "cause"),
    [
        (lambda own: own.choose({"new": "x", "age": math.nan}), "age is nan"),
        (lambda own: own.choose({"new": 1, "age": 10**400}), "Give a number within"),
        (
            lambda own: own.choose(pl.DataFrame({"new": ["x", "y"], "age": [1.0, math.inf]})),
            "age is inf",
        ),
        (lambda own: own.choose({"age": "old"}), "was a number"),
        (lambda own: own.choose({"tags": ["a"]}), "is a list"),
        (lambda own: own.choose({"user_id": 17}), "an ID"),
        (lambda own: own.choose(pl.DataFrame({"token": [f"t{n}" for n in range(300)]})), "an ID"),
        (lambda own: own.choose({f"x{n}": n for n in range(300)}), "no room"),
        (lambda own: own.choose(3), "not a dict"),
        (lambda own: own.choose(("phone", 3)), "not a dict"),
        (lambda own: own.choose(OLD, among=[]), "no arm"),
        (lambda own: own.update(10**9, 1), "no decision"),
        (lambda own: own.update("A", 1), "no decision"),
        (lambda own: own.update(0, 1), "has had its reward"),
        (lambda own: own.update([100, 101], [1, 2]), "values=True"),
        (lambda own: own.update([100, 100], [1, 1]), "pair up"),
        (lambda own: own.update(ba.Decision("A", 0.123, 100, 0), 1), "another bandit"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(act, cause):
    bandit = trained(100)
    bandit.choose([OLD, YOUNG])
    before = state_of(bandit)
    with pytest.raises(ba.InputError, match=cause):
        act(bandit)
    assert state_of(bandit) == before


def test_memory_is_bounded_however_many_levels_and_decisions_come(monkeypatch):
    monkeypatch.setattr(tape, "MOST_LOGGED", 500)
    bandit, rng, sizes = ba.ContextualBandit(ARMS, window=50), np.random.default_rng(0), []
    bandit.choose([{"city": "Rome"}] * 2)
    tracemalloc.start()
    for _ in range(2):
        for city in rng.zipf(1.1, 3 * 4046):
            bandit.choose({"city": f"c{city}"})
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] < 1.2 * sizes[0]
    log = bandit.log()
    assert len(log) < 5000 and log["id"].to_list() == list(
        range(bandit.trials - len(log), bandit.trials)
    )
    with pytest.raises(ba.InputError, match="an ID"):
        for number in range(300):
            bandit.choose({"token": f"t{number}"})


def test_threads_lose_no_decision():
    bandit = ba.ContextualBandit(ARMS, window=10_000)

    def visit(number):
        decision = bandit.choose({"n": number % 7, f"level {number % 20}": "x"})
        bandit.update(decision, number % 2)
        return decision.id

    with ThreadPoolExecutor(8) as pool:
        assert sorted(pool.map(visit, range(5000))) == list(range(5000))
    assert bandit.log()["reward"].sum() == 2500


FEATURES = st.fixed_dictionaries(
    {},
    optional={
        "a": st.floats(-1e15, 1e15) | st.none(),
        "b": st.sampled_from(["x", "Y", "", True, 3]),
        "arm": st.booleans(),
    },
)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(FEATURES, st.none() | st.floats(-1e6, 1e6)), max_size=25),
    st.sampled_from([None, 4]),
)
def test_a_saved_bandit_goes_on_as_it_would_have(tmp_path_factory, steps, half_life):
    bandit = ba.ContextualBandit([1, "two"], values=True, window=3, half_life=half_life, rng=0)
    bandit.choose({"b": "x"})
    for features, reward in steps:
        decision = bandit.choose(features)
        assert 0.005 <= decision.probability <= 0.995 + 1e-12
        if reward is not None:
            bandit.update(decision, reward)
    path = tmp_path_factory.mktemp("saved") / "bandit.json"
    bandit.save(path)
    twins = [ba.ContextualBandit.load(path), copy.copy(bandit), bandit]
    assert all(own.log().equals(bandit.log()) for own in twins)
    later = [[own.choose({"a": 1.0, "b": "x"}) for _ in range(6)] for own in twins]
    assert later[0] == later[1] == later[2]


def test_a_file_of_another_kind_or_a_damaged_one_is_refused(tmp_path):
    path = tmp_path / "bandit.json"
    ba.Bandit(ARMS).save(path)
    with pytest.raises(ba.InputError, match=r"with Bandit\.load"):
        ba.ContextualBandit.load(path)
    trained(100).save(path)
    document = json.loads(path.read_text())
    document["bandit"]["arms"].pop()
    path.write_text(json.dumps(document))
    with pytest.raises(ba.InputError, match="damaged"):
        ba.ContextualBandit.load(path)


def test_it_claims_to_beat_the_best_arm_only_if_it_does():
    assert trained(effect=0).analyze().status == "same_for_all"
    bandit, rng = ba.ContextualBandit(ARMS, rng=0), np.random.default_rng(0)
    frame = people(rng, 20_000)
    rates = 0.1 + 0.6 * (frame["device"].to_numpy()[:, None] == ["phone", "desk", "tablet"])
    earned = play(bandit, frame, rates, rng).mean()
    learned = bandit.analyze()
    assert (learned.status, learned.best_arm, learned.agreement) == ("personalize", "A", 1)
    assert learned.gain_interval[0] < earned - rates[:, 0].mean() < learned.gain_interval[1]
    assert learned.rule.choose({"device": "tablet"}) == "C"
    bare = ba.ContextualBandit(ARMS)
    with pytest.raises(ba.InputError, match="No decision"):
        bare.analyze()
    bare.update(bare.choose(), 1)
    assert "Too little is known" in bare.analyze().text
