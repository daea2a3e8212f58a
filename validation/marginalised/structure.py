"""Choosing the blocks to integrate out."""

from collections.abc import Sequence

from bayescheck.inputs.errors import InputError
from bayescheck.inputs.quiet import quiet
from bayescheck.inputs.seeds import stream
from bayescheck.validation.marginalised.block import NotRemovable, trial_points
from bayescheck.validation.marginalised.density import Marginalised
from bayescheck.validation.marginalised.gaussian import GaussianBlock
from bayescheck.validation.model.density import Density
from bayescheck.validation.model.factors import FactorGraph
from bayescheck.validation.model.squares import quadratic_block


@quiet()
def marginalise(
    density: Density, names: Sequence[str] | None = None, seed: int = 0
) -> Marginalised:
    """`density` with exactly `names` integrated out, or with as much as can be."""
    for name in names or ():
        if name not in density.shapes:
            raise InputError(
                f"{name!r} is not a free variable; there are {', '.join(density.shapes)}"
            )
    graph, terms = FactorGraph(density), density.term_names
    candidates = [
        name
        for name in sorted(
            density.shapes if names is None else names, key=lambda n: -density.sizes[n]
        )
        if not (name in density.discrete or name in graph.bounding or graph.is_transformed(name))
    ]
    block, blocks = quadratic_block(density, candidates, terms), []
    try:
        if block:
            trials = trial_points(density, stream(seed, "structure"))
            blocks.append(GaussianBlock(density, block, graph.terms_of(block, terms), trials))
    except NotRemovable:
        block = []
    if left := [name for name in names or () if name not in block]:
        raise InputError(
            f"{', '.join(left)} cannot be integrated out: it is not Gaussian given the rest"
        )
    return Marginalised(density, blocks)
