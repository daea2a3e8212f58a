"""Typed distributions, such as `Beta(a + k, 2)`, as syntax trees. The text is never evaluated."""

import ast
import re
import warnings
from collections.abc import Callable, Collection, Iterable
from difflib import get_close_matches
from inspect import signature
from typing import Any

from bayescheck.inputs.errors import InputError

MOST_CHARACTERS = 10_000
DEEPEST = 60


def tree(text: str) -> ast.Module:
    """Raises `SyntaxError` if it is not Python, and `InputError` past a limit."""
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"it has {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}")
    too_deep = InputError(f"it is nested too deeply: the limit is {DEEPEST} levels")
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(text)
    except (RecursionError, MemoryError):
        raise too_deep from None
    except ValueError as error:
        raise SyntaxError(str(error)) from None
    level: list[ast.AST] = [module]
    for _ in range(DEEPEST):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    if level:
        raise too_deep
    return module


def lettered(key: Any, names: Collection[str]) -> tuple[Any, str]:
    """The variable and the letter of "z[i]". One of the `names`, or another key, has no letter."""
    match = isinstance(key, str) and re.fullmatch(r"(.+)\[\s*([^\W\d]\w*)\s*\]", key)
    return (match[1], match[2]) if match and key not in names else (key, "")


def by_name(keywords: list[ast.keyword]) -> dict[str, ast.expr]:
    values = {keyword.arg: keyword.value for keyword in keywords if keyword.arg}
    if len(values) < len(keywords):
        raise InputError("each name must be given once")
    return values


def distribution_name(node: ast.expr, known: Iterable[str]) -> str:
    """That of a call such as `beta(7, 2)` or `pm.Beta.dist(7, 2)`, or of a bare `Flat`."""
    typed = ast.unparse(getattr(node, "func", node)).removeprefix("pm.").removesuffix(".dist")
    names = {name.lower(): name for name in known}
    if typed.lower() not in names:
        close = [names[name] for name in get_close_matches(typed.lower(), names)]
        hint = f"; did you mean {' or '.join(close)}?" if close else ""
        raise InputError(f"{typed[:60]!r} is not a PyMC distribution that can stand here{hint}")
    return names[typed.lower()]


def arguments(node: ast.expr, name: str, function: Callable[..., Any]) -> dict[str, ast.expr]:
    """Those of a call, by the names that `function` gives them."""
    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
    # PyMC's *args and **kwargs would swallow a surplus argument without a word.
    own = signature(function)
    parameters = [
        p.replace(annotation=p.empty)
        for p in own.parameters.values()
        if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]
    own = own.replace(parameters=parameters, return_annotation=own.empty)
    try:
        return own.bind(*call.args, **by_name(call.keywords)).arguments
    except TypeError as error:
        raise InputError(f"{error}; it is {name}{own}") from None
