"""A typed expression, and the source that is written for it, have the value that NumPy gives."""

import ast
import re

import numpy as np
import pymc as pm
import pytest
import sympy as sp
from rule_models import COUNTS, DESIGN, GROUPS, REALS, WAITS
from scipy import special
from sweeps import sample

from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra import notations
from bayescheck.validation.algebra.code import Source
from bayescheck.validation.algebra.evaluate import Evaluation
from bayescheck.validation.algebra.normal_form import normal
from bayescheck.validation.algebra.tidy import tidy
from bayescheck.validation.symbolic.joint import LogJoint
from bayescheck.validation.symbolic.language import Scope

A = np.array([[2.0, 0.3, -0.4], [0.1, 1.5, 0.2], [0.6, -0.2, 3]])
DATA = {"y": COUNTS, "x": REALS, "w": WAITS, "g": GROUPS, "X": DESIGN, "A": A, "c": 1.7}
EXPRESSIONS = """
np.var(X, axis=1, ddof=1) ; np.var(X, axis=0) ; np.std(x) ; np.mean(X, axis=-1) ; np.prod(w)
np.min(x) ; np.max(X, axis=0) ; min(c, 2, np.max(x)) ; max(c, 2, 3*c) ; np.maximum(x, -x)
special.softmax(x) ; np.linalg.det(A) ; np.linalg.det(X.T @ X) ; np.trace(A) ; np.trace(A @ A)
np.trace(A.T @ A) ; np.linalg.inv(A) ; np.linalg.inv(X.T @ X + np.eye(3)) ; np.linalg.inv(A).T
np.linalg.solve(A, X.T @ x) ; A @ A.T ; A.T @ A @ A ; X @ A ; np.diag(A) ; np.diag(w) @ X
np.outer(x, w) ; x @ X @ A @ X.T @ w ; np.linalg.norm(X) ; np.zeros(n) + c ; -x**2 ; 2**-c
np.sqrt(w)**3 ; w**-1.5 ; np.pi*c ; -(x + w) ; x - (w - c) ; x/(w*c) ; c/w/w ; (-x)**2
np.array([c, 2*c, 1]) @ A ; X[g] ; X[:, g] ; A[g, g] ; A[g] ; A[1] ; A[:, 2] ; A[-1, 0] ; X[1:]
X[1:, :2] ; x[1:] - x[:-1] ; x[:, None]*X ; X.T[1] ; np.bincount(g, x) ; np.bincount(g)[g]
np.sum(x[g == 1]) ; np.mean(x[y > 0]) ; np.var(x[g != 2]) ; np.var(x[g == 1])
np.sum(X[x > 1], axis=0) ; X[x > 1].T @ x[x > 1] ; len(x[(x > 0) & (w < 2)])
np.max(np.exp(x)[g == 0]) ; np.mean(X[x > 1], axis=0)
np.sum(X[x > 1, 1]) ; np.sum(np.delete(x, 2)) ; np.where(y, x, w) ; np.where(x > 1, x, -w)
np.where((x > 1) & (g != 1), 1, 0) ; np.sum(x[:n - 2]) ; np.sum(x[n - 2:]) ; X.size ; X.shape[1]
sum(np.outer(r, r) for r in X) ; sum([r*c for r in X]) ; np.sum([r*c for r in X])
sum(sum(x[i]*w[j] for j in range(n) if j != i) for i in range(n)) ; np.arange(n)*x
sum(sum(x[i]*w[j] for j in range(n) if j < i) for i in range(n)) ; sum(i for i in range(2, n))
np.log(np.exp(x + w)) ; np.log(x**2) ; np.log((-w)**2) ; np.sqrt(x**2) ; np.sqrt(x**2*w)
(x**2)**1.5 ; np.abs(x*c) ; np.hypot(x, w) ; np.arctan2(x, w) ; special.expit(x) ; np.cos(x + c)
special.gammaln(w + 1) ; np.sum(x)**2 ; np.sum(x - np.mean(x)) + 1 ; np.log1p(w) ; np.sum(X*X)
np.log(c - np.exp(-w)) ; np.log(np.sum(w*np.exp(x))) ; np.log(np.sum(np.exp(X), axis=1) + c)
np.sum(X, axis=0) @ np.sum(X, axis=0) ; np.sum(np.outer(x, w), axis=1) ; x @ x ; np.dot(c, x)
"""
TEXTS = re.split(r" ; |\n", EXPRESSIONS.strip())


@pytest.fixture(scope="module")
def model():
    with pm.Model() as model:
        x, w, g, X, A, c = (pm.Data(name, DATA[name]) for name in "xwgXAc")
        beta = pm.Normal("beta", shape=3)
        pm.Poisson("y", pm.math.exp(X @ A @ beta + beta[g] + x * w + c), observed=COUNTS)
    return model


@pytest.mark.parametrize("text", sample(TEXTS, ["np.var(x[g != 2])", "A.T @ A @ A"]))
def test_every_form_of_a_formula_has_numpys_value(model, text):
    names = DATA | {"np": np, "special": special, "n": 6}
    true = eval(text, names)
    joint = LogJoint(model)
    body, axes = Scope(joint).read(ast.parse(text, mode="eval").body).opened()
    for length in joint.length(body).atoms(sp.Dummy):
        joint.sizes[length] = sp.Integer(joint.reading.lengths.value(length))
    formula = joint.translated(ex.array(body, *axes))
    values = joint.own_values(joint.used([formula]))
    body, axes = ex.opened(formula)
    for form in body, tidy(body), normal(body):
        assert Evaluation(values)(form, axes) == pytest.approx(true)
    names |= {
        str(s): np.asarray(value, int if s.is_integer else float) for s, value in values.items()
    }
    shapes = {joint.symbol(name): joint.axes(name) for name in joint.leaves}
    source = Source({s: str(s) for s in values}, shapes).array(body, axes)
    assert eval(source, names) == pytest.approx(true), source
    box = joint.layout.formula(tidy(body))
    assert all(write(box) for write in (notations.text, notations.latex, notations.mathml))
