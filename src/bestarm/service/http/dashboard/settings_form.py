"""The fields of an experiment's form, as the body of a request. A row's are such as arm.0.name."""

import csv
import re
from collections.abc import Callable
from typing import Any

from bestarm.core.errors import InputError
from bestarm.reading.guessing.leaning import leaning_of
from bestarm.service import forms, personalizing
from bestarm.service.attributes import MAX_ATTRIBUTES
from bestarm.service.experiment import MAX_ARMS, PERSONALIZED, Plan
from bestarm.service.forms import Form
from bestarm.service.http.bodies import KEY
from bestarm.service.http.plans import MAX_METRICS, YEAR

DEFAULTS = {
    "goal": "even", "state": "running", "traffic": "100", "alpha": "5", "max_events": "20",
    "period_seconds": "1 hour", "window_seconds": "1 day", "hold_seconds": "7 days",
    "arm.0.name": "", "arm.1.name": "", "metric.0.event": "",
}  # fmt: skip
MOST_ROWS = {"arm": MAX_ARMS, "metric": MAX_METRICS, "when": MAX_ATTRIBUTES}
_ANY_NUMBER = forms.number(-1e15, 1e15, "3")
_PLAIN: dict[str, Callable[[str], Any]] = {
    "name": forms.name,
    "layer": forms.name,
    "webhook": lambda text: text[:2000],
    "margin": forms.percent(0.0001, 99, "2"),
    "planned_visitors": forms.whole(1, 10**12, "20000"),
}
_NEEDED: dict[str, Callable[[str], Any]] = {
    "goal": str,
    "traffic": forms.percent(0, 100, "100"),
    "alpha": forms.percent(1e-6, 49, "5"),
    "max_events": forms.whole(1, 10_000, "20"),
    "period_seconds": forms.duration(0.05, YEAR),
    "window_seconds": forms.duration(0.001, YEAR),
    "hold_seconds": forms.duration(0, YEAR),
}


def rows_in(form: Form, kind: str) -> range:
    numbers = [
        int(found[1]) for name in form.values if (found := re.match(rf"{kind}\.(\d\d?)\.", name))
    ]
    return range(min(max(numbers, default=-1) + 1, MOST_ROWS[kind]))


def new_experiment(form: Form) -> dict[str, Any]:
    """The first arm is the control. This and the next leave what is at fault in the form."""
    rows = [at for at in rows_in(form, "arm") if at < 2 or _is_filled(form, f"arm.{at}.")]
    arms = [_arm(form, at) for at in rows]
    body: dict[str, Any] = _settings(form) | {
        "key": form.read("key", _key, "Give it a key, such as checkout-button."),
        "state": "paused" if form.text("state") == "paused" else "running",
        "arms": arms,
        "control": arms[0]["name"],
        "weights": _weights(form, rows),
    }
    if body["weights"] and body["goal"] == "personalize":
        body["weights"][PERSONALIZED] = personalizing.usual_weight(sum(body["weights"].values()))
    return body


def edit(form: Form, before: dict[str, str], plan: Plan) -> dict[str, Any]:
    """Give only what differs from the fields `before`, so that no one else's change is undone."""
    changed = {name for name, text in form.values.items() if text != before.get(name, "")}
    settings = set(map(_setting_of, changed))
    body = {name: value for name, value in _settings(form).items() if name in settings}
    # What was set by the API may be beyond this form's ranges, or have more digits than it shows.
    form.errors = {
        name: text for name, text in form.errors.items() if _setting_of(name) in settings
    }
    if not any(name.endswith((".event", ".max_value", ".tolerance")) for name in changed):
        for metric, stored in zip(body.get("metrics", ()), plan.metrics, strict=False):
            metric |= {"max_value": stored.max_value, "tolerance": stored.tolerance}
    rows = list(rows_in(Form(before), "arm"))
    for at in rows:
        parts = {name: own for name, own in _arm(form, at).items() if f"arm.{at}.{name}" in changed}
        if parts:
            body.setdefault("arms", {})[before[f"arm.{at}.name"]] = parts
    if any(name.endswith(".weight") for name in changed):
        body["weights"] = _weights(form, rows)
    if "control" in changed:
        body["control"] = form.text(f"arm.{form.text('control')}.name")
    return body


def _setting_of(field: str) -> str:
    return field.partition(".")[0].replace("metric", "metrics")


