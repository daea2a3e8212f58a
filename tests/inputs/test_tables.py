import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from workbooks import workbook

from bayescheck.inputs import arrays
from bayescheck.inputs.errors import BadValue, InputError
from bayescheck.inputs.tables import formats, read_table

VALUES = [1.5, 2.0, -30.25]


SAME_DATA = {
    "clean": "id,x\n1,1.5\n2,2\n3,-30.25\n",
    "bom and crlf": "\ufeffx,id\r\n1.5,1\r\n2,2\r\n-30.25,3\r\n",
    "tabs": "id\tx\n1\t1.5\n2\t2\n3\t-30.25",
    "semicolons": "id;x\n1;1,5\n2;2\n3;-30,25\n",
    "semicolons and points": "id;x\n1;1.5\n2;2\n3;-30.25\n",
    "commas in names": "x;mass, net, kg\n1,5;1,1\n2,0;2,2\n-30,25;3,3\n",
    "quoted decimal commas": 'id,x\n1,"1,5"\n2,2\n3,"-30,25"\n',
    "one column": "x\n1.5\n2\n-30.25\n\n\n",
    "one column of decimal commas": "x\n1,5\n2,0\n-30,25\n",
    "blank rows": "\nid,x\n\n1,1.5\n,\n2,2\n  \n3,-30.25\n,\n",
    "spaces and case": "id,  X \n1, 1.5 \n2,2\n3,−30.25\n",
    "title": "Results, run 3, January\n\nid,x\n1,1.5\n2,2\n3,-30.25\n",
    "padded title": "Results;\nSite;Lab 3\nid;x\n1;1,5\n2;2\n3;-30,25\n",
    "title like the column": "X\nid,x\n1,1.5\n2,2\n3,-30.25\n",
    "title over decimal commas": "Results, 2026\nx\n1,5\n2,0\n-30,25\n",
    "pandas index": ",x\n0,1.5\n1,2\n2,-30.25\n",
    "gaps elsewhere": 'x,note\n1.5\n2,"two\nlines"\n-30.25,\n',
    "xlsx": workbook(
        Notes=[["Read me"]], Data=[["Title"], [], ["id", " X"], [1, 1.5], [], [2, "2"], [3, -30.25]]
    ),
    "parquet": pd.DataFrame({"id": list("abc"), "X": VALUES}).to_parquet(),
}


@pytest.mark.parametrize("form", SAME_DATA)
def test_every_form_gives_the_same_numbers(saved, form):
    assert read_table(saved(SAME_DATA[form]), column="x").numbers("x").tolist() == VALUES


@pytest.mark.parametrize("form", ["clean", "semicolons", "title", "one column of decimal commas"])
def test_the_layout_is_found_without_a_column_name(saved, form):
    assert read_table(saved(SAME_DATA[form])).numbers("x").tolist() == VALUES


@pytest.mark.parametrize("form", ["semicolons", "xlsx", "parquet"])
def test_standard_input(monkeypatch, saved, form):
    with saved(SAME_DATA[form]).open() as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert read_table("-", column="x").numbers("x").tolist() == VALUES


def test_a_title_over_one_column_needs_no_column_name(saved):
    assert read_table(saved("Title\n\nx\n1\n2\n")).numbers("x").tolist() == [1, 2]
    with pytest.raises(InputError, match="--header-row 2"):
        read_table(saved("Title\nx\n1\n2\n")).numbers("Title")


def test_a_comma_in_the_name_does_not_split_decimal_commas(saved):
    path = saved("mass, kg\n1,5\n2,25\n")
    assert read_table(path, column="mass, kg").numbers("mass, kg").tolist() == [1.5, 2.25]


@pytest.mark.parametrize(
    ("content", "cause", "settle", "expected"),
    [
        ("x\n1,234\n987\n", "row 2.*--decimal", {"decimal": "."}, [1234, 987]),
        ("x\n1,234\n987\n", "row 2.*--decimal", {"decimal": ","}, [1.234, 987]),
        ("i;x\n1;1.234\n2;7\n", "row 2.*--decimal", {"decimal": ","}, [1234, 7]),
        ("i;x\n1;1.234,5\n2;7,5\n", "row 2.*--decimal", {"decimal": ","}, [1234.5, 7.5]),
        ("x\n1.234\n2,5\n", "row 3.*--decimal", {"decimal": ","}, [1234, 2.5]),
        ("i x\n1  2.5\n", "--delimiter", {"delimiter": "space"}, [2.5]),
        (workbook(A=[["x"], [1]], B=[["x"], [2]]), "'A', 'B'.*--sheet", {"sheet": "b"}, [2]),
        (workbook(A=[["x"], [1.234], ["2,5"]]), "--decimal", {"decimal": ","}, [1.234, 2.5]),
        ("Title\n" * 150 + "i,x\n1,2\n", "--header-row", {"header_row": 151}, [2]),
    ],
    ids=range(9),
)
def test_an_ambiguity_names_the_option_that_settles_it(saved, content, cause, settle, expected):
    with pytest.raises(InputError, match=cause):
        read_table(saved(content), column="x").numbers("x")
    assert read_table(saved(content), column="x", **settle).numbers("x").tolist() == expected


