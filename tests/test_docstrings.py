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
PUBLIC = {
    f"{package}.{name}": getattr(IMPORTS[package], name)
    for package in ("bc", "analytic", "models")
    for name in IMPORTS[package].__all__
} | {"analytic.BayesianGaussianNB": analytic.BayesianGaussianNB}
# Users call these. The other names are results, errors and abstract bases.
CALLED = [
    name
    for name, thing in PUBLIC.items()
    if inspect.isfunction(thing) or not (name.startswith("bc.") or inspect.isabstract(thing))
]
FAMILIES = [
    thing
    for thing in map(PUBLIC.get, CALLED)
    if inspect.isclass(thing) and issubclass(thing, analytic.Family)
]


@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name):
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, dict(IMPORTS), name, "", 0)
    output = []
    results = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example, out=output.append)
    assert results.attempted, "there is no example"
    assert not results.failed, "".join(output)


@pytest.mark.parametrize("name", CALLED)
def test_every_argument_is_described(name):
    words = re.findall(r"[A-Za-z_0-9]+", PUBLIC[name].__doc__.partition(">>>")[0])
    assert [a for a in inspect.signature(PUBLIC[name]).parameters if a not in words] == []


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_shows_the_arguments_that_it_takes(family):
    taken = inspect.signature(getattr(family, "statistics", family.update)).parameters
    assert "given" not in taken
    for method in family.update, family.log_evidence, family.mle:
        assert inspect.signature(method).parameters == taken
        assert inspect.getdoc(method)
