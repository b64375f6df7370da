import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.special import betaln

from bestarm.stats import posterior
from bestarm.stats.bayes.ranking import rank_gammas, rank_normals

arms = st.tuples(st.integers(0, 3000), st.sampled_from([0, 1, 7, 900, 50_000, 10**7]))


def closed_form_beats(a_i, b_i, a_j, b_j):
    """P(i > j) as a finite sum, for a whole a_i."""
    k = np.arange(a_i)
    logs = betaln(a_j + k, b_i + b_j) - np.log(b_i + k) - betaln(1 + k, b_i) - betaln(a_j, b_j)
    return np.exp(logs).sum()


@given(arms, arms)
def test_two_arms_match_the_closed_form(i, j):
    result = posterior([i[0], j[0]], [sum(i), sum(j)])
    expected = closed_form_beats(i[0] + 1, i[1] + 1, j[0] + 1, j[1] + 1)
    assert result.prob_best[0] == pytest.approx(expected, abs=2e-7)
    assert result.prob_beats[0, 1] == pytest.approx(expected, abs=2e-7)
    assert result.expected_loss[1] - result.expected_loss[0] == pytest.approx(
        result.mean[0] - result.mean[1], abs=1e-7
    )


@pytest.mark.parametrize("prior", [(1, 1), (0.5, 0.5), (0.05, 3), (30, 900)])
@pytest.mark.parametrize("lower_is_better", [False, True])
def test_many_arms_match_adaptive_quadrature(prior, lower_is_better):
    conversions, visitors = np.array([0, 14, 30, 2]), np.array([40, 1000, 1500, 90])
    betas = [
        scipy.stats.beta(prior[0] + s, prior[1] + n - s)
        for s, n in zip(conversions, visitors, strict=True)
    ]
    behind = [beta.sf if lower_is_better else beta.cdf for beta in betas]

    def best(u):
        x = betas[1].ppf(u)
        return behind[0](x) * behind[2](x) * behind[3](x)

    result = posterior(conversions, visitors, prior=prior, lower_is_better=lower_is_better)
    assert result.prob_best[1] == pytest.approx(quad(best, 0, 1)[0], abs=1e-6)


def test_loss_intervals_and_samples_agree():
    result = posterior([14, 8, 12], [1000] * 3)
    draws = result.sample(400_000, rng=0)
    assert result.expected_loss == pytest.approx(
        (draws.max(axis=1)[:, None] - draws).mean(axis=0), rel=0.02
    )
    assert result.interval() == pytest.approx(
        np.quantile(draws, [0.025, 0.975], axis=0).T, rel=0.01
    )


def test_hundreds_of_narrow_identical_arms_share_evenly():
    assert posterior([10**7] * 300, [10**9] * 300).prob_best == pytest.approx(1 / 300, rel=1e-6)


def test_gammas_and_normals_match_their_closed_forms():
    shape, rate = np.array([40.0, 25.0]), np.array([35.0, 20.0])
    expected = scipy.stats.beta(*shape).sf(rate[0] / rate.sum())
    assert rank_gammas(shape, rate).prob_best[0] == pytest.approx(expected, abs=1e-8)
    normals = rank_normals(1e9 + np.array([0.5, 0.0]), np.array([0.3, 0.4]))
    assert normals.prob_best[0] == pytest.approx(scipy.stats.norm.cdf(1), abs=1e-8)


def test_second_best_matches_sampling():
    shape, rate = np.array([40.0, 50, 45, 400]), np.array([40.0, 40, 40, 380])
    second = np.random.default_rng(0).gamma(shape, 1 / rate, (400_000, 4)).argsort()[:, -2]
    assert rank_gammas(shape, rate).prob_second == pytest.approx(
        np.bincount(second) / 400_000, abs=0.003
    )