def test_a_file_without_a_header_loses_no_row(saved):
    with pytest.raises(InputError, match="--header-row"):
        read_table(saved("yes\nno\n"))
    with pytest.raises(InputError, match=r"row 3 may hold.*--header-row"):
        read_table(saved("1.5\n2\nfailed\n3\n"))
    for column in (None, "n"):
        with pytest.raises(InputError, match="--header-row"):
            read_table(saved("y\nn\ny\n"), column=column)
    assert read_table(saved("y\nn\ny\n"), column="y").outcomes("y").tolist() == [0, 1]
    assert read_table(saved("yes\nno\n"), header_row=0).outcomes("1").tolist() == [1, 0]
    assert read_table(saved("7;1,5\n8;2,5\n"), header_row=0).numbers("2").tolist() == [1.5, 2.5]
    with pytest.raises(InputError, match="--delimiter none"):
        read_table(saved("1,5\n2,5\n"), header_row=0)
    table = read_table(saved("1,5\n2,5\n"), header_row=0, delimiter="none")
    assert table.numbers("1").tolist() == [1.5, 2.5]


@pytest.mark.parametrize(
    ("content", "row"),
    [
        ("i,x\n1,1\n2,\n3,3\n", 3),
        ("x,i\n1,1\n\nNA,2\n3,3\n", 4),
        ("x\n1\n\n3\n", 3),
        ('x\n1\n3\n""\n', 4),
        (workbook(A=[["x"], [1], [None], [3]]), 3),
        (pd.DataFrame({"x": [1, 3, None], "y": [1, 1, None]}).to_parquet(), 3),
    ],
    ids=range(6),
)
def test_an_empty_cell_is_left_out_only_on_request(saved, content, row):
    table = read_table(saved(content), column="x")
    with pytest.raises(InputError, match=f"row {row}, column 'x'.*--skip-empty"):
        table.numbers("x")
    assert len(table) == 3
    assert table.without_empty(["x"]).numbers("x").tolist() == [1, 3]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ("i,x\n\n", "no data below its header"),
        ("i,y\n1,2\n", "no column 'x'; its columns are 'i', 'y'"),
        ("x,x\n1,2\n", "2 columns named 'x'"),
        ("i,x\n1,2\n2,2,5\n", "row 3 has more cells"),
        ("x,\n1,5\n2,5\n", "row 2 has more cells"),
        ("i,x\n" + "1,2\n" * 200 + "2,2,5\n", "row 202 has more cells"),
        ("i,x\n1,2\n2,3\nTotal,5\n", "row 4 .* looks like a summary"),
        ("i,x\n1,2\n2,12 kg\n", "row 3, column 'x' is '12 kg', but must be a number"),
        ("x\n\u0661\n", "must be a number"),
        ('i,x\n1,"2\n2,3\n', "row 2 opens a quote that is never closed.*--quote none"),
        ("x\n1\n".encode("utf-16-le"), "not xlsx, Parquet or text in UTF-8.*--encoding"),
        (pd.DataFrame({"x": []}).to_parquet(), "it has no rows"),
        (SAME_DATA["xlsx"][:300], "cannot read"),
        (SAME_DATA["parquet"][:300], "cannot read"),
    ],
    ids=range(15),
)
def test_a_faulty_file_is_refused(saved, content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(content), column="x").numbers("x")


def test_a_missing_or_huge_file_is_refused(saved, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="No such file"):
        read_table(tmp_path / "absent.csv")
    monkeypatch.setattr(formats, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="it is over"):
        read_table(saved(SAME_DATA["clean"]))


@pytest.mark.parametrize(
    "content",
    [
        "x\nYes\n no\nTRUE\nfalse\n",
        "x\n1\n0\ny\nN\n",
        workbook(A=[["x"], [True], [False], [1], [0]]),
        pd.DataFrame({"x": [True, False, True, False]}).to_parquet(),
    ],
    ids=range(4),
)
def test_outcomes(saved, content):
    assert read_table(saved(content)).outcomes("x").tolist() == [1, 0, 1, 0]


def test_a_bad_value_is_restated_where_the_user_sees_it(saved):
    table = read_table(saved("Title\n\na;b;kind\n1;2;u\n\n3;-4,50; v\n"))
    assert table.labels("KIND").tolist() == ["u", "v"]
    with (
        pytest.raises(InputError, match="row 6, column 'b' is '-4,50', but must be positive"),
        table.blaming(X=["a", "b"]),
    ):
        arrays.positive(table.matrix(["a", "b"]), "X")
    with pytest.raises(BadValue, match="scale is -1"), table.blaming(X=["a", "b"]):
        arrays.positive(-1, "scale")


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=20),
    st.sampled_from([(",", "."), ("\t", "."), (";", ",")]),
)
def test_saved_numbers_come_back_to_the_last_bit(tmp_path_factory, values, marks):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    pd.DataFrame({"x": values}).to_csv(path, sep=marks[0], decimal=marks[1])
    assert np.array_equal(read_table(path, column="x", rows="2-").numbers("x"), values)


def test_spaces_between_thousands_and_two_spellings_of_an_accent(saved):
    table = read_table(saved("x;kind\n1\u00a0065,5;caf\u00e9\n2 000;cafe\u0301\n"))
    assert table.numbers("x").tolist() == [1065.5, 2000]
    assert len(set(table.labels("kind"))) == 1
