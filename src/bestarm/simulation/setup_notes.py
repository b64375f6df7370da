"""What a reader must be told of a simulated world, and of its policies."""

from collections.abc import Iterator, Mapping

from bestarm.core.wording import listing, number, percent
from bestarm.policies import Policy, traits_of
from bestarm.simulation.environment import Environment

_MOST_SWITCHES = 5


def changes_in(environment: Environment) -> Iterator[str]:
    def rates_at(trial: int) -> str:
        rates = environment.stages(trial + 1)[-1].base.mean(axis=0)
        return listing(percent(own, 3) if environment.is_rate else number(own) for own in rates)

    switches = sorted(environment.switch)
    if switches or environment.drift_to is not None:
        yield f"The arms' true values begin at {rates_at(0)}."
    if environment.drift_to is not None:
        yield "They drift in a straight line to those at the end."
    for trial in switches[:_MOST_SWITCHES]:
        yield f"At trial {trial:,} they switch to {rates_at(trial)}."
    if later := switches[_MOST_SWITCHES:]:
        yield f"They switch again at {listing(f'{trial:,}' for trial in later)}."
    if joins := [f"{arm} at trial {trial:,}" for arm, trial in environment.joins.items() if trial]:
        yield f"Arms join late: {listing(joins, longest=90)}."


def half_lives_of(policies: Mapping[str, Policy]) -> Iterator[str]:
    for name, policy in policies.items():
        if half_life := traits_of(policy).half_life:
            yield f"For {name}, data count half as much after {half_life:,.0f} trials."
