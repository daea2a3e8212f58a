"""Files as programs and people save them: no row is lost or added, and each remedy works."""

import csv
import datetime
import decimal
import io
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from sweeps import swept
from workbooks import resaved, workbook

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.tables import read_table

X = [1.5, 2, 4.25, 3, 7]
FRAME = pd.DataFrame({"site": list("abcde"), "x": X})


@pytest.fixture
def x(saved):
    return lambda content, **given: (
        read_table(saved(content), column="x", **given).numbers("x").tolist()
    )


def refusal(read, *arguments, **options):
    with pytest.raises(InputError) as caught:
        read(*arguments, **options)
    return str(caught.value)


def first_remedy(message):
    """The first option that the message offers, as `read_table` takes it."""
    name, value = re.search(r"--([a-z-]+)(?: ([\d,-]*\d|none|backslash))?", message).groups()
    return {name.replace("-", "_"): int(value) if name == "header-row" else value or True}


def xlsx(frame):
    frame.to_excel(content := io.BytesIO(), engine="openpyxl")
    return content.getvalue()


def arrow(**columns):
    parquet.write_table(pa.table(columns), content := io.BytesIO())
    return content.getvalue()


def with_notes(notes, delimiter, template="{i}|{note}|{x}"):
    """Joined as a script or a person would, with no thought of quoting."""
    rows = [("id", "note", "x"), *zip(range(5), notes, X, strict=True)]
    lines = (template.replace("|", delimiter).format(i=i, note=n, x=x) for i, n, x in rows)
    return "\n".join(lines)


MARGINS = FRAME.pivot_table("x", "site", margins=True)
TWO_LEVELS = FRAME.assign(kind="k").pivot_table("x", ["site", "kind"], margins=True)
QUALTRICS = (
    'StartDate,Progress,x\nStart Date,Progress,"How long, in hours?"\n'
    '"{""ImportId"":""startDate""}","{""ImportId"":""progress""}","{""ImportId"":""QID1""}"\n'
) + "".join(f"2026-03-02 10:00:00,100,{value}\n" for value in X)

AMBIGUOUS = {
    "inch marks": (with_notes(["a", '"5 wide', "b", "c", '6"'], "\t"), "row 3 has quotes round"),
    "ditto marks": (with_notes(["a", '"', '"', "b", "c"], ","), "row 3 has quotes round"),
    "quotes first": (with_notes(['"a', 'b"', *"cde"], ";", "{note}|{x}"), "row 2 has quotes"),
    "quotes last": (with_notes([*"abc", '"d', 'e"'], "\t", "{x}|{note}"), "row 5 has quotes"),
    "quotes in one row": (
        with_notes(["a", '"', *"bcd"], "\t", "{note}|{note}|{x}|{i}"),
        "row 3 has quotes round what look like several cells",
    ),
    "one quote": (with_notes(["a", '"5', *"bcd"], "\t"), "row 3 opens a quote"),
    "quotes from a short row": (
        'n\tx\ty\n"a\t1.5\nb"\t2\t0\nc\t4.25\t0\nd\t3\t0\ne\t7\t0\n',
        "row 2 has quotes round",
    ),
    "write.table with inch marks": (
        '"n" "x"\n' + "".join(f'"{i}" "5\\" nail" {v}\n' for i, v in enumerate(X)),
        "row 2 has more cells",
    ),
    "write.table with an empty column": (
        '"x","n"\n' + "".join(f'"{i}",{v},\n' for i, v in enumerate(X)),
        "end in an empty cell",
    ),
    "margins": (MARGINS.to_csv(), "row 7 ('All') looks like a summary"),
    "margins of two levels": (TWO_LEVELS.to_csv(), "row 7 ('All')"),
    "margins in xlsx": (xlsx(MARGINS), "row 7 ('All')"),
    "margins in Parquet": (MARGINS.to_parquet(), "row 6 ('All')"),
    "margins of another name": (
        FRAME.pivot_table("x", "site", aggfunc="sum", margins=True, margins_name="Σ").to_csv(),
        "row 7, column 'x' is '17.75', but that looks like the sum of other rows",
    ),
    "a total on top": ("site,x\nTotal,17.75\n" + FRAME.to_csv(header=False, index=False), "row 2"),
    "subtotals": (
        "site,x\nn,1.5\nn,2\nn Total,3.5\ns,4.25\ns,3\ns,7\ns Total,14.25\nGrand Total,17.75\n",
        "row 4 ('n Total')",
    ),
    "mean and sd": (FRAME.to_csv(index=False) + "\nMean,3.55\nSD,2.2\n", "row 8 ('Mean')"),
    "describe": (pd.concat([FRAME[["x"]], FRAME.describe()]).to_csv(), "row 7 ('count')"),
    "M and SD": (FRAME.to_csv(index=False) + "M,3.55\nSD,2.2\n", "row 7 ('M')"),
    "a mean of another name": (
        FRAME.to_csv(index=False) + "Mittelwert,3.55\nStreuung,2.2\n",
        "row 7, column 'x' is '3.55', but that looks like the mean",
    ),
    "regions": (
        "area,x\nUK,17.75\nNorth,3.5\na,1.5\nb,2\nSouth,14.25\nc,4.25\nd,3\ne,7\n",
        "row 2, column 'x' is '17.75', but that looks like the sum",
    ),
    "a comment": (FRAME.to_csv(index=False).replace("c,", "#f,99\nc,"), "row 4 opens with #"),
    "cut off": (FRAME.assign(n=1).to_csv(index=False) + "f,1", "row, 7, has only 2 of 3 cells"),
    "Qualtrics": (QUALTRICS, "row 2 looks like more of the header"),
    "units": ("site,x\n,kg\n" + FRAME.to_csv(header=False, index=False), "row 2, column 'x'"),
    "a second header with a number": (
        "id,age,x\nRespondent,Your age,1\n" + "".join(f"1,30,{value}\n" for value in X),
        "row 2 looks like more of the header",
    ),
    "write.table without quotes": (
        FRAME.to_csv(sep="\t", index_label=False),
        "row 2 has more cells than the header's 2",
    ),
}


