"""Statistical tests and posteriors: numbers in, results out."""

from bestarm.stats.chi_square import chi_square
from bestarm.stats.fisher import fisher_exact
from bestarm.stats.posterior import posterior

__all__ = ["chi_square", "fisher_exact", "posterior"]
