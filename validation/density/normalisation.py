"""Which of a model's log densities are known to integrate to one.

PyMC's own distributions do, but for the few listed here. A hand-written log density need not, and
may even be improper. A distribution built from others is as sound as its parts.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import pymc as pm
from pymc.distributions.custom import CustomDistRV
from pymc.distributions.multivariate import _LKJCholeskyCovRV
from pytensor.graph.op import HasInnerGraph
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.op import RNGConsumerOp

from bayescheck.validation.density.template import Variable

# CAR and ICAR drop constants. LKJCholeskyCov loses whatever mass its `sd_dist` has below zero.
_UNNORMALISED = pm.Flat, pm.HalfFlat, pm.CAR, pm.ICAR, _LKJCholeskyCovRV, CustomDistRV


def is_normalised(model: pm.Model, rv: Variable) -> bool:
    """Whether the density of `rv`, given its parents, is known to have mass one."""
    return all(map(_is_sound, _random_ops(model, rv)))


def is_flat(model: pm.Model, rv: Variable) -> bool:
    """Whether `rv` or a part of it is known to be improper, as a walk from a flat start is."""
    return any(isinstance(op, pm.Flat | pm.HalfFlat) for op in _random_ops(model, rv))


def _is_sound(op: Any) -> bool:
    if "inline_logprob" in vars(type(op)):  # a CustomDist(dist=), whose density PyMC may derive
        return bool(op.inline_logprob)
    library = type(op).__module__.partition(".")[0]
    return library in ("pymc", "pytensor") and not isinstance(op, _UNNORMALISED)


def _random_ops(model: pm.Model, rv: Variable) -> Iterator[Any]:
    return _within([rv], [other for other in model.basic_RVs if other is not rv])


def _within(outputs: Sequence[Variable], parents: Sequence[Variable] = ()) -> Iterator[Any]:
    for variable in ancestors(outputs, parents):
        if variable.owner and variable not in parents:
            op = variable.owner.op
            op = getattr(op, "core_op", op)  # `pymc.dims` wraps a distribution
            op = getattr(op, "base_rv_op", op)  # and so does `pm.Truncated`
            if isinstance(op, RNGConsumerOp):
                yield op
            if isinstance(op, HasInnerGraph):
                yield from _within(op.inner_outputs)
