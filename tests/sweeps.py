"""Ways to split a long parametrisation: `make test` runs a sample, and `make bench` the rest."""

import pytest
from hypothesis import given, settings


def swept(*values, **options):
    """A case that only the sweep runs."""
    return pytest.param(*values, marks=pytest.mark.sweep, **options)


def sample(cases, default):
    """The cases of one argument, with all but those in `default` left to the sweep."""
    cases = list(cases)
    if unknown := [case for case in default if case not in cases]:
        raise ValueError(f"{unknown} are not among the cases")
    return [case if case in default else swept(case) for case in cases]


def given_a_sample(*strategies):
    """Hypothesis's `given` for a slow test: a few examples, and the usual number in the sweep."""

    def decorate(test):
        @pytest.mark.parametrize("examples", [5, swept(settings().max_examples)])
        def run(examples):
            settings(max_examples=examples)(given(*strategies)(test))()

        return run

    return decorate