@pytest.mark.parametrize("form", AMBIGUOUS)
def test_a_doubtful_row_is_named_with_a_remedy_that_works(x, form):
    content, cause = AMBIGUOUS[form]
    message = refusal(x, content)
    assert cause in message
    assert "--header-row" not in message
    assert x(content, **first_remedy(message)) == X


def test_doubtful_rows_can_be_kept(x):
    assert x(MARGINS.to_csv(), rows="2-7") == [*X, 3.55]
    assert x('id,note,x\n1,"a,1\n2,b",2\n', quote="double") == [2]
    assert x('"x","n"\n"1","5",\n', row_names=False) == [1]


@pytest.mark.parametrize("rows", ["two", "2-3-4", "", "9-", "4-2"])
def test_rows_that_name_nothing_are_refused(x, rows):
    assert "--rows" in refusal(x, FRAME.to_csv(), rows=rows)


def write_table(delimiter, frame=FRAME):
    quoted = {"quoting": csv.QUOTE_NONNUMERIC, "index_label": False}
    return frame.rename(str).to_csv(sep=delimiter, **quoted)


PLAIN = {
    "write.table": write_table(" "),
    "write.table with tabs": write_table("\t"),
    "write.table with commas": write_table(","),
    "write.table of one column": write_table(" ", FRAME[["x"]]),
    "write.table ending in a gap": '"x"\t"n"\n'
    + "".join(f'"r"\t{v}\t{"1" * (v < 7)}\n' for v in X),
    "a closing delimiter": "site,x\n" + "".join(f'"s",{value},\n' for value in X),
    "inch marks within cells": with_notes(['5" nail', "a", '6"', '"big" one', "b"], "\t"),
    "notes of several lines": FRAME.assign(
        note=["a\nb", "one, two\nthree, four", "", "1\n2", 'a "b"\n\nc'], n=1
    ).to_csv(),
    "a last note of several lines": FRAME[["x"]].assign(n="a\nb, c").to_csv(index=False),
    "a label that recurs": FRAME.assign(site=["AML", "ALL", "AML", "AML", "ALL"]).to_csv(
        index=False
    ),
    "names that open with #": FRAME.assign(site="#" + FRAME.site).to_csv(index=False),
    "an error for a name": FRAME.assign(site=[*"abcd", "#N/A"]).to_csv(index=False),
    "years as names": FRAME.assign(**{"2020": 1}).to_csv(index=False),
    "full-width digits": FRAME.to_csv().replace("4.25", "４．２５"),
    "all as a note": FRAME.assign(note=[*"abcd", "all"]).to_csv(),
    "a very long field": with_notes(["a" * 300_000, *"bcde"], ","),
    "bytes that are not UTF-8": with_notes(["é", "°", "\0", "ü", "€"], ",").encode("cp1252"),
    "errors elsewhere": workbook(A=[["x", "y", "z"], *([v, "#REF!", "=A1"] for v in X)]),
    "an index that is a column": FRAME.set_index("x", drop=False).to_parquet(),
    "an index": FRAME.set_index("x").to_parquet(),
    "Parquet's other types": arrow(
        x=[decimal.Decimal(str(value)) for value in X],
        blob=[b"\xff\x00"] * 5,
        time=[datetime.time(9, 30)] * 5,
        nanoseconds=pa.array([1] * 5, pa.time64("ns")),
        far=pa.array([2**60] * 5, pa.timestamp("ms", "Mars/Olympus")),
        span=[datetime.timedelta(1)] * 5,
        lists=[[1, 2]] * 5,
        record=[{"a": 1}] * 5,
        nothing=[None] * 5,
    ),
}


