"""A live experiment, with no storage and no clock. `Bandit` and the service each add their own."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from bestarm.analysis import Analysis
from bestarm.analysis.decide import decide
from bestarm.analysis.settings import Settings
from bestarm.core.arrays import Flags, Floats
from bestarm.core.cells import Cells
from bestarm.core.tally import Tally
from bestarm.core.wording import listing
from bestarm.live import ledger
from bestarm.live.ledger import MOST_ROWS, PARTS, VISITORS, Ledger
from bestarm.policies import Policy, traits_of
from bestarm.policies.allocation import offered_arms, split_among
from bestarm.reading import Reading
from bestarm.stats.sequential.evidence import Evidence

Rows: TypeAlias = Sequence[Any] | Floats  # of the ledger's shape: periods, parts, arms


class LiveExperiment:
    """The periods that are closed, their evidence, and the weights and verdict that follow.

    Its owner counts the period that is under way, and says how many of the closed ones are
    `settled`: those whose rewards are all in. Where a method takes `later` rows, they follow the
    closed ones.

    Args:
        gives_evidence: False if the weights change within periods, which rules out a verdict.
        outcome: What is measured, if it has a name.
        most_rows: Past so many periods the oldest are merged, so that each costs the same to close.
    """

    def __init__(
        self,
        arms: Sequence[str],
        policy: Policy,
        settings: Settings,
        *,
        is_rate: bool,
        gives_evidence: bool = True,
        outcome: str | None = None,
        most_rows: int = MOST_ROWS,
    ) -> None:
        self.arms, self.retired = list(arms), [False] * len(arms)
        self.policy, self.traits = policy, traits_of(policy)
        self.settings, self.is_rate = settings, is_rate
        self._outcome = outcome or ("conversions" if is_rate else "value")
        self.period = 0  # the count of those that are closed
        evidence = Evidence(
            len(arms),
            is_rate=is_rate,
            alpha=settings.alpha,
            margin=settings.margin,
            lower_is_better=settings.lower_is_better,
        )
        self.ledger = Ledger(evidence, len(arms), gives_evidence, most_rows)

    def close_period(self, row: Any) -> None:
        """A period with no visitors has its number, and no row."""
        if any(row[VISITORS]):
            self.ledger.append(self.period, row)
        self.period += 1

    def settle(self, *, may_drop: bool) -> None:
        """Take the evidence of every closed period for good. No reward may come for them later."""
        self.ledger.seal(len(self.ledger.rows), may_drop=may_drop)

    def add_arm(self, name: str) -> None:
        self.arms.append(name)
        self.retired.append(False)
        self.ledger.add_arm()

    def retire_arm(self, at: int) -> None:
        self.retired[at] = True

    def offered(self, settled: int) -> Flags:
        """Say which arms get traffic."""
        retired = np.array(self.retired)
        if not self.traits.drops_arms:
            return ~retired
        return offered_arms(self.traits, self.ledger.evidence(settled).left(retired), retired)

    def weights(self, settled: int, later: Rows = ()) -> Floats:
        """Give the split for the next period."""
        lower_is_better = self.settings.lower_is_better
        return split_among(self.policy, self.tally(later), self.offered(settled), lower_is_better)

    def tally(self, later: Rows = (), only: int | None = None) -> Tally:
        """Give the first `only` rows, or all, and then the `later` ones."""
        rows, labels = self.ledger.rows[:only], self.ledger.first_periods[:only]
        if len(later):
            rows = np.concatenate([rows, later])
            labels = [*labels, *range(self.period, self.period + len(later))]
        if not labels:
            rows, labels = np.zeros((1, PARTS, len(self.arms))), [0]
        moments = ledger.moments_of(rows, self.is_rate)
        magnitudes = None if self.is_rate else ledger.magnitudes_of(rows, moments)
        return Tally(
            arms=tuple(self.arms),
            periods=tuple(map(str, labels)),
            cells=Cells.of_one_column(*moments, magnitudes),
            columns=(self._outcome,),
            rates=(self.is_rate,),
            adaptive=True,
        )

    def analyze(
        self,
        settled: int,
        waiting: Rows = (),
        notes: Sequence[str] = (),
        further: Sequence[Reading] = (),
    ) -> Analysis:
        """Judge the settled periods. The visitors of the `waiting` rows are only counted.

        `further` has other metrics of the same rows.
        """
        closed_periods = [*self.ledger.first_periods, self.period][settled]
        settings = replace(self.settings, closed_periods=closed_periods)
        evidence = deepcopy(self.ledger.evidence(settled))
        return self._judged(self.tally(waiting, settled), settings, evidence, notes, further)

    def analyze_all(self, later: Rows) -> Analysis:
        """Judge every period as it stands, for rewards that never wait."""
        evidence = deepcopy(self.ledger.evidence(len(self.ledger.rows)))
        if len(later):
            self.ledger.advance(evidence, np.array(later))
        return self._judged(self.tally(later), self.settings, evidence)

    def _judged(
        self,
        tally: Tally,
        settings: Settings,
        evidence: Evidence,
        notes: Sequence[str] = (),
        further: Sequence[Reading] = (),
    ) -> Analysis:
        retired = tuple(arm for arm, is_so in zip(self.arms, self.retired, strict=True) if is_so)
        if retired:
            notes = [f"Retired: {listing(retired, longest=200)}.", *notes]
        reading = Reading.of_tally(tally, settings.lower_is_better, *notes).beside(further)
        return decide(reading, replace(settings, retired=retired), evidence)
