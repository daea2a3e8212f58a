"""Closed forms as LaTeX."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from bayescheck.analytic.distributions.factor import Factor

_GREEK = {
    *("alpha", "beta", "gamma", "delta", "epsilon", "zeta", "eta", "theta", "kappa", "lambda"),
    *("mu", "nu", "xi", "pi", "rho", "sigma", "tau", "phi", "chi", "psi", "omega"),
    *("Gamma", "Delta", "Theta", "Lambda", "Sigma", "Phi", "Psi", "Omega"),
}
_MOST_ENTRIES = 6


def aligned(factors: Sequence[Factor], log_evidence: float | None) -> str:
    lines = []
    for factor in factors:
        variables = ", ".join(map(_symbol, factor.names))
        numbers = r",\ ".join(f"{_symbol(k)} = {_array(v)}" for k, v in factor.parameters.items())
        lines.append(rf"{variables} &\sim \operatorname{{{factor.family}}}\left({numbers}\right)")
    if log_evidence is not None:
        lines.append(rf"\log p(\mathrm{{data}}) &= {_number(log_evidence, 10)}")
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def _symbol(name: str) -> str:
    if name in _GREEK:
        return "\\" + name
    text = re.sub(r"[^\w.:]", "-", name).replace("_", r"\_")  # a name can carry no command
    return text if len(name) == 1 and name.isalpha() else rf"\mathrm{{{text}}}"


def _number(value: float, digits: int = 6) -> str:
    text = f"{value:.{digits}g}".replace("inf", r"\infty")
    return re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", text)


def _array(value: Any) -> str:
    if not np.ndim(value):
        return _number(value)

    def listed(items: Any, show: Any, between: str, dots: str) -> str:
        shown = between.join(map(show, items[:_MOST_ENTRIES]))
        return shown + between + dots if len(items) > _MOST_ENTRIES else shown

    rows = np.reshape(value, (-1, np.shape(value)[-1]))
    body = listed(rows, lambda row: listed(row, _number, " & ", r"\cdots"), r" \\ ", r"\vdots")
    return rf"\begin{{pmatrix}} {body} \end{{pmatrix}}"