@pytest.mark.parametrize("form", PLAIN)
def test_what_is_not_in_doubt_needs_no_option(x, form):
    assert x(PLAIN[form]) == X


@pytest.mark.parametrize("files", [12, swept(200)])
def test_stray_quotes_never_change_the_rows_silently(x, files):
    rng = np.random.default_rng(0)
    for _ in range(files):
        notes = rng.choice(["a", "b c", '"', '5"', '"5', '"a" b', ""], 5)
        template = "|".join(rng.permutation(["{i}", "{note}", "{x}"]))
        content = with_notes(notes, rng.choice(["\t", ",", ";"]), template)
        try:
            assert x(content) == X, content
        except InputError as error:
            assert "--quote none" in str(error), content  # noqa: PT017
            assert x(content, quote="none") == X, content


def test_row_names_shift_no_column_that_has_its_name(x):
    assert x(FRAME.to_csv(index=False), row_names=True) == X


FORMULAS = workbook(A=[["id", "x"], [1, 5], ["=A2+1", "=B2*2"], [3, 7]])
AS_EXCEL = ' fullCalcOnLoad="1"', ""


def storing(value, *changes):
    empty = "<v></v>" if b"<v></v>" in resaved(FORMULAS) else "<v />"
    return resaved(FORMULAS, (f"B2*2</f>{empty}", f"B2*2</f><v>{value}</v>"), *changes)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (FORMULAS, "(cell B3) is a formula with no stored value"),
        (storing(0), "(cell B3) is a formula with no stored value"),  # as XlsxWriter leaves it
        (workbook(A=[["x"], [1], ["=A2"]]), "(cell A3) is a formula with no stored value"),
        (workbook(A=[["x"], [1], ["#DIV/0!"]]), "(cell A3) is '#DIV/0!', but that is a spread"),
        (workbook(A=[["i", "x"], [1, 1], ["#REF!"] * 2, [3, 3]]), "(cell B3) is '#REF!'"),
        ("x\n1\n#VALUE!\n", "row 3, column 'x' is '#VALUE!', but that is a spreadsheet's error"),
        (arrow(x=[b"\xff"]), "row 1, column 'x' is of type binary"),
        (arrow(x=[datetime.timedelta(1)]), "is of type duration"),
    ],
    ids=range(8),
)
def test_a_cell_with_no_value_is_refused_even_with_skip_empty(saved, content, cause):
    table = read_table(saved(content), column="x").without_empty(["x"])
    assert cause in refusal(table.numbers, "x")
    assert cause in refusal(table.labels, "x")


def test_a_formula_gives_its_stored_value(x):
    assert x(storing(10)) == [5, 10, 7]
    assert x(storing(0, AS_EXCEL)) == [5, 0, 7]
    assert "is empty" in refusal(x, storing("", AS_EXCEL, ('r="B3"', 'r="B3" t="str"')))
    assert "(cell A3) is '#N/A'" in refusal(x, workbook(A=[["x"], [1], ["#N/A"]]))


