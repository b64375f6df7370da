import pytest

import bestarm as ba

GRID = [[5, 1, 9], [2, 8, 3], [4, 4, 0]]


@pytest.mark.parametrize("data", [["14/1000", "8/1000", "12/1000"], ["14,8,12", "986,992,988"]])
def test_typed_tables(command, data):
    assert command("test", "fisher", *data, "--json").json["pvalue"] == pytest.approx(0.482414131)
    assert command("test", "chi-square", *data).text.startswith(
        "The data do not show that the rows differ (p = 0.4348)"
    )


@pytest.mark.parametrize(
    ("text", "table"),
    [
        ("arm,visitors,clicks\nA,1000,14\nB,1000,8\n", [[14, 986], [8, 992]]),
        (",A,B\nVisitors,1000,1000\nClicks,14,8\n", [[14, 986], [8, 992]]),
        ("plan,red,green,blue,Total\nx,5,1,9,15\ny,2,8,3,13\nz,4,4,0,8\nTotal,11,13,12,36\n", GRID),
        ("arm,plan\n" + "".join(f"{a},{p}\n" * n for a, row in zip("ABC", GRID, strict=True) for p, n in zip("uvw", row, strict=True)), GRID),
    ],
)  # fmt: skip
def test_tables_from_files(command, write, text, table):
    assert command("test", "fisher", write(text), "--json").json["pvalue"] == pytest.approx(
        ba.stats.fisher_exact(table).pvalue
    )


@pytest.mark.parametrize(
    "text",
    [
        "page,time\nA,3\nB,4\nA,5\nB,0\nA,0\nB,1\n",
        "A;B\n3;4\n5;0\n0;1\n",
        "user_id,page,revenue\n1,A,1\n1,A,2\n2,A,5\n3,A,0\n4,B,4\n5,B,0\n6,B,1\n",
    ],
)
def test_groups_from_files(command, write, text):
    found = command("test", "permutation", write(text), "--json").json
    assert (found["statistic"], found["pvalue"]) == (pytest.approx(1), pytest.approx(0.8))


def test_pairs_one_column_and_negative_numbers(command, write):
    pairs = write("name,before,after\nAda,1,2\nBo,5,7\nCy,3,4\nDi,2,\n")
    assert command("test", "permutation", pairs, "--paired", "--json").json["pvalue"] == 0.25
    for text in ("time\n1.5\n2.5\n5\n", "Zeit\n1,5\n2,5\n5\n", "1.5\n2.5\n5\n"):
        assert command("test", "bootstrap", write(text), "--json").json["statistic"] == 3
    assert "Old less that of B is -2" in command("test", "bootstrap", "Old=-1,-3", "-1,1").text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["anova", "1,2"], "Choose one of"),
        (["fisher", "1,2", "3"], "different lengths"),
        (["fisher", "1,x", "3,4"], "as numbers"),
        (["fisher", "1,2", "3,4", "--paired"], "does not apply"),
        (["fisher", "1,2", "3,4", "--colour"], "no flag"),
    ],
)
def test_bad_input_exits_2(command, arguments, cause):
    status, _, err = command("test", *arguments)
    assert status == 2 and cause in err
