"""Sample size and power, by formula and by resampling."""

from bestarm.planning.plans import Plan, plan
from bestarm.planning.resampled import Power, power

__all__ = ["Plan", "Power", "plan", "power"]
