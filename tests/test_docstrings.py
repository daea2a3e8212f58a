"""Every public name documents its arguments, and has an example that runs."""

import doctest
import inspect
import re

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayescheck as bc
from bayescheck import analytic, models

IMPORTS = {"bc": bc, "analytic": analytic, "models": models, "np": np, "pm": pm, "stats": stats}
PUBLIC = {f"bc.{name}": getattr(bc, name) for name in bc.__all__}


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name):
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, dict(IMPORTS), name, "", 0)
    output = []
    results = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example, out=output.append)
    assert results.attempted, "there is no example"
    assert not results.failed, "".join(output)


@pytest.mark.parametrize("name", [name for name in PUBLIC if inspect.isfunction(PUBLIC[name])])
def test_every_argument_is_described(name):
    words = re.findall(r"\w+", PUBLIC[name].__doc__.partition(">>>")[0])
    assert [a for a in inspect.signature(PUBLIC[name]).parameters if a not in words] == []
