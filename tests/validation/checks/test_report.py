import pymc as pm
import pytest
from scipy import stats
from specimens import coin

import bayescheck as bc
from bayescheck.analytic import BetaBernoulli


def test_a_healthy_check_is_silent_and_complete(capfd, recwarn):
    report = bc.check(coin(), BetaBernoulli(9, 3))
    assert capfd.readouterr() == ("", "")
    assert not recwarn.list
    assert report.idata["posterior"]["p"].shape == (4, 1000)
    row = report.summary.loc["p"]
    assert (row["exact_mean"], row["map"]) == pytest.approx((0.75, 0.8))
    assert row["mean"] == pytest.approx(0.75, abs=5 * row["mcse_mean"])
    assert str(report).startswith("agrees")


def test_the_plot_lays_the_exact_density_over_the_draws_and_marks_both_modes():
    (ax,) = bc.check(coin(), BetaBernoulli(9, 3)).plot().axes
    lines = {line.get_label(): line.get_xydata().T for line in ax.lines}
    assert lines["exact"][1] == pytest.approx(stats.beta(9, 3).pdf(lines["exact"][0]))
    assert [lines["exact mode"][0, 0], lines["find_MAP"][0, 0]] == pytest.approx([0.8, 0.8])
    assert ax.patches


def test_the_plot_of_a_wrong_claim_shows_where_it_parts():
    density, parting = bc.check(coin(), stats.beta(9, 4), witnesses=["density"]).plot().axes
    assert {"exact", "claimed"} <= {line.get_label() for line in density.lines}
    assert "log claim" in parting.get_ylabel()


def test_assert_agrees_and_the_truth_of_a_report():
    assert bc.assert_agrees(coin(), stats.beta(9, 3), witnesses=["density"])
    assert not bc.check(coin(), stats.beta(9, 4), witnesses=["density"])
    with pytest.raises(AssertionError, match="beta is 4, the model implies 3"):
        bc.assert_agrees(coin(), stats.beta(9, 4), witnesses=["density"])
    with pytest.raises(AssertionError, match="inconclusive"):
        bc.assert_agrees(coin(), mean=0.75, witnesses=["map"])


def test_a_variable_name_stays_text():
    with pm.Model() as model:
        pm.Normal("<script>[red]\x1b[2J$\\x$", 0, 1)
    report = bc.check(model, stats.norm(), witnesses=["density", "map"])
    assert "<script>" not in report._repr_html_()
    assert "\x1b" not in str(report)
    assert "[red]" in str(report)
