import gzip
import io
import re

import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import bestarm as ba

HEADER = "variant,visitors,conversions\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        (bytes(range(256)) * 4, "binary"),
        (b"PAR1 cut short", "Cannot read"),
        (b"PK\x03\x04 cut short", "damaged workbook"),
        (gzip.compress(HEADER.encode() * 99)[:-20], "gzip"),
        (HEADER + "A,100,5\n", "only one arm, A"),
        (HEADER + "A,100,5\nB,8,10\n", r"Row 3 \(arm B\) has more conversions \(10\) than visitors \(8\)"),
        (HEADER + "A,100,5\nB,100,-3\n", "Row 3 .* negative"),
        (HEADER + "A,100,5\n\nB,100,\n", "Row 4 .* missing its conversions"),
        (HEADER + "A,100,5\nB,,\n", "Row 3 .* missing"),
        (HEADER + "A,100,5\nB,lots,7\n", "Row 3 .* 'lots' in visitors"),
        (HEADER + "A,100,5\nB,１００,7\n", "Row 3 .* not a number"),
        (HEADER + "A,100,5\nB,100,7.5\n", "not whole.*--conversions conversions.*--rate percentage"),
        (HEADER + "A,100,5\nB,1,200,7\nC,100,5\n", "Row 3 has 4 cells"),
        ("arm,Metric,users,conversions\nA,Buy,900,9\nA,Cart,900,50\nB,Buy,900,8\nB,Cart,900,70\n", "--by Metric"),
        ("arm,step,users,conversions\nA,Buy,912,9\nA,Cart,912,50\nB,Buy,907,8\nB,Cart,907,70\n", "--by step"),
        ("Ad,Impressions,CTR\nA,20000,0.52\nB,20000,0.55\n", "--rate percentage"),
        ("checkpoint," + HEADER + "".join(f"{t},A,{t * 400},{t * 20}\n{t},B,{t * 400},{t * 25}\n" for t in (1, 2, 3)), "--cumulative"),
        ("date," + HEADER + "2025-01-01,A,90,1\n2025-01-01,B,90,2\n2025-01-01,B,90,2\n", "there 2 times"),
        ("arm,visitors,orders,avg_value,sd_value\nA,2000,100,60,20\nB,2000,150,55,20\n", "--conversions orders or --value avg_value"),
        ("variant,conversions\nA,120\nB,150\n", "no column counts the visitors"),
        ("variant,visitors,revenue\nA,100,950.5\nB,100,870.0\n", "needs a row per visitor"),
        ("ad,impressions,clicks,purchases\nA,900,50,4\nB,900,60,7\n", "--conversions clicks or --conversions purchases"),
        ("finish,shape,clicked\nred,box,1\nred,dot,0\nblue,box,1\n", "--arm finish or --arm shape"),
        ("arm,converted\nA,0\nA,1\nB,2\nB,0\n", "Row 4 .* neither 0 nor 1"),
        ("arm,converted\nA,no\nA,yes\nB,maybe\nB,no\n", "Row 4 .* not yes or no"),
        ("arm,revenue\nA,\nA,5.5\nB,\nB,7.5\n", "--blank zero"),
        ("arm;revenue\nA;1,250\nA;300\nB;2,100\nB;7\n", "--decimal point"),
        ("date," + HEADER + "2025-01-01,A,9,1\nsoon,B,9,1\n2025-01-02,B,9,1\n", "Row 3 has 'soon'"),
        ("date," + HEADER + "01/02/2025,A,9,1\n02/01/2025,B,9,1\n02/01/2025,A,9,1\n", "day or the month"),
        ("id,arm,converted\n1,A,0\n2,A,1\n1,B,0\n2,B,0\n", "--unit none"),
        ("variant,converted\n" + "".join(f"u{n},0\n" for n in range(3000)), "may be an ID"),
        ('{"a":' * 100_000, "nested too deeply"),
        (",".join(f"c{n}" for n in range(2500)) + "\n" + "1," * 2499 + "1\n", "limit is 2,000"),
    ],
    ids=lambda value: repr(value)[-30:],
)  # fmt: skip
def test_the_message_names_the_cause(command, write, content, cause):
    status, out, err = command("analyze", write(content))
    assert (status, out) == (2, "")
    assert re.search(cause, err)


def test_a_fault_deep_in_a_large_file_has_its_row(write):
    with pytest.raises(ba.InputError, match=r"Row 400002 \(arm B\) has 'oops'"):
        ba.analyze(write("arm,revenue\n" + "A,1.5\nB,2.5\n" * 200_000 + "B,oops\n"))


def test_unknown_columns_and_paths(write, tmp_path):
    with pytest.raises(
        ba.InputError, match=r"no column 'sales'.*variant, visitors and conversions"
    ):
        ba.analyze(write(HEADER + "A,100,5\nB,100,7\n"), conversions="sales")
    (tmp_path / "empty").mkdir()
    for path in (tmp_path / "absent.csv", tmp_path / "empty", tmp_path / "*.parquet"):
        with pytest.raises(ba.InputError, match="Cannot read"):
            ba.analyze(path)


cells = st.sampled_from(
    ["arm", "visitors", "conversions", "date", "user_id", "revenue", "rate", "A", "B", "Total", "0", "1", "12",
     "1,5", "1.250", "-3", "yes", "no", "", '"', "2025-01-01", "3/4/25", "5%", "1e999", "*", "{x}", "sd", "mean"]
)  # fmt: skip


@settings(max_examples=400)
@given(
    st.integers(2, 4).flatmap(
        lambda n: st.lists(st.lists(cells, min_size=n, max_size=n), max_size=6)
    )
)
def test_any_text_gives_a_verdict_or_an_input_error(rows):
    try:
        result = ba.analyze(io.StringIO("\n".join(";".join(row) for row in rows)))
    except ba.InputError as error:
        assert str(error).endswith(".")
    else:
        assert result.verdict.text in " ".join(str(result).split())


@pytest.mark.parametrize(
    ("cell", "reach"), [("XFD1048576", "column XFD"), ("Z1048576", "column Z")]
)
def test_a_stray_cell_far_away_is_refused_before_the_sheet_is_loaded(tmp_path, cell, reach):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["variant", "visitors", "conversions"])
        sheet.write(cell, "x")
    with pytest.raises(ba.InputError, match=f"row 1,048,576 and {reach}. Delete the stray cell"):
        ba.analyze(tmp_path / "a.xlsx")


def test_a_gzip_file_that_is_cut_off_late(write):
    rows = "".join(f"{'AB'[n % 2]},{n * 7919 % 10007}\n" for n in range(900_000))
    packed = gzip.compress(f"variant,revenue\n{rows}".encode(), 1)
    with pytest.raises(ba.InputError, match="gzip file is damaged"):
        ba.analyze(write(packed[: len(packed) * 3 // 4]))


def test_an_absurd_path_or_line(write):
    with pytest.raises(ba.InputError, match="too long"):
        ba.analyze("a" * 5000)
    with pytest.raises(ba.InputError, match="first line is over 1 MB"):
        ba.analyze(write("a" * 2_000_000))


def test_the_most_columns_are_read(write):
    header = ",".join(["variant", "converted", *(f"c{n}" for n in range(1998))])
    rows = [f"{arm},{converted}" + ",x" * 1998 for arm in "AB" for converted in (0, 1)]
    assert ba.analyze(write("\n".join([header, *rows]))).arms[0].visitors == 2
