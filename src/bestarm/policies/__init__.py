"""Policies: a tally in, each arm's share of the traffic out.

Your own policy is any object with `weights(tally)`. Where a policy takes `half_life`, data counts
half as much for every so many trials that came after it.
"""

from bestarm.core.errors import InputError
from bestarm.policies.allocation import Policy
from bestarm.policies.decide import Decide
from bestarm.policies.earn import Earn
from bestarm.policies.epsilon_greedy import EpsilonGreedy
from bestarm.policies.round_robin import RoundRobin
from bestarm.policies.thompson import Thompson
from bestarm.policies.traits import Declared, Kind, Traits
from bestarm.policies.ucb import UCB
from bestarm.policies.uniform import Uniform

__all__ = ["UCB", "Decide", "Earn", "EpsilonGreedy", "Policy", "RoundRobin", "Thompson", "Uniform"]

BUILT_IN = {
    kind.__name__: kind
    for kind in (Decide, Earn, EpsilonGreedy, RoundRobin, Thompson, UCB, Uniform)
}
GOALS: dict[str, Policy] = {"decide": Decide(), "earn": Earn(), "even": Uniform()}


def is_built_in(policy: object) -> bool:
    return type(policy) in BUILT_IN.values()


def traits_of(policy: object) -> Traits:
    """A subclass is the user's own: it may have changed `weights`, so nothing stands in for that."""
    if not isinstance(policy, Declared):
        return Traits()
    if is_built_in(policy):
        return policy.traits._replace(takes_runs=True)
    return policy.traits._replace(step=None)


def check_policy(policy: object, refresh: int | None) -> None:
    if isinstance(policy, type) or not isinstance(policy, Policy):
        raise InputError(
            f"{policy!r} is not a policy. Give an object with weights(tally), such as "
            "ba.policies.Thompson()."
        )
    step = traits_of(policy).step
    if step and step.kind == Kind.FEWEST and refresh != 1:
        raise InputError("RoundRobin deals one trial at a time. Pass refresh=1, or use Uniform.")
