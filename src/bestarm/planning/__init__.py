"""Sample size and power, by formula and by resampling."""

from bestarm.planning.plans import plan
from bestarm.planning.resampled import Power, power
from bestarm.planning.results import Plan

__all__ = ["Plan", "Power", "plan", "power"]
