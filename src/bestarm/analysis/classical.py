"""The textbook tests of whether the arms differ at all. They are shown, and decide nothing."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from bestarm.core.tally import Tally
from bestarm.stats.classical import means
from bestarm.stats.classical.chi_square import independence
from bestarm.stats.classical.pairwise import FEW
from bestarm.stats.exact import fisher

_FISHER_EFFORT = 0.1  # of the second or so that Fisher's test may take when asked for by name


class ClassicalTests(Mapping[str, Any]):
    """Results by name, computed when first read: a summary of many tests never reads them."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally

    @cached_property
    def _results(self) -> dict[str, Any]:
        tally = self._tally.pooled
        if not tally.is_rate:
            groups = tally.visitors[0], tally.mean, tally.squares[0]
            if len(tally.arms) == 2:
                return {"welch": means.welch(*groups)}
            return {"anova": means.welch_anova(*groups)}
        table = np.concatenate([tally.total, tally.visitors - tally.total])
        results: dict[str, Any] = {"chi_square": independence(table)}
        if table.min() < FEW:
            results["fisher_exact"] = fisher.two_sided(table, _FISHER_EFFORT)
        return results

    def __getitem__(self, name: str) -> Any:
        return self._results[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __repr__(self) -> str:
        return repr(self._results)
