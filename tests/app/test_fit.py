import mpmath
import numpy as np
import pytest
from sweeps import swept

from bayescheck.analytic import BetaBernoulli


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "data.csv").write_text(text)
        return tmp_path / "data.csv"

    return save


def mean_and_log_evidence(joint, *ends):
    evidence = mpmath.quad(joint, ends)
    return float(mpmath.quad(lambda x: x * joint(x), ends) / evidence), float(mpmath.log(evidence))


def test_newcombs_measurements(run, shared):
    data = shared / "data" / "newcomb.csv"
    code, out, err = run("fit", data, "--column", "deviation_ns", "--likelihood", "normal")
    assert (code, err) == (0, "")
    for text in ["26.2121", "23.5706", "28.8537", "1/σ², the reference prior", "sampling"]:
        assert text in out


@pytest.mark.parametrize(
    ("data", "options", "method", "joint", "ends", "mle"),
    [
        (
            "y\nyes\nno\nyes\n",
            ["bernoulli", "--prior", "Beta(7, 2)"],
            "closed form",
            lambda p: 56 * p**6 * (1 - p) * p * (1 - p) * p,
            (0, 1),
            2 / 3,
        ),
        swept(
            "y;n\n2;3\n1;4\n",
            ["binomial", "--trials", "N"],
            "closed form",
            lambda p: 3 * p**2 * (1 - p) * 4 * p * (1 - p) ** 3 / mpmath.pi / (p - p * p) ** 0.5,
            (0, 1),
            3 / 7,
        ),
        (
            "y\n0,5\n2,5\n",
            ["exponential", "--prior", "LogNormal(1, 0.5)"],
            "quadrature",
            lambda x: mpmath.npdf(mpmath.log(x), 1, 0.5) / x * x**2 * mpmath.exp(-3 * x),
            (0, 1, 5, 100),
            2 / 3,
        ),
    ],
    ids=["bernoulli", "binomial", "exponential"],
)
@pytest.mark.one_in(2)
def test_against_direct_integration(run, saved, data, options, method, joint, ends, mle):
    result = run("fit", saved(data), "--column", "y", "--json", "--likelihood", *options)
    assert (result.code, result.err, result.json["method"]) == (0, "", method)
    [found] = result.json["parameters"].values()
    expected = mean_and_log_evidence(joint, *ends)
    assert (found["mean"], result.json["log_evidence"]) == pytest.approx(expected, rel=1e-8)
    assert found["mle"] == pytest.approx(mle)
    lower, upper = found["interval"]
    assert mpmath.quad(joint, [lower, upper]) / mpmath.quad(joint, ends) == pytest.approx(0.95)
    assert joint(found["map"]) > max(joint(found["map"] * (1 + step)) for step in (-1e-5, 1e-5))


def test_every_option_for_a_file_reaches_the_reader(run, tmp_path):
    text = 'note\tRésultat\na\tWhy?\tDid it?\nb\t"\tOK\nc\t"\téchec\nd\t\tOK\nAll\t\t2\n'
    (data := tmp_path / "data.txt").write_text(text, encoding="cp1252")
    layout = ["--encoding", "cp1252", "--quote", "none", "--row-names", "--rows", "3-5"]
    fit = ["fit", data, "--column", "résultat", "--likelihood", "bernoulli", "--success", "Échec"]
    result = run(*fit, *layout, "--json")
    assert (result.code, result.json["parameters"]["p"]["mle"]) == (0, pytest.approx(1 / 3))


def test_several_priors_are_compared(run, saved, tmp_path):
    priors = ["Beta(1, 1)", "Beta(2, 1)", "Haldane"]
    options = [word for prior in priors for word in ("--prior", prior)]
    data, page = saved("y\n1\n0\n1\n"), tmp_path / "priors.html"
    result = run("fit", data, "--likelihood", "bernoulli", *options, "--json", "--report", page)
    assert result.code == 0
    factors = [result.json["comparison"]["priors"][prior]["bayes_factor"] for prior in priors]
    # The chances of 1, 0, 1 in turn, by Laplace's rule of succession.
    assert factors == [1, pytest.approx((2 / 3 * 1 / 4 * 3 / 5) / (1 / 2 * 1 / 3 * 2 / 4)), None]
    assert page.read_text().count("<img") == 4


