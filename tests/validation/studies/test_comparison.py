import json

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.feature_selection import SelectKBest
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sweeps import sample

from bayescheck import InputError, compare_classifiers
from bayescheck.cli import main
from bayescheck.lectures.naive_bayes import STATEMENTS

X, Y = load_wine(return_X_y=True)


def all_errors(comparison, features):
    return np.array(list(comparison.errors[features].values()))


def test_errors_match_a_scikit_learn_pipeline():
    comparison = compare_classifiers(X, Y, select=3, folds=4)
    assert sorted(np.concatenate(comparison.test_rows)) == list(range(len(X)))
    splits = [(np.delete(np.arange(len(X)), test), test) for test in comparison.test_rows]
    for features, k in comparison.features.items():
        pipeline = make_pipeline(SelectKBest(k=k), GaussianNB())
        expected = np.mean(cross_val_predict(pipeline, X, Y, cv=splits) != Y)
        assert comparison.errors[features]["GNB"] == pytest.approx(expected)


def test_selection_does_not_see_the_test_rows():
    noise, y = np.random.default_rng(0).normal(size=(60, 3000)), np.arange(60) % 2
    honest = compare_classifiers(noise, y, select=30, folds=3)
    leaky = compare_classifiers(SelectKBest(k=30).fit_transform(noise, y), y, folds=3)
    assert all_errors(leaky, "all").max() < 0.25 < all_errors(honest, "selected").min()


@pytest.mark.parametrize(("number", "folds", "expected"), [(6, None, 6), (6, 3, 3), (30, None, 10)])
def test_groups_are_never_split(number, folds, expected):
    groups = np.arange(len(X)) % number
    test_rows = compare_classifiers(X, Y, groups=groups, folds=folds).test_rows
    assert len(test_rows) == expected
    assert sorted(np.concatenate([np.unique(groups[rows]) for rows in test_rows])) == [
        *range(number)
    ]


def test_standardising_removes_each_groups_level_and_gain():
    groups = np.arange(len(X)) % 3
    drifted = X * (1 + groups[:, None]) + 500 * groups[:, None]
    clean, mended = (
        compare_classifiers(x, Y, groups=groups, standardise=True) for x in (X, drifted)
    )
    assert mended.errors == clean.errors
    assert compare_classifiers(drifted, Y, groups=groups).errors["all"]["GNB"] > 0.3


def test_the_seed_decides_the_folds():
    first, again, other = (compare_classifiers(X, Y, folds=2, seed=seed) for seed in (1, 1, 2))
    assert first.to_dict() == again.to_dict()
    assert not np.array_equal(first.test_rows[0], other.test_rows[0])


