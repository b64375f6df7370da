"""Plan, run and decide online experiments."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bestarm import charts, policies, stats
    from bestarm.analysis import Analysis, analyze, analyze_each
    from bestarm.client import Client
    from bestarm.core.errors import InputError, Question
    from bestarm.core.spec import Spec
    from bestarm.core.tally import Tally
    from bestarm.live import Bandit, Decision
    from bestarm.planning import plan, power
    from bestarm.reporting.animation import animate
    from bestarm.reporting.pages import report
    from bestarm.simulation import Environment, simulate
    from bestarm.targeting.bandit import ContextualBandit
    from bestarm.targeting.evaluation import evaluate
    from bestarm.targeting.rule import Rule
    from bestarm.targeting.target import target

__version__ = "0.1.0"
__all__ = [
    "Analysis",
    "Bandit",
    "Client",
    "ContextualBandit",
    "Decision",
    "Environment",
    "InputError",
    "Question",
    "Rule",
    "Spec",
    "Tally",
    "analyze",
    "analyze_each",
    "animate",
    "charts",
    "evaluate",
    "plan",
    "policies",
    "power",
    "report",
    "simulate",
    "stats",
    "target",
]

# Names load on first use, so that each command imports only what it needs.
_HOMES = {
    "Analysis": "analysis",
    "InputError": "core.errors",
    "Question": "core.errors",
    "Spec": "core.spec",
    "Tally": "core.tally",
    "analyze": "analysis",
    "analyze_each": "analysis",
    "stats": "stats",
    "animate": "reporting.animation",
    "charts": "charts",
    "report": "reporting.pages",
    "plan": "planning",
    "power": "planning",
    "Bandit": "live",
    "Decision": "live",
    "Client": "client",
    "ContextualBandit": "targeting.bandit",
    "Rule": "targeting.rule",
    "evaluate": "targeting.evaluation",
    "target": "targeting.target",
    "Environment": "simulation",
    "policies": "policies",
    "simulate": "simulation",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'bestarm' has no attribute {name!r}")
    module = import_module(f"bestarm.{_HOMES[name]}")
    globals()[name] = found = (
        module if module.__name__ == f"bestarm.{name}" else getattr(module, name)
    )
    return found


def __dir__() -> list[str]:
    return __all__
