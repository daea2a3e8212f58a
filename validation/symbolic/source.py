"""A rule as a Python function in NumPy and SciPy."""

import re
from collections.abc import Iterable, Mapping, Sequence
from textwrap import indent

from sympy import Expr

from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra.code import Source, identifiers
from bayescheck.validation.symbolic import laws
from bayescheck.validation.symbolic.elimination import Derivation
from bayescheck.validation.symbolic.families import RuleFactor

_INDENT = " " * 4
_ENDS = {"lower": "lb", "upper": "ub"}


def function(derivation: Derivation, factors: Sequence[RuleFactor]) -> str:
    """It returns a distribution; for several variables, a dict of them, as `check` takes it."""
    joint, named = derivation.joint, derivation.definitions
    own, element = [factor.variable for factor in factors], factors[0].element
    needed = laws.needed([x for factor in factors for x in factor.formulas], named)
    symbols = {s: str(s) for s in [*map(joint.symbol, joint.leaves), *joint.sizes, *needed]}
    letters = joint.layout.within([element] if element else []).names
    safe = identifiers([*symbols.values(), *letters.values()])
    shapes = {joint.symbol(name): joint.axes(name) for name in joint.leaves}
    shapes |= {s: x.lengths for s, x in needed.items() if isinstance(x, ex.Array)}
    source = Source({s: safe[name] for s, name in {**symbols, **letters}.items()}, shapes)

    def defining(wanted: Iterable[Expr]) -> list[str]:
        return [f"{source.names[s]} = {source.array(named[s])}" for s in wanted]

    if len(factors) == 1:
        body = defining(needed) + _distribution(factors[0], source, safe)
    else:
        variables = {*map(joint.symbol, own)}
        shared = [s for s in needed if not ex.involves(derivation.inlined(named[s]), variables)]
        body, entries = defining(shared), []
        for factor in factors:
            above, name = laws.parents(joint, [factor], named), f"law_of_{safe[factor.variable]}"
            given = ", ".join(safe[variable] for variable in own if variable in above)
            lines = defining(s for s in laws.needed(factor.formulas, named) if s not in shared)
            lines += _distribution(factor, source, safe)
            body += ["", f"def {name}({given}):", *(_INDENT + line for line in lines)]
            entries.append(f"{factor.variable!r}: {name if given else name + '()'}")
        body += ["", f"return {{{', '.join(entries)}}}"]

    arguments = [n for n in laws.parents(joint, factors, named) if element or n not in own]
    signature, lengths = [safe[name] for name in [*letters.values(), *arguments]], []
    for length, size in joint.sizes.items():
        if not re.search(rf"(?<![\w.\"]){re.escape(source.names[length])}\b", "\n".join(body)):
            continue
        if holders := [name for name in arguments if length in joint.axes(name)]:
            array, axis = safe[holders[0]], joint.axes(holders[0]).index(length)
            count = f"{array}.shape[{axis}]" if axis else f"len({array})"
            lengths.append(f"{source.names[length]} = {count}")
        else:
            signature.append(f"{source.names[length]}={size}")
    is_whole = len(own) == len(joint.free)
    name = "posterior" if is_whole else "_".join([*(safe[variable] for variable in own), "given"])
    text = indent("\n".join(lengths + body), _INDENT)
    return f"{_imports(text)}\n\n\ndef {name}({', '.join(signature)}):\n{text}\n"


def _imports(text: str) -> str:
    modules = ", ".join(module for module in ("special", "stats") if f"{module}." in text)
    wanted = {"import numpy as np": "np." in text, f"from scipy import {modules}": modules}
    wanted["import bayescheck as bc"] = "bc.categorical" in text
    return "\n".join(line for line, is_wanted in wanted.items() if is_wanted)


def _distribution(factor: RuleFactor, source: Source, safe: Mapping[str, str]) -> list[str]:
    """A line for each parameter, and the line that returns the distribution."""
    family, found, names = factor.family, [], {}
    for key, value in factor.parameters.items():
        names[key] = written = source.array(value, factor.batch)
        if not written.isidentifier():
            names[key] = key
            while names[key] in safe.values():
                names[key] += "_"
            found.append(f"{names[key]} = {written}")
    call = family.source.format(**names)
    if factor.is_truncated:
        ends = (f"{word}={names[end]}" for end, word in _ENDS.items() if end in names)
        call = f"stats.truncate({family.truncatable.format(**names)}, {', '.join(ends)})"
    if family.ndim and factor.batch:
        arrays = [*dict.fromkeys(names.values())]
        row = ", ".join(arrays)
        for _ in factor.batch:
            call = f"[{call} for {row} in {row if len(arrays) == 1 else f'zip({row})'}]"
    if factor.power != 1:
        call += f"  # of {safe[factor.variable]} ** ({source.array(factor.power)})"
    return [*found, f"return {call}"]
