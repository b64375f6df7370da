import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

import bestarm as ba
from bestarm.policies import UCB, Decide, Earn, EpsilonGreedy, RoundRobin, Thompson, Uniform, steps
from bestarm.policies.allocation import mixed_with_even
from bestarm.policies.effects import effects_of

TEXTBOOK = [
    Uniform(),
    RoundRobin(),
    EpsilonGreedy(0.3),
    EpsilonGreedy(0),
    Thompson(),
    Thompson((0.5, 4)),
    UCB(),
]
ALL = [*TEXTBOOK, Earn(), Decide(), Thompson(half_life=50), Earn(half_life=50)]
cell = st.tuples(st.integers(0, 60), st.sampled_from([0, 1, 40, 5000]))
histories = st.integers(2, 5).flatmap(
    lambda arms: st.lists(st.lists(cell, min_size=arms, max_size=arms), min_size=1, max_size=3)
)


@given(histories, st.sampled_from(ALL), st.booleans())
def test_weights_sum_to_one_and_follow_their_arms(history, policy, as_values):
    hits, misses = np.moveaxis(np.array(history), -1, 0)
    tally = ba.Tally.from_counts(hits, hits + misses)
    if as_values:
        tally = ba.Tally.from_values(hits - 0.25 * misses, tally.squares, hits + misses)
    weights = policy.weights(tally)
    assert weights.sum() == pytest.approx(1) and weights.min() >= 0
    assert policy.weights(tally.select_arms(slice(None, None, -1)))[::-1] == pytest.approx(
        weights, abs=1e-6
    )


def test_a_floor_survives():
    assert mixed_with_even(np.array([1.0, 0, 0]), 0.15) == pytest.approx([0.9, 0.05, 0.05])


@pytest.mark.parametrize("lanes", [1, 100])
@pytest.mark.parametrize("is_rate", [True, False])
@pytest.mark.parametrize(
    "counts",
    [([0, 0, 0], [0, 0, 0]), ([3, 5, 5, 0], [9, 12, 12, 1]), ([40, 52, 3], [900, 1000, 60])],
)
@pytest.mark.parametrize("policy", TEXTBOOK, ids=repr)
def test_each_compiled_step_follows_its_weights(policy, counts, is_rate, lanes):
    tally = ba.Tally.from_counts(*counts)
    tally = tally if is_rate else ba.Tally.from_values(tally.total, tally.squares, tally.visitors)
    arms, draws = len(tally.arms), 20_000
    state = steps.new_state(policy.traits.step, None, is_rate, arms, lanes, 7)
    state.cells[[steps.SEEN, steps.GAINED]] = np.repeat(
        [tally.arm_visitors, tally.arm_total], lanes, axis=1
    )
    state.lanes[steps.COUNT], state.lanes[steps.SQUARES] = 1, tally.grand_variance
    chosen = np.empty(draws, np.int64)
    steps.deal(*state, np.arange(arms), chosen)
    weights = policy.weights(tally)
    allowed = 4 * np.sqrt(weights * (1 - weights) / draws) + 1e-9
    assert (abs(np.bincount(chosen, minlength=arms) / draws - weights) <= allowed).all()


@pytest.mark.parametrize(
    ("a", "b"), [(0.3, 0.6), (1, 1), (1, 30), (2, 5), (17, 900), (10**5, 10**7), (10**8, 10**10)]
)
def test_thompsons_draws_are_beta(a, b):
    state = steps.new_state(Thompson((a, b)).traits.step, None, True, 1, 2_000_000, 1)
    steps.deal(*state, np.arange(1), np.empty(1, np.int64))
    odds = state.cells[steps.SCORE]
    levels = np.concatenate(
        [[0, 1e-5, 1e-4, 1e-3], np.linspace(0.01, 0.99, 99), [0.999, 0.9999, 0.99999, 1]]
    )
    counts, _ = np.histogram(odds / (1 + odds), scipy.stats.beta(a, b).ppf(levels))
    assert scipy.stats.chisquare(counts, np.diff(levels) * odds.size).pvalue > 0.001


def test_the_period_model_matches_its_definition():
    rng = np.random.default_rng(0)
    n = rng.integers(100, 3000, (6, 4))
    s = rng.binomial(n, np.outer(rng.uniform(0.02, 0.1, 6), [1, 1.1, 0.8, 1.3]))
    y, r = s / (1 - s.sum() / n.sum()), np.ones(4)
    for _ in range(100):
        mu = (16 + y.sum(axis=1)) / (16 * (n * r).sum() / y.sum() + (n * r).sum(axis=1))
        a, b = 16 + y.sum(axis=0), 16 + (n * mu[:, None]).sum(axis=0)
        r = a / b / (a / b).mean()
    effects = effects_of(ba.Tally.from_counts(s, n))
    assert (effects.shape, effects.rate) == (pytest.approx(a), pytest.approx(b, rel=1e-3))


def test_the_period_model_keeps_the_scale_of_the_rates():
    effects = effects_of(ba.Tally.from_counts([[90_000, 2000]], [[900_000, 100_000]]))
    assert effects.mean * effects.unit == pytest.approx([0.1, 0.02], rel=0.01)


def test_earn_is_not_fooled_by_good_days():
    tally = ba.Tally.from_counts([[250, 200], [540, 48]], [[1000, 1000], [10800, 1200]])
    assert Earn().weights(tally)[0] > 0.95 > 0.05 > Thompson().weights(tally)[0]


@pytest.mark.parametrize(
    "make", [lambda: EpsilonGreedy(1.5), lambda: Thompson((0, 1)), lambda: Earn(half_life=0)]
)
def test_bad_settings(make):
    with pytest.raises(ba.InputError):
        make()