@pytest.mark.filterwarnings("error")
def test_tiny_and_constant_data():
    comparison = compare_classifiers(np.ones((7, 2)), list("aaabbbc"))
    assert comparison.to_dict()["errors"]["all"]["9-NN"] is None
    assert "absent from training count as errors: 1" in repr(comparison)
    assert "smallest first: 'c' (1), 'a' (3)" in repr(comparison)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": np.zeros(len(X))}, "two classes are needed"),
        ({"y": X[:, 0]}, "are these the class labels"),
        ({"y": np.where(Y == 1, np.nan, Y)}, r"y\[59\] is nan"),
        ({"groups": np.zeros(len(X))}, "one group"),
        ({"groups": Y > 0, "y": Y > 0}, "only one class to train on"),
        ({"groups": Y, "folds": 4}, "only 3 groups"),
        ({"groups": np.arange(len(X)), "standardise": True}, "group 0 has one example"),
        ({"standardise": True}, "no groups"),
        ({"select": 14}, "only 13 features"),
        ({"folds": 1}, "folds is 1"),
        ({"X": np.zeros((100_001, 1))}, "limit is 100,000"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(InputError, match=message):
        compare_classifiers(**{"X": X, "y": Y} | changes)


@pytest.mark.parametrize("statement", sample(STATEMENTS, STATEMENTS[:1]), ids=lambda s: s.id)
def test_the_lectures_statements(statement):
    assert statement.compute(1).verdict(statement.kind) == statement.kind


@pytest.fixture
def classify(capsys):
    def run(*arguments):
        code = main(["classify", *map(str, arguments), "--json"])
        out, err = capsys.readouterr()
        assert code == (0 if out else 2)
        return json.loads(out) if out else err

    return run


def test_the_command_defaults_to_digits(classify):
    result = classify("--folds", 2)
    assert result["examples"] == 1797
    assert list(result["errors"]["all"])[2:] == ["SVM", "1-NN", "3-NN", "5-NN", "9-NN"]
    assert result["errors"]["all"]["Bayesian GNB"] < result["errors"]["all"]["GNB"]


def test_a_table_and_an_archive_give_the_librarys_result(classify, tmp_path):
    runs = np.arange(len(X)) % 3
    lines = ["id,x,y,Class,run"] + [
        f"r{i},{X[i, 0]},{X[i, 1]},{Y[i]},{runs[i]}" for i in range(178)
    ]
    table, archive = tmp_path / "wine.csv", tmp_path / "wine.npz"
    table.write_text("\n".join([*lines, "r178,,1,0,0"]))
    np.savez(archive, X=X[:, :2], y=Y, run=runs)
    expected = compare_classifiers(X[:, :2], Y, groups=runs, standardise=True).errors

    options = "--groups", "run", "--ignore", "id", "--standardise"
    assert "row 180, column 'x' is empty" in classify(table, *options)
    result = classify(table, *options, "--skip-empty")
    assert result["errors"] == classify(archive, "--standardise")["errors"] == expected
    assert "left out for an empty cell: 1" in result["notes"][0]


def test_row_numbers_and_misspelt_labels_are_pointed_out(classify, tmp_path):
    path = tmp_path / "wine.csv"
    frame = load_wine(as_frame=True).frame.assign(target=np.array(["?", "b", "B."])[Y])
    frame.to_csv(path, index_label="id")
    note = classify(path, "--folds", 2)["notes"][0]
    assert "looks like a row number" in note
    assert "'b' and 'B.' are counted as different" in note
    assert "'?' is counted as a value" in note


def test_the_row_numbers_that_pandas_saves_are_not_a_feature(classify, tmp_path):
    path, names = tmp_path / "wine.csv", np.array(["a", "b", "c"])[Y]
    pd.DataFrame(X[:, :2]).assign(label=names).to_csv(path)
    result = classify(path, "--folds", 2)
    assert result["errors"] == compare_classifiers(X[:, :2], names, folds=2).errors
    assert "no name in the header: [unnamed 1]" in result["notes"][0]


def test_an_archive_may_have_a_column_of_labels_with_two_spellings_of_an_accent(classify, tmp_path):
    np.savez(tmp_path / "data.npz", X=X[:, :2], y=np.array([["\u00e9"], ["e\u0301"], ["b"]])[Y])
    assert classify(tmp_path / "data.npz", "--folds", 2)["classes"] == {"\u00e9": 130, "b": 48}


def test_bad_archives_are_refused(classify, tmp_path):
    path = tmp_path / "data.npz"
    assert "No such file" in classify(path)
    path.write_text("x,y")
    assert "cannot read" in classify(path)
    np.savez(path, X=X, y=Y.astype(object))
    assert "y.astype(str)" in classify(path)
    np.savez(path, X=X, labels=Y)
    assert "no array 'y'; it has X, labels" in classify(path)
    np.savez(path, X=X, y=Y, run=Y, subject=Y)
    assert "any of run, subject could be the groups" in classify(path)
    assert "--sheet does not apply" in classify(path, "--sheet", "one")


@pytest.mark.sweep
def test_haxby(classify, shared):
    result = classify(shared / "data" / "haxby.npz", "--standardise")
    assert result["fold_sizes"] == [72] * 12
    errors = result["errors"]["all"]
    assert errors["Bayesian GNB"] <= errors["GNB"] + 0.02 < result["baseline"] - 0.2
