"""What a reader must be told of a simulated world, and of its policies."""

from collections.abc import Iterator, Mapping
from functools import partial

from bestarm.core.arrays import Floats
from bestarm.core.wording import listing, number, percent
from bestarm.policies import Policy, traits_of
from bestarm.simulation.environment import Environment

_MOST_SWITCHES = 5


def changes_in(environment: Environment) -> Iterator[str]:
    def at(trial: int) -> Floats:
        rates: Floats = environment.stages(trial + 1)[-1].base.mean(axis=0)
        return rates

    def changed(before: Floats, after: Floats) -> str:
        write = partial(percent, digits=3) if environment.is_rate else number
        both = zip(environment.arms, before, after, strict=True)
        texts = [
            f"{arm} goes from {write(old)} to {write(new)}" for arm, old, new in both if old != new
        ]
        return listing(texts, most=10, longest=120) or "nothing changes"

    switches = sorted(environment.switch)
    if environment.drift_to is not None:
        (stage, *_) = environment.stages(2)
        yield f"Over a run, in a straight line, {changed(at(0), at(0) + stage.slope)}."
    for trial in switches[:_MOST_SWITCHES]:
        yield f"At trial {trial:,}, {changed(at(trial - 1), at(trial))}."
    if later := switches[_MOST_SWITCHES:]:
        yield f"Rates switch again at {listing(f'{trial:,}' for trial in later)}."
    if joins := [f"{arm} at trial {trial:,}" for arm, trial in environment.joins.items() if trial]:
        yield f"Arms join late: {listing(joins, longest=90)}."


def half_lives_of(policies: Mapping[str, Policy]) -> Iterator[str]:
    for name, policy in policies.items():
        if half_life := traits_of(policy).half_life:
            yield f"For {name}, data count half as much after {half_life:,.0f} trials."
