"""One random story, told to a Bandit and to the service. They and both exports must agree."""

import itertools
import random
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)
from services import InAThread, roughly

import bestarm as ba
from bestarm.policies import GOALS
from bestarm.service.routing import Router, Visit
from bestarm.service.storage import experiments

VISITORS, HOUR, WINDOW = 150, 3600, 2  # a period's visitors and seconds; the window in periods
RATES = {"A": 0.05, "B": 0.35, "C": 0.15, "D": 0.6, "E": 0.05}


class Story(RuleBasedStateMachine):
    def __init__(self, new_address, statuses):
        super().__init__()
        random.seed(0)
        self.service, self.statuses = InAThread(new_address()), statuses
        self.numbers, self.late = itertools.count(), []

    @initialize(
        goal=st.sampled_from(sorted(GOALS)),
        values=st.booleans(),
        margin=st.sampled_from([None, "50%"]),
        lower_is_better=st.booleans(),
        seed=st.integers(0, 99),
    )
    def begin(self, goal, values, margin, lower_is_better, seed):
        shared = {"margin": margin, "lower_is_better": lower_is_better}
        self.values, self.rng, arms = values, np.random.default_rng(seed), ["A", "B", "C"]
        self.bandit = ba.Bandit(
            arms,
            GOALS[goal],
            values=values,
            refresh=VISITORS,
            window=WINDOW * VISITORS,
            rng=seed,
            **shared,
        )
        self.service.create(
            arms=arms,
            goal=goal,
            max_value=1000 if values else None,
            window_seconds=WINDOW * HOUR,
            hold_seconds=0,
            **shared,
        )

    @rule(periods=st.integers(1, 5))
    def traffic(self, periods):
        for _ in range(periods):
            assert self.service.get().json()["weights"] == pytest.approx(self.bandit.weights)
            decisions = [self.bandit.decide() for _ in range(VISITORS)]
            units = self.units_for(decisions)
            results = self.service.post("assign/batch", units=units)["results"]
            assert [own["arm"] for own in results] == [own.arm for own in decisions]
            probabilities = [own.probability for own in decisions]
            assert [own["probability"] for own in results] == pytest.approx(probabilities)

            buyers = [pair for pair in zip(units, decisions, strict=True) if self.buys(pair[1])]
            self.convert([*self.late, *buyers[::2]])
            self.late = buyers[1::2]
            self.service.wait(HOUR)

    @precondition(lambda self: len(self.bandit.arms) < len(RATES))
    @rule()
    def add_an_arm(self):
        name = list(RATES)[len(self.bandit.arms)]
        self.bandit.add_arm(name)
        self.service.post("arms", name=name)

    @rule(at=st.integers(1, 2))
    def retire_an_arm(self, at):
        self.bandit.retire_arm(self.bandit.arms[at])
        self.service.post("retire", arm=self.bandit.arms[at])

    @rule()
    def restart(self):
        self.service.stop()
        self.service.start()
        with tempfile.TemporaryDirectory() as folder:
            self.bandit.save(Path(folder) / "bandit.json")
            self.bandit = ba.Bandit.load(Path(folder) / "bandit.json")

    @rule()
    def compare(self):
        expected = self.bandit.analyze().to_dict()["verdict"]
        self.statuses.add(expected["status"])
        exports = [self.service.get(f"/{kind}.csv").content for kind in ("tally", "rows")]
        for analysis in [
            self.service.get().json()["analysis"],
            *(ba.analyze(own).to_dict() for own in exports),
        ]:
            assert analysis["verdict"] == roughly(expected)

    def teardown(self):
        try:
            if hasattr(self, "bandit"):
                self.compare()
        finally:
            self.service.stop()

    def units_for(self, decisions):
        """Find IDs that the service gives the very arms that the bandit chose."""
        record = self.service.database.run(experiments.get, "hero", writes=False)
        router, names = Router(record.id, 0, record.experiment), record.experiment.names
        ids = (f"u{number}" for number in self.numbers)
        return [
            next(id for id in ids if names[router.drawn(Visit(id)).arm] == own.arm)
            for own in decisions
        ]

    def buys(self, decision):
        return self.rng.random() < RATES[decision.arm]

    def convert(self, buyers):
        amounts = [min(self.rng.lognormal(3, 1), 1000) if self.values else 1 for _ in buyers]
        self.bandit.update([decision for _, decision in buyers], amounts)
        sent = [
            {"unit": unit, "value": own} for (unit, _), own in zip(buyers, amounts, strict=True)
        ]
        assert all(
            own["counted"]
            for own in self.service.post("convert/batch", conversions=sent)["results"]
        )


def test_a_bandit_the_service_and_its_exports_agree(address, request, tmp_path):
    numbers, statuses = itertools.count(), set()

    def new_address():
        if "://" in address:
            return request.getfixturevalue("postgres").new_database()
        return str(tmp_path / f"{next(numbers)}.db")

    run_state_machine_as_test(
        lambda: Story(new_address, statuses),
        settings=settings(
            max_examples=4 if "://" in address else 12,
            stateful_step_count=10,
            derandomize=True,
            deadline=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
    assert len(statuses) > 1
