import ast
import re
import subprocess
import sys
import tomllib
from collections import Counter
from functools import cache
from graphlib import TopologicalSorter
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

import bayescheck

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "inputs": {"inputs"},
    "models": {"models", "inputs"},
    "analytic": {"analytic", "inputs"},
    "validation": {"validation", "analytic", "models", "inputs"},
    "lectures": {"lectures", "validation", "analytic", "models", "inputs"},
}


def imports(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            yield from (f"{module}.{alias.name}" for alias in node.names)


def forbidden(layer, source):
    for name in imports(source):
        top, second, *_ = [*name.split("."), ""]
        upward = top in ("bayescheck", "") and second not in MAY_IMPORT[layer]
        if upward or (layer in ("analytic", "inputs") and top in ("pymc", "pytensor")):
            yield name


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_point_down(layer):
    for path in (ROOT / layer).rglob("*.py"):
        assert not list(forbidden(layer, path.read_text())), path


@pytest.mark.parametrize(
    ("layer", "source"),
    [
        ("models", "from bayescheck.analytic import BetaBernoulli"),
        ("analytic", "def f():\n    import pymc"),
        ("analytic", "from bayescheck import models"),
        ("validation", "import bayescheck as bc"),
        ("validation", "from .. import cli"),
    ],
)
def test_an_upward_import_is_caught(layer, source):
    assert list(forbidden(layer, source))


# The rooms of validation/. Each may import only those before it.
ROOMS = [
    *("points", "tolerances", "results", "parallel", "logdensity", "costs"),
    *("algebra", "model", "modes"),
    *("quadrature", "importance", "claims", "compare", "conjugacy", "marginalised"),
    *("reference", "witnesses", "diagnosis", "variational", "symbolic"),
    *("steps", "checks", "calibration", "invariance", "priors", "studies", "catalogue"),
]


@cache
def modules():
    """Each of our modules by its import name, with every module of ours that it imports."""
    paths = {}
    for layer in [*MAY_IMPORT, "app"]:
        for path in (ROOT / layer).rglob("*.py"):
            parts = path.relative_to(ROOT).with_suffix("").parts
            paths[".".join(["bayescheck", *(p for p in parts if p not in ("app", "__init__"))])] = (
                path
            )
    return {
        module: {
            name if name in paths else name.rpartition(".")[0]
            for name in imports(path.read_text())
            if name.startswith("bayescheck.")
        }
        - {module}
        for module, path in paths.items()
    }


def test_no_import_makes_a_cycle_even_inside_a_function():
    assert "bayescheck.cli" in TopologicalSorter(modules()).static_order()


def test_imports_point_down_the_rooms():
    def place(module):
        return ROOMS.index(module.split(".")[2])

    for module, imported in modules().items():
        if module.startswith("bayescheck.validation."):
            within = (other for other in imported if other.startswith("bayescheck.validation."))
            assert not [other for other in within if place(other) > place(module)], module


def test_no_class_name_means_two_things():
    sources = (path.read_text() for layer in MAY_IMPORT for path in (ROOT / layer).rglob("*.py"))
    names = Counter(name for text in sources for name in re.findall(r"^class (\w+)", text, re.M))
    assert names["Density"] == 1
    assert not [name for name, count in names.items() if count > 1]


def test_every_import_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    required = project["dependencies"] + project["optional-dependencies"]["dask"]
    declared = {re.match(r"[\w-]+", line).group() for line in required}
    providers = packages_distributions()
    for layer in [*MAY_IMPORT, "app"]:
        for path in (ROOT / layer).rglob("*.py"):
            tops = {name.split(".")[0] for name in imports(path.read_text())}
            for top in tops - {"bayescheck", *sys.stdlib_module_names}:
                assert declared & {p.lower().replace("_", "-") for p in providers[top]}, (path, top)


def test_closed_forms_and_the_command_line_load_no_heavy_library():
    code = "import sys, bayescheck.analytic, bayescheck.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pymc", "pytensor", "sklearn", "matplotlib", "numba", "pandas"} & set(loaded)


@pytest.mark.parametrize("name", dir(bayescheck))
def test_every_public_name_loads(name):
    assert getattr(bayescheck, name).__doc__
