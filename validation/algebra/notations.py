"""Laid-out mathematics as plain text, LaTeX and MathML. A name is only ever text in any of them.

A box is a tuple: its kind, and then its parts.
"""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from markupsafe import Markup

type Box = tuple[Any, ...]

_LETTERS = "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau"
GREEK = {
    name: unicodedata.lookup(f"GREEK {case} LETTER {name.replace('ambda', 'amda')}")
    for case, names in (
        ("SMALL", f"{_LETTERS} phi chi psi omega"),
        ("CAPITAL", "Gamma Delta Theta Lambda Sigma Phi Psi Omega"),
    )
    for name in names.split()
}
SPELLED = {letter: name for name, letter in GREEK.items()}
_BELOW = dict(zip("0123456789ijklmhrstuvn", "₀₁₂₃₄₅₆₇₈₉ᵢⱼₖₗₘₕᵣₛₜᵤᵥₙ", strict=True))
_ABOVE = dict(zip("0123456789−T", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻ᵀ", strict=True))
_COMMANDS = {
    **{"−": "-", "≠": r"\ne ", "≥": r"\ge ", "≤": r"\le ", "∞": r"\infty ", "~": r"\sim "},
    **{"∝": r"\propto ", "Γ": r"\Gamma ", "Σ": r"\sum", "max": r"\max", "|": r"\mid "},
}


def row(*boxes: Box) -> Box:
    return "row", *boxes


def fenced(box: Box, marks: str = "()") -> Box:
    return "fenced", marks, box


def joined(boxes: Iterable[Box], between: Box) -> Box:
    parts = [part for box in boxes for part in (between, box)][1:]
    return parts[0] if len(parts) == 1 else row(*parts)


def listing(boxes: Iterable[Box]) -> Box:
    return joined(boxes, ("comma", " "))


def equation(left: Box, right: Box, sign: str = "=") -> Box:
    return row(left, ("operator", sign), right)


def text(box: Box) -> str:
    """With the user's names as they are typed."""
    match box:
        case ("name" | "number" | "word" | "sign", words):
            return words
        case ("operator", sign):
            return f" {sign} "
        case ("comma", space):
            return f",{space}"
        case ("times" | "space",):
            return " "
        case ("fenced", marks, inner):
            return f"{marks[0]}{text(inner)}{marks[1]}"
        case ("root", inner):
            return f"√{_grouped(inner)}"
        case ("power", base, power):
            return text(base) + (_small(text(power), _ABOVE) or f"^{_grouped(power)}")
        case ("index", base, index):
            return text(base) + _lowered(index)
        case ("big", sign, index, body):
            return f"{sign}{_lowered(index)} {text(body)}"
        case ("over", ("number", "1"), ("number", "2")):
            return "½"
        case ("over", above, below):
            loose = above[0] == "row" and any(part[0] in ("operator", "big") for part in above[1:])
            return f"{_grouped(above) if loose else text(above)}/{_grouped(below)}"
    return "".join(map(text, box[1:]))


def _grouped(box: Box) -> str:
    return f"({text(box)})" if box[0] in ("row", "over", "big") else text(box)


def _small(letters: str, table: dict[str, str]) -> str:
    return "".join(map(table.__getitem__, letters)) if set(letters) <= set(table) else ""


def _lowered(index: Box) -> str:
    return _small(text(index).replace(",", ""), _BELOW) or f"[{text(index)}]"


def _typeset(name: str) -> Box:
    """mu_0 and mu0 as μ₀, and any longer word upright."""
    name = SPELLED.get(name[:1], name[:1]) + name[1:] if name[1:2] in "_0" else name
    found = re.fullmatch(r"([A-Za-z]+)(?:_([A-Za-z0-9]+)|(0))", name)
    if found and (len(found[1]) == 1 or found[1] in GREEK or found[2] in ("n", "0", "new")):
        return "index", _typeset(found[1]), _typeset(found[2] or found[3])
    name = {"lam": "lambda"}.get(name, name)
    if name.isdecimal():
        return "number", name
    is_letter = name in GREEK or (len(name) == 1 and name.isalpha())
    return "letter" if is_letter else "word", name


def latex(box: Box) -> str:
    match box:
        case ("name", name):
            return latex(_typeset(name))
        case ("letter", letter):
            return rf"\{letter} " if letter in GREEK else letter
        case ("word", "log Γ"):
            return r"\log\Gamma "
        case ("word", word):
            safe = re.sub(r"[^\w.:]", "-", word).replace("_", r"\_")  # it can carry no command
            return rf"\mathrm{{{safe}}}"
        case ("number", digits):
            digits = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", digits)
            return "".join(_COMMANDS.get(c, c) for c in digits)
        case ("operator" | "sign", sign):
            return f" {_COMMANDS.get(sign, sign)} "
        case ("comma", space):
            return r",\ " if space else ""
        case ("times" | "space",):
            return r"\,"
        case ("fenced", marks, inner):
            return rf"\left{marks[0]}{latex(inner)}\right{marks[1]}"
        case ("root", inner):
            return rf"\sqrt{{{latex(inner)}}}"
        case ("power" | "index" as kind, base, small):
            return f"{{{latex(base)}}}{'^' if kind == 'power' else '_'}{{{latex(small)}}}"
        case ("big", sign, index, body):
            return f"{_COMMANDS[sign]}_{{{latex(index)}}} {latex(body)}"
        case ("over", above, below):
            return rf"\frac{{{latex(above)}}}{{{latex(below)}}}"
    return "".join(map(latex, box[1:]))


def mathml(box: Box) -> Markup:
    def tag(name: str, *parts: Any, options: str = "") -> Markup:
        inner = Markup().join(part if isinstance(part, str) else mathml(part) for part in parts)
        return Markup(f"<{name}{options}>{{}}</{name}>").format(inner)

    match box:
        case ("name", name):
            return mathml(_typeset(name))
        case ("letter", letter):
            return tag("mi", GREEK.get(letter, letter))
        case ("word", word):
            return tag("mi", word, options=' mathvariant="normal"')
        case ("number", digits):
            return tag("mn", digits)
        case ("operator" | "sign", sign):
            return tag("mo", sign.replace("~", "∼"))
        case ("comma", space):
            return tag("mo", ",") if space else Markup()
        case ("times" | "space",):
            return tag("mspace", options=' width="0.17em"')
        case ("fenced", marks, inner):
            tall = "true" if "<mfrac" in (shown := mathml(inner)) else "false"
            options = f' stretchy="{tall}" lspace="0" rspace="0"'
            left, right = (tag("mo", mark, options=options) for mark in marks)
            return tag("mrow", left, shown, right)
        case ("root", inner):
            return tag("msqrt", inner)
        case ("power" | "index" | "over" as kind, first, second):
            return tag({"power": "msup", "index": "msub", "over": "mfrac"}[kind], first, second)
        case ("big", sign, index, body):
            return tag("mrow", tag("munder", tag("mo", sign.replace("Σ", "∑")), index), body)
    return tag("mrow", *box[1:])