def test_a_wrong_closed_form_exits_1(run, waits, monkeypatch):
    monkeypatch.setattr(BetaBernoulli, "statistics", lambda self, y: (y.sum(), np.float64(y.size)))
    code, out, _ = run("fit", waits, "--column", "on_time", "--likelihood", "bernoulli")
    assert code == 1
    assert "disagrees" in out


def test_the_seed_alone_decides_the_output(run, waits):
    command = ["fit", waits, "--column", "on_time", "--likelihood", "bernoulli", "--json"]
    first = run(*command)
    assert first == run(*command, "--seed", 0)
    assert first.json["check"]["summary"] != run(*command, "--seed", 1).json["check"]["summary"]


def test_a_narrow_posterior_is_printed_with_enough_digits(run, saved, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    data = saved("y\n1000000000.1\n1000000000.3\n")
    code, out, _ = run("fit", data, "--likelihood", "normal", "--noise-sigma", 0.1)
    assert code == 0
    assert "1000000000.061" in out
    assert "none, as the prior is improper" in out


@pytest.mark.sweep
def test_much_data_agree_and_the_witnesses_are_named(run, saved):
    result = run("fit", saved("y\n" + "1\n0\n0\n" * 300_000), "--likelihood", "bernoulli", "--json")
    assert result.code == 0
    assert "density" in result.json["check"]["witnesses"]
    assert "sampling" in result.json["check"]["skipped"]


def test_skipped_rows_are_counted_and_text_stays_text(run, saved, tmp_path):
    data, page = saved("<b>[red]y\x1b\nyes\n\nno\n"), tmp_path / "new" / "fit.html"
    code, out, _ = run("fit", data, "--likelihood", "bernoulli", "--skip-empty", "--report", page)
    assert code == 0
    assert "2 rows; 1 left out as empty" in out
    assert "<b>[red]y" in out
    assert "was taken for the column's name" in out
    assert "\x1b" not in out
    html = page.read_text()
    assert "&lt;b&gt;[red]y" in html
    assert "<b>[red]" not in html
    assert "data:image/png" in html
    assert "://" not in html


@pytest.mark.parametrize(
    ("value", "options", "message"),
    [
        ("0.9", ["bernoulli"], "row 3, column 'y' is '0.9', but must be 0 or 1"),
        ("2", ["bernoulli"], "row 3, column 'y' is '2'"),
        ("NaN", ["normal"], "row 3, column 'y' is 'NaN'"),
        ("1e999", ["normal"], "row 3, column 'y' is '1e999', but must be finite"),
        ("-4", ["exponential"], "row 3, column 'y' is '-4'"),
        ("2.9", ["poisson"], "row 3, column 'y' is '2.9', but must be a whole number"),
        ("7", ["binomial", "--trials", 5], "row 3, column 'y' is '7'"),
        ("1", ["binomial", "--trials", "n"], "row 3, column 'n' is '2.5'"),
        ("1", ["binomial"], "--trials"),
        ("1", ["poisson", "--success", 1], "--success"),
        ("PASS", ["bernoulli"], "name one with --success"),
        ("1", ["poisson", "--trials", 5], "--trials"),
        ("1", ["poisson", "--noise-sigma", 5], "--noise-sigma"),
        ("1", ["normal", "--noise-sigma", -5], "noise_sigma is -5"),
        ("7", ["uniform", "--prior", "Uniform(0, 5)"], "row 3, column 'y' is '7'"),
        ("1", ["bernoulli", "--prior", "Uniform(2, 3)"], "allows no valid value of p"),
        ("1", ["normal"], "infinite mass"),
        ("1", ["normal", "--column", "z"], "no column 'z'; its columns are 'y', 'n'"),
    ],
)
def test_bad_input_gets_one_line_and_exit_2(run, saved, value, options, message):
    data = saved(f"y,n\n1,3\n{value},2.5\n")
    code, out, err = run("fit", data, "--column", "y", "--json", "--likelihood", *options)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err