def _settings(form: Form) -> dict[str, Any]:
    body = {name: form.read(name, parse) for name, parse in _PLAIN.items()}
    body |= {name: form.read(name, parse, "Fill this in.") for name, parse in _NEEDED.items()}
    metrics = [at for at in rows_in(form, "metric") if not at or _is_filled(form, f"metric.{at}.")]
    conditions = [at for at in rows_in(form, "when") if _is_filled(form, f"when.{at}.")]
    return body | {
        "private": bool(form.text("private")),
        "metrics": [_metric(form, at) for at in metrics],
        "when": dict(_condition(form, at) for at in conditions),
    }


def _is_filled(form: Form, row: str) -> bool:
    """A list always has something picked, so only what is typed counts."""
    typed = ("name", "payload", "weight", "event", "max_value", "tolerance", "values")
    return any(form.text(row + name) for name in typed)


def _key(text: str) -> str:
    if not re.match(KEY, text):
        raise InputError(
            "Use up to 64 letters, digits, dots and dashes, with no spaces: checkout-button."
        )
    return text


def _arm(form: Form, at: int) -> dict[str, Any]:
    name = form.read(f"arm.{at}.name", forms.name, "Give this arm a name.")
    if name in [form.text(f"arm.{earlier}.name") for earlier in range(at)]:
        form.errors[f"arm.{at}.name"] = "Another arm has this name. Give each its own."
    return {"name": name, "payload": form.read(f"arm.{at}.payload", forms.payload)}


def _weights(form: Form, rows: list[int]) -> dict[str, Any] | None:
    if not any(form.text(f"arm.{at}.weight") for at in rows):
        return None
    parse, blank = forms.number(0.0001, 100_000, "50"), "Give every arm a weight, or none."
    return {form.text(f"arm.{at}.name"): form.read(f"arm.{at}.weight", parse, blank) for at in rows}


def _metric(form: Form, at: int) -> dict[str, Any]:
    row = f"metric.{at}."
    events = form.read(
        row + "event", _names, "Name the event that your site sends, such as purchase."
    )
    metric = {
        "event": events[0] if events and len(events) == 1 else events,
        "name": form.read(row + "name", forms.name),
        "max_value": form.read(row + "max_value", forms.number(1e-6, 1e12, "500")),
        "lower_is_better": {"lower": True, "higher": False}.get(form.text(row + "direction")),
        "guardrail": bool(form.text(row + "guardrail")),
        "tolerance": form.read(row + "tolerance", forms.percent(0.001, 99, "5")),
        "from_browser": bool(form.text(row + "from_browser")),
    }
    if metric["tolerance"] and not metric["guardrail"]:
        form.errors[row + "tolerance"] = (
            "Only a guardrail has this. Make it one, or leave this blank."
        )
    if events and metric["lower_is_better"] is None:
        higher, lower = leaning_of(form.text(row + "name") or events[0], ())
        if higher == lower and (higher or metric["guardrail"]):
            form.errors[row + "direction"] = "Its name does not say. Choose higher or lower."
    return metric


def _condition(form: Form, at: int) -> tuple[str | None, Any]:
    row = f"when.{at}."
    name = form.read(row + "name", forms.name, "Name the attribute, such as country.")
    if name in [form.text(f"when.{earlier}.name") for earlier in range(at)]:
        form.errors[row + "name"] = "This attribute has a condition already. Put them into one."
    kind = form.text(row + "kind")
    parsers: dict[str, Callable[[str], Any]] = {
        "numbers": lambda text: list(map(_ANY_NUMBER, _names(text))),
        "least": lambda text: {"min": _ANY_NUMBER(text)},
        "most": lambda text: {"max": _ANY_NUMBER(text)},
        "between": _span,
        "truth": _truths,
    }
    return name, form.read(row + "values", parsers.get(kind, _names), "Give what it must be.")


def _names(text: str) -> list[str]:
    (cells,) = csv.reader([" ".join(text[:100_000].splitlines())], skipinitialspace=True)
    if not (names := [forms.name(cell.strip()) for cell in cells if cell.strip()]):
        raise InputError("Give at least one.")
    return names


def _span(text: str) -> dict[str, float]:
    ends = re.split(r"\s+(?:and|to)\s+", text)
    if len(ends) != 2:
        raise InputError("Give two numbers, such as 2 and 9.")
    return dict(zip(("min", "max"), sorted(map(_ANY_NUMBER, ends)), strict=True))


def _truths(text: str) -> list[bool]:
    words = _names(text.lower())
    if not set(words) <= {"true", "false"}:
        raise InputError("Write true or false.")
    return [word == "true" for word in words]
