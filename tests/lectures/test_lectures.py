import json
import re
from pkgutil import resolve_name

import numpy as np
import pytest

import bayescheck as bc
from bayescheck.analytic import Proportion
from bayescheck.cli import main
from bayescheck.lectures import cs8850_estimates, figures, review
from bayescheck.lectures.statements import Evidence, Outcome, close, differs, vanishes

VERDICTS = {
    "holds": """lrt prt prt-bayes prt-as-lrt submarine submarine-figure map-product beta-bernoulli
        conjugacy posterior-variance beta-map-limit mle-exercise right-wrong-prior problems models
        mle mle-bernoulli mle-exponential mle-gaussian mle-uniform wlln consistent unbiased
        uniform-max unbiased-consistent mle-degenerate posterior add-one uniform-posterior
        gaussian-posterior gaussian-figure""",
    "conditional": "map beta-mode beta-shapes flat-map posterior-figure stationary-mle "
    "mle-asymptotics",
    "wrong": "map-to-mle map-is-mean extreme-truth map-mle-figure improper map-and-mean",
    "answered": "strong-prior estimator-quiz food-for-thought",
    "informal": "informativeness",
    "no claim": "prior-variance",
    "empirical": "naive-bayes",
    "quoted data": "fmri",
    "confirmed": "E1 E2 E3 E4 E5 E6 E7 E8 E10 E11 E12 E13 E14 E15 E17",
    "withdrawn": "E9 E16",
}
EXPECTED = {id: verdict for verdict, ids in VERDICTS.items() for id in ids.split()}


def test_the_command_computes_every_verdict_and_writes_one_whole_page(tmp_path, capsys):
    assert main(["lectures", "--out", str(tmp_path / "new"), "--json"]) == 0
    printed = capsys.readouterr()
    assert printed.err == ""
    result = json.loads(printed.out)
    entries = result["statements"] + result["errata"]
    assert {entry["id"]: entry["verdict"] for entry in entries} == EXPECTED
    for entry in entries:
        assert all(map(resolve_name, entry["implemented_by"]))

    page = (tmp_path / "new" / "index.html").read_text()
    assert sorted(re.findall('<article id="(.*?)"', page)) == sorted(EXPECTED)
    assert set(re.findall('href="#?(.*?)"', page)) == {*EXPECTED, "errata"}
    sources = re.findall('src="(.*?);', page)
    assert len(sources) >= 17
    assert set(sources) == {"data:image/png"}


def test_every_statement_of_the_inventory_is_there(shared):
    inventory = (shared / "lectures" / "inventory.md").read_text().split("|study")[0]
    ids = set(re.findall(r"^\|([a-z][a-z-]+)\|", inventory, re.MULTILINE)) - {"id"}
    assert ids == {s.id for statements in review.LECTURES.values() for s in statements}


def test_a_planted_error_changes_the_verdicts_and_the_exit_code(monkeypatch, capsys):
    # The lecture's own slip: the posterior mean where the MAP belongs.
    monkeypatch.setattr("bayescheck.lectures.cs8850_errata._MAP", Proportion.beta_mean(7, 2))
    monkeypatch.setattr(review, "ERRATA", [s for s in review.ERRATA if s.id == "E4"])
    monkeypatch.setattr(
        review,
        "LECTURES",
        {"one": [cs8850_estimates.map_mle_figure, cs8850_estimates.mle_exercise]},
    )
    assert main(["lectures"]) == 3
    assert "statements: unconfirmed (1), holds (1)." in capsys.readouterr().out


def test_evidence_can_fail():
    assert not close("", [1, 2], [1, 2.000001]).passed
    assert not close("", np.nan, 1).passed
    assert not differs("", 1, 1.001).passed
    assert not vanishes("", [1, 2, 3], [1, 0.6, 0.5]).passed
    yes, no = Evidence("", True), Evidence("", False)
    outcomes = Outcome([yes]), Outcome([yes], [yes]), Outcome([], [yes]), Outcome([yes], [no])
    assert [o.verdict() for o in outcomes] == ["holds", "conditional", "wrong", "unconfirmed"]
    assert Outcome().verdict() == "unconfirmed"


def test_an_unwritable_folder_is_refused_before_the_work(tmp_path, capsys):
    (tmp_path / "file").touch()
    assert main(["lectures", "--out", str(tmp_path / "file")]) == 2
    assert "cannot write" in capsys.readouterr().err


@pytest.mark.parametrize(
    "draw",
    [
        lambda: figures.submarine(sigma=2, prior=0.6, threshold=3),
        lambda: figures.beta_shapes([(0.5, 0.5)]),
        lambda: figures.posteriors((100, 16), truths=[0, 1, 0.5], sizes=[1]),
        lambda: figures.map_and_mle((2, 3), truth=0.1, sizes=[4], corrected=False),
        lambda: figures.risk_curves((1, 1), sizes=[5]),
        lambda: figures.beta_sequence((3, 3), truth=0.2, sizes=[5, 6]),
        lambda: figures.uniform_posterior([1, 2.5], upper=4),
        lambda: figures.gaussian_posteriors(-3, 2, 5, sizes=[0]),
        lambda: figures.prior_variances(variances=[1, 2], n=5),
        lambda: figures.bias_and_consistency({"k/n": Proportion()}, truth=0.4, sizes=[2, 9]),
    ],
)
@pytest.mark.filterwarnings("error")
def test_figures_take_parameters_and_label_their_axes(draw):
    assert all(ax.get_xlabel() and ax.get_ylabel() and ax.lines for ax in draw().axes)


def test_the_corrected_figure_draws_the_maps_own_law():
    map_ = figures.map_and_mle(sizes=[3]).axes[0].lines[0]
    assert map_.get_xdata() == pytest.approx([0.6, 0.7, 0.8, 0.9])
    assert map_.get_ydata() == pytest.approx([0.027, 0.189, 0.441, 0.343])


@pytest.mark.parametrize(
    "draw",
    [
        lambda: figures.submarine(sigma=-1),
        lambda: figures.posteriors(truths=[1.5]),
        lambda: figures.risk_curves(sizes=[]),
        lambda: figures.uniform_posterior([2]),
    ],
)
def test_figures_refuse_bad_input(draw):
    with pytest.raises(bc.InputError):
        draw()