def test_used_text_needs_its_encoding(saved):
    text = "größe,kind\n1,café\n2,cafè\n"
    table = read_table(saved(text.encode("cp1252")))
    assert re.search("row 2, column 'kind'.*--encoding", refusal(table.labels, "kind"))
    assert "--encoding" in refusal(table.find, "größe")
    for saved_as, given in [("cp1252", "latin-1"), ("utf-16", "UTF-16"), ("utf-8-sig", "utf8")]:
        table = read_table(saved(text.encode(saved_as)), encoding=given)
        assert table.labels("kind").tolist() == ["café", "cafè"]
        assert table.numbers("größe").tolist() == [1, 2]
    assert "--encoding is 'ansi?'" in refusal(read_table, saved(text), encoding="ansi?")


@pytest.mark.parametrize(
    "content",
    [
        arrow(x=[1, None, 2**60 + 1]),
        pd.DataFrame({"x": pd.array([1, None, 2**60 + 1], "Int64")}).to_parquet(),
        pd.DataFrame({"x": pd.Categorical([1, None, 2**60 + 1])}).to_parquet(),
    ],
    ids=range(3),
)
def test_integer_labels_beside_a_null_stay_integers(saved, content):
    labels = read_table(saved(content)).without_empty(["x"]).labels("x")
    assert labels.tolist() == ["1", str(2**60 + 1)]


def test_an_index_saved_as_a_range_is_a_column(x):
    assert x(pd.DataFrame({"y": [5, 6]}, pd.RangeIndex(3, 7, 2, name="x")).to_parquet()) == [3, 5]


def test_two_labels_need_their_success(saved):
    def outcomes(text, success=None, **given):
        table = read_table(saved(text.replace(" ", "\n")), **given)
        return table.outcomes(table.find(given.get("column")), success).tolist()

    assert outcomes("r PASS FAIL pass", "Pass") == [1, 0, 1]
    assert outcomes("r 1 2 2.0", "2") == outcomes("r yes N no", "no") == [0, 1, 1]
    assert outcomes("r FAIL FAIL", "PASS") == [0, 0]
    for text in ["r PASS FAIL PASS", "r 1 2 1 1", "r 2 1 1 1"]:
        assert "--success" in refusal(outcomes, text)
    assert "--success" not in refusal(outcomes, "r yes no yes maybe no")
    assert "none of the labels in column 'r': 'A', 'B'" in refusal(outcomes, "r A B", "C")
    assert "row 4, column 'r' is 'C', but that is a third" in refusal(outcomes, "r A B C B", "A")
    message = refusal(outcomes, "r Passed? A B", "A", column="r")
    assert outcomes("r Passed? A B", "A", **first_remedy(message)) == [1, 0]
    assert outcomes(",by,pass a,b,PASS c,d,FAIL", "PASS", column="pass") == [1, 0]
    for headless in ["A B B", "B A B"]:
        assert "--header-row" in refusal(outcomes, headless, "A")


def test_an_option_is_suggested_only_where_it_would_help(x):
    assert "--" not in refusal(x, "id,y\n1,2\n")
    assert "--" not in refusal(x, "id,x\n1,low\n2,high\n")
    assert "--" not in refusal(x, "id,x\n1,about 4\n2,5\n")
    assert "--" not in refusal(x, "x\ninf\n5\n")
    assert "--" not in refusal(x, arrow(y=["x"]))
    assert "--header-row" not in refusal(x, "id,x\n1,2\n2,2,5\n")
    assert "--header-row 2" in refusal(x, "a,b\nid,x\n1,2\n", header_row=1)
    assert "--header-row 151" in refusal(x, "".join(f"note {i}\n" for i in range(150)) + "i,x\n1,2")
    assert first_remedy(refusal(x, "id:x\n1:2\n")) == {"delimiter": True}


def test_a_first_label_that_never_recurs_is_not_taken_for_a_name(saved):
    def outcomes(content, success, **given):
        table = read_table(saved(content), **given)
        return table.outcomes(table.find(None), success).tolist()

    assert "--header-row 0" in refusal(outcomes, "FAIL\nPASS\nPASS", "PASS")
    assert outcomes("FAIL\nPASS\nPASS", "PASS", header_row=0) == [0, 1, 1]
    assert outcomes("r\nPASS\nPASS", "PASS", column="r") == outcomes("r\n2\n2", "2") == [1, 1]
    assert outcomes(arrow(r=["PASS"]), "PASS") == [1]


