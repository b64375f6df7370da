"""Statistical tests and posteriors: numbers in, results out."""

from bestarm.stats.bayes.posterior import posterior
from bestarm.stats.classical.chi_square import chi_square
from bestarm.stats.exact.fisher import fisher_exact
from bestarm.stats.resampling.bootstrap import bootstrap
from bestarm.stats.resampling.permutation import permutation_test

__all__ = ["bootstrap", "chi_square", "fisher_exact", "permutation_test", "posterior"]
