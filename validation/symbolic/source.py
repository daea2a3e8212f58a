"""A rule as a Python function in NumPy and SciPy."""

import re
from collections.abc import Mapping, Sequence

from sympy import Expr

from bayescheck.validation.algebra import expressions as ex
from bayescheck.validation.algebra.code import Source, identifiers
from bayescheck.validation.symbolic import laws
from bayescheck.validation.symbolic.elimination import Derivation
from bayescheck.validation.symbolic.families import Factor

_INDENT = " " * 4
_TRUNCATED = {
    "Normal": "stats.Normal(mu={mu}, sigma=1 / np.sqrt({precision}))",
    "LogNormal": "stats.exp(stats.Normal(mu={mu}, sigma=1 / np.sqrt({precision})))",
    "Gamma": "stats.make_distribution(stats.gamma)(a={shape}) / {rate}",
    "InverseGamma": "stats.make_distribution(stats.invgamma)(a={shape}) * {scale}",
    "Beta": "stats.make_distribution(stats.beta)(a={alpha}, b={beta})",
}


def function(derivation: Derivation, factors: Sequence[Factor]) -> str:
    """It returns a distribution; for several variables, a dict of them, as `check` takes it."""
    joint, named = derivation.joint, derivation.definitions
    own = [factor.variable for factor in factors]
    above = {f.variable: laws.parents(joint, f, named) for f in factors}
    element = factors[0].element
    arguments = [n for n in joint.leaves if any(n in used for used in above.values())]
    arguments = [name for name in arguments if name not in own or element is not None]
    formulas = [x for factor in factors for x in (*factor.parameters.values(), factor.power)]
    needed = laws.needed(formulas, named)
    symbols = [*map(joint.symbol, joint.leaves), *joint.sizes, *needed]
    letter = [] if element is None else [joint.layout.within([element]).names[element]]
    safe = identifiers([*map(str, symbols), *letter])
    shapes = {joint.symbol(name): joint.axes(name) for name in joint.leaves}
    shapes |= {s: x.lengths for s, x in needed.items() if isinstance(x, ex.Array)}
    source = Source(
        {s: safe[str(s)] for s in symbols} | {i: safe[letter[0]] for i in [element] if i}, shapes
    )

    def lines(factor: Factor, done: set[Expr]) -> list[str]:
        fresh = [s for s in laws.needed([*factor.parameters.values()], named) if s not in done]
        found = [f"{source.names[s]} = {source.array(named[s])}" for s in fresh]
        return found + _distribution(factor, source, safe)

    if len(factors) == 1:
        body = lines(factors[0], set())
    else:
        variables = {*map(joint.symbol, own)}
        shared = {s for s in needed if not ex.involves(derivation.inlined(named[s]), variables)}
        body, entries = (
            [f"{source.names[s]} = {source.array(named[s])}" for s in needed if s in shared],
            [],
        )
        for factor in factors:
            given = ", ".join(safe[name] for name in own if name in above[factor.variable])
            name = f"law_of_{safe[factor.variable]}"
            body += [
                "",
                f"def {name}({given}):",
                *(_INDENT + line for line in lines(factor, shared)),
            ]
            entries.append(f"{factor.variable!r}: {name if given else name + '()'}")
        body += ["", f"return {{{', '.join(entries)}}}"]

    signature, lengths = [*map(safe.__getitem__, letter + arguments)], []
    for length, size in joint.sizes.items():
        if re.search(rf"(?<![\w.\"]){re.escape(source.names[length])}\b", "\n".join(body)):
            holders = [name for name in arguments if length in joint.axes(name)]
            if not holders:
                signature.append(f"{source.names[length]}={size}")
                continue
            array, axis = safe[holders[0]], joint.axes(holders[0]).index(length)
            lengths.append(
                f"{source.names[length]} = "
                + (f"{array}.shape[{axis}]" if axis else f"len({array})")
            )
    name = (
        "posterior"
        if len(own) == len(joint.free)
        else f"{'_'.join(map(safe.__getitem__, own))}_given"
    )
    text = "\n".join(_INDENT + line if line else "" for line in lengths + body)
    modules = ", ".join(module for module in ("special", "stats") if f"{module}." in text)
    imports = ["import numpy as np"] * ("np." in text) + [f"from scipy import {modules}"] * bool(
        modules
    )
    imports += ["import bayescheck as bc"] * ("bc.categorical" in text)
    return "\n".join(imports) + f"\n\n\ndef {name}({', '.join(signature)}):\n{text}\n"


def _distribution(factor: Factor, source: Source, safe: Mapping[str, str]) -> list[str]:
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
        ends = (
            f"{w}={names[end]}" for w, end in (("lb", "lower"), ("ub", "upper")) if end in names
        )
        call = f"stats.truncate({_TRUNCATED[family.name].format(**names)}, {', '.join(ends)})"
    if family.ndim and factor.batch:
        arrays = [*dict.fromkeys(names.values())]
        row = ", ".join(arrays)
        for _ in factor.batch:
            call = f"[{call} for {row} in {row if len(arrays) == 1 else f'zip({row})'}]"
    if factor.power != 1:
        call += f"  # of {safe[factor.variable]} ** ({source.array(factor.power)})"
    return [*found, f"return {call}"]
