import sys

import numpy as np
import pytest

import bestarm as ba


def test_mcmc_agrees_with_the_closed_form(needs):
    needs("pymc")
    data = [14, 8, 0, 5000], [1000, 1000, 40, 400_000]
    exact, sampled = ba.stats.posterior(*data), ba.stats.posterior(*data, method="mcmc", rng=0)
    error = 4 / np.sqrt(sampled.effective_sample_size.min())
    assert sampled.r_hat.max() < 1.01 and error < 0.15
    assert (abs(sampled.mean - exact.mean) < error * sampled.draws.std(axis=0)).all()
    assert sampled.prob_best == pytest.approx(exact.prob_best, abs=error / 2)
    assert sampled.prob_beats == pytest.approx(exact.prob_beats, abs=error / 2)
    assert "R-hat" in str(sampled)


def test_pooling_brings_many_arms_nearer_the_truth(needs):
    needs("pymc")
    rng = np.random.default_rng(0)
    rates = rng.normal(0.1, 0.008, 40)
    data = rng.binomial(300, rates), [300] * 40
    pooled = ba.stats.posterior(*data, method="mcmc", hierarchical=True, rng=0)
    assert pooled.r_hat.max() < 1.01
    assert np.std(pooled.mean - rates) < 0.6 * np.std(ba.stats.posterior(*data).mean - rates)
    low, high = pooled.interval().T
    assert np.mean((low < rates) & (rates < high)) > 0.8


def test_without_the_extra_the_error_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "arviz", None)
    with pytest.raises(ba.InputError, match=r"pip install 'bestarm\[mcmc\]'"):
        ba.stats.posterior([1, 2], [9, 9], method="mcmc")
