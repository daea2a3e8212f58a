"""Published samplers: each right version agrees, and each slip is found where it was planted."""

import pytest
from algorithms import GIBBS, MOVES, build
from sweeps import sample

import bayescheck as bc


@pytest.mark.parametrize("name", sample(GIBBS, ["albert_chib"]))
def test_a_gibbs_sampler(name):
    model, arguments, _ = build(name)
    right = bc.check_gibbs(model, **arguments)
    assert right, right
    assert min(len(result.trials) for result in right.results.values()) >= 20
    model, arguments, planted = build(name, slip=True)
    results = bc.check_gibbs(model, **arguments, cases=6).results
    assert {key: r.verdict for key, r in results.items() if not r} == {planted: "disagrees"}


@pytest.mark.parametrize("name", sample(MOVES, ["birth_death"]))
def test_a_move(name):
    model, arguments, _ = build(name)
    right = bc.check_move(model, **arguments, cases=30)
    assert right, right
    model, arguments, words = build(name, slip=True)
    wrong = bc.check_move(model, **arguments, cases=30)
    assert (wrong.verdict, words in wrong.reason) == ("disagrees", True), wrong
