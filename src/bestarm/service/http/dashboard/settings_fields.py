"""An experiment's settings, as the fields of its form."""

import csv
import io
from typing import Any

import msgspec

from bestarm.service import forms
from bestarm.service.experiment import Condition, Metric, Plan, Span

_AS_THEY_ARE = ("key", "name", "goal", "layer", "webhook", "max_events", "planned_visitors")


def fields_of(plan: Plan) -> dict[str, str]:
    fields = {name: str(getattr(plan, name) or "") for name in _AS_THEY_ARE}
    fields |= {name: _percent(getattr(plan, name)) for name in ("traffic", "alpha", "margin")}
    for name in ("period_seconds", "window_seconds", "hold_seconds"):
        fields[name] = forms.spelled(getattr(plan, name))
    fields["private"] = "yes" * plan.private
    is_even = len({arm.weight for arm in plan.arms}) == 1
    for at, arm in enumerate(plan.arms):
        fields[f"arm.{at}.name"] = arm.name
        fields[f"arm.{at}.payload"] = (
            "" if arm.payload is None else msgspec.json.encode(arm.payload).decode()
        )
        fields[f"arm.{at}.weight"] = "" if is_even else f"{arm.weight:.12g}"
        if arm.name == plan.control:
            fields["control"] = str(at)
    for at, metric in enumerate(plan.metrics):
        fields |= {f"metric.{at}.{name}": text for name, text in _of_a_metric(metric).items()}
    for at, (name, condition) in enumerate(plan.when.items()):
        kind, values = _of_a_condition(condition)
        fields |= {f"when.{at}.name": name, f"when.{at}.kind": kind, f"when.{at}.values": values}
    return fields


def _of_a_metric(metric: Metric) -> dict[str, str]:
    return {
        "event": _line_of(metric.events),
        "name": metric.name,
        "max_value": f"{metric.max_value:.15g}" if metric.max_value else "",
        "direction": "lower" if metric.lower_is_better else "higher",
        "guardrail": "yes" * metric.guardrail,
        "tolerance": _percent(metric.tolerance),
        "from_browser": "yes" * metric.from_browser,
    }


def _of_a_condition(condition: Condition) -> tuple[str, str]:
    if isinstance(condition, Span):
        if condition.max is None:
            return "least", f"{-1e15 if condition.min is None else condition.min:.15g}"
        if condition.min is None:
            return "most", f"{condition.max:.15g}"
        return "between", f"{condition.min:.15g} and {condition.max:.15g}"
    if isinstance(condition[0], bool):
        return "truth", ", ".join(map(str, condition)).lower()
    if isinstance(condition[0], str):
        return "texts", _line_of(condition)
    return "numbers", ", ".join(f"{own:.15g}" for own in condition)


def _line_of(cells: Any) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(cells)
    return line.getvalue()


def _percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.12g}"
