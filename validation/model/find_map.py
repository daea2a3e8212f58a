"""`pm.find_MAP` on any function.

It compiles a model afresh on each call, so it is handed one whose only potential is the function.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile.mode import Mode
from pytensor.graph import Apply, Op

from bayescheck.inputs.arrays import Floats
from bayescheck.validation.model.structure import Variable


class _Compiled(Op):
    """A function that returns a value and its gradient, as a node of a graph."""

    def __init__(self, function: Callable[[Floats], tuple[float, Floats]]) -> None:
        self.function = function

    def make_node(self, u: Variable) -> Apply:
        return Apply(self, [u], [pt.dscalar(), u.type()])

    def perform(self, node: Apply, inputs: list[Floats], outputs: list[list[Any]]) -> None:
        outputs[0][0], outputs[1][0] = map(np.asarray, self.function(inputs[0]))

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Variable]:
        return [cotangents[0] * outputs[1]]


def find_map(
    function: Callable[[Floats], tuple[float, Floats]], start: Floats, **options: Any
) -> Floats:
    with pm.Model(model=None) as model:
        pm.Potential("logp", _Compiled(function)(pm.Flat("u", shape=start.shape))[0])
    return pm.find_MAP(
        model=model,
        initvals={"u": start},
        jitter=False,
        return_inferencedata=False,
        progressbar=False,
        random_seed=0,
        compile_kwargs={"mode": Mode("py", "merge")},
        **options,
    )["u"]
