"""Statistical tests and posteriors: numbers in, results out."""

from bestarm.stats.bootstrap import bootstrap
from bestarm.stats.chi_square import chi_square
from bestarm.stats.fisher import fisher_exact
from bestarm.stats.permutation import permutation_test
from bestarm.stats.posterior import posterior

__all__ = ["bootstrap", "chi_square", "fisher_exact", "permutation_test", "posterior"]
