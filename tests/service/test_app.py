"""The dashboard's forms and uploads, without a browser."""

import json
import socket
import tempfile
import time
from pathlib import Path

import httpx
import msgspec
import pytest
import services
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st
from services import ADMIN, InAThread

import bestarm as ba
from bestarm.core.spec import declarations
from bestarm.service import forms
from bestarm.service.http.dashboard import settings_form
from bestarm.service.http.dashboard.settings_fields import fields_of
from bestarm.service.http.plans import NewExperiment
from bestarm.service.workshop import choices, process

TOTALS = "variant,visitors,orders\nA,2000,100\nB,2000,160\n"
DATA = Path(__file__).parents[2] / "examples/data"


class Admin:
    """Fills in forms as a browser would."""

    def __init__(self, service, cookies=None):
        self.service = service
        self.http = httpx.Client(
            base_url=f"{service.url}/dashboard",
            trust_env=False,
            follow_redirects=True,
            cookies=cookies,
            timeout=100,
        )
        self.http.post("login", data={"token": services.ADMIN}).raise_for_status()

    def open(self, path):
        return self.read(self.http.get(path))

    def read(self, reply):
        self.reply, self.page = reply, BeautifulSoup(reply.text, "html.parser")
        return self.page

    def fields(self):
        found = []
        for own in self.page.select("main [name]:not(button, [disabled], [type=file])"):
            if own.name == "select":
                found.append((own["name"], (own.select_one("[selected]") or own.option)["value"]))
            elif own.get("type") not in ("radio", "checkbox") or own.has_attr("checked"):
                found.append((own["name"], own.get("value", own.text)))
        return found

    def send(self, typed=None, files=()):
        data = {}
        for name, text in self.fields():
            data.setdefault(name, []).append(text)
        address = self.reply.url.join(self.page.select_one("main form")["action"])
        return self.read(self.http.post(address, data=data | (typed or {}), files=list(files)))

    def upload(self, content, name="results.csv", **typed):
        return self.send(typed, [("results", (name, content))])

    def text(self, selector):
        return " ".join(self.page.select_one(selector).text.split())

    def errors(self):
        return {
            own["name"]: self.page.find(id=own["aria-describedby"]).text
            for own in self.page.select("[aria-invalid]")
        }


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One process for uploads serves all these tests."""
    service = InAThread(str(tmp_path_factory.mktemp("app") / "test.db"))
    yield service
    service.stop()


@pytest.fixture
def admin(shared):
    yield Admin(shared)
    for own in shared.admin.get("/api/experiments").json()["experiments"]:
        shared.admin.delete(f"/api/experiments/{own['key']}")


NEW = {"key": "hero", "arm.0.name": "Blue", "arm.1.name": "Old style", "metric.0.event": "purchase"}


def test_the_form_sets_every_setting_and_its_first_arm_is_the_control(admin):
    typed = NEW | {
        "name": "Hero", "state": "paused", "traffic": "12,5", "alpha": "1", "margin": "2", "layer": "home",
        "max_events": "3", "period_seconds": "30 min", "window_seconds": "2 days", "hold_seconds": "0 days",
        "planned_visitors": "20,000", "private": "yes", "arm.0.weight": "9", "arm.1.weight": "1",
        "arm.0.payload": "Buy now", "arm.1.payload": '{"size": 2}', "metric.0.max_value": "500",
        "metric.1.event": "refund, chargeback", "metric.1.guardrail": "yes", "metric.1.tolerance": "5",
        "when.0.name": "country", "when.0.kind": "texts", "when.0.values": 'DE, "Korea, South"',
        "when.1.name": "age", "when.1.kind": "between", "when.1.values": "18 and 30",
    }  # fmt: skip
    admin.open("new")
    form = admin.reply
    for _ in range(2):  # a double click
        admin.read(form)
        admin.send(typed)
        assert admin.text("#state") == "Paused"
    expected = {
        "control": "Blue", "traffic": 0.125, "alpha": 0.01, "margin": 0.02, "layer": "home", "max_events": 3,
        "period_seconds": 1800, "window_seconds": 172_800, "hold_seconds": 0, "planned_visitors": 20_000,
        "private": True, "weights": {"Blue": 0.9, "Old style": 0.1}, "max_value": 500,
        "when": {"country": ["DE", "Korea, South"], "age": {"min": 18, "max": 30}},
    }  # fmt: skip
    stored = admin.service.get().json()
    assert {name: stored[name] for name in expected} == expected
    assert [arm["payload"] for arm in stored["arms"]] == ["Buy now", {"size": 2}]
    assert (
        stored["metrics"][1] | {"guardrail": True, "lower_is_better": True, "tolerance": 0.05}
        == stored["metrics"][1]
    )
    assert all(
        own in admin.text("#settings")
        for own in ("2 days", "30 minutes", "at least 18 and at most 30")
    )


@pytest.mark.parametrize(
    ("typed", "field", "cause"),
    [
        ({"key": "a/b"}, "key", "no spaces"),
        ({"arm.1.name": " Blue "}, "arm.1.name", "Another arm has this name"),
        ({"arm.1.name": " "}, "arm.1.name", "Give this arm a name"),
        ({"arm.0.payload": '{"size": '}, "arm.0.payload", "is not whole"),
        ({"arm.0.weight": "9"}, "arm.1.weight", "every arm a weight"),
        ({"traffic": "101"}, "traffic", "from 0 to 100"),
        ({"traffic": "0.001"}, "traffic", "from 0.01%"),
        ({"window_seconds": "7"}, "window_seconds", "such as 7 days"),
        ({"planned_visitors": "20.000"}, "planned_visitors", "with no point"),
        (
            {"metric.1.event": "wish", "metric.1.guardrail": "yes"},
            "metric.1.direction",
            "higher or lower",
        ),
        ({"webhook": "ftp://example.com"}, "webhook", "http"),
    ],
)
def test_an_error_stands_beside_its_field_and_the_form_stays_filled(admin, typed, field, cause):
    admin.open("new")
    admin.send(NEW | typed)
    assert admin.errors().keys() == {field} and cause in admin.errors()[field]
    assert dict(admin.fields()).items() >= (NEW | typed).items()
    assert not admin.service.admin.get("/api/experiments").json()["experiments"]


NAMES = st.text(st.characters(categories=["L", "N", "P"]), min_size=1, max_size=5)
NUMBERS = st.integers(-5000, 5000) | st.floats(-9, 9).map(lambda own: round(own, 3))
CONDITIONS = (
    st.lists(NAMES, min_size=1, max_size=3)
    | st.lists(NUMBERS, min_size=1, max_size=3)
    | st.booleans()
    | st.fixed_dictionaries({"min": NUMBERS})
    | st.fixed_dictionaries({"max": NUMBERS})
    | st.just({"min": -2, "max": 2.5})
)


@given(
    st.fixed_dictionaries(
        {
            "arms": st.lists(
                st.fixed_dictionaries({"name": NAMES, "payload": st.none() | NAMES | NUMBERS | st.lists(NAMES)}),
                min_size=2, max_size=4, unique_by=lambda arm: arm["name"],
            ),
            "when": st.dictionaries(NAMES, CONDITIONS, max_size=2),
            "window_seconds": st.integers(1, 10**7),
            "period_seconds": st.sampled_from([0.05, 90, 3600, 86_400]),
            "traffic": st.integers(0, 10_000).map(lambda own: own / 10_000),
        }
    )
)  # fmt: skip
def test_any_plan_comes_back_from_its_own_form(body):
    body |= {"key": "k", "goal": "even", "control": body["arms"][0]["name"]}
    plan = msgspec.convert(body, NewExperiment).plan()
    form = forms.Form(fields_of(plan))
    again = settings_form.new_experiment(form)
    assert form.errors == {} and msgspec.convert(again, NewExperiment).plan() == plan


def test_an_edit_undoes_nobody_elses_and_leaves_fixed_settings_alone(admin):
    admin.service.create(
        alpha=0.495,
        metrics=[
            {"event": "buy", "max_value": 1 / 3},
            {"event": "refund", "guardrail": True, "tolerance": 0.07},
        ],
    )
    admin.service.arms_of(["first"])
    admin.open("experiments/hero/settings")
    admin.service.edit(traffic=0.5)
    admin.send({"name": "Renamed", "metric.1.name": "Returns"})
    stored = admin.service.get().json()
    assert (stored["name"], stored["traffic"], stored["metrics"][1]["name"]) == (
        "Renamed",
        0.5,
        "Returns",
    )
    admin.open("experiments/hero/settings")
    admin.send({"arm.1.name": "New"})
    assert "the name of B" in admin.text("main li")
    admin.send({"back": "yes"})
    assert (
        dict(admin.fields())["arm.1.name"] == "New"
        and admin.service.get().json()["arms"][1]["name"] == "B"
    )


def test_steps_survive_a_double_click_and_refuse_look_alike_arms(admin):
    admin.service.create()
    for name in ("A ", " "):
        admin.open("experiments/hero/steps/add")
        admin.send({"arm": name})
        assert admin.errors().keys() == {"arm"}
        assert admin.service.admin.post(
            "/api/experiments/hero/arms", json={"name": name}
        ).is_client_error
    for step, typed in [
        ("add", {"arm": "C"}),
        ("retire?arm=C", {}),
        ("finish?arm=B", {}),
        ("delete", {"key": "hero"}),
    ]:
        admin.open(f"experiments/hero/steps/{step}")
        assert ("does not recommend" in admin.text("main")) == step.startswith("finish")
        form = admin.reply
        for _ in range(2):
            admin.read(form)
            admin.send(typed)
            assert admin.reply.status_code == 200 and not admin.page.select("[role=alert]")
    assert "There are none yet" in admin.text("main")


@pytest.mark.parametrize(
    "following", ["//example.com", "/../api", "https://example.com", "/logout", "/x\r\nA: b"]
)
def test_a_login_leads_only_to_the_dashboard(shared, following):
    reply = httpx.post(
        f"{shared.url}/dashboard/login", data={"token": ADMIN, "next": following}, trust_env=False
    )
    assert reply.headers["location"] == "../dashboard"


def test_the_overview_searches_orders_and_pages(admin):
    for number in range(52):
        admin.service.create(
            key=f"test-{number:02}", layer="odd" if number % 2 else None, traffic=0.01
        )

    def keys(query):
        return [own.text for own in admin.open(f"?{query}").select("li a")]

    assert keys("page=2") == ["test-01", "test-00"] and keys("order=name")[:2] == [
        "test-00",
        "test-01",
    ]
    assert keys("q=ODD+test-0") == [f"test-0{number}" for number in (9, 7, 5, 3, 1)]
    assert keys("state=paused") == []


def test_every_option_is_offered_but_those_that_name_a_source():
    left_out = declarations().keys() - choices.LABELS.keys()
    assert left_out == {
        "data",
        "events",
        "join",
        "history",
        "connect",
        "lower_is_better",
        "higher_is_better",
    }


def test_an_upload_can_name_no_path_and_leaves_nothing_behind(admin, write, tmp_path, monkeypatch):
    secret = str(write("variant,visitors,orders\nSecret,900,9\nHidden,900,90\n"))
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    named = dict.fromkeys(
        ["data", "results", "events", "join", "history", "connect", "spec"], secret
    )
    admin.open("analyze")
    admin.send(named | {"counts": secret, "answer": json.dumps([0, "join", [secret]])})
    assert admin.reply.status_code == 422 and "Hidden" not in admin.reply.text
    for name in (secret, "../../results.csv", "~", "*", "." * 300, "a\x7f<b>.csv"):
        admin.upload(
            TOTALS, name, **{name: own for name, own in named.items() if name != "results"}
        )
        assert admin.text("#result h2") == "B wins" and not admin.page.select("#result .next b")
    assert (
        not list(scratch.glob("bestarm-upload*"))
        and admin.service.sql("SELECT * FROM bestarm_reports") == []
    )


def test_uploads_need_the_admin_and_may_be_large(admin):
    url, files = f"{admin.service.url}/dashboard/analyze", [("results", ("a.csv", TOTALS))]
    assert httpx.post(url, files=files, trust_env=False).status_code == 401
    assert admin.service.backend.post(url, files=files).status_code in (401, 403)
    assert admin.http.post(url, files=files).status_code == 403  # it has no CSRF token
    admin.open("analyze")
    admin.upload("variant,converted\n" + "A,0\nA,1\nB,1\nB,1\nA,0\nB,0\n" * 300_000)
    assert "1,800,000 visitors" in admin.text("#result .next")

    cookies = "; ".join(f"{name}={value}" for name, value in admin.http.cookies.items())
    with socket.create_connection(("127.0.0.1", admin.reply.url.port)) as connection:
        connection.sendall(
            f"POST /dashboard/analyze HTTP/1.1\r\nHost: x\r\nCookie: {cookies}\r\nContent-Length: 300000000\r\n"
            "Content-Type: multipart/form-data; boundary=x\r\n\r\n--x\r\n".encode()
        )
        reply = b""
        while b"</html>" not in reply:
            reply += connection.recv(1 << 16)
    assert reply.startswith(b"HTTP/1.1 413") and b"There is no result yet" in reply


def test_an_analysis_that_runs_too_long_is_stopped_and_the_next_one_works(admin, monkeypatch):
    service = admin.service
    service.create()
    admin.open("analyze")
    with monkeypatch.context() as patch:
        patch.setattr(process, "MOST_SECONDS", 1)
        patch.setattr(process.Workshop, "run", lambda self, *_: self._run(time.sleep, (60,)))
        admin.upload(TOTALS, alpha="1%")
    assert (
        "at the limit of 1 seconds" in admin.text("#result .lead")
        and ("alpha", "1%") in admin.fields()
    )
    assert service.post("assign", unit="u")["reason"] == "assigned"
    admin.upload(TOTALS)
    assert "99% range" in admin.text("#result .lead")


def test_choices_hold_for_the_same_columns_and_lapse_for_another_file(admin):
    admin.open("analyze")
    admin.upload(TOTALS)
    admin.upload(TOTALS, direction="lower", control="B")
    assert admin.text("#result h2") == "A wins"
    admin.upload(b"\x00\x01" * 500)
    assert "binary" in admin.text("#result .lead") and ("direction", "lower") in admin.fields()
    admin.upload(TOTALS, alpha="lots")
    assert admin.errors().keys() == {"alpha"}
    admin.upload(TOTALS.replace("orders", "signups"))
    assert admin.text("#result h2") == "B wins"


def test_several_files_events_and_typed_counts_give_the_librarys_verdict(admin, write):
    def of(*fields, **typed):
        admin.open("analyze")
        admin.send(typed, [(field, (path.name, path.read_bytes())) for field, path in fields])
        return admin.text("#result .lead")

    arms = [
        write("converted\n" + "1\n" * count + "0\n" * 300, f"{name}.csv")
        for name, count in [("control", 20), ("new", 50)]
    ]
    assert of(*(("results", path) for path in arms)) == ba.analyze(arms).verdict.text
    exposures, events = DATA / "exposures.csv", DATA / "events.csv"
    expected = ba.analyze(
        exposures, events=events, window="7d", conversions="purchase"
    ).verdict.text
    assert (
        of(("results", exposures), ("events", events), window="7d", conversions="purchase")
        == expected
    )
    assert (
        of(counts="Old: 120 of 2,400\r\nNew = 180/2380")
        == ba.analyze({"Old": (120, 2400), "New": (180, 2380)}).verdict.text
    )
    assert "tests by" in of(("results", DATA / "past_tests.csv"), by="experiment")


def test_a_report_is_kept_when_asked_and_can_be_deleted(admin):
    admin.open("analyze")
    admin.upload(admin.http.get("example.csv").content, wanted="keep")
    address = admin.reply.url.join(admin.page.find(id="kept")["href"])
    assert "One page wins" in admin.http.get(address).text
    assert 'arm = "variant"' in admin.http.get(f"{address}/analysis.toml").text
    admin.open("analyze")
    assert "results.csv" in admin.text("#reports")
    admin.http.post(f"{address}/delete", data=dict(admin.fields())).raise_for_status()
    assert admin.http.get(address).status_code == 404


def test_an_uneven_plan_starts_an_uneven_experiment(admin):
    admin.open("plan?baseline=10&lift=20&split=90/10&direction=lower&alpha=1")
    expected = ba.plan("10%", lift="-20%", split="90/10", alpha=0.01)
    assert f"{expected.total:,} in all" in admin.text(".lead")
    admin.open(admin.reply.url.join(admin.page.select_one(".next a")["href"]))
    admin.send({"key": "hero", "metric.0.event": "cancel"})
    stored = admin.service.get().json()
    assert (stored["weights"], stored["alpha"], stored["lower_is_better"]) == (
        {"A": 0.9, "B": 0.1},
        0.01,
        True,
    )


def test_a_new_admin_token_leaves_no_browser_locked_out(tmp_path, monkeypatch):
    first = InAThread(str(tmp_path / "first.db"))
    cookies = Admin(first).http.cookies
    first.stop()
    monkeypatch.setattr(services, "ADMIN", "another-admin-secret")
    second = InAThread(str(tmp_path / "second.db"))
    try:
        admin = Admin(second, cookies)
        admin.open("new")
        admin.send(NEW)
        assert admin.text("#state") == "Running"
    finally:
        second.stop()


def test_a_winner_that_is_retired_is_not_passed_over(admin):
    service = admin.service
    service.create(arms=list("ABC"), window_seconds=60, hold_seconds=0)
    units = list(map(str, range(900)))
    buyers = [
        unit
        for unit, arm in zip(units, service.arms_of(units), strict=True)
        if arm == "B" or unit[-1] == "0"
    ]
    service.track_many([{"unit": unit, "event": "conversion"} for unit in buyers])
    service.wait(4000)
    admin.open("experiments/hero/steps/retire?arm=B")
    assert "the arm that the verdict recommends" in admin.text(".failed")
    admin.send()
    assert "though B did better" in admin.text(".lead") and "Restore" in admin.text(".next")
    service.assert_exports_agree()


def test_last_weeks_counts_of_visitors_are_not_used_for_this_weeks_orders(admin):
    def orders(count):
        return "order_id,variant,revenue\n" + "".join(
            f"{n},{'AB'[n % 2]},{10 + n % 7}\n" for n in range(count)
        )

    admin.open("analyze")
    admin.upload(orders(200))
    assert admin.text("#result h2") == "One question first"
    (own,) = admin.page.select(".own input")
    answer = own.parent.find_previous_sibling("label").input["value"]
    admin.upload(orders(200), answer=answer, **{own["name"]: "A=1000,B=1000"})
    admin.upload(orders(200))
    assert "2,000 visitors" in admin.text("#result .next")
    admin.upload(orders(400))
    assert admin.text("#result h2") == "One question first"
