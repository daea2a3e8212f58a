import warnings

import numpy as np
import pytest

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.functions import Failure, UserFunction, batch_or_loop, vectorised
from bayescheck.inputs.quiet import quiet

VALUES = {"a": 1, "b": 2, "rng": 3, "data": 4, "rare": 5}


@pytest.mark.parametrize(
    ("function", "options", "answer"),
    [
        (lambda b, a: (a, b), {}, (1, 2)),
        (lambda b, /, a=0, other=7: (a, b, other), {}, (1, 2, 7)),
        (lambda rng, **rest: (rng, rest), {}, (3, {"a": 1, "b": 2})),
        (lambda rare: rare, {"if_required": ["rare"]}, 5),
        (lambda rare=0: rare, {"if_required": ["rare"]}, 0),
        (lambda a, b: (a, b), {"leading": ["data"]}, (4, 2)),
        (lambda y, rng: (y, rng), {"lone": "data"}, (4, 3)),
        (lambda *all: all, {"lone": "data"}, (4,)),
    ],
)
def test_a_function_gets_what_it_names(function, options, answer):
    assert UserFunction(function, "f", ["a", "b"], ["rng"], **options)(VALUES) == answer


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (3, "f is a int, but must be a function"),
        (lambda y, c: 0, "f takes 'c', but can be given only data, a"),
        (lambda *, a: 0, "f must take data first"),
    ],
)
def test_a_function_that_cannot_be_called_is_refused_at_once(function, words):
    with pytest.raises(InputError, match=words):
        UserFunction(function, "f", ["a"], leading=["data"])


def test_a_failure_names_the_users_line():
    with pytest.raises(Failure, match=r"f raised ZeroDivisionError.*\(test_functions.py, line \d+"):
        UserFunction(lambda a: 1 / a, "f", ["a"]).each([{"a": 1}, {"a": 0}])


def test_a_warning_is_heard_once_although_we_are_quiet():
    function = UserFunction(lambda: warnings.warn("mine", stacklevel=1), "f")
    with pytest.warns(UserWarning, match="mine") as heard, quiet():
        function({}), function({}), function.each([{}, {}])
    assert len(heard) == 1


@pytest.mark.parametrize("many", [lambda b: -b["x"], lambda b: -b["x"].cumsum(), lambda b: 1 / 0])
def test_a_batch_is_used_only_if_it_matches_the_loop(many):
    x = np.linspace(1, 3, 20)
    assert np.array_equal(batch_or_loop(many, lambda b: -b["x"], {"x": x}), -x)


def test_tiny_values_do_not_pass_for_equal():
    rows = 1e-20 * np.arange(12.0).reshape(3, 4)
    assert vectorised(np.mean, rows, rows.mean(axis=1))(rows[:1]) == rows[0].mean()
    assert vectorised(lambda x: x[..., 0], rows, rows.mean(axis=1)) is None
