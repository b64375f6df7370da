import ast
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

import bestarm as ba
from bestarm.cli.flags import as_flag

FILE = "variant,visitors,conversions\nA,2400,120\nB,2380,180\n"


def test_typed_counts_and_the_json_fields(command):
    found = command("analyze", "120/2,400", "New=180/2380", "--json").json
    assert (
        found["verdict"].items() >= {"status": "winner", "winner": "New", "rule": "fixed"}.items()
    )
    assert (
        found["arms"][0].items()
        >= {"name": "A", "visitors": 2400, "total": 120, "lift": None}.items()
    )
    assert found["checks"]["split"]["passed"] is True
    assert list(found["tests"]) == ["chi_square"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["10/8", "1/8"], "Arm A has more conversions"),
        (["1/8"], "one arm"),
        (["1/8", "two"], "conversions/visitors"),
        (["A=1/8", "A=2/8"], "repeated"),
        (["absent.csv"], "No such file"),
        (["1/8", "2/8", "--alpha", "lots"], "--alpha"),
        (["1/8", "2/8", "--colour"], "--colour"),
    ],
)
def test_bad_input_exits_2(command, arguments, cause):
    status, out, err = command("analyze", *arguments)
    assert (status, out) == (2, "")
    assert cause in err


def test_an_untrusted_verdict_is_an_answer(command):
    assert command("analyze", "50/1000", "50/2000").text.startswith("Do not trust")


def test_a_small_file_on_standard_input_loads_nothing_heavy():
    run = [sys.executable, "-X", "importtime", "-m", "bestarm", "analyze", "-"]
    done = subprocess.run(
        run, input=FILE.replace("120", "9"), capture_output=True, text=True, check=True
    )
    assert done.stdout.startswith("B wins")
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "polars" in loaded
    assert not loaded & {"numba", "scipy.stats", "pandas", "altair", "jinja2"}


def test_by_prints_a_line_for_each_test(command, write):
    rows = [f"t{test},{line}" for test in range(3) for line in FILE.splitlines()[1:]]
    path = write("\n".join(["test," + FILE.splitlines()[0], *rows, "t3,A,5,1"]))
    assert "4 tests by test: 3 wins, 1 unusable" in command("analyze", path, "--by", "test").text
    assert list(command("analyze", path, "--by", "test", "--json").json) == ["t0", "t1", "t2", "t3"]


@pytest.mark.parametrize("name", ["B", "A headline that goes on " * 9, "新しい見出し" * 9])
def test_output_fits_80_columns(name):
    text = str(ba.analyze({"A": (1_200_000, 24_000_000), name: (1_210_000, 24_000_000)}))
    assert max(map(cell_len, text.splitlines())) <= 80


def test_names_stay_text():
    result = ba.analyze({"\x1b[2J[bold]": (120, 2400), "<script>x</script>": (220, 2400)})
    assert "\x1b" not in str(result)
    assert "[bold]" in str(result)
    assert "<script>" not in result._repr_html_()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no full device here")
def test_a_full_disk_is_an_error_without_a_traceback():
    with Path("/dev/full").open("w") as full:
        run = [sys.executable, "-m", "bestarm", "analyze", "1/10", "2/10"]
        done = subprocess.run(run, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert (
        done.stderr
        == "Error: Cannot write the result: No space left on device. Send it elsewhere.\n"
    )


def test_only_the_command_spells_a_flag():
    package = Path(ba.__file__).parent
    for path in package.rglob("*.py"):
        if path.relative_to(package).parts[0] != "cli":
            texts = [
                n.value
                for n in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
                if isinstance(n, ast.Constant)
            ]
            assert not [text for text in texts if re.search(r"(^|[\s(])--[a-z]", str(text))], path


@given(st.text(min_size=1).filter(lambda text: not text.startswith("-")))
def test_a_flag_in_a_message_can_be_pasted_into_a_shell(value):
    spelled = as_flag("value", value)
    assert shlex.split(spelled) == ["--value", value]
    assert not spelled.startswith('--value "') or set(value).isdisjoint("$`!")
