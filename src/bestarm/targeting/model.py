"""What a contextual bandit believes, as the arrays that its kernels work on."""

from typing import Any

import numpy as np

from bestarm.core.arrays import Floats
from bestarm.targeting.kernels import NOISE, NOISE_COUNT, SCORE, widths_of

# The standard deviations of an arm's own slopes, and of those that all arms share. The first two
# scales are for features that mean nothing, and the last two for those that decide everything.
PRIORS = np.array([(0, 0), (0.04, 0), (0.04, 0.1), (0.25, 0.1), (1, 0), (2.5, 0)])
_NOISE_PRIOR = 10.0  # rewards


class Model:
    """`arrays` is what the kernels take. The first column is the intercept."""

    def __init__(self, arms: int) -> None:
        self._fits = np.zeros((3, len(PRIORS)))
        self._fits[NOISE], self._fits[NOISE_COUNT] = 1.0, _NOISE_PRIOR
        self._set(*_prior(arms, 1))

    def grow(self, arms: int, columns: int) -> None:
        """New arms and columns start at their prior."""
        means, covariances = _prior(arms, columns)
        _, blocks, known = self._means.shape
        places = [*range(blocks - 1), arms]
        means[:, places, :known] = self._means
        covariances[:, places, :known, :known] = self._covariances
        self._set(means, covariances)

    def fade(self, share: float) -> None:
        """Keep this share of all that was learned: the precision moves back towards the prior's."""
        _, blocks, columns = self._means.shape
        variances = _variances(blocks - 1, columns)
        precisions = np.divide(1, variances, out=np.zeros_like(variances), where=variances > 0)
        mixed = share * np.eye(columns) + (1 - share) * self._covariances * precisions[:, :, None]
        both = np.concatenate([self._covariances, share * self._means[..., None]], axis=-1)
        solved = np.linalg.solve(mixed, both)
        self._fits[SCORE] *= share
        self._fits[NOISE_COUNT] = np.maximum(share * self._fits[NOISE_COUNT], _NOISE_PRIOR)
        self._set(solved[..., -1], (solved[..., :-1] + solved[..., :-1].mT) / 2)

    def slopes(self) -> Floats:
        """Give each arm's own, averaged over the scales by how well those have predicted."""
        say = np.exp(self._fits[SCORE] - self._fits[SCORE].max())
        slopes: Floats = np.average(self._means[:, :-1], axis=0, weights=say)
        return slopes

    def state(self) -> dict[str, Any]:
        return {"means": self._means, "covariances": self._covariances, "fits": self._fits}

    def restore(self, state: dict[str, Any]) -> None:
        """The model must have grown to the saved size."""
        self._fits = np.reshape(state["fits"], self._fits.shape).copy()
        means = np.reshape(state["means"], self._means.shape)
        self._set(means, np.reshape(state["covariances"], self._covariances.shape))

    def _set(self, means: Floats, covariances: Floats) -> None:
        self._means, self._covariances = means.copy(order="C"), covariances.copy(order="C")
        widths = widths_of(PRIORS, means.shape[-1])
        self.arrays = self._means, self._covariances, widths, self._fits


def _variances(arms: int, columns: int) -> Floats:
    own, shared = PRIORS.T**2
    variances = np.zeros((len(PRIORS), arms + 1, columns))
    variances[:, :arms] = own[:, None, None]
    variances[:, :arms, 0] = np.maximum(own, 1)[:, None]
    variances[:, arms, 1:] = shared[:, None]
    return variances


def _prior(arms: int, columns: int) -> tuple[Floats, Floats]:
    variances = _variances(arms, columns)
    return np.zeros_like(variances), variances[..., None] * np.eye(columns)
