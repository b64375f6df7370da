"""Plan a test from a form, and make its page."""

from typing import Any
from urllib.parse import urlencode

from bestarm.core.arms import lettered
from bestarm.core.errors import InputError
from bestarm.core.options import spelled_by
from bestarm.planning import Plan, plan
from bestarm.reporting.layouts import page_of
from bestarm.service import forms
from bestarm.service.backroom.rendering import render
from bestarm.service.experiment import MAX_ARMS
from bestarm.service.forms import Form

LABELS = {
    "baseline": "Rate today", "lift": "Smallest lift that matters", "daily": "Visitors a day",
    "days": "Days that it can run", "arms": "Arms", "split": "Uneven split",
    "direction": "Better is", "mean": "Average today", "sd": "Standard deviation",
    "power": "Chance of finding the lift", "alpha": "Risk of a wrong winner",
    "not_worse_than": "No worse than",
}  # fmt: skip
_LARGEST = 1e12
_FOR_DAILY_LOOKS = 2  # times the visitors of one look give about its power


def planned(form: Form, values: dict[str, Any]) -> tuple[str, int]:
    """Give the page, and its status."""
    keywords, own = _keywords_of(form), {}
    if not form.errors:
        with spelled_by(_as_a_field):
            try:
                result = plan(**keywords)
                own = {
                    "page": page_of(result),
                    "typical": result.typical.get("sequential") if result.is_even else None,
                    "is_doubled": result.solved == "per_arm",
                    "start": urlencode(_experiment_for(result, form)),
                }
            except InputError as error:
                form.blame(str(error), LABELS)
    html = render("plan", values | own | {"form": form, "labels": LABELS})
    return html, 422 if form.errors else 200


def _keywords_of(form: Form) -> dict[str, Any]:
    is_lower = form.text("direction") == "lower"
    lacks_an_aim = not (form.text("days") or form.text("not_worse_than"))
    no_lift = "Give the lift, or the days that the test can run." if lacks_an_aim else None
    lift = form.read("lift", forms.percent(0.001, 99.9 if is_lower else 10_000, "10"), no_lift)
    no_traffic = "With the days, give this too." if form.text("days") else None
    keywords = _baseline_of(form) | {
        "lift": lift and "-" * is_lower + lift,
        "daily": form.read("daily", forms.whole(1, 10**12, "4000"), no_traffic),
        "days": form.read("days", forms.whole(1, 3650, "14")),
        "arms": form.read("arms", forms.whole(2, MAX_ARMS, "2")),
        "split": form.read("split", forms.name),
        "power": form.read("power", forms.percent(1, 99.9, "80")),
        "alpha": form.read("alpha", forms.percent(0.0001, 49, "5")),
        "not_worse_than": form.read("not_worse_than", forms.percent(0.001, 99, "2")),
        "lower_is_better": is_lower,
    }
    if keywords["days"] and (keywords["lift"] or keywords["not_worse_than"]):
        keywords["power"] = None  # that is then what is worked out
    return keywords


def _baseline_of(form: Form) -> dict[str, Any]:
    if not (form.text("mean") or form.text("sd")):
        blank = "Give the share of visitors who convert now."
        return {"baseline": form.read("baseline", forms.percent(0.0001, 99.9999, "2.5"), blank)}
    if form.text("baseline"):
        form.errors["baseline"] = "Give either a rate, or an average with its standard deviation."
    amount = forms.number(1e-6, _LARGEST, "12.5")
    return {
        "baseline": form.read("mean", amount, "With the standard deviation, give this too."),
        "sd": form.read("sd", amount, "With the average, give this too."),
    }


def _as_a_field(name: str, value: object) -> str:
    if name == "lower_is_better":
        return "“Better is: lower”"
    label = LABELS.get(name) or {"sequential": "as this service runs it"}.get(name, name)
    if name not in LABELS:
        return label
    return f"“{label}”" if value is None else f"“{label}: {value}”"


def _experiment_for(result: Plan, form: Form) -> dict[str, str]:
    """Give the fields of a new experiment that follow from the plan."""
    fields = {
        "goal": "even",
        "alpha": f"{100 * result.alpha:.4g}",
        "planned_visitors": str(
            result.total * (_FOR_DAILY_LOOKS if result.solved == "per_arm" else 1)
        ),
        "metric.0.direction": form.text("direction"),
    }
    if result.not_worse_than:
        fields["margin"] = f"{100 * result.not_worse_than:.6g}"
    if result.sd:
        fields["metric.0.max_value"] = f"{float(f'{result.baseline + 10 * result.sd:.2g}'):.12g}"
    for at, name in enumerate(lettered(len(result.sizes))):
        fields[f"arm.{at}.name"] = name
        if not result.is_even:
            fields[f"arm.{at}.weight"] = f"{100 * result.design.shares[at]:.4g}"
    return fields
