"""Charts of results, as Altair charts: they show in a notebook, and `.save()` as PNG or SVG.

An arm keeps its colour in every chart. Where a chart takes an analysis, it also takes a `Bandit`
or a `Tally`. For a simulation, `policy` names the one to show; by default, the last.
"""

import json
import re
from typing import Any

import altair as alt

from bestarm.analysis import Analysis, analyze
from bestarm.core.errors import InputError
from bestarm.core.tally import Tally
from bestarm.core.wording import listing
from bestarm.live import Bandit
from bestarm.planning import Plan, Power
from bestarm.reporting.charts import arms, courses, journeys, lift_course, specs, targeting, tests
from bestarm.reporting.charts.lifts import of_arms
from bestarm.reporting.charts.parts import Spec
from bestarm.simulation import Simulation
from bestarm.stats.bayes.posterior import Posterior
from bestarm.stats.classical.chi_square import ChiSquareResult
from bestarm.stats.resampling.bootstrap import BootstrapResult
from bestarm.stats.resampling.permutation import PermutationResult
from bestarm.targeting.results import Evaluation, Learned, Targeting


def posteriors(result: Analysis | Posterior) -> alt.LayerChart:
    """Show where each arm's true rate or mean may lie."""
    return _chart(arms.posteriors(_one_of(result, Analysis, Posterior)))


def lifts(result: Analysis) -> alt.LayerChart:
    """Show each arm's lift over the control, with its interval."""
    return _chart(of_arms(_one_of(result, Analysis)))


def pairwise(result: Analysis | Posterior) -> alt.LayerChart:
    """Show the chance that each row's arm beats each column's."""
    return _chart(arms.pairwise(_one_of(result, Analysis, Posterior)))


def trials(result: Analysis | Simulation, policy: str | None = None) -> alt.LayerChart:
    """Show each arm's trials, split into successes and failures."""
    return _chart(specs.trials(_one_of(result, Analysis, Simulation), policy))


def estimates(
    result: Analysis | Simulation, policy: str | None = None, *, true_rates: Any = None
) -> alt.LayerChart:
    """Show estimated against true rates. For an analysis, pass `true_rates` if you know them."""
    return _chart(specs.estimates(_one_of(result, Analysis, Simulation), policy, true_rates))


def worths(result: Targeting | Evaluation | Learned) -> alt.LayerChart:
    """Show what each arm would earn if everyone got it."""
    return _chart(targeting.worths(_one_of(result, Targeting, Evaluation, Learned)))


def groups(result: Targeting | Learned) -> alt.LayerChart:
    """Show who gets which arm, by the lines of a rule."""
    return _chart(targeting.groups(_one_of(result, Targeting, Learned)))


def reward(result: Simulation) -> alt.LayerChart:
    """Show each policy's total reward over time, with a band for the spread between runs."""
    return _chart(courses.by_policy(_one_of(result, Simulation), "reward"))


def regret(result: Simulation) -> alt.LayerChart:
    """Show each policy's total regret over time, likewise."""
    return _chart(courses.by_policy(_one_of(result, Simulation), "regret"))


def traffic(result: Analysis | Simulation, policy: str | None = None) -> alt.LayerChart:
    """Show the split of the traffic over time."""
    return _chart(specs.traffic(_one_of(result, Analysis, Simulation), policy))


def course(result: Analysis) -> alt.LayerChart:
    """Show each arm's running rate or mean."""
    return _chart(courses.course(_one_of(result, Analysis)))


def lift_over_time(result: Analysis) -> alt.LayerChart:
    """Show the lift in each period, for the variant that the verdict speaks of."""
    return _chart(lift_course.lift_over_time(_one_of(result, Analysis)))


def funnel(result: Analysis) -> alt.LayerChart:
    """Show the share of each arm that took each step."""
    return _chart(journeys.funnel(_one_of(result, Analysis)))


def retention(result: Analysis) -> alt.LayerChart:
    """Show the share of each arm that was active on each day."""
    return _chart(journeys.retention(_one_of(result, Analysis)))


def evidence(result: Analysis) -> alt.LayerChart:
    """Show the evidence against each arm, and the line at which the sequential rule drops it."""
    return _chart(courses.evidence(_one_of(result, Analysis)))


def distribution(result: ChiSquareResult | PermutationResult | BootstrapResult) -> alt.LayerChart:
    """Show the resampled statistic and the observed one; for chi-square, also its curve."""
    return _chart(
        tests.distribution(_one_of(result, ChiSquareResult, PermutationResult, BootstrapResult))
    )


def residuals(result: ChiSquareResult) -> alt.LayerChart:
    """Show which cells of a table depart from their expected counts."""
    return _chart(tests.residuals(_one_of(result, ChiSquareResult)))


def power(result: Power | Plan) -> alt.LayerChart:
    """Show power by sample size."""
    return _chart(tests.power(_one_of(result, Power, Plan)))


def _one_of(result: Any, *kinds: type) -> Any:
    if Analysis in kinds and isinstance(result, Bandit | Tally):
        return result.analyze() if isinstance(result, Bandit) else analyze(result)
    if not isinstance(result, kinds):
        wanted = listing((kind.__name__ for kind in kinds), "or")
        raise InputError(
            f"This chart cannot show a {type(result).__name__}. Give it a result of the type {wanted}."
        )
    return result


def _chart(spec: Spec) -> alt.LayerChart:
    # A notebook puts the chart inside a script element, which a name could otherwise close.
    spec = json.loads(re.sub(r"<(?=[/!])", "<\u2060", json.dumps(spec)))
    spec["layer"] = [
        alt.Chart(
            alt.InlineData(values=own["data"]["values"]),
            mark=own["mark"],
            encoding=alt.FacetedEncoding(**own["encoding"]),
        )
        for own in spec["layer"]
    ]
    return alt.LayerChart(**spec)
