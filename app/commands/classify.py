"""`bayescheck classify`: cross-validated errors of several classifiers on one file."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from bayescheck import options
from bayescheck.inputs.errors import InputError
from bayescheck.validation.results.progress import progress

if TYPE_CHECKING:
    from bayescheck.inputs.tables import DataTable
    from bayescheck.validation.studies.classifiers import ClassifierComparison

USUAL_LABELS = ("label", "class", "target", "y")


@dataclass(frozen=True)
class Dataset:
    X: Any
    y: Any
    groups: Any
    description: str


@options.with_layout
def classify(
    file: Annotated[
        Path | None,
        Argument(
            metavar="[FILE]",
            help="A table (CSV, TSV, xlsx, Parquet, or - for standard input), or an .npz of X, y "
            "and perhaps groups. Without it, scikit-learn's digits.",
        ),
    ] = None,
    label: Annotated[
        str | None,
        Option(metavar="NAME", help="The labels; by default label, class, target or y."),
    ] = None,
    groups: Annotated[
        str | None,
        Option(metavar="NAME", help="The groups, such as runs, that no fold may split."),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A column or array to leave out, such as an id. Repeatable."),
    ] = None,
    standardise: Annotated[
        bool,
        Option("--standardise", "--standardize", help="Standardise features within each group."),
    ] = False,
    select: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Features to select; by default half, at most 100."),
    ] = None,
    folds: Annotated[
        int | None,
        Option(min=2, metavar="N", help="By default 10, or one for each of up to 20 groups."),
    ] = None,
    skip_empty: options.SkipEmpty = False,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
    **layout: Any,
) -> "ClassifierComparison":
    """Compare naive Bayes with and without priors, a linear SVM and nearest neighbours.

    Prints each one's cross-validated error, with and without feature selection.
    """
    if file is not None and file.suffix.lower() != ".npz":
        from bayescheck.inputs.tables import read_table

        table = read_table(file, column=label or USUAL_LABELS[0], **layout)
        data = _from_table(table, label, groups, ignore or [], skip_empty)
    elif file is not None:
        _refuse("an .npz file", **layout, skip_empty=skip_empty)
        data = _from_arrays(file, label or "y", groups, ignore or [])
    else:
        named = {"label": label, "groups": groups, "ignore": ignore or None}
        _refuse("the digits: give a FILE", **layout, **named, skip_empty=skip_empty)
        data = _digits()
    if standardise and data.groups is None:
        raise InputError("--standardise works within groups: name them with --groups")

    from bayescheck.validation.studies.classifiers import compare_classifiers

    with progress("Cross-validating") as advance:
        comparison = compare_classifiers(
            data.X,
            data.y,
            groups=data.groups,
            folds=folds,
            select=select,
            standardise=standardise,
            seed=seed,
            advance=advance,
        )
    return replace(comparison, notes=[data.description, *comparison.notes])


def _refuse(source: str, **given: object) -> None:
    for name, value in given.items():
        if value is not None and value is not False:
            raise InputError(f"--{name.replace('_', '-')} does not apply to {source}")


def _digits() -> Dataset:
    from sklearn.datasets import load_digits

    digits = load_digits()
    return Dataset(digits.data, digits.target, None, "The data are scikit-learn's 8×8 digits.")


def _from_table(
    table: "DataTable", label: str | None, groups: str | None, ignore: list[str], skip_empty: bool
) -> Dataset:
    from bayescheck.inputs.tables.cells import UNNAMED
    from bayescheck.validation.results.display import cell

    label = _usual_label(table) if label is None else table.find(label)
    keys = [label] if groups is None else [label, table.find(groups)]
    others = {*keys, *map(table.find, ignore)}
    # In a sorted file, saved row numbers give the labels away.
    unnamed = [name for name in table.names if name not in others and UNNAMED.fullmatch(name)]
    features = [name for name in table.names if name not in others and name not in unnamed]
    description = f"Labels are in {' and groups in '.join(map(repr, keys))}; "
    description += f"the features are {cell(features)}."
    if unnamed:
        description += f" Left out for having no name in the header: {cell(unnamed)}."
    if skip_empty:
        rows, table = len(table), table.without_empty([*keys, *features])
        description += f" Rows left out for an empty cell: {rows - len(table)}."
    y = table.labels(label)
    try:
        X = table.matrix(features)
    except InputError as error:
        raise InputError(f"{error} (if a column is not a feature, give --ignore)") from None
    description = " ".join([description, *table.notes, *_warnings(table, keys, features, X)])
    return Dataset(X, y, None if groups is None else table.labels(groups), description)


def _warnings(table: "DataTable", keys: list[str], features: list[str], X: Any) -> Iterator[str]:
    """What is probably a slip, but could be meant."""
    from bayescheck.inputs.tables.cells import NO_NUMBER, outcome

    for name, counts_rows in zip(features, (X[1:] - X[:-1] == 1).all(0), strict=True):
        if counts_rows:
            yield (
                f"Warning: {name!r} looks like a row number, which may give the labels away; "
                "leave it out with --ignore."
            )
    for name in keys:
        spellings: dict[str, str] = {}
        for value in dict.fromkeys(table.labels(name).tolist()):
            plain = outcome(value.rstrip(".") or value)  # as in >50K. and >50K
            if (first := spellings.setdefault(plain, value)) != value:
                yield f"Warning: in {name!r}, {first!r} and {value!r} are counted as different."
        for mark in sorted(spellings.keys() & NO_NUMBER):
            yield (
                f"Warning: in {name!r}, {spellings[mark]!r} is counted as a value; "
                "if it means missing, give --skip-empty."
            )


def _usual_label(table: "DataTable") -> str:
    from bayescheck.inputs.tables.cells import folded
    from bayescheck.validation.results.display import cell

    found = [name for name in table.names if folded(name) in USUAL_LABELS]
    # Beside a column of labels, y is a coordinate.
    found = [name for name in found if folded(name) != "y"] or found
    if len(found) != 1:
        raise InputError(
            f"{table.source} has the columns {cell(table.names)}: name the labels with --label"
        )
    return found[0]


def _from_arrays(file: Path, label: str, groups: str | None, ignore: list[str]) -> Dataset:
    from bayescheck.inputs.archives import read_arrays

    arrays = read_arrays(file)
    for name in ["X", label, *ignore, *([] if groups is None else [groups])]:
        if name not in arrays:
            raise InputError(f"{file} has no array {name!r}; it has {', '.join(arrays) or 'none'}")
    if groups is None:
        # Passing over an array of runs or subjects would make every error look too low.
        spare = arrays.keys() - {"X", label, *ignore}
        found = sorted(name for name in spare if arrays[name].shape == arrays[label].shape)
        if "groups" not in found and len(found) > 1:
            raise InputError(
                f"in {file}, any of {', '.join(found)} could be the groups: "
                "name one with --groups, or leave them out with --ignore"
            )
        groups = "groups" if "groups" in spare else next(iter(found), None)
    if groups is None:
        return Dataset(arrays["X"], arrays[label], None, f"Labels are in {label!r}.")
    description = f"Labels are in {label!r} and groups in {groups!r}."
    return Dataset(arrays["X"], arrays[label], arrays[groups], description)
