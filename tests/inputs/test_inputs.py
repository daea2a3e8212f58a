import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from bayescheck.inputs import arrays
from bayescheck.inputs.errors import InputError
from bayescheck.inputs.files import write_whole
from bayescheck.inputs.seeds import stream


@pytest.mark.parametrize(
    ("check", "values", "message"),
    [
        (arrays.binary, [1, 0.9], r"data\[1\] is 0.9, but must be 0 or 1"),
        (arrays.binary, [[1, 0], [2, 1]], r"data\[1, 0\] is 2,"),
        (arrays.counts, [2.9], "2.9, but must be a whole number"),
        (arrays.nonnegative, [1, -1], r"data\[1\] is -1"),
        (arrays.positive, 0, "data is 0"),
        (arrays.finite, [np.inf], "inf"),
        (arrays.finite, [1, np.nan], r"data\[1\] is nan"),
        (arrays.finite, [1, None], r"data\[1\] is None"),
        (arrays.finite, [1, "2"], r"data\[1\] is '2'"),
        (arrays.finite, [1j], "1j"),
        (arrays.finite, np.array([1], "timedelta64[ns]"), "unit of time"),
        (arrays.finite, [[1, 2], [3]], r"data\[0\] is \[1, 2\]"),
        (arrays.finite, np.ma.masked_equal([1, 9], 9), r"data\[1\] is nan"),
        (arrays.finite, pd.Series([1, None], dtype="Int64"), r"data\[1\]"),
    ],
)
def test_a_bad_value_is_named_with_its_place(check, values, message):
    with pytest.raises(InputError, match=message) as caught:
        check(values)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_numbers_of_any_type_become_floats():
    assert arrays.finite([True, Fraction(1, 2), 10**20]).tolist() == [1, 0.5, 1e20]


def test_streams_depend_on_seed_and_purpose_alone():
    keys = [(0, "a"), (0, "a", 0), (0, "a", 1), (0, "b"), (1, "a")]
    assert len({stream(*key).random() for key in keys}) == len(keys)
    assert stream(3, "a", 1).random() == stream(3, "a", 1).random()


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    write_whole(tmp_path / "page", b"whole")
    with pytest.raises(InputError, match="cannot write"):
        write_whole(tmp_path / "page" / "inside", b"")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"whole"]
