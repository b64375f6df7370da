import pickle
import tomllib
from dataclasses import fields

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bestarm as ba

WEEK = "variant,visitors,orders,refunds\nold,5000,500,40\nnew,5000,620,41\n"


def test_next_weeks_run_is_one_line_and_guesses_nothing(command, write, tmp_path, monkeypatch):
    (tmp_path / "specs").mkdir()
    path, spec = write(WEEK), tmp_path / "specs/checkout.toml"
    first = command("analyze", path, "--guardrail", "refunds", "--save-spec", spec, "--json").json
    assert [own["about"] for own in first["assumed"]] == ["direction", "direction", "control"]
    saved = tomllib.loads(spec.read_text())
    assert saved["data"] == "../results.csv"
    assert (saved["conversions"], saved["guardrails"]) == ("orders:higher", "refunds:lower")

    # These new columns would each have raised a question.
    write(
        "group,variant,visitors,clicks,orders,refunds\nx,old,5000,900,500,40\ny,new,5000,950,400,41\n"
    )
    monkeypatch.chdir("/")
    again = command("analyze", "--spec", spec, "--json").json
    assert (again["verdict"]["winner"], again["assumed"]) == ("old", [])
    assert any("which the spec names" in note for note in again["notes"])


def test_a_flag_takes_the_place_of_the_saved_outcome_and_its_direction(write, tmp_path):
    path = write(WEEK.replace("41\n", "90\n"))
    ba.analyze(path, conversions="orders", higher_is_better=True, save_spec=tmp_path / "a.toml")
    assert ba.analyze(spec=tmp_path / "a.toml").verdict.winner == "new"
    assert ba.analyze(spec=tmp_path / "a.toml", conversions="refunds").verdict.winner == "old"
    assert ba.analyze(spec=tmp_path / "a.toml", lower_is_better=True).verdict.winner == "old"


def test_this_weeks_visitors_are_not_kept_for_next_week(write, tmp_path):
    path = write("user_id,arm\n1,A\n2,A\n3,B\n")
    ba.analyze(path, exposed={"A": 90, "B": 80}, save_spec=tmp_path / "a.toml")
    with pytest.raises(ba.Question) as asked:
        ba.analyze(spec=tmp_path / "a.toml")
    assert asked.value.option == "exposed"
    assert ba.analyze(spec=tmp_path / "a.toml", exposed="A=1,000,B=70").arms[0].visitors == 1000


def test_a_spec_of_several_tests(command, write, tmp_path):
    path = write("test,arm,users,orders\nt1,A,90,9\nt1,B,90,8\nt2,A,80,2\nt2,B,80,4\n")
    first = command(
        "analyze", path, "--by", "test", "--save-spec", tmp_path / "a.toml", "--json"
    ).json
    assert (
        command("analyze", "--spec", tmp_path / "a.toml", "--json").json["t2"]["arms"]
        == first["t2"]["arms"]
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('gaurdrails = "refunds"', "no key gaurdrails. Did you mean guardrails?"),
        ('conversions = "oders"', "no column 'oders' for --conversions. Did you mean orders?"),
        (
            'guardrails = ["refund:lower"]',
            "no column 'refund' for --guardrail. Did you mean refunds?",
        ),
        ("arm = variant", "not TOML"),
        ("alpha = 5", "percent sign"),
        ('sequential = "perhaps"', "true or false"),
        ("[unit]\nname = 1", "single name"),
        ("x = " + "[" * 5000, "not TOML"),
        ("#" * 2_000_000, "above 1 MB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_spec_names_its_fault(command, write, content, cause):
    status, _, err = command("analyze", write(WEEK), "--spec", write(content, "a.toml"))
    assert status == 2 and cause in err


def test_a_spec_is_never_saved_over_data(write):
    path = write(WEEK)
    with pytest.raises(ba.InputError, match=r"must end in \.toml"):
        ba.analyze(path, conversions="orders", save_spec=path)
    assert path.read_text() == WEEK


@given(
    st.text(st.characters(codec="utf-8")),
    st.lists(st.text(st.characters(codec="utf-8")), max_size=3),
    st.booleans(),
)
def test_any_names_survive_the_file(tmp_path_factory, control, metrics, cumulative):
    spec = ba.Spec(
        control=control, metrics=metrics, cumulative=cumulative, split={"a b": 9, "c": 1}
    )
    path = tmp_path_factory.getbasetemp() / "any.toml"
    spec.save(path)
    assert ba.Spec.load(path) == spec


def test_every_field_is_a_flag(command):
    text = command("analyze", "--help").text
    for field in fields(ba.Spec):
        assert field.name == "data" or f"--{field.name.replace('_', '-')} " in text


def test_a_question_carries_its_choices_as_data(write):
    path = write(WEEK)
    with pytest.raises(ba.InputError) as asked:
        ba.analyze(write(WEEK.replace("refunds", "clicks")))
    question = pickle.loads(pickle.dumps(asked.value))
    assert [choice[:2] for choice in question.choices] == [
        ("conversions", "orders"),
        ("conversions", "clicks"),
    ]
    assert "conversions='clicks'" in str(question)
    for choice in question.choices:
        assert ba.analyze(path, **{choice.option: choice.value}).metric == choice.value


def test_new_columns_do_not_change_what_a_saved_spec_reads(tmp_path):
    listed = {"user_id": list(range(40)), "arm": ["A", "B"] * 20, "date": ["2025-03-02"] * 40}
    spec = ba.analyze(listed, exposed="A=90,B=90").spec
    again = ba.analyze(listed | {"revenue": [5.5] * 40}, spec=spec, exposed="A=90,B=90")
    assert (again.metric, again.arms[0].total) == ("conversions", 20)

    everyone = listed | {"converted": [0, 0, 1, 1] * 10}
    wider = everyone | {"purchase_date": [None, None, "2025-03-01", "2025-03-01"] * 10}
    assert ba.analyze(wider).arms[0].total == 0
    assert ba.analyze(wider, spec=ba.analyze(everyone).spec).arms[0].total == 10
