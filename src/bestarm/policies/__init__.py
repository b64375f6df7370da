"""Policies: a tally in, each arm's share of the traffic out.

Your own policy is any object with `weights(tally)`. Where a policy takes `half_life`, data counts
half as much for every so many trials that came after it.
"""

from bestarm.policies.allocation import Policy
from bestarm.policies.decide import Decide
from bestarm.policies.earn import Earn
from bestarm.policies.epsilon_greedy import EpsilonGreedy
from bestarm.policies.round_robin import RoundRobin
from bestarm.policies.thompson import Thompson
from bestarm.policies.ucb import UCB
from bestarm.policies.uniform import Uniform

__all__ = ["UCB", "Decide", "Earn", "EpsilonGreedy", "Policy", "RoundRobin", "Thompson", "Uniform"]

BUILT_IN = {
    kind.__name__: kind
    for kind in (Decide, Earn, EpsilonGreedy, RoundRobin, Thompson, UCB, Uniform)
}
GOALS: dict[str, Policy] = {"decide": Decide(), "earn": Earn(), "even": Uniform()}
