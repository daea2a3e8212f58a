"""The battery on every row of the catalogue, and proof that each of its tests can fail."""

import json
from pathlib import Path

import numpy as np
import pytest
from sweeps import sample

import bayescheck as bc
from bayescheck import analytic
from bayescheck.validation.catalogue import CASES, select
from bayescheck.validation.catalogue.reference import refreshed

CLAIMED = [name for name, case in CASES.items() if case.prior is not None]
ONE_OF_EACH_FAMILY = {type(CASES[name].prior): name for name in reversed(CLAIMED)}
ONE_OF_EACH_LECTURE_FAMILY = [name for name in ONE_OF_EACH_FAMILY.values() if CASES[name].default]
SAMPLED = [*ONE_OF_EACH_LECTURE_FAMILY, "drug-trial-logit-normal"]
# The lectures' families, and a count, a simplex, an angle, a vector and a mixture.
DEFAULT = [
    "drug-trial-3",
    "no-heads",
    "beta-binomial",
    "gamma-exponential",
    "gamma-poisson",
    "normal-mean",
    "normal",
    "uniform-1",
    "pareto-uniform",
    "submarine",
    "hypergeometric",
    "dirichlet-categorical",
    "von-mises",
    "regression-known-noise",
    "robust-drug-trial",
]


def slips(case):
    """The claim, with an error of a thousandth in each updated field."""
    right = case.claim()
    if not isinstance(right, analytic.Family):
        return [right.update(case.data[:1])]
    return [
        type(right)(
            **right.parameters
            | {field: value + (1 if field in ("found", "drawn") else value / 1000)}
        )
        for field, value in right.parameters.items()
        if not np.array_equal(value, getattr(case.prior, field))
    ]


@pytest.mark.parametrize("name", sample(CLAIMED, DEFAULT))
@pytest.mark.one_in(2)
def test_every_row_passes_the_battery_and_its_slips_disagree(name):
    """One test, so that each model is compiled in one process only."""
    case = CASES[name]
    report = (case.check if name == "naive-bayes" else case.battery)(witnesses=["density"])
    assert report.verdict == "agrees", report
    if name in [*ONE_OF_EACH_FAMILY.values(), "naive-bayes"]:
        model = case.model()
        verdicts = {bc.check(model, slip, witnesses=["density"]).verdict for slip in slips(case)}
        assert verdicts == {"disagrees"}


@pytest.mark.parametrize("name", sample(SAMPLED, ["drug-trial-3", "drug-trial-logit-normal"]))
def test_every_witness_agrees(name):
    report = CASES[name].check()
    assert {testimony.verdict for testimony in report.witnesses.values()} == {"agrees"}, report


def test_every_family_has_a_row():
    kinds = [getattr(analytic, name) for name in analytic.__all__]
    families = {k for k in kinds if isinstance(k, type) and issubclass(k, bc.Posterior)}
    assert {k for k in families if not k.__abstractmethods__} == set(ONE_OF_EACH_FAMILY)


class Forgetful(analytic.GammaPoisson):
    def update(self, data, **given):
        return super().update(data, **given).replace(rate=0.7 + np.float64(len(data)))


class Restless(analytic.GammaPoisson):
    def update(self, data, **given):
        return super().update(data if len(data) else [0])


class RateForScale(analytic.GammaPoisson):
    def predictive(self):
        return analytic.distributions.NegativeBinomial(self.shape, 1 / self.rate)


class LooseMle(analytic.GammaPoisson):
    def mle(self, data):
        return super().mle(data) * 1.001


class DoubleCounting(analytic.GammaPoisson):
    def statistics(self, data, **given):
        return tuple(2 * value for value in super().statistics(data, **given))


@pytest.mark.parametrize(
    ("family", "part"),
    [
        (Forgetful, "batches equal one update"),
        (Restless, "no data returns the prior"),
        (RateForScale, "predictives multiply to the evidence"),
        (LooseMle, "the MLE is the likeliest"),
        (DoubleCounting, "the model"),
    ],
)
def test_each_test_of_the_battery_can_fail(family, part):
    case = CASES["gamma-poisson"]
    report = bc.check_family(family(2.5, 0.7), case.build, case.data, witnesses=["density"])
    assert report.verdict == report.findings[part].verdict == "disagrees"
    assert not report
    assert part in repr(report)
    assert json.loads(json.dumps(report.to_dict()))["findings"][part]["verdict"] == "disagrees"


def test_data_that_cannot_expose_a_slip_are_inconclusive():
    case = CASES["beta-binomial"]
    options = {"given": {"trials": [5, 0]}, "witnesses": ["density"]}
    assert bc.check_family(case.prior, case.build, [2, 0], **options).verdict == "inconclusive"


def test_the_battery_names_bad_arguments():
    case = CASES["beta-binomial"]
    with pytest.raises(bc.InputError, match="function that builds"):
        bc.check_family(case.prior, case.model(), case.data)
    with pytest.raises(bc.InputError, match="one or more"):
        bc.check_family(case.prior, case.build, [])
    with pytest.raises(bc.InputError, match="an entry for each"):
        bc.check_family(case.prior, case.build, case.data, given={"trials": 30})


def test_choosing_cases():
    assert [case.name for case in select(["normal", "regression"])] == ["normal", "regression"]
    assert {"submarine", "normal-half-cauchy"} <= {case.name for case in select()}
    assert CASES["regression"] not in select()
    assert len(select(everything=True)) == len(CASES)
    with pytest.raises(bc.InputError, match="no case is named 'nromal'"):
        select(["nromal"])


def test_the_reference_page_is_current():
    page = (Path(__file__).parents[3] / "docs" / "families.md").read_text(encoding="utf-8")
    assert page == refreshed(page)