@pytest.mark.parametrize("first", ["<5", "12*", "$3.50", "4 kg"])
def test_a_marked_number_is_not_taken_for_a_name(saved, first):
    assert "--header-row" in refusal(read_table, path := saved(f"{first}\n7\n9"))
    assert read_table(path, column=first).names == [first]


def test_a_total_above_its_parts(x):
    text = "area,x\nEngland,49\nNorth,12\nMidlands,7\nSouth,30"
    assert "row 2, column 'x' is '49', but that looks like the sum" in refusal(x, text)
    assert x(text, **first_remedy(refusal(x, text))) == [12, 7, 30]


def test_a_description_is_not_data(x):
    assert "row 1 ('count') looks like a summary" in refusal(x, FRAME.describe().to_parquet())


def test_a_row_left_out_may_have_any_width(x):
    text = FRAME.to_csv(index=False) + "Source: census, 2021, table 3\n"
    assert "--rows" in refusal(x, text)
    assert x(text, rows="2-6") == X


def test_a_number_in_a_footnote_is_noted(saved, x):
    text = FRAME.to_csv(index=False) + "\nLast updated,2024\n"
    [note] = read_table(saved(text)).notes
    assert x(text, **first_remedy(note)) == X
    assert not read_table(saved(text.replace("\n", "\n\n"))).notes


def test_a_total_among_rows_that_were_named_is_noted(saved):
    table = read_table(saved("area,x\n,kg\nEngland,49\nN,12\nM,7\nS,30"), rows="3-")
    assert table.numbers("x").tolist() == [49, 12, 7, 30]
    assert "row 3, column 'x' is '49'" in table.notes[0]


@pytest.mark.parametrize("column", ["setosa", "2"])
def test_a_first_row_of_data_is_no_header_though_it_holds_the_name(saved, column):
    path = saved("2,5.1,setosa\n3,4.9,setosa\n" if column == "setosa" else "2,5,a\n3,4,b\n")
    assert "--header-row" in refusal(read_table, path, column=column)
    assert len(read_table(path, header_row=0)) == 2


def test_a_word_taken_for_the_name_of_labels_is_noted(saved):
    def notes(text, **given):
        table = read_table(saved(text), **given)
        table.outcomes("maybe")
        return table.notes

    assert "'maybe' was taken for the column's name" in notes("maybe\nyes\nno")[0]
    assert notes("maybe\nyes\nno", column="maybe") == notes("maybe\n1\n0") == []


@pytest.mark.parametrize("index", ["site", None])
def test_joined_files_whose_column_is_a_year(saved, index):
    def read(**given):
        text = pd.DataFrame({"2020": X}).rename_axis(index).to_csv()
        return read_table(saved(text * 2), header_row=1, **given).numbers("2020").tolist()

    assert read(**first_remedy(refusal(read))) == X * 2


@pytest.mark.parametrize("mark", [".", "..", ": ", "?", r"\N"])
def test_the_marks_of_statistics_offices_for_no_number(saved, mark):
    table = read_table(saved(f"geo,x\na,1.5\nb,{mark}\nc,2"))
    assert "--skip-empty" in refusal(table.numbers, "x")
    assert "--skip-empty" in refusal(table.outcomes, "x", "2")
    assert table.without_empty(["x"]).numbers("x").tolist() == [1.5, 2]
    assert table.labels("x")[1] == mark.strip()


def test_marks_at_either_end_of_a_file(x):
    text = "\ufeff" + FRAME.to_csv(sep="\t")
    assert x(text.encode("utf-16-le")) == x(text.encode("utf-16-be")) == x(text + "\x1a") == X


def test_dummies_are_features(saved):
    frame = pd.get_dummies(FRAME)
    for content in frame.to_csv(index=False), frame.to_parquet():
        table = read_table(saved(content))
        np.testing.assert_array_equal(table.matrix(table.names), frame.to_numpy(float))
    assert "must be a number" in refusal(read_table(saved("x\n2.5\nTRUE")).matrix, ["x"])
